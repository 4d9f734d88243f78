"""Other tools' calibration files, read and written. Importing this does not load NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .reading import from_camera_info, is_foreign_calibration, read_calibration

__all__ = ["FORMATS", "from_camera_info", "is_foreign_calibration", "read_calibration"]

FORMATS = {
    "ros": ".yaml",
    "opencv": ".yaml",
    "kalibr": ".yaml",
    "colmap": ".txt",
    "remap": ".npz",
    "csv": ".csv",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".reading", __name__), name)
