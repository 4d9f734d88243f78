"""Where frames come from. Importing this loads neither NumPy nor OpenCV."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .address import kind_of, redact
from .recording import Recording

if TYPE_CHECKING:
    from .feed import Source

__all__ = ["Recording", "open_recording", "open_source"]

IMAGE_SUFFIXES = frozenset(
    (".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
)
TABLE_SUFFIXES = frozenset((".csv", ".tsv"))


def open_recording(location: str | os.PathLike[str]) -> Recording:
    """Open a video, an image, a folder of images, a `.npy` or a CSV, and check its beginning."""
    text = os.fspath(location)
    if kind_of(text) != "recording" and not Path(text).is_file():
        raise InputError(f"{redact(text)} is a live source, not a recording: use `jigsaw run`")
    path = Path(text)
    if not text or not path.exists():
        raise InputError(f"{text}: no such file or folder")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        from .images import open_images

        return open_images(path)
    if suffix in (".npy", ".npz"):
        from .arrays import open_array

        return open_array(path)
    if suffix in TABLE_SUFFIXES:
        from .arrays import open_signal_table

        return open_signal_table(path)
    from .video import open_video

    return open_video(path)


def open_source(text: str, capture_size: tuple[int, int] | None = None) -> "Source | Recording":
    """What `jigsaw run` reads. A live source is not touched yet, and need not be there."""
    kind = kind_of(text)
    if kind == "zeromq":
        from .zeromq import ZeroMQSource

        return ZeroMQSource(text)
    if kind != "recording":
        from .capture import Capture

        return Capture(text, capture_size)
    return open_recording(text)
