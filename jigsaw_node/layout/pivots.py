"""Shortest paths along the dyads, from a few locators spread over the graph."""

import numpy as np
from scipy import sparse

from ..numerics.kernels import kernel

# Path lengths are taken from as many pivots as this many lengths allow.
PATH_LENGTHS = 400_000
MIN_PIVOTS = 24


def pivot_paths(graph: sparse.csr_array, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pivots, each far from the earlier ones, and (pivots, N) shortest path lengths."""
    size = graph.shape[0]
    dyads = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32), graph.data
    if size * size <= PATH_LENGTHS:
        return np.arange(size), np.array([_paths_from(pivot, *dyads) for pivot in range(size)])
    pivots, paths = [], []
    reach = np.ones(size)
    for _ in range(max(PATH_LENGTHS // size, MIN_PIVOTS)):
        # Drawn, not simply the farthest: the farthest are often outliers.
        chances = np.square(np.square(reach)).cumsum()
        pivots.append(int(chances.searchsorted(rng.random() * chances[-1], "right")))
        paths.append(_paths_from(pivots[-1], *dyads))
        reach = np.minimum(reach, paths[-1]) if len(pivots) > 1 else paths[-1]
    return np.array(pivots), np.array(paths)


@kernel
def _paths_from(pivot: int, starts: np.ndarray, partner: np.ndarray, a: np.ndarray) -> np.ndarray:
    """Locator i has the dyads starts[i]:starts[i + 1], of float64 lengths `a`.

    Dyads are much of a length, so a plain queue meets most locators only once. That is four times
    as fast as SciPy's Dijkstra, and leaves the other threads free.
    """
    count, room = len(starts) - 1, 1
    while room <= count:
        room *= 2
    paths, waiting = np.full(count, np.inf), np.zeros(count, np.bool_)
    queue = np.empty(room, np.uint32)
    paths[pivot], queue[0], head, tail = 0, pivot, 0, 1
    while head < tail:
        i, head = queue[head & room - 1], head + 1
        waiting[i], here = False, paths[i]
        for k in range(starts[i], starts[i + 1]):
            j = queue[tail & room - 1] = partner[k]
            shorter = here + a[k] < paths[j]
            tail += shorter & ~waiting[j]
            paths[j], waiting[j] = min(here + a[k], paths[j]), waiting[j] | shorter
    return paths
