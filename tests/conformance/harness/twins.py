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


def compare_norms(path, code, bound):
    """Prints a saved array's error relative to an expression's value, if it is over a bound."""
    got, expected = np.load(path), np.asarray(eval(code))
    if got.shape != expected.shape:
        return print(f"{code}: the shape is {got.shape}, not {expected.shape}")
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if not error <= bound:
        print(f"{code}: the relative error is {error:.3g}, which is over {bound:.3g}")
