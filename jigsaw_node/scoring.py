"""How far a map is from a known truth. Rows that are NaN on either side are left out."""

import numpy as np
from scipy.spatial import KDTree

from .numerics.geometry import angles_deg, procrustes


def shape_percent(positions: np.ndarray, truth: np.ndarray) -> float:
    """RMS miss after the best shift, turn, mirror and scale, in percent of the diagonal.

    The diagonal is that of a filled box with the truth's variance, so chance scores 28.9.
    """
    positions, truth = (rows - rows.mean(0) for rows in _placed(positions, truth))
    turned = positions @ procrustes(positions, truth, mirror=True).T
    scale = np.vdot(turned, truth) / (np.vdot(turned, turned) or 1)
    diagonal = np.sqrt(12 * truth.var(0).sum())
    return float(100 * np.linalg.norm(scale * turned - truth) / np.sqrt(len(truth)) / diagonal)


def neighbours_percent(positions: np.ndarray, truth: np.ndarray) -> float:
    """How many of each signal's 4 nearest on the map are as near as its true 8th nearest."""
    positions, truth = _placed(positions, truth)
    nearest = KDTree(positions).query(positions, [2, 3, 4, 5])[1]
    eighth = KDTree(truth).query(truth, [9])[0]
    apart = np.linalg.norm(truth[nearest] - truth[:, None], axis=-1)
    return float(100 * np.mean(apart <= 1.001 * eighth))


def ray_error_deg(rays: np.ndarray, truth: np.ndarray) -> float:
    """Mean angle after the best turn or mirror. Nothing is scaled, so the field of view counts."""
    rays, truth = _placed(rays, truth)
    return float(angles_deg(rays @ procrustes(rays, truth, mirror=True).T, truth).mean())


def _placed(found: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    both = np.isfinite(found).all(1) & np.isfinite(truth).all(1)
    return found[both].astype(float), truth[both].astype(float)
