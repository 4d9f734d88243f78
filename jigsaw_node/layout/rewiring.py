"""Name the channels of a small array that are no longer wired where they were.

One long touch, or one blink, parts a signal from its partners for a while. A changed wire parts
them for good. So each dyad is put to a change-point test, over the blocks that say anything.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .dyads import STRONGEST, correlate
from .embedding import Embedding
from .history import Window
from .samples import QUIET, gather

# Frames in each trial: about one touch, or one blink.
TRIAL_FRAMES = 32
# A broken dyad holds in less than this share of the blocks in which it used to.
BROKEN = 0.2
# The log-likelihood ratio at which that is believed. Real skin reaches 14 with no change.
ALARM = 20.0


class Rewiring(NamedTuple):
    """The `signals` that moved, and the number of about the first frame after they did."""

    signals: np.ndarray
    since: int


def swapped(embedding: Embedding, window: Window) -> Rewiring | None:
    """The signals that have parted from the rest, if any.

    The window must reach back to before they did, and the dyads must mostly date from then.
    The channels of one connector still agree among themselves, so they are found as a group.
    """
    blocks, partner = len(window) // TRIAL_FRAMES, embedding.dyads.partner
    if blocks < 2:
        return None
    window = window.latest(blocks * TRIAL_FRAMES)
    trials, hits = _votes(embedding, window)
    evidence = _change_evidence(trials[..., : 2 * STRONGEST], hits[..., : 2 * STRONGEST])
    if evidence.max() < ALARM:
        return None
    change = len(evidence) - int(evidence[::-1].argmax())
    usual = (hits[:change].sum(0) + 0.01) / (trials[:change].sum(0) + 1)
    held, tried = hits[change:].sum(0), trials[change:].sum(0)
    support = (tried - held) * np.log((1 - usual) / (1 - BROKEN * usual)) - held * np.log(BROKEN)
    # A dyad that has seldom been tried since is presumed to hold.
    group = _clusters(partner, support + 2 * usual)
    rest = group == np.bincount(group).argmax()
    crossing = rest[:, None] != rest[partner]
    outside = np.where(rest[:, None], group[partner], group[:, None])[crossing]
    moved = (np.bincount(outside, support[crossing], len(group)) < -ALARM)[group]
    if not moved.any():
        return None
    return Rewiring(np.sort(embedding.signals[moved]), int(window.numbers[change * TRIAL_FRAMES]))


def _votes(embedding: Embedding, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """(blocks, N, K) flags: the locator saw something, and its partner saw the same."""
    dyads, r, power = embedding.dyads, [], []
    for start in range(0, len(window), TRIAL_FRAMES):
        block = gather(
            window.part(np.s_[start : start + TRIAL_FRAMES]), embedding.signals, embedding.recipe
        )
        r.append(correlate(block, dyads.partner))
        power.append(block.power)
    active = np.array(power) > QUIET * np.mean(power, 0)
    trials = active[:, :, None] & (dyads.r > dyads.chance_r) & embedding.placed[:, None]
    return trials, trials & (np.array(r) > (dyads.r + dyads.chance_r) / 2)


def _change_evidence(trials: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """For each gap between blocks, the best log-likelihood ratio that any dyad broke there."""
    tried, held = trials.cumsum(0, np.float32), hits.cumsum(0, np.float32)
    before, after = (tried[:-1], held[:-1]), (tried[-1] - tried[:-1], held[-1] - held[:-1])
    ratio = _log_likelihood(*before) + _log_likelihood(*after)
    ratio -= _log_likelihood(tried[-1], held[-1])
    return (ratio * (after[1] * before[0] < BROKEN * before[1] * after[0])).max((1, 2))


def _log_likelihood(tried: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Of Bernoulli trials, at their own rate."""
    return xlogy(held, held) + xlogy(tried - held, tried - held) - xlogy(tried, tried)


def _clusters(partner: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Each locator's group. The two with the most (N, K) `support` merge, while any have some."""
    count = len(partner)
    links, group = np.zeros((count, count), np.float32), np.arange(count)
    np.add.at(links, (group[:, None], partner), support)
    links += links.T
    np.fill_diagonal(links, 0)
    best = links.max(1)
    while best.max() > 0:
        one = int(best.argmax())
        other = int(links[one].argmax())
        touched = np.flatnonzero(links[[one, other]].any(0))
        links[one] += links[other]
        links[:, one] = links[one]
        links[other] = links[:, other] = links[one, one] = 0
        best[touched], group[group == other] = links[touched].max(1), one
    return group
