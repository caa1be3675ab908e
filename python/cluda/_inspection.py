"""What the array API standard lets a library ask about this one."""

from typing import Any

import numpy as np

from . import _core
from ._core import Device
from ._dtypes import KINDS, supported
from ._typing import DeviceLike

MOST_AXES = 32


def devices() -> tuple[Device, ...]:
    """Opens every device whose driver is installed."""
    return tuple(map(Device, _core.device_selectors()))


class __array_namespace_info__:
    """The devices and types that there are."""

    def capabilities(self) -> dict[str, Any]:
        """Which optional parts of the standard there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MOST_AXES,
        }

    def default_device(self) -> Device:
        """The device of arrays that are made without one."""
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        """Every device."""
        return devices()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, np.dtype[Any]]:
        """The types of arrays that are made without one. They depend on the device."""
        queue = _core.queue_for(device)
        kinds = {
            "real floating": float,
            "complex floating": complex,
            "integral": int,
            "indexing": int,
        }
        return {name: supported(kind, queue) for name, kind in kinds.items()}

    def dtypes(self, *, device: DeviceLike = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        """The standard's types that a device has, by name."""
        queue = _core.queue_for(device)
        found = {name: np.dtype(name) for names in KINDS.values() for name in names}
        return {
            name: dtype
            for name, dtype in found.items()
            if supported(dtype, queue) == dtype and (kind is None or np.isdtype(dtype, kind))
        }
