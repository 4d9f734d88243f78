"""Fit one warp and every clip's path to the tracks, by robust Levenberg-Marquardt."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.kernels import each
from .clip import Clip
from .path import Equations, Path, Remainder
from .trail import Trail
from .warp import USUAL_SPREAD, WarpGrid

# Sightings of one corner share their errors, so against the prior they count for this much less.
SHARED_ERRORS = 4.0
# A step that gains less than this for each sighting is the last, in a whole fit and in a trial.
SETTLED, TRIED = 5e-4, 2e-2
# Where the search for a path sets out, as a lever and a drift: a lens ahead of a wrist, one that
# circles its subject, one at arm's length, and ones that slide across and down.
WAYS_IN = ((0.05, 0, 0), (-0.3, 0, 0), (0.4, 0, 0), (0, 0.004, 0), (0, 0, 0.004))
TRIAL_STEPS = 20
# A clip is in a false minimum when it misses by this factor more than its fellows, or by this
# many image radii.
STRAGGLER, POOR_MISS = 1.4, 0.003


@dataclass(frozen=True)
class Bundle:
    """A state of the fit. `noise`, in image radii, is the scale of the robust loss."""

    clips: list[Clip]
    equations: list[Equations]
    grid: WarpGrid
    lens: np.ndarray
    noise: float
    free_lens: bool

    @classmethod
    def of(
        cls,
        clips: list[Clip],
        paths: list[Path],
        grid: WarpGrid,
        lens: np.ndarray,
        noise: float,
        free_lens: bool = True,
    ) -> "Bundle":
        pairs = zip(clips, paths, strict=True)
        equations = each(lambda pair: Equations.of(*pair, grid, lens, noise, free_lens), pairs)
        return cls(clips, equations, grid, lens, noise, free_lens)

    @property
    def paths(self) -> list[Path]:
        return [equations.path for equations in self.equations]

    @property
    def trails(self) -> list[Trail]:
        return [path.trail(clip) for clip, path in zip(self.clips, self.paths, strict=True)]

    @cached_property
    def miss(self) -> float:
        """The median miss of a sighting, in image radii."""
        return float(np.median(np.concatenate([path.misses for path in self.paths]))) + 1e-6

    def prior(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The information, gradient and cost of what was expected of the warp."""
        information, offset = (
            SHARED_ERRORS * self.grid.prior,
            self.lens - self.grid.start(USUAL_SPREAD),
        )
        return information, information @ offset, float(offset @ information @ offset) / 2

    @cached_property
    def cost(self) -> float:
        return sum(e.cost for e in self.equations) + (self.prior()[2] if self.free_lens else 0)

    def remainders(self, damping: float = 0) -> list[Remainder]:
        return each(lambda equations: equations.eliminate(damping), self.equations)

    def part(self, kept: Iterable[int]) -> "Bundle":
        kept = list(kept)
        return replace(
            self, clips=[self.clips[k] for k in kept], equations=[self.equations[k] for k in kept]
        )

    def settled(self, steps: int, enough: float = SETTLED) -> "Bundle":
        """The fit after at most `steps` steps, fewer if they stop paying."""
        best, damping = self, 1e-6
        enough *= sum(len(clip.seen) for clip in self.clips)
        for _ in range(steps):
            if not 0.75 < best.miss / best.noise < 1.5:
                best = Bundle.of(
                    best.clips, best.paths, best.grid, best.lens, best.miss, best.free_lens
                )
            try:
                trial = best._stepped(damping)
                gain = best.cost - trial.cost
            except ValueError:  # Singular equations, or a step to infinity.
                gain = -np.inf
            if gain > 0:
                best, damping = trial, damping / 10
            else:
                damping = max(damping * 30, 1e-4)
            if abs(gain) < enough:
                break
        return best

    def _stepped(self, damping: float) -> "Bundle":
        remainders = self.remainders(damping)
        step, lens = np.empty(0), self.lens
        if self.free_lens:
            information, gradient, _ = self.prior()
            information = information + sum(part.information for part in remainders)
            information += damping * np.diag(information.diagonal())
            step = -np.linalg.solve(
                information, gradient + sum(part.gradient for part in remainders)
            )
            step *= min(1, 0.5 * lens[0] / (abs(step[0]) + 1e-12))
            lens = lens + step
        paths = [part.path_after(step) for part in remainders]
        return Bundle.of(self.clips, paths, self.grid, lens, self.noise, self.free_lens)


def fit_turning(clips: list[Clip], grid: WarpGrid, lens: np.ndarray, noise: float) -> Bundle:
    """The fit for a camera that turns about its own lens."""
    paths = [Path.guess(clip, lens[0]) for clip in clips]
    return Bundle.of(clips, paths, grid, lens, noise).settled(5, 4 * SETTLED)


def try_moving(
    clips: list[Clip], grid: WarpGrid, lens: np.ndarray, trails: list[Trail], noise: float
) -> list[Bundle]:
    """Each clip's path for a lens that moves as well. An earlier fit's `trails` carry its errors
    along, so they are followed only where they do clearly better than a fresh start."""

    def way_in(clip: Clip) -> Bundle:
        fresh = _tried(clip, grid, lens, WAYS_IN[0], [], noise)
        known = _tried(clip, grid, lens, WAYS_IN[0], trails, noise) if trails else fresh
        return known if known.miss < 0.85 * fresh.miss else fresh

    return _retried(each(way_in, clips), POOR_MISS, WAYS_IN[1:3])


def fit_moving(
    clips: list[Clip], grid: WarpGrid, lens: np.ndarray, trails: list[Trail], noise: float
) -> Bundle:
    """The fit for a lens that moves.

    Near and far, with left and right, can be swapped for almost the same picture, so a path may
    settle on the wrong one. That shows once the warp is nearly right. Such a clip tries other ways
    in, and if it stays wrong it is left out, since it would bias the warp.
    """
    bundle = _joined(try_moving(clips, grid, lens, trails, noise)).settled(5, 4 * SETTLED)
    fits = [bundle.part([k]) for k in range(len(clips))]
    better = _retried(fits, STRAGGLER * min(fit.miss for fit in fits), WAYS_IN)
    if any(new is not old for new, old in zip(better, fits, strict=True)):
        bundle = _joined(better).settled(4, 4 * SETTLED)
    misses = np.array([np.median(path.misses) for path in bundle.paths])
    return bundle.part(np.flatnonzero(misses <= STRAGGLER * np.median(misses))).settled(5)


def _tried(
    clip: Clip,
    grid: WarpGrid,
    lens: np.ndarray,
    way: tuple[float, float, float],
    trails: list[Trail],
    noise: float,
) -> Bundle:
    path = Path.guess(clip, lens[0]).set_moving(clip, way[0], way[1:], trails)
    return Bundle.of([clip], [path], grid, lens, noise if trails else 0.01, False).settled(
        TRIAL_STEPS, TRIED
    )


def _retried(
    fits: list[Bundle], enough: float, ways: tuple[tuple[float, float, float], ...]
) -> list[Bundle]:
    """Fits of one clip each. Those that miss by more than `enough` try the other `ways`."""

    def retried(fit: Bundle) -> Bundle:
        for way in ways:
            if fit.miss > enough:
                other = _tried(fit.clips[0], fit.grid, fit.lens, way, [], fit.noise)
                fit = other if other.miss < 0.95 * fit.miss else fit
        return fit

    return each(retried, fits)


def _joined(fits: list[Bundle]) -> Bundle:
    noise = float(np.median([fit.miss for fit in fits]))
    return Bundle.of(
        [fit.clips[0] for fit in fits],
        [fit.paths[0] for fit in fits],
        fits[0].grid,
        fits[0].lens,
        noise,
    )
