"""Where process 3 looks for candidates: shared guides, the graph itself, and the map."""

import numpy as np

from ..numerics.rows import Samples
from ..numerics.statistics import SPOT_CHECKS
from .dyads import EMPTY, Dyads, dyads_for

# Enough guides that every signal resembles one of them more than chance would have it.
GUIDES = 96
DRAWS = 3
SWEEPS = 4
# Places either side, in an order that keeps like with like, that are offered as candidates.
NEARBY = 8
# A locator whose b is this many times its partners' own has not found its true partners.
MISFIT = 1.6
# Bits of each coordinate's cell along the space-filling curve, all coordinates together.
CURVE_BITS = 24


def discover(samples: Samples, dims: int, rng: np.random.Generator) -> Dyads:
    """Find each signal's best partners from nothing."""
    dyads = Dyads.empty(samples, dyads_for(len(samples.scale), dims))
    everyone = np.arange(len(samples.scale))
    if len(everyone) <= 8 * GUIDES:
        dyads.search(samples, everyone, everyone)
        return dyads
    # Signals that favour the same guides are alike. Each draw of guides cuts the sensor along
    # other lines, so that together they leave no islands.
    drawn = (rng.choice(everyone, GUIDES, replace=False) for _ in range(DRAWS))
    orders = [np.lexsort(_closest(samples, everyone, guides, 3)[:, ::-1].T) for guides in drawn]
    beside = nearby(everyone, len(everyone))
    seeds = np.hstack([order[beside][np.argsort(order)] for order in orders])
    alike = orders[0]
    for sweep in range(SWEEPS):
        dyads.search(samples, alike, seeds[alike], again=sweep > 0)
        seeds = reverse_neighbours(dyads)
    return dyads


def search_nearby(dyads: Dyads, samples: Samples, who: np.ndarray, sweeps: int) -> None:
    """Better the dyads of `who`, where the locators are stored in the order of a map."""
    dyads.search(samples, who, nearby(who, len(dyads.r)))
    for _ in range(sweeps - 1):
        dyads.search(samples, who, reverse_neighbours(dyads).take(who, 0), again=True)


def seek(
    dyads: Dyads,
    samples: Samples,
    who: np.ndarray,
    placed: np.ndarray,
    rng: np.random.Generator,
    always: bool = False,
) -> None:
    """Search all that are `placed` for partners, harder for those whose best are a poor fit:
    each further attempt has three times the guides, for a tenth of the locators."""
    who, placed = who[samples.scale[who] > 0], np.flatnonzero(placed)
    for attempt in range(DRAWS):
        if not (len(who) and len(placed)):
            return
        who = who[: len(dyads.r) // 10**attempt + SPOT_CHECKS]
        guides = rng.choice(placed, min(GUIDES * 3**attempt, len(placed)), replace=False)
        # Walks that set out from the same guide go one after another, and share the cache.
        nearest = _closest(samples, who, guides, 1)
        order = np.argsort(nearest[:, 0], kind="stable")
        who, known = who[order], who[dyads.r[who, 0] > EMPTY]
        # A walk would not leave its present partners for a guide, so they join in afterwards.
        old, dyads.partner[known] = dyads.partner[known], known[:, None]
        dyads.search(samples, who, nearest[order], follow=3)
        if len(known):
            dyads.search(samples, known, old, again=True)
        if not always:
            misfit = dyads.misfit(who)
            who = who[np.argsort(-misfit)[: np.count_nonzero(misfit > MISFIT)]]


def _closest(samples: Samples, who: np.ndarray, guides: np.ndarray, count: int) -> np.ndarray:
    """The `count` guides that each of `who` resembles most."""
    closest = Dyads.empty(samples, count)
    closest.search(samples, who, guides, follow=0)
    return closest.partner[who]


def reverse_neighbours(dyads: Dyads) -> np.ndarray:
    """(N, K): for each locator, some of those that chose it."""
    everyone = np.arange(len(dyads.partner), dtype=np.int32)
    found = np.repeat(everyone[None], dyads.partner.shape[1] // 2, 0)
    for row, chosen in zip(found, dyads.partner.T, strict=False):
        row[chosen] = everyone
    return found.T


def nearby(who: np.ndarray, count: int) -> np.ndarray:
    """The other locators that are stored next to each of `who`."""
    steps = np.delete(np.arange(-NEARBY, NEARBY + 1, dtype=np.int32), NEARBY)
    beside = who.astype(np.int32)[:, None] + steps
    ends = np.flatnonzero((who < NEARBY) | (who >= count - NEARBY))
    beside[ends] %= count
    return beside


def curve_order(positions: np.ndarray) -> np.ndarray:
    """An order along Morton's curve, which keeps neighbours close in memory. NaN rows go last."""
    positions = positions[:, :3]
    placed = np.isfinite(positions[:, 0])
    code = np.full(len(positions), 1 << CURVE_BITS, np.int32)
    if placed.any():
        dims = positions.shape[1]
        bits = min(CURVE_BITS // dims, 16)
        points = positions[placed] - positions[placed].min(0)
        cells = (points * ((2**bits - 1) / max(points.max(), 1e-30))).astype(np.int32)
        spaced = sum((np.arange(2**bits) >> bit & 1) << bit * dims for bit in range(bits))
        code[placed] = sum(np.take(spaced, cells[:, axis]) << axis for axis in range(dims))
    return np.argsort(code, kind="stable")
