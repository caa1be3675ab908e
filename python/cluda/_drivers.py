"""Lets cluda find the drivers that the package's extras install."""

import atexit
import ctypes
import functools
import os
from importlib import metadata
from pathlib import Path

from . import _core

# Registered on import, so that it comes after the program's own handlers.
atexit.register(_core.finish_releases)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.note_fork)


def installed_file(distribution: str, pattern: str) -> Path | None:
    try:
        files = metadata.files(distribution) or []
    except metadata.PackageNotFoundError:
        return None
    return next((Path(file.locate()).resolve() for file in files if file.match(pattern)), None)


@functools.cache
def prepare() -> Path | None:
    """Runs before the first driver is loaded, and gives NVRTC's library if pip has installed it."""
    # Intel's wheel cannot know where it will be installed, so its own `.icd` file names no library.
    if driver := installed_file("intel-opencl-rt", "libintelocl.so"):
        known = os.environ.get("OCL_ICD_FILENAMES")
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, [known, str(driver)]))
        # The system may have no loader, or one that ignores that variable. The wheel's own loader
        # needs libraries that only the driver knows where to find.
        for library in (driver, driver.with_name("libOpenCL.so.1")):
            ctypes.CDLL(str(library))
    name = "nvrtc64_*_0.dll" if os.name == "nt" else "libnvrtc.so.*"
    return installed_file("nvidia-cuda-nvrtc", name)
