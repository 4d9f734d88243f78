"""The best rays found so far, which a poorer look at the same lens must not replace."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from ..numerics.geometry import angles_deg, procrustes, unit
from .refinement import Refinement
from .trail import Trail

# Rays count as true when their error is under this share of their mean angle from the centre.
# That is half a degree for an ordinary webcam, several times better than a guess at its lens.
TRUE_ENOUGH = 0.025
MIN_CLIPS = 3
# Errors are known no better than this factor. Within it, a later fit to much the same frames wins.
AS_GOOD = 1.4


@dataclass(frozen=True)
class Calibration:
    """(N, 3) `rays` by signal, NaN where there is none, and the latest motion in their axes.

    `axes` tells apart calibrations whose axes have nothing to do with each other, and
    `middle` is the tick halfway through the frames that gave the rays.
    """

    rays: np.ndarray
    error_deg: float
    trails: list[Trail] = field(default_factory=list)
    axes: int = 0
    middle: int = 0

    def without(self, signals: np.ndarray) -> "Calibration":
        rays = self.rays.copy()
        rays[signals] = np.nan
        return replace(self, rays=rays)


def _tolerable_error_deg(rays: np.ndarray) -> float:
    rays = rays[:: max(len(rays) // 5000, 1)]
    rays = rays[np.isfinite(rays[:, 0])]
    return TRUE_ENOUGH * float(angles_deg(rays, unit(rays.mean(0))).mean())


def reconcile(kept: Calibration | None, rays: np.ndarray, found: Refinement) -> Calibration | None:
    """What to believe after a refinement that gave `rays`. None if nothing deserves the name."""
    trails = found.motion.trails
    earned = len(trails) >= MIN_CLIPS and found.error_deg <= _tolerable_error_deg(rays)
    earned &= not (found.torn or found.muddled)
    first, last = int(trails[0].ticks[0]), int(trails[-1].ticks[-1])
    fresh = Calibration(rays, found.error_deg, trails, last, (first + last) // 2)
    both = np.flatnonzero(np.isfinite(rays[:, 0] + kept.rays[:, 0])) if kept else np.empty(0, int)
    if kept is None or len(both) < 100:
        return fresh if earned else None
    some = both[:: max(len(both) // 20_000, 1)]
    turn = procrustes(rays[some].astype(float), kept.rays[some], mirror=True)
    rays, trails = (rays @ turn.T).astype(np.float32), [trail.in_axes(turn) for trail in trails]
    fresh = replace(fresh, rays=rays, trails=trails, axes=kept.axes)
    if angles_deg(rays[some], kept.rays[some]).mean() > 2 * (found.error_deg + kept.error_deg):
        return fresh if earned else None
    if earned and found.error_deg <= (AS_GOOD if first < kept.middle else 1) * kept.error_deg:
        return fresh

    # The old rays stand. Signals that have none, or have moved, take theirs from the new.
    gap_deg = angles_deg(rays, kept.rays)
    stays = gap_deg < 5 * np.median(gap_deg[some]) + found.error_deg
    lost = np.flatnonzero(~stays & np.isfinite(rays[:, 0]))
    merged = kept.rays.copy()
    if len(lost):
        guides = some[stays[some]]
        near = guides[KDTree(rays[guides]).query(rays[lost], 8)[1]]
        merged[lost] = unit(rays[lost] + (kept.rays[near] - rays[near]).mean(1))
    return replace(kept, rays=merged, trails=trails)
