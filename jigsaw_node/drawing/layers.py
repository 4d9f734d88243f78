"""Work out, once, where in a camera's frame each pixel of a picture comes from."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ..model.camera import Camera
from ..model.lens import Lens
from ..numerics.trees import quick_tree
from .viewport import spacings, viewport_around

STRAY_PIXELS = 2.5  # A signal this far from where the lens puts it is wired elsewhere.
RASTER_STEP = 0.8  # In signal spacings: fine enough that almost every signal gets a cell.


@dataclass(frozen=True, eq=False)
class Layer:
    """One camera's part of a picture, sampled from its frame or from a raster of its signals.

    Attributes:
        table: (H, W, 2) float32 (x, y) in the full frame, or in the raster if there is one.
        depth: (H, W) how far inside the camera's view each pixel is; not above 0 outside it.
        raster: (h, w) the signal in each cell of an image in which neighbours are adjacent.
    """

    table: np.ndarray
    depth: np.ndarray
    raster: np.ndarray | None = None


def through_lens(camera: Camera, lens: Lens, signal_rays: np.ndarray, wanted: np.ndarray) -> Layer:
    """Sample the full frame where the lens says, going round dead and miswired pixels.

    `signal_rays` is (signals, 3) with NaN for dead ones, and `wanted` is (H, W, 3).
    """
    assert camera.working_size
    wanted = wanted @ lens.rotation
    table, size = lens.project(wanted), np.array(lens.size)
    margin = np.minimum(table + 0.501, size - 0.499 - table)
    depth = np.minimum(margin[..., 0], margin[..., 1]) / lens.focal[0] * lens.sees(wanted)
    table = table.clip(0, size - 1).astype(np.float32)

    pixels, binning = camera.source_pixels(), size / camera.working_size
    seen_at = lens.project(signal_rays @ lens.rotation)
    sound = np.hypot(*((seen_at - pixels) / binning).T) < STRAY_PIXELS
    if not sound.all():
        cells = ((table + 0.5) / binning - 0.5).astype(np.float32)
        placed = np.isfinite(seen_at[:, 0])
        shape = camera.working_size[::-1]
        spoiled = _sample(~sound.reshape(shape), cells) > 0
        depth[_sample(_beyond(~placed.reshape(shape), 3), cells) > 0] = 0
        spoiled &= depth > 0
        table[spoiled] = pixels[placed][quick_tree(seen_at[placed]).query(table[spoiled])[1]]
    return Layer(table, depth)


def through_raster(places: np.ndarray, wanted: np.ndarray) -> Layer:
    """Lay signals out as an image, whatever their order, and interpolate between their places.

    `places` is (signals, 2) with NaN for dead ones, and `wanted` is (H, W, 2) on the same plane.
    """
    placed = np.flatnonzero(np.isfinite(places[:, 0]))
    tree = quick_tree(places[placed])
    usual, wide = np.quantile(spacings(tree), [0.4, 0.98])
    grid = viewport_around(tree.data, "flat", RASTER_STEP * usual)
    reach = 1.2 * wide * grid.scale[0] + 1
    cells = grid.points()
    distance, nearest = tree.query(cells, eps=0.05, distance_upper_bound=reach / grid.scale[0])
    empty = np.isinf(distance)
    if empty.any():  # Searching from far away is slow, so these copy the nearest filled cell.
        nearest = nearest[tuple(ndimage.distance_transform_edt(empty, None, False, True))]
    nearest = nearest.clip(max=tree.n - 1)
    outside = _beyond(distance * grid.scale[0] > max(0.6 * reach, 1.2), 0)
    depth = ndimage.distance_transform_edt(np.pad(~outside, 1))[1:-1, 1:-1] / grid.scale[0]

    # A cell's signal lies a little off the cell's centre: look that much the other way.
    offsets = ((tree.data[nearest] - cells) * grid.scale).astype(np.float32).clip(-1, 1)
    target = (wanted * grid.scale + grid.centre).astype(np.float32)
    table = target.copy()
    for _ in range(8):
        table += 0.6 * (target - table - _sample(offsets, table))
    last = np.array(grid.size, np.float32) - 1
    within = (target > -0.75) & (target < last + 0.75)
    depth = _sample(depth, np.rint(target)) * (within[..., 0] & within[..., 1])
    return Layer(table.clip(0, last), depth, placed[nearest])


def _beyond(blank: np.ndarray, slack: int) -> np.ndarray:
    """The blank regions that reach the border, if deeper than `slack`. Holes are to be filled."""
    square = np.ones((slack + 1, slack + 1), np.uint8)
    regions = cv2.morphologyEx(blank.astype(np.uint8), cv2.MORPH_ERODE, square)
    labels = ndimage.label(np.pad(regions, 1, constant_values=1))[0][1:-1, 1:-1] == 1
    grown = cv2.dilate(labels.astype(np.uint8), np.ones((2 * slack + 1,) * 2, np.uint8))
    return blank & (grown > 0)


def _sample(image: np.ndarray, at: np.ndarray) -> np.ndarray:
    image = image.astype(np.float32, copy=False)
    return cv2.remap(image, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
