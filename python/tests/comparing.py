"""Compares cluda's results with NumPy's."""

import cluda as xp
import numpy as np


def assert_same(got, expected, context=""):
    """The shapes and types are equal, and so are the values, but for the rounding of floats."""
    if isinstance(expected, tuple | list):
        assert len(got) == len(expected), context
        for own, theirs in zip(got, expected, strict=True):
            assert_same(own, theirs, context)
        return
    if not isinstance(expected, np.ndarray | np.generic):
        assert got == expected, context
        return
    assert isinstance(got, xp.ndarray), context
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), context
    if expected.dtype.kind in "fc":
        tolerance = 200 * float(np.finfo(expected.dtype).eps) if expected.itemsize > 2 else 0.01
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(
            got.get(), expected, tolerance, tolerance * float(scale), err_msg=context
        )
    else:
        np.testing.assert_array_equal(got.get(), expected, err_msg=context)
