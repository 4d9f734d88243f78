"""Find the channels whose place in a layout disagrees with a learned map.

A learned map is smoothly warped, so no single alignment will do. Each signal is judged by its
neighbours on the map: they say where in the layout it should stand.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..errors import InputError
from ..scoring import shape_percent

NEIGHBOURS = 12  # Neighbours that place a signal: two rings of a grid.
MIN_SIGNALS = 8  # Fewer cannot outvote a wrong one.
MIN_RESIDUAL = 0.7  # In spacings. Any nearer, and a signal is still closest to its own place.
OUTLIER_RATIO = 5.0  # A residual counts when it is this many times the usual one.
ROUGHEST = 3.5  # Rough parts of a map get up to this many times the slack. More would hide strays.
SMALL_GROUP = 0.2  # A group below this share of its sheet may be misplaced as a whole.
ROUNDS = 5  # Of dropping suspects and clearing their neighbours; two or three settle it.


@dataclass(frozen=True)
class Misplaced:
    """`signal` behaves as if it stood at `place`, nearest to where the layout has `nearest`."""

    signal: int
    spacings: float
    place: tuple[float, ...]
    nearest: int


@dataclass(frozen=True)
class Difference:
    """Signals are named by row.

    Attributes:
        compared: How many signals have a place on both sides.
        shape_percent: `scoring.shape_percent` over the signals that agree.
        resolution: The smallest move that is reported where the map is smooth, in spacings.
        swapped: Pairs that each stand at the other's place.
        misplaced: Other signals that are not where the layout says, worst first.
        dead: In the layout, but with no place on the map.
        unlisted: On the map, but with no place in the layout.
    """

    compared: int
    shape_percent: float
    resolution: float
    swapped: list[tuple[int, int]]
    misplaced: list[Misplaced]
    dead: list[int]
    unlisted: list[int]


def compare(positions: np.ndarray, layout: np.ndarray) -> Difference:
    """Compare a map's (N, D) positions with an (N, E) layout in any units. NaN is unknown."""
    if len(positions) != len(layout):
        raise InputError(f"the map has {len(positions):,} signals and the layout {len(layout):,}")
    on_map, listed = np.isfinite(positions).all(1), np.isfinite(layout).all(1)
    rows = np.flatnonzero(on_map & listed)
    if len(rows) < MIN_SIGNALS:
        raise InputError(f"only {len(rows)} signals have a place on both sides: too few to compare")
    learned, believed = positions[rows].astype(float), layout[rows].astype(float)
    if len(np.unique(believed[:: len(rows) // 1000 + 1], axis=0)) < MIN_SIGNALS / 2:
        raise InputError("the layout puts nearly all signals at the same place")
    wrong, places, residuals, resolution = _judge(learned, believed)

    # A signal that has moved most likely took the place of another that has.
    suspects = np.flatnonzero(wrong)[np.argsort(-residuals[wrong])]
    closest, nearest = KDTree(believed).query(places[suspects])
    if len(suspects):
        distance, taken = KDTree(believed[suspects]).query(places[suspects])
        spacing = np.linalg.norm(places - believed, axis=1)[suspects] / residuals[suspects]
        nearest = np.where(distance < closest + resolution * spacing, suspects[taken], nearest)
    stands_at = dict(zip(rows[suspects].tolist(), rows[nearest].tolist(), strict=True))
    paired = {a for a, b in stands_at.items() if a != b and stands_at.get(b) == a}

    width = max(learned.shape[1], believed.shape[1])
    agreeing = (np.pad(x[~wrong], ((0, 0), (0, width - x.shape[1]))) for x in (learned, believed))
    return Difference(
        compared=len(rows),
        shape_percent=shape_percent(*agreeing),
        resolution=resolution,
        swapped=sorted((a, stands_at[a]) for a in paired if a < stands_at[a]),
        misplaced=[
            Misplaced(signal, float(residuals[i]), tuple(places[i].tolist()), stands_at[signal])
            for i, signal in zip(suspects, stands_at, strict=True)
            if signal not in paired
        ],
        dead=np.flatnonzero(listed & ~on_map).tolist(),
        unlisted=np.flatnonzero(on_map & ~listed).tolist(),
    )


def _judge(
    learned: np.ndarray, believed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Which signals are wrong, where each belongs, its residual, and the least that counts."""
    count = min(NEIGHBOURS, len(learned) // 2)
    apart = KDTree(believed).query(believed, count + 1, workers=-1)[0][:, 1:]
    spacing = apart[:, : 2 * min(learned.shape[1], believed.shape[1], 2)].mean(1)
    spacing = np.maximum(spacing, spacing.mean() / 4)
    trusted = _in_large_groups(learned, believed, 1.5 * apart[:, -1])
    unrelated = InputError(
        "the map and the layout have too little in common to compare:"
        " are they of the same sensor, with its signals in the same order?"
    )
    for _ in range(ROUNDS):
        if trusted.sum() <= max(count, len(trusted) / 4):
            raise unrelated
        neighbours = _neighbours(learned, trusted, count)
        places, stretch = _predict(learned, believed, neighbours)
        local_spacing = np.median(spacing[neighbours], axis=1)
        residuals = np.linalg.norm(places - believed, axis=1) / local_spacing
        usual = float(np.median(residuals[trusted]))
        nearby = np.median(residuals[neighbours], axis=1).clip(usual, ROUGHEST * usual)
        limits = np.maximum(MIN_RESIDUAL, OUTLIER_RATIO * nearby * stretch)
        before, trusted = trusted, residuals <= limits
        if np.array_equal(before, trusted):
            break
    if usual * np.median(spacing) > 0.5 * np.sqrt(believed.var(0).sum()):
        raise unrelated
    return ~trusted, places, residuals, max(MIN_RESIDUAL, OUTLIER_RATIO * usual)


def _in_large_groups(learned: np.ndarray, believed: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """False for lone strays, and for whole patches that were plugged into the wrong socket."""
    near = KDTree(learned).query(learned, np.arange(2, 8), workers=-1)[1]
    agrees = np.linalg.norm(believed[near] - believed[:, None], axis=2) <= reach[:, None]

    def group_sizes(linked: np.ndarray) -> np.ndarray:
        links = (np.nonzero(linked)[0], near[linked])
        graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(near), len(near)))
        groups = connected_components(graph, directed=False)[1]
        return np.bincount(groups)[groups]

    return group_sizes(agrees) >= SMALL_GROUP * group_sizes(np.ones_like(agrees))


def _neighbours(learned: np.ndarray, trusted: np.ndarray, count: int) -> np.ndarray:
    """(N, count) nearest trusted signals on the map, other than the signal itself."""
    members = np.flatnonzero(trusted)
    near = members[KDTree(learned[members]).query(learned, count + 1, workers=-1)[1]]
    itself = np.logical_or.accumulate(near == np.arange(len(near))[:, None], axis=1)
    return np.where(itself[:, :-1], near[:, 1:], near[:, :-1])


def _predict(
    learned: np.ndarray, believed: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's place by an affine fit to its neighbours, and how far that extrapolates."""
    places, stretch = np.empty_like(believed), np.empty(len(believed))
    dims, count = learned.shape[1], neighbours.shape[1]
    for start in range(0, len(learned), 1 << 16):
        block = slice(start, start + (1 << 16))
        around = learned[neighbours[block]]
        middle = around.mean(1, keepdims=True)
        around -= middle
        scatter = around.mT @ around
        # A little ridge, for neighbours that lie in a line or on a sheet within a solid.
        ridge = 0.003 * np.trace(scatter, axis1=1, axis2=2) + 1e-30
        scatter += ridge[:, None, None] * np.eye(dims)
        shares = 1 / count + around @ np.linalg.solve(scatter, (learned[block, None] - middle).mT)
        places[block] = (shares.mT @ believed[neighbours[block]])[:, 0]
        stretch[block] = np.sqrt(1 + (shares**2).sum((1, 2)))
    return places, stretch
