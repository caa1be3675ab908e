import numpy as np


def compare(path, code, tolerance):
    """Prints how a saved array differs from an expression's value, if it does."""
    got, expected = np.load(path), np.asarray(eval(code))
    if got.shape != expected.shape:
        return print(f"{code}: the shape is {got.shape}, not {expected.shape}")
    agrees = (got == expected) | ((got != got) & (expected != expected))
    if tolerance:
        agrees |= np.isclose(got, expected, tolerance, tolerance)
    for at in map(tuple, np.argwhere(~agrees)[:1]):
        print(f"{code}: element {at} is {got[at]}, not {expected[at]}")
