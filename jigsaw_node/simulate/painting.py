"""Paint a 360-degree landscape: balloons over a village, between mountains and a meadow.

Like a photograph it has colour, edges and texture at every scale, and nothing in it repeats.
Colours are in OpenCV's order: blue, green, red.
"""

import colorsys
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

HEIGHT = 1280  # 7 pixels a degree: about as sharp as a 70-degree lens on 500 pixels.
WIDTH = 2 * HEIGHT
DEGREE = HEIGHT / 180
HORIZON = HEIGHT // 2
GRAIN = 0.075  # RMS contrast of the texture that covers everything.


@lru_cache(maxsize=4)
def paint(seed: int) -> np.ndarray:
    """(HEIGHT, WIDTH, 3) uint8, equirectangular, read-only. Straight ahead is in the middle."""
    rng = np.random.default_rng([seed, 0])
    canvas = _backdrop(rng)
    for size_deg in np.sort(_sizes(rng, 90, 1.1, 9)):
        _balloon(canvas, rng, size_deg * DEGREE)
    for depth_deg in np.sort(rng.uniform(1, 14, 230)):
        draw = _house if rng.random() < 0.45 else _tree
        size = (1.3 + 0.33 * depth_deg) * rng.uniform(0.6, 1.3) * DEGREE
        draw(canvas, rng, np.array([rng.uniform(0, WIDTH), HORIZON + depth_deg * DEGREE]), size)
    _meadow(canvas, rng)
    grain = _fractal(rng, HEIGHT, roughness=0.3)
    picture = cv2.multiply(canvas, cv2.merge([1 + GRAIN * grain] * 3), dtype=cv2.CV_8U)
    picture.flags.writeable = False
    return picture


@lru_cache(maxsize=4)
def paint_things(seed: int) -> np.ndarray:
    """Like `paint`, but only balloons, all over a sphere that is otherwise black."""
    rng = np.random.default_rng([seed, 8])
    canvas = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    for size_deg in _sizes(rng, 120, 2.5, 8):
        _balloon(canvas, rng, size_deg * DEGREE)
    return np.maximum(canvas, canvas[::-1, ::-1])


def resized(picture: np.ndarray, height: int) -> np.ndarray:
    """The picture with `height` rows. An enlargement gains grain, as the world does up close."""
    size = 2 * height, height
    if height <= len(picture):
        return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    rng = np.random.default_rng(0)
    picture = cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC)
    for rows in height // 2 ** np.arange(1, np.log2(height / HEIGHT) + 2).astype(int):
        grain = 1 + GRAIN * rng.standard_normal((rows, 2 * rows), np.float32)
        grain = cv2.resize(grain, size, interpolation=cv2.INTER_CUBIC)
        picture = cv2.multiply(picture, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    return picture


def _backdrop(rng: Generator) -> np.ndarray:
    """Sky, clouds, mountains and grass, which are smooth enough to paint at half size."""
    height = HEIGHT // 2
    up_deg = np.linspace(90, -90, height, dtype=np.float32)[:, None]
    light, tint = _fractal(rng, height, 0.75), _fractal(rng, height, 0.9)
    canvas = _mix((238, 208, 165), (200, 112, 48), up_deg / 55 + 0.14 * tint)
    canvas = _mix(canvas, _mix((255, 252, 250), (185, 195, 245), 0.3 + 0.4 * tint), 0.9 * light)
    for peak_deg, shade, lit in [
        (13, (150, 100, 95), (225, 200, 205)),
        (5, (95, 90, 45), (120, 170, 120)),
    ]:
        ridge = peak_deg + 0.4 * peak_deg * light[height // 2 + 8 * peak_deg]
        slope = _mix(shade, lit, 0.4 + 0.25 * tint[::-1] + 0.025 * (up_deg - ridge / 2))
        canvas = _mix(canvas, slope, 4 * (ridge - up_deg))
    grass = _mix((40, 105, 45), (85, 195, 175), 0.5 + 0.28 * light)
    grass = _mix(grass, (70, 140, 200), 0.45 * tint)
    canvas = _mix(canvas, grass, -4 * up_deg)
    return cv2.resize(canvas.astype(np.uint8), (WIDTH, HEIGHT))


def _balloon(canvas: np.ndarray, rng: Generator, radius: float) -> None:
    up = np.arcsin(rng.uniform(0.16, 0.93))
    centre = np.array([rng.uniform(0, WIDTH), HORIZON - np.degrees(up) * DEGREE])
    scale = radius * np.array([1 / np.cos(up), 1])
    down = np.linspace(0, 0.93 * np.pi, 24)
    side = np.stack([np.sin(down) * (0.93 + 0.25 * np.cos(down)), -1.15 * np.cos(down)], 1)
    colours = [_colour(rng), _colour(rng, saturation=(0.05, 0.8))]
    edges = -np.cos(np.linspace(0, np.pi, rng.integers(4, 9)))
    for index in range(len(edges) - 1):
        gore = np.concatenate([side * [edges[index], 1], side[::-1] * [edges[index + 1], 1]])
        _fill(canvas, centre + scale * gore, colours[index % 2] * (0.88 - 0.16 * edges[index]))
    _fill(canvas, centre + scale * _box(-0.13, 1.22, 0.13, 1.42), np.array([35, 65, 110]))


def _house(canvas: np.ndarray, rng: Generator, foot: np.ndarray, size: float) -> None:
    wide, tall = rng.uniform(0.55, 1), rng.uniform(0.9, 2.1)
    wall, roof = _colour(rng, saturation=(0.1, 0.65)), _colour(rng, (-0.05, 0.08), value=(0.3, 0.8))
    _fill(canvas, foot + size * _box(-wide, -tall, wide + 0.35, 0), 0.68 * wall)
    _fill(canvas, foot + size * _box(-wide, -tall, wide, 0), wall)
    top = tall + rng.uniform(0.4, 0.9)
    gable = np.array([[-wide - 0.15, -tall], [0, -top], [0.35, -top], [wide + 0.5, -tall]])
    _fill(canvas, foot + size * gable, roof)
    for y in np.arange(0.2 - tall, -0.4, rng.uniform(0.5, 0.7)):
        for x in np.linspace(-wide, wide, rng.integers(4, 6))[1:-1]:
            glass = _colour(rng, (0.5, 0.7), (0.2, 0.7), (0.15, 0.55))
            _fill(canvas, foot + size * _box(x - 0.11, y, x + 0.11, y + 0.3), glass)


def _tree(canvas: np.ndarray, rng: Generator, foot: np.ndarray, size: float) -> None:
    _fill(canvas, foot + size * _box(-0.07, -0.8, 0.07, 0), np.array([30, 50, 75]))
    leaves = _colour(rng, (0.04, 0.4), (0.6, 0.9), (0.45, 0.8))
    for spread in np.linspace(0.4, 0.1, 14):
        offset = rng.normal(0, 0.28, 2)
        clump = _rosette(size * spread, 5, 0.1, rng.random())
        shade = 0.9 - 0.6 * offset.sum()
        _fill(canvas, foot + size * (offset - [0, 1.1]) + clump, leaves * shade)


def _meadow(canvas: np.ndarray, rng: Generator) -> None:
    """Flowers that hide one another and grow towards the camera's feet."""
    count = 1500
    downs = np.arcsin(np.sort(rng.uniform(0.25, 0.995, count)))
    for down, size_deg in zip(downs, _sizes(rng, count, 0.6, 7), strict=True):
        centre = np.array([rng.uniform(0, WIDTH), HORIZON + np.degrees(down) * DEGREE])
        scale = size_deg * DEGREE * min(1.6 * down, 1) * np.array([1 / np.cos(down), 1])
        petals = _rosette(1, rng.integers(4, 9), 0.25, rng.random())
        _fill(canvas, centre + scale * petals, _colour(rng, (-0.35, 0.17), (0.05, 0.9)))
        _fill(canvas, centre + scale * _rosette(0.25, 0, 0, 0), _colour(rng, (0.05, 0.16)))


def _fractal(rng: Generator, height: int, roughness: float) -> np.ndarray:
    """(height, 2 height) float32 of unit variance; amplitude grows as wavelength ** roughness.

    A flat tile is projected along each axis and fades where it is seen edge-on: no seam, no pole.
    """
    tile = np.zeros((2, 2, 3), np.float32)
    for side in (height * 0.64 / 2 ** np.arange(8))[::-1].astype(int):
        tile = cv2.resize(tile, (side, side), interpolation=cv2.INTER_CUBIC) * 2**roughness
        tile += rng.standard_normal(tile.shape, np.float32)
    down = np.linspace(0, np.pi, height, dtype=np.float32)[:, None]
    around = np.linspace(0, 2 * np.pi, 2 * height, endpoint=False, dtype=np.float32)
    x, z = np.sin(down) * np.sin(around), np.sin(down) * np.cos(around)
    y = np.broadcast_to(np.cos(down), x.shape)
    axes = [(axis + 1) * ((len(tile) - 1) / 2) for axis in (x, y, z)]
    noise = sum(
        cv2.remap(layer, axes[index - 1], axes[index], cv2.INTER_LINEAR) * abs((y, z, x)[index])
        for index, layer in enumerate(cv2.split(tile))
    )
    return (noise - np.mean(noise)) / np.std(noise)


def _sizes(rng: Generator, count: int, smallest: float, largest: float) -> np.ndarray:
    """Many small things and few large ones, as in natural scenes."""
    return 1 / rng.uniform(1 / largest, 1 / smallest, count)


def _colour(
    rng: Generator,
    hue: tuple[float, float] = (0, 1),
    saturation: tuple[float, float] = (0.6, 0.95),
    value: tuple[float, float] = (0.75, 0.98),
) -> np.ndarray:
    rgb = colorsys.hsv_to_rgb(rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value))
    return 255 * np.array(rgb[::-1])


def _mix(first: tuple | np.ndarray, second: tuple | np.ndarray, share: np.ndarray) -> np.ndarray:
    start, end = np.asarray(first, np.float32), np.asarray(second, np.float32)
    return start + (end - start) * share.clip(0, 1)[..., None]


def _box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def _rosette(radius: float, lobes: int | np.integer, depth: float, phase: float) -> np.ndarray:
    angle = np.arange(48) * (2 * np.pi / 48)
    reach = radius * (1 + depth * np.cos(lobes * angle + 2 * np.pi * phase))
    return np.array([reach * np.cos(angle), reach * np.sin(angle)]).T


def _fill(canvas: np.ndarray, outline: np.ndarray, colour: np.ndarray) -> None:
    """Draw a polygon, and again across the seam."""
    for shift in (0, WIDTH if outline[0, 0] < WIDTH / 2 else -WIDTH):
        points = (16 * (outline + np.array([shift, 0]))).astype(np.int32, order="C")
        cv2.fillPoly(canvas, [points], colour.tolist(), cv2.LINE_AA, shift=4)
