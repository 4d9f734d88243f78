"""A first layout from nothing. No one recipe suits all footage, so a few compete."""

from dataclasses import dataclass

import numpy as np

from ..numerics.threads import each
from . import selection
from .distances import distances
from .dyads import Dyads
from .embedding import LARGE
from .history import History, Window
from .quality import HOPELESS, PASSABLE, SOUND, soundness
from .samples import Recipe, channel_gains, gather
from .unfold import unfold

# Larger sensors are unfolded from a sample this big. Half as many fold far more often.
ANCHORS = 20_000
# Ranks of trust to try in turn. Few dyads resist folds; many bridge the blocks of a codec.
TRUST = (8, 24)


@dataclass(frozen=True)
class Discovery:
    """A layout of the first of `signals`, which hold all of the sensor's in a random order.

    `score` is its soundness times the share of those that change which it holds.
    """

    score: float
    signals: np.ndarray
    positions: np.ndarray
    dyads: Dyads
    recipe: Recipe

    @property
    def is_sample(self) -> bool:
        return len(self.positions) < len(self.signals)


class Scout:
    """Tries first the recipe that won last time."""

    def __init__(self, dims: int, half_life: float, rng: np.random.Generator) -> None:
        self._dims, self._half_life, self._rng = dims, half_life, rng
        self._winner = ""

    def look(self, window: Window, thorough: bool) -> Discovery | None:
        """The best layout, or None if the signals show none at all."""
        signals, previous = self._rng.permutation(window.history.signals), self._winner
        best, best_score = None, -np.inf
        for batch in _batches(window.history, previous):
            if batch == ["grey"] != [previous] and best_score > PASSABLE:
                continue
            for name, found in zip(batch, self._run(window, signals, batch), strict=True):
                if found and found.score > best_score:
                    best, best_score, self._winner = found, found.score, name
            if best_score > (PASSABLE if batch == [previous] and not thorough else SOUND):
                break
        return None if best and best.score < HOPELESS and window.history.dense else best

    def _run(self, window: Window, signals: np.ndarray, batch: list[str]) -> list[Discovery | None]:
        recipes = [_recipe(window, name, self._half_life, self._rng) for name in batch]
        entries = zip(recipes, [self._rng, *self._rng.spawn(len(batch) - 1)], strict=True)
        return each(lambda entry: _attempt(window, signals, self._dims, *entry), entries)


def _batches(history: History, previous: str) -> list[list[str]]:
    """The recipes in the order in which they are tried. Those of one batch run side by side."""
    colour = ["ranked", "plain"] if history.dense and history.dtype == np.uint8 else ["plain"]
    batches = [[previous]] if previous else []
    batches += [[name for name in batch if name != previous] for batch in (colour, ["grey"])]
    return [batch for batch in batches if batch and (history.tints or batch != ["grey"])]


def _recipe(window: Window, name: str, half_life: float, rng: np.random.Generator) -> Recipe:
    if name == "grey":
        return Recipe(np.eye(window.history.tints + 1)[0], False, half_life)
    return Recipe(channel_gains(window, name == "ranked", rng), name == "ranked", half_life)


def _attempt(
    window: Window, signals: np.ndarray, dims: int, recipe: Recipe, rng: np.random.Generator
) -> Discovery | None:
    samples, best = gather(window, signals[:ANCHORS], recipe), None
    dyads = selection.discover(samples, dims, rng)
    if (dyads.r[:, 0] > 0).sum() < dims + 3:
        return None
    a, back = distances(dyads, dims)
    # An array, or a thin sample of a camera, is uneven: its best few dyads alone leave holes.
    even = window.history.dense and len(signals) <= LARGE
    for trust in TRUST:
        positions = unfold(dyads.partner, a, back, trust * max(dims, 2) // 2, dims, rng)
        covered = np.isfinite(positions[:, 0]).sum() / (samples.scale > 0).sum()
        score = soundness(positions, dyads.partner) * covered
        if best is None or score > best.score:
            best = Discovery(score, signals, positions, dyads, recipe)
        if covered > 0.9 and (even or score > 0.9):
            break
    return best
