"""The three processes as Peters and Drake print them, with no accelerator: the baseline."""

import numpy as np

from ..numerics.statistics import SPOT_CHECKS
from ..numerics.trees import quick_tree
from .descent import descend, lengths
from .distances import AbCurve
from .dyads import Dyads, correlate, dyads_for
from .history import ENOUGH_FRAMES, Window
from .quality import by_halves, soundness
from .samples import Recipe, gather

# The paper gives each locator 20 to 50.
DYADS = 40
# Steps of equation 5 in each block.
STEPS = 16
# A new partner is the nearest on the map of so many random candidates, and of twice as many after
# each period of frames. The long dyads carry the overall shape, so they must not go too soon.
CANDIDATES, DOUBLING_FRAMES = 4, 1100


class PaperEmbedding:
    """Random dyads and positions, improved a block at a time, in the order of the signals."""

    def __init__(self, positions: np.ndarray, half_life: float, rng: np.random.Generator) -> None:
        count = len(positions)
        self.positions = positions.astype(np.float32)
        self._half_life, self._rng = half_life, rng
        self._everyone = np.arange(count)
        steps = rng.integers(1, max(count, 2), (count, max(min(DYADS, count // 2), 1)))
        self.partner = ((self._everyone[:, None] + steps) % count).astype(np.int32)
        self.b, self._dyad_weight = np.zeros((2, *steps.shape), np.float32)
        self._mean, self._variance = np.zeros((2, count), np.float32)
        self._weight, self._candidates = 0.0, float(CANDIDATES)

    def step(self, block: Window) -> None:
        """Each of the three processes in turn."""
        self._correlate(block)
        a = AbCurve(mu=1, v=0, exponent=1).unscaled(self.b)
        active = (self._variance > 0).take(self.partner).astype(np.float32)
        self.positions = descend(self.positions, self.partner, a, active, STEPS, momentum=0)
        self._select(a)
        self._candidates = min(self._candidates * 2 ** (len(block) / DOUBLING_FRAMES), len(a) / 4)

    def judge(self, window: Window) -> tuple[float, np.ndarray]:
        """Soundness, and which signals change. Its own dyads would be biased towards the map."""
        if window.history.dense:
            window = window.part(slice(None, None, len(window) // ENOUGH_FRAMES + 1))
        recipe = self._recipe(window)
        samples = gather(window, self._everyone, recipe)
        polled = self._rng.permutation(self._everyone)[
            : SPOT_CHECKS if window.history.dense else None
        ]
        best = Dyads.empty(samples, dyads_for(*self.positions.shape))
        best.search(samples, polled, self._everyone)
        score = soundness(self.positions, best.partner, polled)
        if not window.history.dense:
            score = min(
                score, by_halves(self.positions, best, window, self._everyone, recipe, self._rng)
            )
        return score, samples.scale > 0

    def _correlate(self, block: Window) -> None:
        """Process 1. b = 1 - r is half the mean squared difference of two standardised signals.

        In that form each dyad can average over its own life, however short that has been.
        """
        samples = gather(block, self._everyone, self._recipe(block))
        weight, decay = float(samples.weight[0]), 0.5 ** (len(block) / self._half_life)
        self._weight = self._weight * decay + weight
        share, shift = weight / self._weight, samples.mean[:, 0] - self._mean
        self._mean += share * shift
        self._variance = (1 - share) * (self._variance + share * shift**2)
        self._variance += samples.power / self._weight

        sigma = np.sqrt(self._variance + 1e-30)
        spread, offset = np.sqrt(samples.power / weight) / sigma, (1 - share) * shift / sigma
        own, other = spread[:, None], spread.take(self.partner)
        b = (own**2 + other**2 + (offset[:, None] - offset.take(self.partner)) ** 2) / 2
        b -= correlate(samples, self.partner) * own * other
        b[(self._variance == 0).take(self.partner)] = 1
        self._dyad_weight = self._dyad_weight * decay + weight
        self.b += (b - self.b) * (weight / self._dyad_weight)

    def _select(self, a: np.ndarray) -> None:
        """Process 3. Each locator gives up its longest dyad for a candidate with a low g.

        A dyad counts as long only if the map and b both say so. One with a high b and a low g
        joins two layers of a fold, and is what pushes them apart.
        """
        pool = self._rng.permutation(self._everyone)[: max(int(self._candidates), 1)]
        nearest = pool[quick_tree(self.positions[pool]).query(self.positions)[1]]
        who = np.flatnonzero(
            (self.partner != nearest[:, None]).all(1) & (nearest != self._everyone)
        )
        longest = who, np.minimum(2 * a, lengths(self.positions, self.partner)).argmax(1)[who]
        self.partner[longest], self._dyad_weight[longest] = nearest[who], 0

    def _recipe(self, window: Window) -> Recipe:
        return Recipe(np.eye(window.history.tints + 1)[0], False, self._half_life)
