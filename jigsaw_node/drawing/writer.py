"""Write pictures as a video, an image or an array, as the file's suffix says."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..errors import InputError
from ..model.files import replacing

if TYPE_CHECKING:
    from .video_tags import VideoTags

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi")
STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def keeps_type(path: Path, dtype: np.dtype) -> bool:
    """Whether such a file can hold samples of this type. Raises `InputError` for an unknown one."""
    suffix = path.suffix.lower()
    if suffix not in (known := (*VIDEO_SUFFIXES, *STILL_SUFFIXES, ".npy")):
        raise InputError(f"cannot write {path}: its name must end in one of {', '.join(known)}")
    deep = dtype == np.uint16 and suffix in (".png", ".tif", ".tiff")
    return suffix == ".npy" or dtype == np.uint8 or deep


def write_pictures(
    path: Path, pictures: Iterator[np.ndarray], fps: float, tags: "VideoTags"
) -> int:
    """Write whole or not at all, and return how many pictures went in. An image takes the first."""
    suffix = path.suffix.lower()
    with replacing(path) as partial:
        if suffix == ".npy":
            return _write_array(partial, pictures)
        if suffix in VIDEO_SUFFIXES:
            return _write_video(partial, map(as_colour, pictures), fps, tags)
        picture = next(pictures)
        done, content = cv2.imencode(suffix, picture if picture.ndim == 2 else as_colour(picture))
        if not done:
            raise InputError(f"cannot write {path}: the format does not take a picture this large")
        partial.write_bytes(content)
        return 1


def to_bytes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """uint8 that runs from `low` to `high`. NaN is black."""
    share = (values.astype(np.float64) - low) / (high - low or 1)
    return np.rint(255 * np.nan_to_num(share).clip(0, 1)).astype(np.uint8)


def value_range(frames: Iterable[np.ndarray]) -> tuple[float, float]:
    """The least and the greatest finite sample."""
    finite = (frame[np.isfinite(frame)] for frame in frames)
    ends = [(float(values.min()), float(values.max())) for values in finite if values.size]
    return (float(np.min(ends)), float(np.max(ends))) if ends else (0.0, 1.0)


def as_colour(picture: np.ndarray) -> np.ndarray:
    """(H, W, 3) from a picture with any number of channels."""
    picture = np.atleast_3d(picture)
    if picture.shape[2] != 3:
        picture = picture.take([0, 1, 2], axis=2, mode="clip")
    return np.ascontiguousarray(picture)


def _write_video(path: Path, pictures: Iterator[np.ndarray], fps: float, tags: "VideoTags") -> int:
    """H.264, which browsers play. OpenCV's wheels cannot write it, nor tell that a disk is full."""
    import av

    count = 0
    with av.open(str(path), "w") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        tags.mark(stream)
        for count, picture in enumerate(pictures, 1):
            height, width = picture.shape[:2]  # The codec needs even sides.
            even = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            if count == 1:
                stream.cctx.height, stream.cctx.width = even.shape[:2]
            container.mux(stream.encode(tags.frame(even)))
        container.mux(stream.encode())
    return count


def _write_array(path: Path, pictures: Iterator[np.ndarray]) -> int:
    """One picture at a time: NumPy leaves room in its header for the first axis to grow."""
    count = 0
    with path.open("wb") as file:
        for count, picture in enumerate(pictures, 1):
            header = np.lib.format.header_data_from_array_1_0(picture)
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header | {"shape": (count, *picture.shape)})
            file.seek(0, 2)
            file.write(picture.tobytes())
    return count
