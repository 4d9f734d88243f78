"""How far a fitted warp may be from the truth."""

import numpy as np
from scipy import linalg

from ..numerics.geometry import angles_deg, from_equidistant, procrustes
from .bundle import Bundle
from .camera_motion import parallax
from .path import MAX_SIGMA

# Tracks drift together, so the textbook error is too small by about this factor.
CORRELATED = 3.0
# Allowing for parallax removes most of its pull on the field of view. This share may remain.
PARALLAX_LEFT = 0.15
# A patch averages over the image's curving flow, which narrows the view by this times its
# squared radius. That shows on sensors of a few thousand pixels.
PATCH_BIAS = 0.5
DRAWS = 12


def warp_error_deg(
    bundle: Bundle, ideal: np.ndarray, patch: float, rng: np.random.Generator
) -> float:
    """Expected mean error of the rays at `ideal` places: the larger of what the clips' quarrels
    and what their equations suggest, with the bias that parallax may leave, and that of
    tracking with patches `patch` image radii in radius."""
    grid, lens = bundle.grid, bundle.lens
    rays = from_equidistant(ideal * lens[0])

    def effect_deg(change: np.ndarray) -> float:
        moved = from_equidistant((ideal - grid.shift(change, ideal)) * (lens[0] + change[0]))
        return float(angles_deg(moved @ procrustes(moved, rays).T, rays).mean())

    normal, without = bundle.without_each()
    quarrel = np.linalg.norm([effect_deg(step) for step in without]) if len(without) > 1 else 0.0
    draws = linalg.solve_triangular(
        linalg.cholesky(normal), rng.standard_normal((len(lens), DRAWS))
    ).T
    textbook = np.mean([effect_deg(draw) for draw in draws]) * max(bundle.miss / MAX_SIGMA, 1)
    narrowing = PARALLAX_LEFT * min(parallax(bundle.trails), 1) + PATCH_BIAS * patch**2
    bias = effect_deg(grid.start(narrowing * lens[0]))
    return float(np.hypot(max(quarrel, CORRELATED * textbook), bias))
