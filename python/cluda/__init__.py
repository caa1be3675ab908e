"""NumPy's arrays on a CUDA or OpenCL device, fused with no decorator.

    import cluda as xp

    x = xp.asarray([[1.0, 2.0], [3.0, 4.0]])
    e = xp.exp(x - x.max(axis=1, keepdims=True))
    print(e / e.sum(axis=1, keepdims=True))  # One kernel.

Importing opens no device. `CLUDA_DEVICE` or `cluda.toml` chooses the one that the first array
opens.
"""

from importlib import import_module as _import_module
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from numpy import errstate as errstate
from numpy import printoptions as printoptions
from numpy import set_printoptions as set_printoptions

from . import _core, _methods
from . import cuda as cuda
from . import fft as fft
from . import io as io
from . import lib as lib
from . import linalg as linalg
from . import ndimage as ndimage
from . import random as random
from . import signal as signal
from . import sparse as sparse
from . import special as special
from ._core import CompileError as CompileError
from ._core import Device as Device
from ._core import DeviceError as DeviceError
from ._core import Event as Event
from ._core import Queue as Queue
from ._core import default_device as default_device
from ._core import ndarray as ndarray
from ._core import set_default_device as set_default_device
from ._creation import *
from ._dtypes import *
from ._elementwise import *
from ._host import *
from ._indexing import *
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._inspection import devices as devices
from ._joining import *
from ._kernels import *
from ._laziness import *
from ._products import *
from ._reductions import *
from ._sharing import from_dlpack as from_dlpack
from ._sorting import *
from ._statistics import *
from ._ufunc import ufunc as ufunc
from ._views import *

__version__ = _core.VERSION
__array_api_version__ = _methods.API_VERSIONS[-1]
newaxis = None


def __getattr__(name: str) -> object:
    """Gives `bfloat16`, which needs the package ml_dtypes."""
    if name == "bfloat16":
        return _import_module("ml_dtypes").bfloat16
    raise AttributeError(f"cluda has no {name!r}: if it is NumPy's, it has no form on a device")
