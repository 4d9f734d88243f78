"""A folder of images, or a single one."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from .recording import IMAGE_SUFFIXES, Recording, Stamped, usual_fps

log = logging.getLogger(__name__)

_NUMERIC_NAME = re.compile(r"[0-9]+(\.[0-9]+)?")


def open_images(path: Path) -> Recording:
    """The images in natural order, so that 2.png comes before 10.png."""
    files = [path]
    if path.is_dir():
        visible = (file for file in path.iterdir() if not file.name.startswith("."))
        files = _in_order([file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES])
    if not files:
        raise InputError(f"{path} holds no images")
    first = _read_image(files[0])

    stamps = _stamps([file.stem for file in files])

    def read() -> Iterator[Stamped]:
        previous = first
        yield first, stamps[0]
        for file, stamp in zip(files[1:], stamps[1:], strict=True):
            try:
                image = _read_image(file)
            except InputError as error:
                # A repeat teaches nothing, and keeps a rig's or a motor file's rows in step.
                log.warning("%s; the image before it stands in", error)
                image = previous
            if image.shape != first.shape:
                raise InputError(
                    f"{file} has shape {image.shape}, but {files[0].name} has {first.shape}"
                )
            yield (previous := image), stamp

    fps = usual_fps(stamp for stamp in stamps if stamp is not None)
    return Recording(path.resolve().name, read, len(files), True, fps, stamps[0])


def decode_image(data: bytes, name: object) -> np.ndarray:
    """Grey or BGR, at its own depth, turned as its orientation tag says."""
    try:
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{name} is not a readable image")
    return image


def _read_image(path: Path) -> np.ndarray:
    return decode_image(path.read_bytes(), path)


def _stamps(names: list[str]) -> list[float | None]:
    """The times, in seconds, of names that are timestamps. Counters and dates are not."""
    if len(names) > 1 and all(map(_NUMERIC_NAME.fullmatch, names)):
        values = np.array(names, float)
        steps = np.diff(values)
        if any("." in name for name in names):
            units = [1.0]
        elif 1e12 <= values[0] < 1e13:  # Milliseconds since 1970.
            units = [1e-3]
        else:
            units = [1e-6, 1e-9]
        for unit_s in units:
            if steps.min() > 0 and 1e-3 < np.median(steps) * unit_s <= 1 and values[0] < 1e19:
                return (values * unit_s).tolist()
    return [None] * len(names)


def _in_order(files: list[Path]) -> list[Path]:
    if all(_NUMERIC_NAME.fullmatch(file.stem) for file in files):
        return sorted(files, key=lambda file: (float(file.stem), file.name))  # 1.25 before 1.5

    def natural(file: Path) -> list[int | str]:
        parts = re.split(r"([0-9]+)", file.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(sorted(files), key=natural)
