"""The unknown lens: a smooth warp from the sphere to the canvas, with no model of its shape.

A ray at angle theta from the axis has the ideal place q = theta / spread, in image radii. It is
seen at q plus a cubic B-spline of q, a little early or late if the shutter rolls.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

# Terms of the shutter's delay, in frames: x, y, and each times the squared radius.
SHUTTER_TERMS = 4
SHUTTER = slice(1, 1 + SHUTTER_TERMS)
# A camera about 60 degrees wide, in radians to the image radius, and how far off that may be.
USUAL_SPREAD, SPREAD_DOUBT = 0.5, 0.35
# Expected size of the warp, in image radii, and of its third derivative.
WARP_DOUBT, BEND_DOUBT = 0.15, 0.5


@dataclass(frozen=True)
class WarpGrid:
    """`cells` (across, down) spline cells over `extent` image radii either side of the centre.

    The parameters are the spread, the shutter's terms, then the knots' (x, y) row by row.
    """

    cells: tuple[int, int]
    extent: tuple[float, float]
    spread_doubt: float = SPREAD_DOUBT

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells[1] + 3, self.cells[0] + 3

    @property
    def size(self) -> int:
        return 1 + SHUTTER_TERMS + 2 * self.shape[0] * self.shape[1]

    @property
    def pitch(self) -> np.ndarray:
        return 2 * np.array(self.extent) / self.cells

    @cached_property
    def layout(self) -> np.ndarray:
        return np.array([self.cells, self.extent, self.pitch], float)

    def start(self, spread: float) -> np.ndarray:
        return np.concatenate([[spread], np.zeros(self.size - 1)])

    def shift(self, parameters: np.ndarray, ideal: np.ndarray) -> np.ndarray:
        """The spline at (n, 2) ideal places."""
        knots = parameters[1 + SHUTTER_TERMS :].reshape(*self.shape, 2)
        where = np.clip((ideal + self.extent) / self.pitch, 0, self.cells).T[::-1] + 1
        return np.column_stack(
            [ndimage.map_coordinates(knots[..., axis], where, prefilter=False) for axis in (0, 1)]
        )

    def ideal(self, parameters: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The ideal places that are seen at (n, 2) `seen`."""
        ideal = seen.copy()
        for _ in range(30):
            miss = ideal + self.shift(parameters, ideal) - seen
            ideal -= 0.7 * miss
            if np.abs(miss).max() < 1e-5:
                break
        return ideal

    @cached_property
    def prior(self) -> np.ndarray:
        """The inverse covariance of the parameters before any motion is seen."""
        rows, columns = self.shape
        bends = []
        for order in range(4):
            down = np.diff(np.eye(rows), order, axis=0) / self.pitch[1] ** order
            across = np.diff(np.eye(columns), 3 - order, axis=0) / self.pitch[0] ** (3 - order)
            bends.append(np.kron(down, across) * np.sqrt(3 if 0 < order < 3 else 1))
        bend = np.vstack(bends)
        knots = (bend.T @ bend / BEND_DOUBT**2 + np.eye(rows * columns) / WARP_DOUBT**2) / (
            rows * columns
        )
        knots = np.kron(knots * 8, np.eye(2))
        # Shifting, turning or scaling the warp as a whole is the job of the poses and the spread.
        y, x = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in self.shape), indexing="ij")
        within = (np.abs(x) < columns / 2 - 1) & (np.abs(y) < rows / 2 - 1)
        x, y, one = x * self.pitch[0] * within, y * self.pitch[1] * within, 1.0 * within
        for mode in ((one, 0 * one), (0 * one, one), (x, y), (-y, x)):
            vector = np.stack(mode, -1).ravel()
            knots += 1e6 * np.outer(vector, vector) / (vector @ vector) ** 2
        prior = np.diag([self.spread_doubt**-2, 4, 4, 100, 100, *np.zeros(len(knots))])
        prior[1 + SHUTTER_TERMS :, 1 + SHUTTER_TERMS :] = knots
        return prior
