"""Lay a dyad graph out flat from nothing: drop shortcuts, then landmark MDS on path lengths."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..numerics.kernels import kernel
from ..numerics.threads import over_rows
from .descent import descend, lengths
from .history import DENSE_SIGNALS
from .pivots import pivot_paths

# A dyad that diffusion finds this many times longer than those around it is a shortcut.
SHORTCUT = 6.0
# A dyad that the map stretches by more than this, and a spacing, is contradicted by it.
STRETCH = 2.0
# Long enough for the random values to smooth out over a few spacings.
DIFFUSION_STEPS = 30
# On a small sensor the weaker dyads reach right across and say little: a locator uses no more
# than this share of the others.
NEAR_SHARE = 0.2


def unfold(
    partner: np.ndarray,
    a: np.ndarray,
    back: np.ndarray,
    trust: int,
    dims: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(N, dims) positions of the largest connected part, NaN for the other locators.

    The first map rests on dyads that both ends rank among their best `trust`. The second takes
    in every other mutual dyad that the first does not contradict.
    """
    count, width = partner.shape
    ranks = np.arange(width, dtype=np.uint8)
    usable = (back < width) & (
        np.minimum(back, ranks) < max(min(int(NEAR_SHARE * count), 6 * dims**3), 2 * dims)
    )
    trusted = usable & (np.maximum(back, ranks) < trust)
    if count >= DENSE_SIGNALS:
        trusted = without_shortcuts(partner, trusted, rng)
        usable &= np.maximum(back, ranks) < trust + 2 * dims
        used = np.s_[:, : trust + 2 * dims]
        partner, a, trusted, usable = (x[used] for x in (partner, a, trusted, usable))
    positions = _by_pivots(partner, a, trusted, dims, rng)
    # A locator that nobody trusts is judged as if it lay on its best partner.
    positions = np.where(np.isnan(positions), positions[partner[:, 0]], positions)
    return _by_pivots(
        partner, a, usable & (lengths(positions, partner) < STRETCH * a + 1), dims, rng
    )


def dyad_graph(partner: np.ndarray, values: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    """The (N, K) `values` of the `kept` dyads, as an N by N matrix."""
    starts = np.append(0, kept.cumsum(dtype=np.int32)[kept.shape[1] - 1 :: kept.shape[1]])
    return sparse.csr_array(
        (values[kept], partner[kept], starts.astype(np.int32)), (len(kept),) * 2
    )


def without_shortcuts(
    partner: np.ndarray, kept: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Random values, averaged again and again along the dyads, come to differ least across those
    that many other paths back up. A false dyad has no such support, and a lone one is not even
    the side of a triangle.
    """
    if not kept.any():
        return kept
    links = dyad_graph(partner, np.ones(kept.shape, np.float32), kept)
    graph = links + sparse.eye_array(len(partner), dtype=np.float32)
    mean = sparse.diags_array(1 / graph.sum(1)) @ graph
    values = rng.standard_normal((len(partner), 16), np.float32)
    for _ in range(DIFFUSION_STEPS):
        values = mean @ values
    gap, backed = lengths(values, partner), np.zeros_like(kept)
    over_rows(_triangles, len(kept), partner, kept, backed)
    return backed & (gap <= SHORTCUT * np.median(gap[kept]))


@kernel
def _triangles(
    start: int, stop: int, partner: np.ndarray, kept: np.ndarray, backed: np.ndarray
) -> None:
    """Write backed[i, k]: whether that dyad is kept, and two others that are lead the same way."""
    reached = np.full(len(partner), -1, np.int32)
    for i in range(start, stop):
        for k in range(partner.shape[1]):
            if kept[i, k]:
                j = partner[i, k]
                for m in range(partner.shape[1]):
                    reached[np.uint32(partner[j, m] if kept[j, m] else i)] = i
        for k in range(partner.shape[1]):
            backed[i, k] = kept[i, k] and reached[partner[i, k]] == i


def _by_pivots(
    partner: np.ndarray, a: np.ndarray, kept: np.ndarray, dims: int, rng: np.random.Generator
) -> np.ndarray:
    graph = dyad_graph(partner, a.astype(float), kept)
    part = csgraph.connected_components(graph, connection="strong")[1]
    inside = part == np.bincount(part).argmax()
    positions = np.full((len(partner), dims), np.nan, np.float32)
    size = int(inside.sum())
    if size < dims + 2:
        return positions
    pivots, paths = pivot_paths(graph[inside][:, inside], rng)
    flat = _landmark_mds(pivots, paths, dims)

    if len(pivots) == size:
        # With every pair to hand, the long paths can count for less: they bend round every gap.
        far, kept = np.maximum(paths.T, 1) ** -3.0, np.zeros_like(kept)
    else:
        # Each pivot stands for the locators nearest to it, so that far pairs count as in full MDS.
        represents = np.bincount(paths.argmin(0), minlength=len(pivots))
        far = represents / np.maximum(paths.T, 2 * represents ** (1 / dims)) ** 2
    far *= paths.T > 0
    local = np.maximum(np.cumsum(inside) - 1, 0)[partner[inside]]
    near = (kept & inside[partner])[inside] / a[inside] ** 2
    positions[inside] = descend(
        flat,
        np.hstack([local, np.broadcast_to(pivots, far.shape)]),
        np.hstack([a[inside], paths.T]),
        np.hstack([near, far]),
    )
    return positions


def _landmark_mds(pivots: np.ndarray, paths: np.ndarray, dims: int) -> np.ndarray:
    squares = paths**2
    among = (squares[:, pivots] + squares[:, pivots].T) / 2
    centred = among - among.mean(0) - among.mean(1, keepdims=True) + among.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    axes = vectors[:, : -dims - 1 : -1] / np.sqrt(
        np.maximum(values[: -dims - 1 : -1], 1e-3 * values[-1])
    )
    return (among.mean(1) - squares.T) @ axes / 2
