"""The pictures that the page and the figures share. All are (H, W, 3) uint8 BGR."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..drawing.viewport import viewport_around, spacings
from ..drawing.writer import as_colour, to_bytes, value_range
from ..model.camera import Camera, with_channels
from ..numerics.geometry import principal_plane
from ..numerics.trees import quick_tree
from ..pixel_map import PixelMap

Frames = Sequence[np.ndarray | None]

SIDE = 640  # No picture is shown larger.
FEW_SIGNALS = 3000  # Up to here, a list's signals are large enough to show one by one.
SQUARES = 12  # Across the coloured grid.
UNPLACED = (110, 110, 110)


def as_given(frames: Frames) -> np.ndarray:
    """The cameras side by side. A list of signals is folded into rows."""
    images = [_fold(frame) for frame in _displayable(frames) if frame is not None]
    return _side_by_side(images or [np.zeros((3, 4, 3), np.uint8)])


def through_map(pixel_map: PixelMap, frames: Frames) -> np.ndarray:
    """Frames drawn where the map puts their signals."""
    return _draw(pixel_map, _displayable(frames))


def coloured_grid(pixel_map: PixelMap) -> np.ndarray:
    """A chequer laid over each camera's own pixels, drawn where the map puts them.

    A list has no order to go by, so its signals are coloured by their place on the map.
    """
    plane = principal_plane(pixel_map.positions)
    paints = []
    for index, camera in enumerate(pixel_map.cameras):
        if camera.source_size:
            pixels = camera.source_pixels() + 0.5
            odd = (pixels // (camera.source_size[0] / SQUARES)).sum(1, keepdims=True) % 2
            paint = _rainbow(pixels / camera.source_size) * (1 - 0.3 * odd)
        else:
            axes = [to_bytes(axis, *value_range([axis])) for axis in plane.T]
            paint = _rainbow(np.stack(axes, 1)[pixel_map.rows(index)] / 255)
        paints.append(paint.astype(np.uint8))
    return _draw(pixel_map, paints, flat=True)


def uncertainty(pixel_map: PixelMap) -> np.ndarray:
    """Dark where a signal's dyads agree with its place, bright where not, grey if it has none."""
    doubt = pixel_map.doubt
    if doubt is None:
        doubt = np.full(len(pixel_map.valid), pixel_map.state == "learning")
    colours = cv2.applyColorMap(to_bytes(doubt, 0, 1)[:, None], cv2.COLORMAP_VIRIDIS)[:, 0]
    colours[~pixel_map.valid] = UNPLACED
    paints = [colours[pixel_map.rows(index)] for index in range(len(pixel_map.cameras))]
    if not all(camera.working_size for camera in pixel_map.cameras):
        return _draw(pixel_map, paints, flat=True)
    return _side_by_side(list(map(_as_image, pixel_map.cameras, paints)))


def _draw(pixel_map: PixelMap, frames: Frames, flat: bool = False) -> np.ndarray:
    if all(frame is None for frame in frames):
        return as_given(frames)
    few = len(pixel_map.valid) <= FEW_SIGNALS and not pixel_map.cameras[0].source_size
    if few or pixel_map.positions.shape[1] != 2:
        return _dots(pixel_map, frames)
    return _shrunk(as_colour(pixel_map.apply(frames, "flat" if flat else None)))


def _dots(pixel_map: PixelMap, frames: Frames) -> np.ndarray:
    """One disc a signal, which suits a map of any dimension."""
    picture = np.zeros((SIDE * 3 // 4, SIDE, 3), np.uint8)
    if not pixel_map.valid.any():
        return picture
    signals = [
        np.zeros((camera.signals, 1), np.uint8) if frame is None else camera.to_signals(frame)
        for camera, frame in zip(pixel_map.cameras, frames, strict=True)
    ]
    colours = np.concatenate([as_colour(own[None])[0] for own in signals])[pixel_map.valid]
    points = principal_plane(pixel_map.positions)[pixel_map.valid]
    step = float(np.median(spacings(quick_tree(points))))
    canvas = viewport_around(points, "flat", step).resized((SIDE - 40, len(picture) - 40))
    centres = np.rint(points * canvas.scale + canvas.centre + 20).clip(-SIDE, 2 * SIDE).astype(int)
    radius = int(np.clip(0.45 * step * canvas.scale[0], 2, 16))
    shown = slice(None, None, len(points) // 20_000 + 1)
    for centre, colour in zip(centres[shown].tolist(), colours[shown].tolist(), strict=True):
        cv2.circle(picture, centre, radius, [max(c, 40) for c in colour], -1, cv2.LINE_AA)
    return picture


def _displayable(frames: Frames) -> list[np.ndarray | None]:
    """8-bit pictures as they are; other signals stretched over their common range."""
    given = [frame for frame in frames if frame is not None]
    if all(frame.dtype == np.uint8 and frame.size > len(frame) for frame in given):
        return list(frames)
    low, high = value_range(given)
    return [None if frame is None else to_bytes(frame, low, high) for frame in frames]


def _fold(frame: np.ndarray) -> np.ndarray:
    frame = with_channels(frame)
    if frame.ndim == 2:
        width = math.isqrt(len(frame) - 1) + 1
        frame = np.pad(frame, ((0, -len(frame) % width), (0, 0))).reshape(-1, width, frame.shape[1])
    return as_colour(frame)


def _as_image(camera: Camera, signals: np.ndarray) -> np.ndarray:
    assert camera.working_size
    return signals.reshape(*camera.working_size[::-1], -1)


def _rainbow(shares: np.ndarray) -> np.ndarray:
    """(N, 3) colours that blend four corners over (N, 2) points of the unit square."""
    x, y = shares[:, :1], shares[:, 1:]
    top = (1 - x) * [255, 150, 40] + x * [130, 235, 80]
    return (1 - y) * top + y * ((1 - x) * [170, 70, 250] + x * [50, 205, 255])


def _side_by_side(images: list[np.ndarray]) -> np.ndarray:
    height = max(len(image) for image in images)
    gap = height // 40
    padded = [np.pad(image, ((0, height - len(image)), (gap, 0), (0, 0))) for image in images]
    return _shrunk(np.hstack(padded)[:, gap:])


def _shrunk(picture: np.ndarray) -> np.ndarray:
    zoom = SIDE / max(picture.shape)
    if zoom >= 1:
        return picture
    size = [max(round(zoom * side), 1) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
