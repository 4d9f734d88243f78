"""Images that say which part of each camera's picture to ignore."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from .images import decode_image
from .split import Split


def read_masks(paths: Sequence[Path], inputs: int, split: Split) -> list[np.ndarray | None]:
    """A (height, width) bool array for each camera, false where the image is black.

    One image for all inputs, or one for each, is cut as their frames are. One for each camera is
    taken as it is.
    """
    masks = [_read_mask(path) for path in paths]
    if len(masks) in (1, inputs):
        return [part for mask in masks for part in split.cut(mask)] * (inputs // len(masks))
    if len(masks) != inputs * split.parts:
        raise InputError(
            f"give --mask once, or once for each of the {inputs * split.parts} cameras,"
            f" not {len(masks)} times"
        )
    return list(masks)


def _read_mask(path: Path) -> np.ndarray:
    image = decode_image(path.read_bytes(), path)
    brightness = image.max(axis=2) if image.ndim == 3 else image
    mask = brightness > brightness.max() / 8  # A JPEG's black is not quite zero.
    if not mask.any():
        raise InputError(f"{path} is all black, which would mask the whole picture")
    return mask
