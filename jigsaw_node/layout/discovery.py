"""A first layout from nothing. No one recipe suits all footage, so a few compete."""

from dataclasses import dataclass

import numpy as np

from ..numerics.threads import each
from . import selection
from .distances import distances
from .dyads import Dyads
from .embedding import LARGE
from .history import History, Window
from .quality import soundness
from .samples import Recipe, channel_gains, gather
from .unfold import unfold

# Larger sensors are unfolded from a sample this big. Half as many fold far more often.
ANCHORS = 20_000
# Ranks of trust to try in turn. Few dyads resist folds; many bridge the blocks of a codec.
TRUST = (8, 14, 24)
# An attempt this good is not worth another, and one this poor is no layout at all.
GOOD_ENOUGH, HOPELESS = 0.85, 0.25
# While better frames are still to come, the last winner need only do this well.
PASSABLE = 0.7
# Grey wins only where a codec has spoilt the tints, and then colour does worse than this.
COLOURFUL = 0.6
# Under any recipe, a whole sheet may score this much less than its sample.
USUAL_LOSS = 0.1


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


class Scout:
    """Tries first the recipe that won last time, and remembers how each served the whole sensor."""

    def __init__(self, dims: int, half_life: float, rng: np.random.Generator) -> None:
        self._dims, self._half_life, self._rng = dims, half_life, rng
        self._winner, self._score = "", 0.0
        self._flattered: dict[str, float] = {}

    def look(self, window: Window, thorough: bool) -> Discovery | None:
        """The best layout, or None if the signals show none at all."""
        signals, favourite = self._rng.permutation(window.history.signals), self._winner
        best, worth = None, -np.inf
        for heat in _heats(window.history, favourite):
            if heat == ["grey"] != [favourite] and worth > COLOURFUL:
                continue
            for name, found in zip(heat, self._run(window, signals, heat), strict=True):
                if found and (hope := found.score - self._flattered.get(name, 0)) > worth:
                    best, worth, self._winner, self._score = found, hope, name, found.score
            if worth > (PASSABLE if heat == [favourite] and not thorough else GOOD_ENOUGH):
                break
        return None if best and best.score < HOPELESS and window.history.dense else best

    def report(self, score: float) -> None:
        """Note the `score` of the whole sheet that grew from the last layout. A recipe may tell a
        sparse sample apart, but not close neighbours."""
        self._flattered[self._winner] = max(self._score - score - USUAL_LOSS, 0)

    def _run(self, window: Window, signals: np.ndarray, heat: list[str]) -> list[Discovery | None]:
        recipes = [_recipe(window, name, self._half_life, self._rng) for name in heat]
        entries = zip(recipes, [self._rng, *self._rng.spawn(len(heat) - 1)], strict=True)
        return each(lambda entry: _attempt(window, signals, self._dims, *entry), entries)


def _heats(history: History, favourite: str) -> list[list[str]]:
    """The recipes in the order in which they are tried. Those of one heat run side by side."""
    colour = ["ranked", "plain"] if history.dense and history.dtype == np.uint8 else ["plain"]
    heats = [[favourite]] if favourite else []
    heats += [[name for name in heat if name != favourite] for heat in (colour, ["grey"])]
    return [heat for heat in heats if heat and (history.tints or heat != ["grey"])]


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
