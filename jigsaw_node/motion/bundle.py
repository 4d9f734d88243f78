"""Fit one warp and every clip's path to the tracks, by robust Levenberg-Marquardt."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..numerics.threads import each
from .clip import Clip
from .path import Equations, Path, Remainder
from .trail import Trail
from .warp import USUAL_SPREAD, WarpGrid

# Sightings of one corner share their errors, so against the prior they count for this much less.
SHARED_ERRORS = 4.0
# A step that gains less than this for each sighting is the last.
SETTLED = 5e-4
# A step that is damped by more than this is too short to tell.
TIMID = 1e-4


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

    def without_each(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """All the information on the warp, and the step that it would take without each clip."""
        parts, (normal, gradient, _) = self.remainders(), self.prior()
        normal = normal + sum(part.information for part in parts)
        gradient = gradient + sum(part.gradient for part in parts)
        steps = [np.linalg.solve(normal - x.information, x.gradient - gradient) for x in parts]
        return normal, steps

    def part(self, kept: Iterable[int]) -> "Bundle":
        kept = list(kept)
        return replace(
            self, clips=[self.clips[k] for k in kept], equations=[self.equations[k] for k in kept]
        )

    def with_noise(self, noise: float) -> "Bundle":
        return Bundle.of(self.clips, self.paths, self.grid, self.lens, noise, self.free_lens)

    def settled(self, steps: int, enough: float = SETTLED) -> "Bundle":
        """The fit after at most `steps` steps, fewer if they stop paying."""
        best, damping = self, 1e-6
        enough *= sum(len(clip.seen) for clip in self.clips)
        for _ in range(steps):
            if not 0.75 < best.miss / best.noise < 1.5:
                best = best.with_noise(best.miss)
            try:
                trial = best._stepped(damping)
                if trial.cost > best.cost and damping < TIMID:
                    # Nearness times path makes a curved valley, which a second step finds again.
                    trial = trial._stepped(damping)
                gain = best.cost - trial.cost
            except ValueError:  # Singular equations, or a step to infinity.
                gain = -np.inf
            done = abs(gain) < enough and damping <= TIMID
            if gain > 0:
                best, damping = trial, damping / 10
            else:
                damping = max(damping * 30, TIMID)
            if done:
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
