"""Other ways from (T, ...) frames to an (N, 2) map. Each gets Pearson correlation of brightness.

Their packages are optional, so each is imported where it is used.
"""

import math
from importlib.util import find_spec

import numpy as np
from scipy import sparse

NEIGHBOURS, PIVOTS = 10, 50
KOHONEN_PASSES = 10


def installed(*modules: str) -> bool:
    return all(find_spec(module) for module in modules)


def unit_rows(frames: np.ndarray) -> np.ndarray:
    """One row a signal, from (T, N, channels). Two rows lie sqrt(2 - 2r) apart."""
    channels = np.moveaxis(frames, -1, 0)
    rows = np.ascontiguousarray(sum(channel.astype(np.float32) for channel in channels).T)
    rows -= rows.mean(1, keepdims=True)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return rows


def scrambled(frames: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames as (T, N, channels), and their truth, with the signals shuffled alike."""
    order = np.random.default_rng(1).permutation(len(truth))
    return np.take(frames.reshape(len(frames), len(truth), -1), order, 1), truth[order]


def graph_layout(frames: np.ndarray) -> np.ndarray:
    """pynndescent's graph, drawn by s_gd2. That needs one piece, so only the largest is placed."""
    import s_gd2
    from pynndescent import NNDescent

    rows = unit_rows(frames)
    # Each row finds itself as well.
    near, apart = NNDescent(rows, n_neighbors=NEIGHBOURS + 1, n_jobs=-1).neighbor_graph
    own = np.broadcast_to(np.arange(len(rows))[:, None], near.shape)
    found = (near >= 0) & (near != own)
    edges = np.maximum(apart[found], 1e-6), (own[found], near[found])
    graph = sparse.csr_array(edges, shape=(len(rows), len(rows)), dtype=float)
    pieces = sparse.csgraph.connected_components(graph, directed=False)[1]
    kept = np.flatnonzero(pieces == np.bincount(pieces).argmax())
    graph = sparse.triu(graph.maximum(graph.T)[kept][:, kept]).tocoo()
    ends = graph.row.astype(np.int32), graph.col.astype(np.int32)
    positions = np.full((len(rows), 2), np.nan)
    positions[kept] = s_gd2.layout_sparse(*ends, PIVOTS, graph.data, random_seed=1)
    return positions


def mds(frames: np.ndarray) -> np.ndarray:
    """scikit-learn's metric MDS, from one classical start."""
    from sklearn.manifold import MDS

    return MDS(n_init=1, init="classical_mds").fit_transform(unit_rows(frames).astype(float))


def kohonen(frames: np.ndarray) -> np.ndarray:
    """MiniSom's square map with a unit for each signal. A signal lies at the unit that wins it."""
    from minisom import MiniSom

    rows = unit_rows(frames)
    side = math.isqrt(len(rows))
    som = MiniSom(
        side,
        side,
        rows.shape[1],
        side / 2,
        sigma_decay_function="linear_decay_to_one",
        random_seed=0,
    )
    som.random_weights_init(rows)
    som.train(rows, KOHONEN_PASSES * len(rows), random_order=True)
    return np.array([som.winner(row) for row in rows], float)
