"""Nearest points. Apart from `geometry`, which must import without SciPy for a quick start."""

import numpy as np
from scipy.spatial import KDTree


def quick_tree(points: np.ndarray) -> KDTree:
    """A tree that is quick to build, for one round of look-ups."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)
