"""The part of `numpy.lib` that has a form on a device."""

from . import stride_tricks as stride_tricks
