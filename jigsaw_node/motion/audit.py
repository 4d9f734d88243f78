"""A quick look at a few frames, to see that a calibrated lens is still the same."""

import numpy as np

from ..layout.history import Window
from ..numerics.alignment import project
from ..numerics.geometry import from_equidistant, procrustes
from .calibration import Calibration
from .camera_motion import Motion
from .refinement import COARSE_PIXELS
from .survey import Round, try_survey
from .trail import Trail


def audit(
    window: Window, signals: np.ndarray, kept: Calibration, miss: float, rng: np.random.Generator
) -> list[Trail] | None:
    """The motion, in the axes of the `kept` rays, as far as it could be followed; or None if the
    lens seems to have changed. `signals` are in the order of the map, and `miss` is the usual."""
    columns = signals[np.isfinite(kept.rays[:, 0])[signals]]
    columns = columns[:: max(len(columns) // (3 * COARSE_PIXELS), 1)]
    rays = kept.rays[columns]
    positions, plan = project(rays), Round(min(COARSE_PIXELS, 2 * len(columns)), 3)
    done = try_survey(window, columns, positions, Motion(miss=2 * miss), plan, rng)
    if done is None or not done.motion.telling:
        return []
    if done.difference_deg(positions) > 3 * (done.motion.error_deg + kept.error_deg):
        return None
    turn = procrustes(from_equidistant(done.positions.astype(float)), rays, mirror=True)
    return [trail.in_axes(turn) for trail in done.motion.trails]
