"""Fit a short block of footage by itself, and join blocks into one long segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..numerics.geometry import rotation_vectors
from ..numerics.statistics import SIGNIFICANT, SUSPECT, quantile_where
from .camera_model import FOCAL
from .evidence import CORRELATED
from .initialisation import (
    FIRST_NOISE,
    TRIAL_TOLERANCE,
    Trial,
    along,
    costs_of,
    finished,
    initialise,
    simplest,
    steps_of,
    trajectory,
)
from .observations import KEY_SHARE, KEY_STEP, WHITENING, Observations
from .priors import Prior
from .solver import DEPTH_SIGMA, Gaussian, Linearised, Rig, Segment, adjust
from .two_view import Pairs, without_carried

# A lens to set out from besides the usual: its angle to a corner, and its alpha.
FISHEYE = 110, 0.6
# The gain for each observation that ends a fit. The valley of focal length against travel is flat.
TOLERANCE = 5e-4


def fit_through(times: np.ndarray, seen: Observations, rig: Rig, scale: float = 1.0) -> Segment:
    """A block's trajectory and landmarks, roughly, through a `rig` that is taken to be right."""
    some = without_carried(seen, rig, len(times))
    return _whole(seen, some, initialise(times, some, [rig], None, 0, scale))


def turning(times: np.ndarray, seen: Observations, rig: Rig) -> Segment:
    """The same for a rig that only turns on the spot."""
    turns = Pairs.of(seen, rig, len(times)).turns()
    start = along(times, seen, rig, *trajectory(turns, np.zeros((len(turns), 3))), FIRST_NOISE)
    return finished(adjust([start], rig, tolerance=TRIAL_TOLERANCE)[1][0], rig)


def refined(block: Segment, rig: Rig, prior: Gaussian, width: int) -> Trial:
    """Adjusted to convergence, with the first `width` parameters of each camera."""
    rig, (fit,) = adjust([block], rig, prior.scaled(CORRELATED), width, TOLERANCE)
    return rig, finished(fit, rig)


def fit_afresh(
    times: np.ndarray, seen: Observations, rig: Rig, prior: Prior, enough: float = 0.0
) -> Trial:
    """One camera's own best lens for a block, which may be far from `rig`. `enough` is as for
    `initialise`."""
    some = without_carried(seen, rig, len(times))
    rough = initialise(
        times, some, [rig], prior.gaussian.scaled(CORRELATED), prior.width, enough=enough
    )
    return refined(_whole(seen, some, rough), rough[0], prior.gaussian, prior.width)


def search(seen: Observations, earlier: Trial, prior: Prior) -> tuple[Trial, np.ndarray]:
    """The same from more starts, among them an `earlier` fit of these keyframes. Also returns
    how far off the parameters of a rival lie, if one is nearly as good."""
    rig, times = earlier[0], earlier[1].times
    some = without_carried(seen, rig, len(times))
    lenses = [rig, Rig.single(rig.models[0], rig.models[0].plain(*FISHEYE))]
    rough = initialise(times, some, lenses, prior.gaussian.scaled(CORRELATED), prior.width)
    trials = [refined(_with(some, *x), x[0], prior.gaussian, prior.width) for x in (rough, earlier)]
    best, gap = simplest(trials), np.ptp(costs_of(trials).sum(1))
    rivalled = 2 * gap < SUSPECT * CORRELATED * best[1].noise and all(x.travels for _, x in trials)
    apart = (trials[0][0].parameters - trials[1][0].parameters).ravel()
    return (best[0], _whole(seen, some, best)), apart * rivalled


def again(segment: Segment, rig: Rig, prior: Gaussian, width: int) -> Segment:
    """The segment or a fresh fit through `rig`, whichever suits `prior` better."""
    fresh = _with(segment.seen, *initialise(segment.times, segment.seen, [rig], None, 0))
    trials = [refined(start, rig, prior, width) for start in (segment, fresh)]
    return simplest(trials, prior.scaled(CORRELATED))[1]


def part_of(segment: Segment, rig: Rig, first: int, last: int) -> Segment:
    """From one of its keyframes to another."""
    own, seen = slice(first, last + 1), segment.seen
    seen = seen.where((first <= seen.keyframes) & (seen.keyframes <= last))
    poses = {x: getattr(segment, x)[own] for x in ("times", "rotations", "positions", "slips")}
    return _with(seen._replace(keyframes=seen.keyframes - first), rig, replace(segment, **poses))


def _with(seen: Observations, rig: Rig, fit: Segment) -> Segment:
    """The trajectory of `fit`, with other landmarks."""
    placed = along(fit.times, seen, rig, fit.rotations, fit.positions, fit.noise, fit.scale)
    return replace(placed, slips=fit.slips)


def _whole(seen: Observations, tried: Observations, rough: Trial) -> Segment:
    """A trial with every landmark that suits it. One that misses by much would blur the noise's
    estimate. One that was not `tried`, since it stays put, can pass for something very near."""
    fit = Linearised.at(_with(seen, *rough), rough[0], 0, 0)
    segment, depths = fit.segment, np.abs(fit.segment.landmarks[:, 3])
    misses = np.bincount(seen.landmarks, np.log1p(fit.squares)) / np.diff(seen.starts)
    # A camera whose landmarks all miss has been bumped, and must keep them to show it.
    cameras, count = seen.cameras[seen.starts[:-1]], len(rough[0].models)
    usual = quantile_where(np.tile(misses, (count, 1)), cameras == np.arange(count)[:, None])
    kept = misses < np.maximum(np.log1p(SIGNIFICANT), usual[cameras] + 1)
    kept &= np.isin(seen.ids, tried.ids) | (depths < (1 + DEPTH_SIGMA) * segment.scale)
    squares = fit.squares[kept[seen.landmarks]]
    noise = replace(fit, squares=squares).noise if kept.any() else fit.noise
    return replace(segment.keeping(kept), noise=noise)


def travelled(block: Segment) -> np.ndarray:
    """How far the picture moved into each keyframe but the first, in the usual steps between
    keyframes. One in which cameras share landmarks counts as a whole step."""
    seen, linked = block.seen, block.seen.linked
    moved = np.hypot(*(seen.rows[linked + 1, :2] - seen.rows[linked, :2]).T)
    into, count = seen.keyframes[linked], len(block.times) - 1
    links = np.bincount(into, minlength=count)
    steps = np.bincount(into, moved, count) / (KEY_STEP * np.maximum(links, 1))
    lost = 1 - links / np.maximum(np.bincount(seen.keyframes, minlength=count + 1)[:-1], 1)
    shared = np.bincount(seen.keyframes, seen.shared, count + 1)[1:] > 0
    return np.maximum(steps, lost / (1 - KEY_SHARE)).clip(shared, 1)


def joined(blocks: Sequence[Segment], rig: Rig) -> Segment:
    """One segment of blocks that each begin at the keyframe where the last one ended. Its
    landmarks are seen for longer, which says more than the blocks do apart. Keyframes that were
    taken only because time had passed are left out."""
    steps = [steps_of(block, scaled=not rig.has_baseline) for block in blocks]
    rotations, positions = trajectory(*map(np.concatenate, zip(*steps, strict=True)))
    kept, gone = [True], 0.0
    for step in np.concatenate([travelled(block) for block in blocks]):
        kept.append(gone + step > 0.5)
        gone = 0 if kept[-1] else gone + step
    kept[-1], parts, offset = True, [], 0
    for block in blocks:
        seen = block.seen
        parts.append((seen.ids[seen.landmarks], seen.keyframes + offset, seen.cameras, seen.rows))
        offset += len(block.times) - 1
    ids, keyframes, cameras, rows = map(np.concatenate, zip(*parts, strict=True))
    _, once = np.unique((ids * len(rig.models) + cameras) * len(kept) + keyframes, True)
    once = np.sort(once[np.take(kept, keyframes[once])])
    seen = Observations.grouped(
        ids[once], (np.cumsum(kept) - 1)[keyframes[once]], cameras[once], rows[once]
    )
    times = np.concatenate([blocks[0].times[:1], *(block.times[1:] for block in blocks)])
    slips = np.vstack([blocks[0].slips[:1], *(block.slips[1:] for block in blocks)])
    noise = float(np.median([block.noise for block in blocks]))
    scale = float(np.median([block.scale for block in blocks])) if rig.has_baseline else 1.0
    whole = along(times[kept], seen, rig, rotations[kept], positions[kept], noise, scale)
    return replace(whole, slips=slips[kept])


def turned_deg(segment: Segment) -> np.ndarray:
    """How far the rig swung about its x, y and z, from one extreme to the other."""
    turns = rotation_vectors(steps_of(segment)[0])
    return np.degrees(np.ptp(np.vstack([np.zeros(3), turns.cumsum(0)]), axis=0))


def residual_deg(segment: Segment, rig: Rig) -> float:
    """The usual angle by which an observation misses."""
    seen = segment.seen
    sigmas = (seen.rows[:, WHITENING] * seen.rows[:, WHITENING + 2]) ** -0.5
    focals = np.exp(rig.parameters[seen.cameras, FOCAL])
    return float(np.degrees(segment.noise * np.median(sigmas / focals)))
