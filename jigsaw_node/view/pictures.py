"""Draw frames and maps for people. Every picture is (H, W, 3) uint8 BGR."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..drawing.rectification import rectify_map
from ..drawing.viewport import spacings, viewport_around
from ..drawing.writer import as_colour, to_bytes, value_range
from ..model.camera import Camera, Size, with_channels
from ..numerics.geometry import principal_plane
from ..numerics.trees import quick_tree
from ..pixel_map import PixelMap

RigFrames = Sequence[np.ndarray | None]

SIDE = 640  # The longer side of one camera's picture.
FEW_SIGNALS = 3000  # Up to here, a list's signals are large enough to show one by one.
GREY, GREEN, WHITE, BLACK = (110, 110, 110), (90, 255, 60), (255, 255, 255), (0, 0, 0)


def as_given(
    frames: RigFrames, cameras: Sequence[Camera] = (), corners: RigFrames = ()
) -> np.ndarray:
    """The cameras side by side, with any (n, 2) corners marked. A list is folded into rows."""
    tiles = [None if frame is None else _fold(frame) for frame in _displayable(frames)]
    for index, (tile, camera, points) in enumerate(zip(tiles, cameras, corners, strict=False)):
        if tile is not None and points is not None and camera.source_size:
            tiles[index] = _with_corners(tile, (points + 0.5) / camera.source_size)
    return side_by_side(tiles)


def through_map(pixel_map: PixelMap, frames: RigFrames) -> np.ndarray:
    """Frames drawn where the map puts their signals."""
    return _draw(pixel_map, _displayable(frames))


def rectified(pixel_map: PixelMap, frames: RigFrames) -> np.ndarray:
    """A stereo pair, with lines along which both cameras should show the same things."""
    width, height = _fitted(pixel_map.lens().size)
    picture = as_colour(pixel_map.apply(_displayable(frames), "rectified", (2 * width, height)))
    if is_stacked(pixel_map):
        picture = np.vstack(np.hsplit(picture, 2))
        picture[:, np.arange(width) % 48 > 45] = GREEN
    else:
        picture[np.arange(height) % 48 > 45] = GREEN
    return picture


def is_stacked(pixel_map: PixelMap) -> bool:
    """Whether a stereo pair has one camera above the other. `InputError` if it is no pair."""
    return bool(rectify_map(pixel_map).offset[1])


def chequer(pixel_map: PixelMap) -> np.ndarray:
    """A chequer laid over each camera's own pixels, drawn where the map puts them.

    A list has no order to go by, so its signals are coloured by their place on the map.
    """
    plane = principal_plane(pixel_map.positions)
    paints = []
    for index, camera in enumerate(pixel_map.cameras):
        if camera.source_size:
            pixels = camera.source_pixels() + 0.5
            odd = (pixels // (camera.source_size[0] / 12)).sum(1, keepdims=True) % 2
            paint = _rainbow(pixels / camera.source_size) * (1 - 0.3 * odd)
        else:
            axes = [to_bytes(axis, *value_range([axis])) for axis in plane.T]
            paint = _rainbow(np.stack(axes, 1)[pixel_map.rows(index)] / 255)
        paints.append(paint.astype(np.uint8))
    return _draw(pixel_map, paints, flat=True)


def heat_map(pixel_map: PixelMap, values: np.ndarray, top: float, in_frames: bool) -> np.ndarray:
    """One value a signal, from 0 to `top` and grey for NaN, in the frames or on the map."""
    colours = cv2.applyColorMap(to_bytes(values, 0, top)[:, None], cv2.COLORMAP_VIRIDIS)[:, 0]
    colours[np.isnan(values)] = GREY
    paints = [colours[pixel_map.rows(index)] for index in range(len(pixel_map.cameras))]
    if in_frames:
        return side_by_side(list(map(_as_image, pixel_map.cameras, paints)))
    return _draw(pixel_map, paints, flat=True)


def side_by_side(tiles: RigFrames) -> np.ndarray:
    """One picture a camera, numbered if there are several. None is left black."""
    given = [tile for tile in tiles if tile is not None] or [np.zeros((3, 4, 3), np.uint8)]
    if len(tiles) < 2:
        return _shrunk(given[0])
    columns = len(tiles) if len(tiles) < 4 else math.ceil(math.sqrt(len(tiles)))
    width, height = _fitted(given[0].shape[1::-1], 2 * SIDE // columns)
    picture = np.zeros((math.ceil(len(tiles) / columns) * height, columns * width, 3), np.uint8)
    for index, tile in enumerate(tiles):
        left, top = index % columns * width, index // columns * height
        if tile is not None:
            zoom = min(width / tile.shape[1], height / len(tile))
            tile = _resized(tile, round(zoom * max(tile.shape[:2])))[:height, :width]
            picture[top : top + len(tile), left : left + tile.shape[1]] = tile
        cv2.rectangle(picture, (left, top), (left + width, top + height), BLACK, 2)
        write(picture, str(index), (left + 32, top + 32))
    return picture


def write(picture: np.ndarray, text: str, centre: Sequence[float]) -> None:
    """White on black, and large enough for a phone."""
    style = cv2.FONT_HERSHEY_SIMPLEX, 1.2
    half = np.divide(cv2.getTextSize(text, *style, 2)[0], 2)
    cv2.rectangle(picture, *np.rint([centre - half - 7, centre + half + 7]).astype(int), BLACK, -1)
    origin = np.rint(centre + half * [-1, 1]).astype(int)
    cv2.putText(picture, text, origin, *style, WHITE, 2, cv2.LINE_AA)


def _with_corners(image: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`shares` are (n, 2) fractions of the width and the height."""
    picture = cv2.resize(_shrunk(image), _fitted(image.shape[1::-1]))
    radius = 3 if len(picture) > SIDE // 2 else 2  # A low picture is shown wider.
    for centre in (shares * picture.shape[1::-1]).astype(int).tolist():
        cv2.circle(picture, centre, radius + 1, BLACK, -1, cv2.LINE_AA)
        cv2.circle(picture, centre, radius, GREEN, -1, cv2.LINE_AA)
    return picture


def _draw(pixel_map: PixelMap, frames: RigFrames, flat: bool = False) -> np.ndarray:
    if all(frame is None for frame in frames):
        return as_given(frames)
    first, *others = pixel_map.cameras
    few = len(pixel_map.valid) <= FEW_SIGNALS and not first.source_size
    if few or pixel_map.positions.shape[1] != 2:
        return _dots(pixel_map, frames)
    has_lens = pixel_map.lens_models and pixel_map.lens_models[0] and not (others or flat)
    size = _fitted(pixel_map.lens().size) if has_lens else None
    picture = as_colour(pixel_map.apply(frames, "flat" if flat else None, size))
    return _shrunk(picture, 2 * SIDE if others else SIDE)


def _dots(pixel_map: PixelMap, frames: RigFrames) -> np.ndarray:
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
    viewport = viewport_around(points, "flat", step).resized((SIDE - 40, len(picture) - 40))
    centres = np.rint(points * viewport.scale + viewport.centre + 20)
    centres = centres.clip(-SIDE, 2 * SIDE).astype(int)
    radius = int(np.clip(0.45 * step * viewport.scale[0], 2, 16))
    shown = slice(None, None, len(points) // 20_000 + 1)
    for centre, colour in zip(centres[shown].tolist(), colours[shown].tolist(), strict=True):
        cv2.circle(picture, centre, radius, [max(c, 40) for c in colour], -1, cv2.LINE_AA)
    return picture


def _displayable(frames: RigFrames) -> list[np.ndarray | None]:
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
        zoom = max(SIDE // width, 1)  # A browser would blur one signal into the next.
        frame = frame.repeat(zoom, 0).repeat(zoom, 1)
    return as_colour(frame)


def _as_image(camera: Camera, signals: np.ndarray) -> np.ndarray:
    assert camera.working_size
    return signals.reshape(*camera.working_size[::-1], -1)


def _rainbow(shares: np.ndarray) -> np.ndarray:
    """(N, 3) colours that blend four corners over (N, 2) points of the unit square."""
    x, y = shares[:, :1], shares[:, 1:]
    top = (1 - x) * [255, 150, 40] + x * [130, 235, 80]
    return (1 - y) * top + y * ((1 - x) * [170, 70, 250] + x * [50, 205, 255])


def _fitted(size: Sequence[int], side: int = SIDE) -> Size:
    width, height = (max(round(length * side / max(size)), 1) for length in size)
    return width, height


def _resized(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, _fitted(picture.shape[1::-1], side), interpolation=cv2.INTER_AREA)


def _shrunk(picture: np.ndarray, side: int = SIDE) -> np.ndarray:
    return _resized(picture, side) if max(picture.shape[:2]) > side else picture
