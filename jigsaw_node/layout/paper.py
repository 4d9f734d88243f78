"""The three processes as Peters and Drake print them, with no accelerator: the baseline."""

import numpy as np

from . import selection
from .descent import descend
from .distances import AbCurve
from .dyads import DYADS, Dyads, correlate
from .history import Window
from .quality import by_halves, soundness
from .samples import Recipe, gather

# Dyads of each locator that are replaced after each block.
REPLACED = 8
# Steps of equation 5 in each block.
STEPS = 32
# Locators whose true best partners are looked for, to judge the map by.
POLLED = 300


class PaperEmbedding:
    """Random dyads and random places, improved a block at a time, in the order of the signals."""

    def __init__(self, positions: np.ndarray, half_life: float, rng: np.random.Generator) -> None:
        self.positions = positions.astype(np.float32)
        self._half_life, self._rng = half_life, rng
        self._everyone = np.arange(len(positions))
        self._dyads: Dyads | None = None

    def step(self, block: Window) -> None:
        count, dims = self.positions.shape
        samples = gather(block, self._everyone, self._recipe(block))
        if self._dyads is None:
            self._dyads = Dyads.empty(samples, dims)
            self._dyads.partner[:] = self._others(self._everyone, count, self._dyads.r.shape[1])
            self._dyads.r = correlate(samples, self._dyads.partner)
        else:
            self._dyads.fold(samples, 0.5 ** (len(block) / self._half_life))
        dyads = self._dyads
        dyads.sort()

        curve = AbCurve(max(1 - dyads.chance_r, 1e-3), 0, 1)
        a = curve.unscaled(1 - dyads.r)
        self.positions = descend(self.positions, dyads.partner, a, np.ones_like(a), STEPS, 0)

        order = selection.curve_order(self.positions)
        fresh = order[self._others(np.argsort(order), 4 * DYADS, REPLACED)]
        new = (fresh[:, :, None] != dyads.partner[:, None]).all(2)
        weakest = np.s_[:, -REPLACED:]
        dyads.partner[weakest] = np.where(new, fresh, dyads.partner[weakest])
        dyads.r[weakest] = np.where(new, correlate(samples, fresh), dyads.r[weakest])

    def judge(self, window: Window) -> tuple[float, np.ndarray]:
        """Soundness, and which signals change. Its own dyads would flatter the map."""
        recipe = self._recipe(window)
        samples = gather(window, self._everyone, recipe)
        polled = self._rng.permutation(self._everyone)[: POLLED if window.history.dense else None]
        best = Dyads.empty(samples, self.positions.shape[1])
        best.search(samples, polled, self._everyone)
        score = soundness(self.positions, best.partner, polled)
        if not window.history.dense:
            score = min(
                score, by_halves(self.positions, best, window, self._everyone, recipe, self._rng)
            )
        return score, samples.scale > 0

    def _recipe(self, window: Window) -> Recipe:
        return Recipe(np.eye(window.history.tints + 1)[0], False, self._half_life)

    def _others(self, place: np.ndarray, reach: int, count: int) -> np.ndarray:
        """`count` random places within `reach` of each place, but never the place itself."""
        steps = self._rng.integers(1, max(min(reach, len(place)), 2), (len(place), count))
        return (place[:, None] + steps * self._rng.choice([-1, 1], steps.shape)) % len(place)
