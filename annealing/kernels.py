"""The annealer's inner loop. The kernels check nothing: `annealer.py` prepares their input.

`f` and `g` are symmetric (N, N) float64 with zero diagonals, `order[p]` (uint32) is the point at
place p, and `g[p, q]` is zero wherever p and q differ by more than `reach`. The cost is the sum of
`f[order[p], order[q]] * g[p, q]` over p < q.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

# Unsigned indices spare a test for negative ones, and with reassociation the sums vectorise.
# Nothing is cached on disk: compiling is brief, and so works from a read-only install.
kernel = njit(nogil=True, forceinline=True, error_model="numpy", fastmath={"reassoc", "contract"})

HOPELESS = 20.0  # A rise of this many temperatures is accepted twice in a billion tries.


def is_long(reach: int, count: int) -> bool:
    """Whether the stretches within reach of two places can cover all `count` of them."""
    return 4 * reach > count


class Landscape(NamedTuple):
    """A problem and its moves, shared by every run and never written."""

    f: np.ndarray
    g: np.ndarray
    reach: int
    like_points: np.ndarray  # (N, K) int64: for each point, those with the most similar row of f
    like_places: np.ndarray  # (N, L) int64: the same for g
    odds: np.ndarray  # Running total, to 1, of: any swap, like places, like points, reversal

    def start(self, rng: np.random.Generator) -> "Walk":
        """A run at a random map."""
        order = rng.permutation(len(self.f)).astype(np.uint32)
        rows = self.f if is_long(self.reach, len(order)) else self.f[:0]
        random = rng.integers(2**64, size=1, dtype=np.uint64)
        return Walk(order, rows.take(order, axis=1), order.copy(), np.zeros(1), random)


class Walk(NamedTuple):
    """The state of one run."""

    order: np.ndarray
    arranged: np.ndarray  # f[:, order], kept in step; or with no rows, if not worth keeping
    best: np.ndarray  # The cheapest order seen
    excess: np.ndarray  # (1,) float64: the cost of `order` less that of `best`
    random: np.ndarray  # (1,) uint64: the state of SplitMix64


@kernel
def swap_delta(
    f: np.ndarray, g: np.ndarray, reach: int, order: np.ndarray, p: int, q: int
) -> float:
    """The change in cost if places p < q exchanged their points."""
    a, b = order[p], order[q]
    delta = 2 * f[a, b] * g[p, q]  # Cancels what the loops add for the pair itself.
    split = min(len(order), p + reach + 1)
    for k in range(uint64(max(0, p - reach)), uint64(split)):
        delta += (f[b, order[k]] - f[a, order[k]]) * (g[uint64(p), k] - g[uint64(q), k])
    for k in range(uint64(max(split, q - reach)), uint64(min(len(order), q + reach + 1))):
        delta += (f[b, order[k]] - f[a, order[k]]) * (g[uint64(p), k] - g[uint64(q), k])
    return delta


@kernel
def arranged_swap_delta(
    arranged: np.ndarray, g: np.ndarray, order: np.ndarray, p: int, q: int
) -> float:
    """As `swap_delta`, from `f[:, order]`. Faster when the reach is long: rows read in order."""
    a, b = order[p], order[q]
    delta = 2 * arranged[a, q] * g[p, q]
    for k in range(uint64(len(order))):
        delta += (arranged[b, k] - arranged[a, k]) * (g[uint64(p), k] - g[uint64(q), k])
    return delta


@kernel
def reversal_delta(
    f: np.ndarray, g: np.ndarray, reach: int, order: np.ndarray, p: int, q: int
) -> float:
    """The change in cost if places p to q, both included, were reversed.

    `g[p, q]` must depend on p - q alone. Then only pairs that straddle an end of the run change.
    """
    delta = 0.0
    for inward in range(min(reach, q - p + 1)):
        a, b = order[uint64(p + inward)], order[uint64(q - inward)]
        for outward in range(1, min(reach - inward, p) + 1):
            c = order[uint64(p - outward)]
            delta += (f[b, c] - f[a, c]) * g[0, uint64(inward + outward)]
        for outward in range(1, min(reach - inward, len(order) - 1 - q) + 1):
            c = order[uint64(q + outward)]
            delta += (f[a, c] - f[b, c]) * g[0, uint64(inward + outward)]
    return delta


@kernel
def _exchange(order: np.ndarray, place: np.ndarray, arranged: np.ndarray, p: int, q: int) -> None:
    """Swap the points at places p and q in `order`, in its inverse `place` and in `arranged`."""
    order[p], order[q] = order[q], order[p]
    place[order[p]], place[order[q]] = p, q
    for row in range(uint64(len(arranged))):
        arranged[row, p], arranged[row, q] = arranged[row, q], arranged[row, p]


@kernel
def _uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) from SplitMix64, which advances `state`."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> uint64(31))) >> uint64(11)) * 2.0**-53


@kernel
def hold(
    landscape: Landscape, walk: Walk, temperature: float, tries: int, accepts: int, tolerance: float
) -> tuple[int, int]:
    """Try moves at one temperature until `tries` are made or `accepts` are accepted.

    Updates `walk` and returns both counts. A move that changes the cost by no more than
    `tolerance` is made but not counted as accepted.
    """
    f, g, reach, like_points, like_places, odds = landscape
    order, arranged, best, excess, random = walk
    count = len(order)
    place = np.empty(count, np.int64)
    for p in range(count):
        place[order[p]] = p
    tried = accepted = 0
    while tried < tries and accepted < accepts:
        tried += 1
        kind, p, pick = _uniform(random), int(_uniform(random) * count), _uniform(random)
        if kind < odds[0]:
            q = int(pick * (count - 1))
            q += q >= p
        elif kind < odds[1]:
            q = like_places[p, int(pick * like_places.shape[1])]
        else:
            q = place[like_points[order[p], int(pick * like_points.shape[1])]]
        p, q = min(p, q), max(p, q)
        reverse = kind >= odds[2]
        if reverse:  # Leaving out either end brings the two like points side by side.
            p, q = (p + 1, q) if _uniform(random) < 0.5 else (p, q - 1)
            if p == q:
                continue
            delta = reversal_delta(f, g, reach, order, p, q)
        elif len(arranged):
            delta = arranged_swap_delta(arranged, g, order, p, q)
        else:
            delta = swap_delta(f, g, reach, order, p, q)
        if delta > HOPELESS * temperature:
            continue
        if delta > 0 and _uniform(random) >= np.exp(-delta / temperature):
            continue
        for step in range((q - p + 1) // 2 if reverse else 1):
            _exchange(order, place, arranged, uint64(p + step), uint64(q - step))
        accepted += abs(delta) > tolerance
        excess[0] += delta
        if excess[0] < -tolerance:
            excess[0] = 0.0
            for p in range(count):
                best[p] = order[p]
    return tried, accepted
