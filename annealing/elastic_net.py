"""The elastic net (Durbin and Willshaw, 1987) with open ends: the paper's figure 3(d)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from .spaces import MAX_SOLVED, distinct_points, spacing

BEADS_A_POINT = 2.5  # Spare beads let the chain pass through every point.
TENSION = 50.0  # Beta over alpha, for points that span a unit square.
STEPS = 600  # The range falls by under 1% a step, so the chain keeps up.
FIRST_RANGE = 0.4  # Above the spread of any points of unit extent, so the chain starts collapsed.
LAST_RANGE = 0.02  # In spacings: by now each point has a bead of its own.
JITTER = 1e-3  # In ranges: breaks the symmetry of a grid at every step.


def elastic_net(source: ArrayLike, seed: int = 0) -> np.ndarray:
    """The order in which a chain, drawn to the points and held by its own tension, visits them."""
    points = distinct_points(source, "the source", MAX_SOLVED)
    points = (points - points.mean(axis=0)) / np.ptp(points, axis=0).max()
    rng = np.random.default_rng(seed)
    beads = np.zeros((round(BEADS_A_POINT * len(points)), points.shape[1]))
    links = np.r_[1, np.full(len(beads) - 2, 2), 1]
    for reach in np.geomspace(FIRST_RANGE, LAST_RANGE * spacing(points), STEPS):
        beads += rng.normal(scale=JITTER * reach, size=beads.shape)
        pull = softmax(-cdist(points, beads, "sqeuclidean") / (2 * reach**2), axis=1)
        # Move to where these pulls and the tension balance, which needs no step size.
        stiffness = TENSION * reach
        bands = [np.full(len(beads), -stiffness), pull.sum(axis=0) + stiffness * links]
        beads = solveh_banded(bands, pull.T @ points)
    nearest = KDTree(beads).query(points)[1]
    along = np.sum(points * np.gradient(beads, axis=0)[nearest], axis=1)
    return np.lexsort((along, nearest))
