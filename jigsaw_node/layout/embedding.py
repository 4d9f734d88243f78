"""One sensor's locators: their dyads and their positions, stored in the order of the map."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.spatial import KDTree

from ..numerics.rows import Samples
from ..numerics.statistics import SPOT_CHECKS
from . import selection
from .descent import STEPS, descend, lengths, patched
from .distances import distances
from .dyads import STRONGEST, Dyads, correlate, dyads_for
from .history import DENSE_SIGNALS, Window
from .quality import SPOILT, by_halves, soundness
from .samples import Recipe, channel_gains, gather

# With more signals than this, attaching them is most of the work.
LARGE = 120_000
# A signal whose best dyad is weaker than this share of its partner's best is noise.
RELATED = 0.5
# On a dense sensor, a weaker correlation than this overrules nothing.
STRONG_R = 0.5
# The spacings past which the map contradicts a dyad.
FAR = 6.0
# When the light changes on a still scene, every pixel correlates with every other. So a far
# partner overrules the map only if its b is this many times smaller than the neighbours'.
DECISIVE = 3.0
# A map with this share of its locators overruled is past mending.
RUINED = 0.3


@dataclass
class Embedding:
    """Locator n is signal `signals[n]`, at `positions[n]` in any unit, or NaN if unplaced.

    `frames` is how many all the dyads were last sought on.
    """

    signals: np.ndarray
    positions: np.ndarray
    dyads: Dyads
    recipe: Recipe
    rng: np.random.Generator
    frames: int = 0

    @classmethod
    def believe(
        cls, window: Window, layout: np.ndarray, half_life: float, rng: np.random.Generator
    ) -> "Embedding":
        """An embedding with a given layout, and no dyads until it is reviewed."""
        signals = selection.curve_order(layout)
        recipe = Recipe(channel_gains(window, False, rng), False, half_life)
        dyads = Dyads.empty(gather(window.latest(1), signals, recipe), dyads_for(*layout.shape))
        return cls(signals, layout[signals].astype(np.float32), dyads, recipe, rng)

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.positions[:, 0])

    def by_signal(self, rows: np.ndarray) -> np.ndarray:
        """Rows that follow the locators, in the order of the signals."""
        ordered = np.empty_like(rows)
        ordered[self.signals] = rows
        return ordered

    def spacing(self) -> float:
        """The usual distance between neighbours, in the units of the map."""
        placed = self.positions[self.placed]
        # The order follows the map, so its middle is a patch of the map at its full density.
        patch = placed[max(len(placed) // 2 - 2000, 0) :][:4000]
        if len(patch) <= STRONGEST:
            return 1.0
        return float(np.median(KDTree(patch).query(patch[::4], STRONGEST + 1)[0][:, 1:])) or 1.0

    def soundness(self, window: Window, lenient: bool = False) -> float:
        """As in `judge`. A `lenient` verdict leaves out locators that have seen nothing lately."""
        active = np.flatnonzero(self._strong(slice(None), 1)) if lenient else None
        whole = soundness(self.positions, self.dyads.partner, active)
        if window.history.dense:
            return whole
        return min(
            whole,
            by_halves(self.positions, self.dyads, window, self.signals, self.recipe, self.rng),
        )

    def doubt(self, spacing: float) -> np.ndarray:
        """The share of each locator's strongest dyads that the map contradicts."""
        return _share(self._contradicted(spacing))

    def review(self, window: Window, afresh: bool) -> float:
        """Process 3: trade weak dyads for better ones, and move the locators that they overrule.

        `afresh` discards what the dyads remember. Returns the share of the locators that were
        overruled, by lying far from most of their strongest partners.
        """
        samples = gather(window, self.signals, self.recipe)
        everyone, spacing = np.arange(len(self.signals)), self.spacing()
        if afresh:
            self.dyads.restart(samples)
            who, self.frames = everyone, len(window)
        else:
            self.dyads.sort()
            who = np.flatnonzero(~self.placed | (self.doubt(spacing) > 0))
        selection.search_nearby(self.dyads, samples, who, sweeps=1)
        if afresh:
            # Where all the dyads are wrong, no locator looks worse than its partners.
            polled = self.rng.permutation(everyone)[:SPOT_CHECKS]
            selection.seek(self.dyads, samples, polled, self.placed, self.rng, always=True)
            wrong = polled[self.doubt(spacing)[polled] > 0.5]
            if len(self._better_elsewhere(wrong, samples)) > RUINED * self.placed[polled].sum():
                return 1.0
        placed = self.placed
        lost = who[(self.dyads.misfit(who) > selection.MISFIT) | ~placed[who]]
        selection.seek(self.dyads, samples, lost, placed, self.rng)
        self.dyads.search(
            samples, who, selection.reverse_neighbours(self.dyads).take(who, 0), again=True
        )
        moved = len(self.mend(spacing, samples))
        if (self.placed & ~placed).sum() + moved > SPOILT * len(everyone):
            self.sort(samples)
            selection.search_nearby(self.dyads, samples, everyone, sweeps=2)
        return moved / max(int(placed.sum()), 1)

    def mend(self, spacing: float, samples: Samples | None = None) -> np.ndarray:
        """Place anew each locator that has no position or a wrong one. Returns the wrong signals.

        With `samples`, those that fit their present neighbours well enough are spared.
        """
        lost = np.flatnonzero(self.doubt(spacing) > 0.5)
        lost = self._better_elsewhere(lost, samples) if samples else lost
        self.positions[lost] = np.nan
        self.attach(spacing)
        return self.signals[lost]

    def spread(self, who: np.ndarray) -> np.ndarray:
        """`who`, and each locator with a position that has them for half of its near partners."""
        chosen = np.zeros(len(self.signals), bool)
        chosen[who] = True
        if len(who):
            chosen |= _share(chosen.take(self.dyads.partner[:, : 2 * STRONGEST])) >= 0.5
        return np.flatnonzero(chosen & self.placed)

    def regrow(self, who: np.ndarray, spacing: float) -> None:
        """Lay out locators `who` anew from the rim of the rest. So are those at the ends of
        contradicted dyads, which lie across the gaps that `who` belong in."""
        who = np.union1d(who, self.spread(np.flatnonzero(self._contradicted(spacing).any(1))))
        self.positions[who] = np.nan
        self.attach(spacing)
        if len(who := who[self.placed[who]]):
            used = np.s_[:, : 8 * self.positions.shape[1]]
            a, back = (rows[used] for rows in distances(self.dyads, self.positions.shape[1]))
            partner = self.dyads.partner[used]
            kept = self.placed[partner] & (back < self.dyads.r.shape[1])
            self.positions[who] = patched(self.positions, who, partner, a, kept)

    def drop_silent(self) -> None:
        """Take away the positions of signals that are only noise beside their partners."""
        self.positions[~self._related(slice(None), 1)[:, 0]] = np.nan

    def descend(self, smoothing: int = 0, steps: int = STEPS, hold: bool = False) -> None:
        """Process 2, on the dyads that the map does not contradict.

        `smoothing` steps first draw each locator among its partners, which undoes small tangles.
        `hold` keeps the overall shape as it is.
        """
        dims, placed = self.positions.shape[1], self.placed
        used = np.s_[:, : max(8 * dims, 16) if len(placed) > LARGE else None]
        a, back = (rows[used] for rows in distances(self.dyads, dims))
        partner = self.dyads.partner[used]
        g = lengths(self.positions, partner)
        unit = np.nanmedian((g / a)[::17])
        weight = np.where(back < self.dyads.r.shape[1], np.float32(1), np.float32(0.1)) / a**2
        weight *= (g < unit * (4 * a + 4)) & (self.dyads.r[used] > -1)
        positions = np.nan_to_num(self.positions)
        if smoothing:
            positions = descend(positions, partner, np.zeros_like(a), weight, smoothing, 0)
            unit = np.median((lengths(positions, partner) / a)[::17][weight[::17] > 0])
        positions = descend(positions, partner, a * unit, weight, steps)
        if hold:
            drift = positions - np.nan_to_num(self.positions)
            positions -= descend(drift, partner, np.zeros_like(a), weight, steps // 2, 0)
        self.positions = np.where(placed[:, None], positions, np.float32(np.nan))

    def _contradicted(self, spacing: float) -> np.ndarray:
        """(N, STRONGEST): strong dyads that are far longer on the map than those around them."""
        partner = self.dyads.partner[:, :STRONGEST]
        g = lengths(self.positions, partner)
        # Spacing varies across a foveated sensor. An outlier's own dyads must not set it.
        shortest = reduce(np.fmin, g.T).take(partner.T[:2])
        local = np.fmin(np.fmax(*shortest), 4 * spacing).clip(min=spacing)
        across = len(self.signals) ** (1 / self.positions.shape[1])
        far = g > (local * np.clip(across / 4, 2.5, FAR))[:, None]
        who = np.unique(np.flatnonzero(far) // STRONGEST)
        far[who] &= self._strong(who, STRONGEST) & self._related(who, STRONGEST)
        return far

    def _better_elsewhere(self, who: np.ndarray, samples: Samples) -> np.ndarray:
        """Those of `who` whose best partner is far better than any that is stored next to them."""
        if len(self.signals) < DENSE_SIGNALS or not len(who):
            return who
        local = correlate(samples, selection.nearby(who, len(self.signals)), who=who).max(1)
        return who[1 - local >= DECISIVE * (1 - self.dyads.r[who, 0])]

    def _strong(self, who: np.ndarray | slice, count: int) -> np.ndarray:
        """Among thousands of noisy signals, some always correlate a little."""
        return self.dyads.r[who, :count] > (STRONG_R if len(self.signals) >= DENSE_SIGNALS else 0)

    def _related(self, who: np.ndarray | slice, count: int) -> np.ndarray:
        partner, r = self.dyads.partner[who, :count], self.dyads.r[who, :count]
        return r > RELATED * np.maximum(self.dyads.r[:, 0][partner], 0)

    def sort(self, samples: Samples) -> None:
        """Put the locators, and their `samples`, in the order of the map."""
        order = selection.curve_order(self.positions)
        self.signals, self.positions = self.signals[order], self.positions[order]
        self.dyads = self.dyads.take(order)
        samples.reorder(order)

    def attach(self, spacing: float, layers: int = 50) -> None:
        """Put each locator that has no position among its best partners that have one."""
        placed = self.placed
        lost = np.flatnonzero(~placed & (self.dyads.r[:, 0] > 0))
        for _ in range(layers):
            partner, r = self.dyads.partner[lost, :6], self.dyads.r[lost, :6]
            sound = placed[partner] & self._related(lost, 6)
            found = sound.any(1)
            if not found.any():
                break
            sound, r, points = sound[found], r[found], self.positions[partner[found]]
            first = points[np.arange(len(points)), sound.argmax(1)]
            sound &= ((points - first[:, None]) ** 2).sum(2) <= (3 * spacing) ** 2
            weight = sound / (np.float32(1.001) - r) ** 2
            mean = np.einsum("nk,nkd->nd", weight, np.nan_to_num(points)) / weight.sum(1)[:, None]
            # Two locators on one spot would never be told which way to part.
            self.positions[lost[found]] = mean + self.rng.normal(0, 0.01 * spacing, mean.shape)
            placed[lost[found]], lost = True, lost[~found]


def _share(flags: np.ndarray) -> np.ndarray:
    """The mean of each short row, many times quicker than `mean`."""
    return flags @ np.full(flags.shape[1], 1 / flags.shape[1], np.float32)
