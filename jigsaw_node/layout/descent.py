"""Process 2: gradient-descent MDS (equation 5)."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..numerics.kernels import kernel
from ..numerics.threads import over_rows

# The share of its last move that a locator repeats. It carries slow, wide corrections along.
MOMENTUM = 0.6
# Locators moved at once: their sums stay in the first-level cache.
TILE = 1024
# Steps in which a map, or a patch of one, settles.
STEPS = 36


def descend(
    positions: np.ndarray,
    partner: np.ndarray,
    a: np.ndarray,
    weight: np.ndarray,
    steps: int = STEPS,
    momentum: float = MOMENTUM,
) -> np.ndarray:
    """Move every locator `steps` times by the weighted mean of h over its (N, K) dyads."""
    k = weight / np.maximum(weight.sum(1, keepdims=True), 1e-30)
    dyads = (
        np.ascontiguousarray(partner.T, np.uint32),
        np.ascontiguousarray(a.T, np.float32),
        np.ascontiguousarray(k.T, np.float32),
    )
    now = np.array(positions.T, np.float32, order="C")
    other = now.copy()
    for _ in range(steps):
        over_rows(_step, len(partner), now, *dyads, np.float32(momentum), other)
        now, other = other, now
    return now.T.copy()


def patched(
    positions: np.ndarray, who: np.ndarray, partner: np.ndarray, a: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """New positions for the ascending `who`, by their `kept` dyads, while all others stay.

    They first span their gap like a soap film, which has no folds. At the map's rim that is far
    too small, so it then opens out by stress majorisation, to the scale of the locators around.
    """
    rows, ranks = np.nonzero(kept[who])
    one, other, lengths_wanted = who[rows], partner[who[rows], ranks], a[who[rows], ranks]
    # Each dyad must pull on both ends, or a group that is loosely tied would push itself away.
    inner = np.isin(other, who)
    rows = np.append(rows, np.searchsorted(who, other[inner]))
    one, other = who[rows], np.append(other, one[inner])
    lengths_wanted = np.append(lengths_wanted, lengths_wanted[inner])
    around = np.setdiff1d(other, who)
    stays = kept[around] & ~np.isin(partner[around], who)
    if not stays.any():
        return positions[who]
    spans = np.linalg.norm(positions[partner[around]] - positions[around, None], axis=2)
    wanted = lengths_wanted * np.median((spans / a[around])[stays])
    weight, x = lengths_wanted.astype(float) ** -2, positions.astype(float)
    sums = sparse.csr_array((weight, (rows, np.arange(len(rows)))), (len(who), len(rows)))
    links = sparse.csc_array((weight, (rows, other)), (len(who), len(positions)))[:, who]
    # A slight drag holds a group that has no dyad to the rest.
    solver = splu((sparse.diags_array(sums.sum(1) + 1e-4 * weight.mean()) - links).tocsc())
    for turn in range(STEPS):
        apart = x[other] - x[one]
        slack = wanted / (np.linalg.norm(apart, axis=1) + 1e-30) if turn else 0 * wanted
        x[who] += solver.solve(sums @ (apart * (1 - slack[:, None])))
    return x[who]


def lengths(positions: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """(N, K) g: each dyad's length on the map, NaN where an end has no position."""
    g = np.empty(partner.shape, np.float32)
    x, partner = (
        np.ascontiguousarray(positions, np.float32),
        np.ascontiguousarray(partner, np.int32),
    )
    over_rows(_lengths, len(g), x, partner, g)
    return g


@kernel
def _lengths(start: int, stop: int, x: np.ndarray, partner: np.ndarray, g: np.ndarray) -> None:
    """Write the float32 g[i, k] from the float32 (N, D) `x`."""
    for i in range(start, stop):
        row = g[i]
        for k in range(len(row)):
            row[k] = 0
        for d in range(x.shape[1]):
            for k in range(len(row)):
                row[k] += (x[i, d] - x[np.uint32(partner[i, k]), d]) ** 2
        for k in range(len(row)):
            row[k] = np.sqrt(row[k])


@kernel
def _step(
    start: int,
    stop: int,
    x: np.ndarray,
    partner: np.ndarray,
    a: np.ndarray,
    k: np.ndarray,
    momentum: float,
    moved: np.ndarray,
) -> None:
    """`moved` (D, N) holds the positions before `x`, and receives those after it.

    The dyads are (K, N), so that the sums run along the locators. All but `partner` is float32.
    """
    apart, pull = np.empty((len(x), TILE), np.float32), np.empty(TILE, np.float32)
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        for d in range(len(x)):
            here, after = x[d, first:last], moved[d, first:last]
            for n in range(len(here)):
                after[n] = here[n] + momentum * (here[n] - after[n])
        for rank in range(len(partner)):
            other, wanted, share = (
                partner[rank, first:last],
                a[rank, first:last],
                k[rank, first:last],
            )
            for d in range(len(x)):
                here = x[d, first:last]
                for n in range(len(here)):
                    apart[d, n] = x[d, other[n]]
                for n in range(len(here)):
                    apart[d, n] -= here[n]
                    pull[n] = (pull[n] if d else np.float32(1e-12)) + apart[d, n] * apart[d, n]
            for n in range(len(other)):
                pull[n] = share[n] * (np.float32(1) - wanted[n] / np.sqrt(pull[n]))
            for d in range(len(x)):
                after = moved[d, first:last]
                for n in range(len(after)):
                    after[n] += pull[n] * apart[d, n]
