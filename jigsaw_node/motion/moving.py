"""Fit a lens that moves as well as turns.

Near and far, with left and right, can be swapped for almost the same picture, so a clip's path
may settle in a false minimum, where it narrows the field of view. So other ways in are tried.
"""

from typing import Literal

import numpy as np

from ..numerics.threads import each
from .bundle import SETTLED, Bundle
from .camera_motion import STRONG_PARALLAX, parallax
from .clip import Clip
from .path import Path
from .trail import Trail
from .warp import WarpGrid

Way = tuple[float, float, float]
# Which clips try other ways in: none on rough tracks, those in doubt, or all.
Effort = Literal["rough", "doubted", "all"]
# Where the search for a path sets out, as a lever and a drift: a lens ahead of a wrist, one that
# circles its subject, one at arm's length, and ones that slide across and down.
WAYS_IN = ((0.1, 0, 0), (-0.3, 0, 0), (0.4, 0, 0), (0, 0.004, 0), (0, 0, 0.004))
# The steps of a trial, the gain for each sighting that ends it, and the miss it expects at first.
TRIAL_STEPS, TRIED, TRIAL_NOISE = 20, 2e-2, 0.006
# A path that saves less of the cost than this is the same one, a little further settled.
CLEARLY = 0.995
# A clip is in a false minimum when it misses by this factor more than its fellows, or by this
# many image radii.
STRAGGLER, POOR_MISS = 1.4, 0.003
# A clip that alone moves the field of view by this share may have bent the warp to suit its false
# minimum. It is tried through the warp that the others give.
BOSSY = 0.01
# A greater pull than this says only that the others know nothing.
WILD = 0.2
# One false minimum can hide another.
ATTEMPTS = 3


def try_moving(
    clips: list[Clip],
    grid: WarpGrid,
    lens: np.ndarray,
    trails: list[Trail],
    noise: float,
    strong: bool,
) -> list[Bundle]:
    """Each clip's path through a fixed lens, from an earlier fit's `trails` if they serve. Where
    the parallax may be `strong`, they are less to be trusted, and more ways in are tried."""

    def way_in(clip: Clip) -> Bundle:
        fit = _tried(clip, grid, lens, WAYS_IN[0], trails, noise if trails else TRIAL_NOISE)
        if trails and (strong or fit.miss > noise):
            fit = _challenged(fit, WAYS_IN[:1])
        for way in WAYS_IN[1:3] if strong else ():
            fit = _challenged(fit, (way,)) if fit.miss > POOR_MISS else fit
        return fit

    return each(way_in, clips)


def fit_moving(fits: list[Bundle], effort: Effort) -> Bundle:
    """One warp for all the `fits` of `try_moving`.

    A false minimum shows only once the warp is nearly right, and the tracks are not rough. A
    clip that stays in one is left out, since it would bias the warp.
    """
    bundle = _joined(fits, fits[0].lens).settled(5, 4 * SETTLED)
    strong = parallax(bundle.trails) > STRONG_PARALLAX
    if effort == "rough" and not strong:
        return bundle
    for attempt in range(1 if strong else ATTEMPTS):
        better = _escaped(bundle, strong, everyone=attempt == 0 and effort != "doubted")
        if better is None:
            break
        bundle = better.settled(4, 4 * SETTLED)
    misses = np.array([np.median(path.misses) for path in bundle.paths])
    return bundle.part(np.flatnonzero(misses <= STRAGGLER * np.median(misses))).settled(5)


def _escaped(bundle: Bundle, strong: bool, everyone: bool) -> Bundle | None:
    """With better paths for the clips in doubt, or for `everyone`. None if none is found."""
    fits = [bundle.part([k]) for k in range(len(bundle.clips))]
    enough = STRAGGLER * min(fit.miss for fit in fits)
    doubted = [fit.miss > enough for fit in fits]
    steps = bundle.without_each()[1]
    boss = int(np.argmax([abs(step[0]) for step in steps]))
    if len(fits) > 2 and BOSSY < abs(steps[boss][0]) / bundle.lens[0] < WILD:
        lens, fit = bundle.lens + steps[boss], fits[boss]
        fit = Bundle.of(fit.clips, fit.paths, fit.grid, lens, fit.noise, False)
        fits[boss], doubted[boss] = fit.settled(TRIAL_STEPS, TRIED), True
    most, least = WAYS_IN[: None if strong else 3], WAYS_IN[:3:2] if everyone else ()
    better = each(lambda k: _challenged(fits[k], most if doubted[k] else least), range(len(fits)))
    if all(new is old for new, old in zip(better, fits, strict=True)):
        return None
    return _joined(better, better[boss].lens)


def _tried(
    clip: Clip, grid: WarpGrid, lens: np.ndarray, way: Way, trails: list[Trail], noise: float
) -> Bundle:
    path = Path.guess(clip, lens[0]).set_moving(clip, way[0], way[1:], trails)
    return Bundle.of([clip], [path], grid, lens, noise, False).settled(TRIAL_STEPS, TRIED)


def _challenged(fit: Bundle, ways: tuple[Way, ...]) -> Bundle:
    """The fit of one clip, or the best that `ways` lead to if that costs less."""
    noise = fit.noise
    for way in ways:
        other = _tried(fit.clips[0], fit.grid, fit.lens, way, [], TRIAL_NOISE).with_noise(noise)
        fit = other if other.equations[0].cost < CLEARLY * fit.equations[0].cost else fit
    return fit


def _joined(fits: list[Bundle], lens: np.ndarray) -> Bundle:
    clips, paths = [fit.clips[0] for fit in fits], [fit.paths[0] for fit in fits]
    noise = float(np.median([fit.miss for fit in fits]))
    return Bundle.of(clips, paths, fits[0].grid, lens, noise)
