"""Draw frames as ordinary images, through the current map."""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from ..core.history import Window

# Room around the sensor, as a share of its size, where signals on the rim may prove to belong.
MARGIN = 0.04
TAPS = 7
# Fixed gains that differ by more than this between neighbours would hold the tracker still.
ROUGH_GAIN = 0.04
# Frames drawn at once: enough to vectorise over, few enough to stay in cache.
BATCH = 32


class Canvas:
    """A grid of about `pixels` pixels under the signals `columns`, which lie at `positions`.

    Attributes:
        points: (N, 2) each signal's (x, y) on the grid.
        scale: Grid pixels to one unit of `positions`.
        inside: (height, width) uint8, 1 where the sensor sees.
    """

    def __init__(
        self, positions: np.ndarray, columns: np.ndarray, pixels: int, window: Window
    ) -> None:
        sample = np.ascontiguousarray(positions[:: max(len(positions) // 20_000, 1)], np.float32)
        angle = np.radians(cv2.minAreaRect(sample)[2])
        self.turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turned = positions @ self.turn
        low, high = turned.min(0), turned.max(0)
        area = max(cv2.contourArea(cv2.convexHull(sample)), 0.25 * float(np.prod(high - low)))
        self.scale = float(np.sqrt(pixels / area))
        margin = 3 + MARGIN * np.sqrt(pixels)
        self.points = ((turned - low) * self.scale + margin).astype(np.float32)
        self.width, self.height = (np.ceil((high - low) * self.scale + 2 * margin) + 1).astype(int)

        x, y = np.rint(self.points).astype(np.int64).T
        self._cell = y * self.width + x
        self._count = np.bincount(self._cell, minlength=self.width * self.height)
        self.inside = _filled(self._count.reshape(self.height, self.width) > 0)
        self._prepare(columns, window)

    def draw(self, window: Window) -> np.ndarray:
        """(time, height, width) uint8 brightness. Outside the sensor its rim is drawn outwards."""
        frames = np.empty((len(window), self.height * self.width), np.uint8)
        for start in range(0, len(window), BATCH):
            values = cv2.transpose(window.history.brightness[window.slots[start : start + BATCH]])
            if values.dtype != np.uint8:
                values = np.where(np.isfinite(values), values, self._mean[:, None])
            cells = self._pool @ values.astype(np.float32) + self._offset
            drawn = cv2.convertScaleAbs(cv2.max(self._spread @ cells, 0.0))
            cv2.transpose(drawn, frames[start : start + BATCH])
        return frames.reshape(-1, self.height, self.width)

    def smooth(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """The signals' (N, k) values as a (height, width, k) image, blurred by `sigma` pixels."""
        sums = [np.bincount(self._cell, column, len(self._count)) for column in values.T]
        image = np.column_stack([*sums, self._count]).astype(np.float32)
        image = cv2.GaussianBlur(image.reshape(self.height, self.width, -1), (0, 0), sigma)
        return image[..., :-1] / np.maximum(image[..., -1:], 1e-6)

    def blur(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """(N, k) values, each averaged over the signals within about `sigma` pixels."""
        return self.smooth(values, sigma).reshape(len(self._count), -1).take(self._cell, 0)

    def _prepare(self, columns: np.ndarray, window: Window) -> None:
        """Signals are pooled in their pixels, and each pixel is drawn from the nearest pools."""
        gain, offset = self._levels(columns, window)
        used = np.flatnonzero(self._count)
        pool = np.searchsorted(used, self._cell)
        share = 1 / self._count[self._cell]
        shape = (len(used), window.history.signals)
        self._pool = sparse.csr_array(((gain * share).astype(np.float32), (pool, columns)), shape)
        self._offset = np.bincount(pool, offset * share).astype(np.float32)[:, None]
        centres = np.column_stack([np.bincount(pool, axis * share) for axis in self.points.T])
        grid = np.indices((self.height, self.width))[::-1].reshape(2, -1).T
        self._spread = _interpolation(centres, grid)

    def _levels(self, columns: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Each signal's gain and offset, such that the picture is even and fills eight bits."""
        slots = window.slots[:: max(len(window) // 96, 1)]
        brightness = window.history.brightness
        sample = brightness[np.ix_(slots, columns[:: max(len(columns) // 1000, 1)])]
        low, high = np.percentile(sample[np.isfinite(sample)], [0.05, 99.95])
        total, squares, count = np.zeros((3, brightness.shape[1]), np.float32)
        for slot in slots:
            frame = (brightness[slot] - np.float32(low)) / np.float32(high - low + 1e-30)
            if brightness.dtype != np.uint8:
                known = np.isfinite(frame)
                frame, count = np.where(known, frame, 0), count - ~known
            total += frame
            squares += frame * frame
        count = np.maximum(count + len(slots), 1)
        self._mean = (total / count * (high - low) + low).astype(np.float32)
        mean = (total / count)[columns]
        spread = np.log((squares / count)[columns] - mean**2 + 1e-5) / 2
        usual_spread, usual_mean = self.blur(np.column_stack([spread, mean]), 4).T
        gain = np.exp(usual_spread - spread)
        offset = usual_mean - gain * mean
        if 1.48 * np.median(np.abs(np.log(gain))) < ROUGH_GAIN:
            gain, offset = np.ones_like(gain), np.zeros_like(offset)
        gain *= 255 / (high - low + 1e-30)
        return gain, 255 * offset - gain * low


def look_up(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear values of a (height, width, k) image at (n, 2) points (x, y)."""
    where = points.T[::-1].astype(float)
    planes = np.moveaxis(image, 2, 0)
    return np.column_stack(
        [ndimage.map_coordinates(plane, where, order=1, mode="nearest") for plane in planes]
    )


def _filled(occupied: np.ndarray) -> np.ndarray:
    """Close the gaps that sparse signals, and cracks in a young map, leave."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    closed = cv2.morphologyEx(np.pad(occupied, 5).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    return np.ascontiguousarray(closed[5:-5, 5:-5])


def _interpolation(known: np.ndarray, wanted: np.ndarray) -> sparse.csr_array:
    """Weights of a plane fitted to the nearest known points. Unlike a weighted mean, it leaves
    no fixed pattern in the picture where the points are uneven."""
    tree = KDTree(known, balanced_tree=False, compact_nodes=False)
    gap, nearest = tree.query(wanted, TAPS)
    gap = gap.astype(np.float32)
    width = 0.42 * gap[:, 3:4]
    weight = np.exp((gap[:, :1] ** 2 - gap**2) / (2 * width**2))
    weight /= weight.sum(1, keepdims=True)
    x, y = (
        ((known[:, k][nearest] - wanted[:, k, None]) / width).astype(np.float32) for k in (0, 1)
    )
    mean_x, mean_y = (weight * x).sum(1), (weight * y).sum(1)
    x, y = x - mean_x[:, None], y - mean_y[:, None]
    # The ridge grows outside the points, where a plane would run wild.
    ridge = 0.01 + 0.1 * (mean_x**2 + mean_y**2) ** 2
    xx, xy, yy = (
        (weight * x * x).sum(1) + ridge,
        (weight * x * y).sum(1),
        (weight * y * y).sum(1) + ridge,
    )
    determinant = xx * yy - xy**2
    along_x, along_y = (
        (yy * mean_x - xy * mean_y) / determinant,
        (xx * mean_y - xy * mean_x) / determinant,
    )
    weight *= 1 - x * along_x[:, None] - y * along_y[:, None]
    starts = np.arange(len(wanted) + 1) * TAPS
    return sparse.csr_array((weight.ravel(), nearest.ravel(), starts), (len(wanted), len(known)))
