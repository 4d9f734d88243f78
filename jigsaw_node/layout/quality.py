"""Whether a map can be believed, judged from the signals alone."""

from functools import reduce

import numpy as np

from ..numerics.statistics import POLLED, SPOT_CHECKS
from ..numerics.trees import quick_tree
from .descent import lengths
from .dyads import Dyads
from .history import Window
from .samples import Recipe, gather
from .selection import discover

# From the first soundness up, at least three quarters of a map's neighbours have proved to be true.
# From the second, it is worth improving; under the third, it is no layout at all.
SOUND, PASSABLE, HOPELESS = 0.82, 0.65, 0.25
# Dyads that are noisier, as from half of the frames, mark the same map down by up to this much.
NOISY = 0.1
# With this share of its signals wrong, a map is not to be used.
SPOILT = 0.02
# A dyad spans a crack when it is this many times as long as the shortest at either of its ends,
# and this share of the map's side. Noise leaves narrower gaps.
LEAP, WIDE = 3.0, 0.03


def soundness(
    positions: np.ndarray, strongest: np.ndarray, among: np.ndarray | None = None
) -> float:
    """An estimate, from 0 to 1, of the share of the map's neighbours that are true.

    It is the share of each locator's nearest on the map that are among its `strongest` (N, K)
    partners, beyond chance. Where a scene is all stripes, or moves one way only, dyads and map
    agree on the wrong neighbours; those lie along a line, and count against it.
    """
    placed = np.flatnonzero(np.isfinite(positions[:, 0]))
    asked = placed if among is None else among[np.isfinite(positions[among, 0])]
    best = min(max(4 * positions.shape[1], 8), (len(placed) - 1) // 2, strongest.shape[1])
    if best < 4 or not len(asked):
        return 0.0
    asked = asked[:: max(len(asked) // POLLED, 1)]
    tree = quick_tree(positions[placed])
    nearest = placed[tree.query(positions[asked], best // 2 + 1)[1][:, 1:]]
    agreed = (nearest[:, :, None] == strongest[asked, None, :best]).any(2).mean()
    chance = best / (len(placed) - 1)
    extent = np.linalg.svd(positions[nearest] - positions[asked, None], compute_uv=False)
    in_line = (
        (extent[:, 1] < 0.3 * extent[:, 0]).mean() if min(extent.shape[1], best - 6) > 1 else 0
    )
    return float(max((agreed - chance) / (1 - chance) - 1.2 * in_line, 0))


def cracks(positions: np.ndarray, strongest: np.ndarray, spacing: float) -> float:
    """About the share of a flat map's area that wide cracks take up.

    Neighbours agree on either side of a crack, so it costs little soundness. But their
    `strongest` (N, K) dyads leap across it, over places where there is no locator.
    """
    placed, g = positions[np.isfinite(positions[:, 0])], lengths(positions, strongest)
    one, rank = np.nonzero(g > WIDE * spacing * np.sqrt(len(placed)))
    other, shortest, g = strongest[one, rank], reduce(np.fmin, g.T), g[one, rank]
    leaps = (strongest[other] == one[:, None]).any(1)
    leaps &= g > LEAP * np.maximum(shortest[one], shortest[other])
    if not leaps.any():
        return 0.0
    tree, g = quick_tree(placed), g[leaps]
    clearance = tree.query((positions[one[leaps]] + positions[other[leaps]]) / 2)[0]
    return float(g[clearance > g / 4].sum() / (2 * spacing * len(placed)))


def by_halves(
    positions: np.ndarray,
    dyads: Dyads,
    window: Window,
    signals: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
) -> float:
    """A small sensor's map could fit noise. This is its soundness by dyads that are found from
    each half of the frames alone, or 0 if the signals only wander."""
    slots = window.slots[:: max(len(window) // (4 * SPOT_CHECKS), 1)]
    values = window.history.brightness[np.ix_(slots, signals)].astype(np.float32)
    if not _step_together(values, dyads.partner[:, 0]):
        return 0.0
    quarter = np.arange(len(window)) * 4 // len(window)
    halves = (gather(window.part(quarter % 2 == half), signals, recipe) for half in (0, 1))
    found = (discover(samples, positions.shape[1], rng) for samples in halves)
    return float(np.mean([soundness(positions, half.partner) for half in found])) + NOISY


def _step_together(values: np.ndarray, partner: np.ndarray) -> bool:
    """Whether (time, N) signals change with their (N,) partners more than with the other signals.

    Signals that merely wander correlate by accident, and consistently so, but their steps do not.
    """
    steps = np.nan_to_num(
        np.diff(values[:: max(len(values) // SPOT_CHECKS, 1)], axis=0), False, 0, 0, 0
    )
    steps -= steps.mean(0)
    lengths = np.linalg.norm(steps, axis=0)
    moving, unit = np.flatnonzero(lengths), steps / np.maximum(lengths, 1e-30)
    if len(moving) < 2:
        return False
    r = unit[:, moving].T @ unit
    beyond = r[np.arange(len(moving)), partner[moving]] - np.median(r[:, moving], axis=1)
    return bool(np.mean(beyond) > 2.5 / np.sqrt(len(steps)) * (1 - np.median(r[:, moving])))
