"""Learn where every signal of a sensor points, from the signals alone."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# OpenCV reads these once, at import. Its own messages would repeat ours and may quote a password.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

if TYPE_CHECKING:
    from .calibrator import Calibrator
    from .errors import InputError
    from .pixel_map import PixelMap
    from .wire.subscriber import Subscriber

__all__ = ["Calibrator", "InputError", "PixelMap", "Subscriber"]
_HOMES = {
    "Calibrator": "calibrator",
    "InputError": "errors",
    "PixelMap": "pixel_map",
    "Subscriber": "wire.subscriber",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that subscribers and `--help` never pay for numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
