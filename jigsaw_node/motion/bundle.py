"""Fit one warp and every clip's path to the tracks, by robust Levenberg-Marquardt."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..core.kernels import each
from .clip import SIGMA, Clip, Equations, Path
from .trail import Trail
from .warp import USUAL_SPREAD, WarpGrid

# Sightings of one corner share their errors, so together they count for this much less.
SHARED_ERRORS = 4.0
# Where the search for a path sets out: a lens ahead of a wrist, and one that circles its subject.
LEVERS = (0.05, -0.3, 0.4)
WAY_IN_STEPS = 20
STRAGGLER = 1.3
GOOD_MISS = 0.003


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
        equations = each(
            lambda pair: Equations.of(*pair, grid, lens, noise, free_lens),
            zip(clips, paths, strict=True),
        )
        return cls(clips, equations, grid, lens, noise, free_lens)

    @property
    def paths(self) -> list[Path]:
        return [equations.path for equations in self.equations]

    @property
    def trails(self) -> list[Trail]:
        return [path.trail(clip) for clip, path in zip(self.clips, self.paths, strict=True)]

    @property
    def miss(self) -> float:
        """The median miss of a sighting, in image radii."""
        return float(np.median(np.concatenate([equations.misses for equations in self.equations])))

    @property
    def prior(self) -> np.ndarray:
        return SHARED_ERRORS * self.grid.prior

    @property
    def offset(self) -> np.ndarray:
        return self.lens - self.grid.start(USUAL_SPREAD)

    @property
    def cost(self) -> float:
        return (
            sum(e.cost for e in self.equations) + float(self.offset @ self.prior @ self.offset) / 2
        )

    def settled(self, steps: int, enough: float = 5e-4) -> "Bundle":
        """The fit after at most `steps` steps, fewer if they stop paying."""
        best, damping = self, 1e-6
        sightings = sum(len(clip.seen) for clip in self.clips)
        for _ in range(steps):
            if not 0.75 < best.miss / best.noise < 1.5:
                best = Bundle.of(
                    best.clips, best.paths, best.grid, best.lens, best.miss + 1e-6, best.free_lens
                )
            try:
                trial = best._stepped(damping)
                gain = best.cost - trial.cost
            except (np.linalg.LinAlgError, ValueError):
                gain = -np.inf
            if gain > 0:
                best, damping = trial, damping / 10
            else:
                damping = max(damping * 30, 1e-4)
            if abs(gain) < enough * sightings:
                break
        return best

    def _stepped(self, damping: float) -> "Bundle":
        reduced = [e.reduce(damping) for e in self.equations]
        step, lens = np.empty(0), self.lens
        if self.free_lens:
            normal, gradient = _symmetric(sum(rest for rest, _ in reduced))
            normal += self.prior + damping * np.diag(normal.diagonal())
            step = -np.linalg.solve(normal, gradient + self.prior @ self.offset)
            step *= min(1, 0.5 * lens[0] / (abs(step[0]) + 1e-12))
            lens = lens + step
        paths = [
            e.step(solved, step) for e, (_, solved) in zip(self.equations, reduced, strict=True)
        ]
        return Bundle.of(self.clips, paths, self.grid, lens, self.noise, self.free_lens)

    def without_stragglers(self) -> "Bundle":
        """Leave out clips that the model fits much worse than most: they would bias the warp."""
        misses = np.array([np.median(equations.misses) for equations in self.equations])
        return self.part(np.flatnonzero(misses <= STRAGGLER * np.median(misses)))

    def part(self, kept: Iterable[int]) -> "Bundle":
        kept = list(kept)
        return replace(
            self, clips=[self.clips[k] for k in kept], equations=[self.equations[k] for k in kept]
        )

    @property
    def sigma(self) -> float:
        return min(self.noise, SIGMA)

    def evidence(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """What each clip says of the warp: an information matrix and a gradient."""
        return [_symmetric(e.reduce(0)[0]) for e in self.equations]


def _symmetric(upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    triangle = np.triu(upper[:-1, :-1])
    return triangle + np.triu(triangle, 1).T, upper[:-1, -1]


def fit_turning(clips: list[Clip], grid: WarpGrid, lens: np.ndarray, steps: int) -> Bundle:
    """The fit for a camera that turns about its own lens."""
    paths = [Path.guess(clip, lens[0]) for clip in clips]
    return Bundle.of(clips, paths, grid, lens, 0.02).settled(steps)


def fit_moving(
    clips: list[Clip], grid: WarpGrid, lens: np.ndarray, trails: list[Trail], steps: int
) -> Bundle:
    """The fit for a lens that moves as well, setting out from `trails` where they reach.

    Near and far, with left and right, can be swapped for almost the same picture, so a path may
    settle on the wrong one. A clip that fits worse than the others tries other ways in.
    """

    def way_in(clip: Clip, lever: float, known: list[Trail]) -> Bundle:
        path = Path.guess(clip, lens[0]).swung(lever).recalled(clip, known)
        return Bundle.of([clip], [path], grid, lens, 0.01, False).settled(WAY_IN_STEPS, 1e-2)

    def retried(fit: Bundle) -> Bundle:
        for lever in LEVERS[0 if trails else 1 :]:
            if fit.miss > enough:
                fit = min(fit, way_in(fit.clips[0], lever, []), key=lambda found: found.miss)
        return fit

    fits = each(lambda clip: way_in(clip, LEVERS[0], trails), clips)
    enough = min(STRAGGLER * float(np.percentile([fit.miss for fit in fits], 30)), GOOD_MISS)
    fits = each(retried, fits)
    noise = float(np.median([fit.miss for fit in fits]))
    bundle = Bundle.of(clips, [fit.paths[0] for fit in fits], grid, lens, noise).settled(steps // 2)
    return bundle.without_stragglers().settled(steps // 2)
