"""A grid of pixels under the map."""

import cv2
import numpy as np

from ..numerics.kernels import kernel

# Room around the sensor, as a share of its size, where signals on the rim may prove to belong.
MARGIN = 0.04


class Canvas:
    """A grid of about `pixels` pixels under the signals `columns`, which lie at `positions`.

    Attributes:
        points: (N, 2) each signal's (x, y) on the grid.
        cell: (N,) the pixel that each falls in, counted row by row.
        count: How many fall in each pixel.
        turn: (2, 2) from the axes of `positions` to those of the grid.
        scale: Grid pixels to one unit of `positions`.
        inside: (height, width) uint8, 1 where the sensor sees.
    """

    def __init__(self, positions: np.ndarray, columns: np.ndarray, pixels: int) -> None:
        sample = np.ascontiguousarray(positions[:: max(len(positions) // 20_000, 1)], np.float32)
        angle = np.radians(cv2.minAreaRect(sample)[2])
        self.turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turned = (self.turn.T.astype(np.float32) @ positions.T).astype(np.float32)
        low, high = turned.min(1), turned.max(1)
        area = max(cv2.contourArea(cv2.convexHull(sample)), 0.25 * float(np.prod(high - low)))
        self.scale = float(np.sqrt(pixels / area))
        margin = 3 + MARGIN * np.sqrt(pixels)
        turned = (turned - low[:, None]) * self.scale + np.float32(margin)
        self.points = np.column_stack(turned)
        self.width, self.height = (np.ceil((high - low) * self.scale + 2 * margin) + 1).astype(int)

        x, y = np.rint(turned).astype(np.int64)
        self.cell = y * self.width + x
        self.count = np.bincount(self.cell, minlength=self.width * self.height)
        self.inside = _filled(self.count.reshape(self.height, self.width) > 0)
        self.columns = columns

    def smooth(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """The signals' (N, k) values as a (height, width, k) image, blurred by `sigma` pixels."""
        image = np.zeros((len(self.count), values.shape[1] + 1), np.float32)
        _tally(self.cell, np.ascontiguousarray(values, np.float32), image)
        image = cv2.GaussianBlur(image.reshape(self.height, self.width, -1), (0, 0), sigma)
        return image[..., :-1] / np.maximum(image[..., -1:], 1e-6)

    def blur(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """(N, k) values, each averaged over the signals within about `sigma` pixels."""
        return self.smooth(values, sigma).reshape(len(self.count), -1).take(self.cell, 0)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,) pixels from each signal to the nearest of (n, 2) `points`."""
        free = np.ones_like(self.inside)
        x, y = np.rint(points).astype(int).clip(0, [self.width - 1, self.height - 1]).T
        free[y, x] = 0
        return cv2.distanceTransform(free, cv2.DIST_L2, 3).ravel()[self.cell]

    def crowding(self) -> np.ndarray:
        """(N,) how many times as densely the signals lie around each as in its part of the view."""
        count = self.count.reshape(self.inside.shape).astype(np.float32)
        near = cv2.GaussianBlur(
            count, (0, 0), 2 * np.sqrt(max(1, 1 / count[self.inside > 0].mean()))
        )
        side = (int(np.sqrt(count.size) / 5) | 1,) * 2
        usual = cv2.blur(count, side) / (cv2.blur(self.inside.astype(np.float32), side) + 1e-9)
        return near.ravel()[self.cell] / usual.ravel()[self.cell]


def look_up(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear float32 values of a (height, width, k) image at (n, 2) points (x, y), which may be
    rounded to a 32nd of a pixel. A point outside takes the value of the rim."""
    side = int(np.sqrt(len(points))) + 1  # OpenCV limits the length of a row.
    square = np.resize(points.astype(np.float32), (side, side, 2))
    found = cv2.remap(np.float32(image), square, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return found.reshape(side * side, -1)[: len(points)]


def _filled(occupied: np.ndarray) -> np.ndarray:
    """Close the gaps that sparse signals, and cracks in a young map, leave."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    closed = cv2.morphologyEx(np.pad(occupied, 5).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    return np.ascontiguousarray(closed[5:-5, 5:-5])


@kernel
def _tally(cell: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add each row of `values`, and a 1 after it, to row cell[n] of `sums`. Both are float32."""
    for n in range(len(cell)):
        for k in range(values.shape[1]):
            sums[cell[n], k] += values[n, k]
        sums[cell[n], -1] += 1
