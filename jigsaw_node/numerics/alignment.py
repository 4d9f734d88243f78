"""Keep successive maps in one coordinate frame."""

import numpy as np

from .geometry import procrustes, to_equidistant, unit
from .statistics import POLLED

# Maps with no field of view yet are sized like the rays of a 60-degree camera, in radians.
NOMINAL_RADIUS = 0.4
# Two layouts are of the same thing when one explains this share of the other's variance.
ALIKE = 0.6


def shared_rows(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A sample of the rows that both arrays place."""
    both = np.flatnonzero(np.isfinite(one[:, 0] + other[:, 0]))
    return both if len(both) <= POLLED else np.random.default_rng(0).choice(both, POLLED)


def alike(positions: np.ndarray, other: np.ndarray) -> bool:
    """Whether two layouts are much the same, once shifted, turned, mirrored and scaled."""
    both = shared_rows(positions, other)
    if len(both) <= positions.shape[1] + 1:
        return False
    one, two = (x[both] - x[both].mean(0, dtype=float) for x in (positions, other))
    explained = np.linalg.svd(one.T @ two, compute_uv=False).sum() ** 2
    return bool(explained > ALIKE * (one**2).sum() * (two**2).sum())


def align(positions: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Shift, turn, mirror and scale `positions` onto `reference`, or else to the nominal size."""
    both = shared_rows(positions, positions if reference is None else reference)
    if not len(both):
        return positions.astype(np.float32)
    centred = positions - positions[both].mean(0, dtype=float)
    radius = _radius(centred[both])
    if reference is None:
        return (centred * (NOMINAL_RADIUS / radius)).astype(np.float32)
    centre = reference[both].mean(0, dtype=float)
    target = reference[both] - centre
    turn = procrustes(centred[both], target, mirror=True) * (_radius(target) / radius)
    return (centred @ turn.T + centre).astype(np.float32)


def plane_rotation(positions: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The (3, 3) turn about z, mirrored or not, that best takes one flat layout to another."""
    both, turn = shared_rows(positions, reference), np.eye(3)
    if len(both):
        turn[:2, :2] = procrustes(
            positions[both], reference[both] - reference[both].mean(0), mirror=True
        )
    return turn


def facing(rays: np.ndarray) -> np.ndarray:
    """The smallest rotation that takes the mean of `rays` to z."""
    mean = unit(np.nansum(rays, 0, dtype=float) + np.array([0, 0, 1e-9]))
    axis = np.cross(mean, [0, 0, 1])
    if mean[2] < -0.999:
        return np.diag([1.0, -1, -1])
    cross = np.cross(np.eye(3), axis)
    return np.eye(3) + cross + cross @ cross / (1 + mean[2])


def project(rays: np.ndarray) -> np.ndarray:
    """The equidistant projection of `rays` about their mean."""
    return to_equidistant(rays @ facing(rays).T.astype(rays.dtype))


def _radius(centred: np.ndarray) -> float:
    return float(np.sqrt((centred**2).sum(1).mean())) + 1e-30
