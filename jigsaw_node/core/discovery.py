"""A first layout from nothing. No one recipe suits all footage, so a few compete."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import selection
from .distances import distances
from .dyads import Dyads
from .history import Window
from .judge import soundness
from .samples import Recipe, channel_gains, gather
from .unfold import unfold

# Ranks of trust to try in turn. Few dyads resist folds; many bridge the blocks of a codec.
TRUST = (8, 14, 24)
# An attempt this good is not worth another, and after one this poor no other will do.
GOOD_ENOUGH, HOPELESS = 0.85, 0.25


@dataclass(frozen=True)
class Discovery:
    """`score` is the layout's soundness times the share of the changing signals that it holds."""

    score: float
    positions: np.ndarray
    dyads: Dyads
    recipe: Recipe


def discover_layout(
    window: Window, signals: np.ndarray, dims: int, half_life: float, rng: np.random.Generator
) -> Discovery | None:
    """The best layout of `signals`, or None if too few of them change."""
    best = None
    for recipe in _recipes(window, half_life, rng):
        samples = gather(window, signals, recipe)
        dyads = selection.discover(samples, dims, rng)
        if (dyads.r[:, 0] > 0).sum() < dims + 3:
            continue
        a, back = distances(dyads, dims)
        for trust in TRUST:
            positions = unfold(dyads.partner, a, back, trust * max(dims, 2) // 2, dims, rng)
            covered = np.isfinite(positions[:, 0]).sum() / (samples.scale > 0).sum()
            score = soundness(positions, dyads.partner) * covered
            if best is None or score > best.score:
                best = Discovery(score, positions, dyads, recipe)
            if covered > 0.9 and (window.history.dense or score > 0.9):
                break
        if best and (best.score > GOOD_ENOUGH or (best.score < HOPELESS and not recipe.ranked)):
            break
    return best


def _recipes(window: Window, half_life: float, rng: np.random.Generator) -> Iterator[Recipe]:
    history = window.history
    if history.dense and history.dtype == np.uint8:
        yield Recipe(channel_gains(window, True, rng), True, half_life)
    yield Recipe(channel_gains(window, False, rng), False, half_life)
    if history.tints:
        yield Recipe(np.eye(history.tints + 1)[0], False, half_life)
