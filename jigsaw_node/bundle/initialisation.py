"""A segment's first trajectory. The danger is a false minimum, so several starts compete."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..numerics.geometry import chain, rotation_matrices, rotation_vectors
from ..numerics.statistics import CLEARLY, median
from .equations import RIGID
from .observations import Observations
from .solver import MAX_STEPS, Gaussian, Linearised, Rig, Segment, adjust
from .two_view import Pairs, bearings

# Observations a keyframe on which the starts compete, and the gain for each that ends a trial.
TRIAL_OBSERVATIONS, TRIAL_TOLERANCE = 60, 1e-2
# A start that is still creeping after this many steps is in a false valley.
TRIAL_STEPS = 8
# The noise, in whitened units, under which a start's landmarks are first placed.
FIRST_NOISE = 30.0
# A hand-held lens swings about this share of the scene's distance ahead of the wrist.
LEVER = 0.02


Trial = tuple[Rig, Segment]
# Each keyframe's (3, 3) rotation and its move to the next, in its own axes.
Increments = tuple[np.ndarray, np.ndarray]


def initialise(
    times: np.ndarray,
    seen: Observations,
    rigs: Sequence[Rig],
    prior: Gaussian | None,
    width: int,
    scale: float = 1.0,
    enough: float = 0.0,
) -> Trial:
    """The best of several starts, each roughly adjusted on a part of the observations, along
    with the first `width` parameters of each camera. The first of `rigs` is the likeliest, and
    `scale` is the inverse depth to expect. A start that leaves only `enough` noise is the last."""
    some = seen.where(thinned(seen, len(times))[seen.landmarks])
    views = [Pairs.of(some, rig, len(times)) for rig in rigs]
    turns = [pairs.turns() for pairs in views]

    def tried(rig: Rig, steps: Increments, most: int = TRIAL_STEPS) -> Trial:
        rotations, positions = trajectory(*steps)
        start = along(times, some, rig, rotations, positions / scale, FIRST_NOISE, scale)
        rig, (fit,) = adjust([start], rig, prior, width, TRIAL_TOLERANCE, RIGID, most)
        return rig, finished(fit, rig)

    def best_of(trials: Sequence[Trial]) -> Trial:
        return trials[costs_of(trials, prior).sum(1).argmin()]

    def starts() -> Iterator[Trial]:
        rig, swings, still = rigs[0], turns[0], np.zeros((len(times) - 1, 3))
        if not rig.has_baseline:  # A turn on the spot finds the lens from afar.
            turning = (
                tried(x, (own, still), MAX_STEPS) for x, own in zip(rigs, turns, strict=True)
            )
            rig, segment = min(turning, key=lambda trial: trial[1].noise)
            yield rig, segment
            swings = steps_of(segment)[0]
        yield (by_hand := tried(rig, _swung(rig, swings)))
        yield (by_two_views := tried(rigs[0], views[0].travels(turns[0])))
        best = best_of([by_hand, by_two_views])
        yield (twin := tried(best[0], _reversed(*best)))
        travelling = by_hand, by_two_views, twin
        costs = costs_of(travelling, prior)
        if costs.sum(1).min() - costs.min(0).sum() > 2 * TRIAL_TOLERANCE * len(some.rows):
            yield tried(best_of([best, twin])[0], _spliced(travelling, costs))

    trials = []
    for trial in starts():
        trials.append(trial)
        if trial[1].noise < enough:
            break
    return simplest(trials, prior)


def simplest(trials: Sequence[Trial], prior: Gaussian | None = None) -> Trial:
    """The one that fits best, unless one that only turns is nearly as good. Without parallax,
    travel only lets the focal length drift."""
    best = trials[costs_of(trials, prior).sum(1).argmin() if len(trials) > 1 else 0]
    still = [x for x in trials if not x[1].travels and x[1].noise < CLEARLY * best[1].noise]
    return min(still, key=lambda trial: trial[1].noise, default=best)


def along(
    times: np.ndarray,
    seen: Observations,
    rig: Rig,
    rotations: np.ndarray,
    positions: np.ndarray,
    noise: float,
    scale: float = 1.0,
) -> Segment:
    """A segment with this trajectory, and its landmarks placed to suit."""
    directions = np.nan_to_num(bearings(seen, rig, seen.starts[:-1]), nan=3**-0.5)
    landmarks = np.column_stack([directions, np.full(len(directions), scale)])
    poses = rotations, positions, np.zeros((len(times), 3))
    segment = Segment(times, seen, *poses, landmarks, max(noise, FIRST_NOISE), scale)
    return replace(Linearised.at(segment, rig, 0, 0).segment, noise=noise)


def trajectory(turns: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotations and positions, from each keyframe's turn and move to the next, in its own axes."""
    rotations = chain(turns)
    steps = np.einsum("kij,kj->ki", rotations[:-1], moves)
    return rotations, np.vstack([np.zeros(3), steps.cumsum(0)])


def steps_of(segment: Segment, scaled: bool = False) -> Increments:
    """The reverse of `trajectory`. If `scaled`, moves are for inverse depths of about 1."""
    back = segment.rotations[:-1].swapaxes(1, 2)
    moves = np.einsum("kij,kj->ki", back, np.diff(segment.positions, axis=0))
    return back @ segment.rotations[1:], moves * (segment.scale if scaled else 1)


def thinned(seen: Observations, count: int) -> np.ndarray:
    """Which landmarks to keep for a trial on `count` keyframes: a share, and those that a
    keyframe cannot spare."""
    stride = max(round(len(seen.rows) / (TRIAL_OBSERVATIONS * count)), 1)
    poor = np.bincount(seen.keyframes)[seen.keyframes] < TRIAL_OBSERVATIONS * stride / 3
    return np.logical_or.reduceat(poor, seen.starts[:-1]) | (np.arange(len(seen.ids)) % stride == 0)


def _swung(rig: Rig, turns: np.ndarray) -> Increments:
    """Steps that move the middle of the picture as `turns` do, with the lens ahead of a wrist."""
    axis = rig.mounts[0, :, 2]
    moves = LEVER * (turns @ axis - axis)
    return turns @ rotation_matrices(np.cross(moves, axis)), moves


def _reversed(rig: Rig, segment: Segment) -> Increments:
    """Steps that move the middle of the picture alike, but with near and far swapped."""
    (turns, moves), axis = steps_of(segment, scaled=True), rig.mounts[0, :, 2]
    sideways = moves - np.outer(moves @ axis, axis)
    extra = 2 * np.cross(axis, sideways)
    return rotation_matrices(rotation_vectors(turns) + extra), moves - 2 * sideways


def finished(fit: Linearised, rig: Rig) -> Segment:
    """The segment with the noise and scale that it came to, and its landmarks in front. Depths and
    positions can change sign together, unless a baseline says otherwise."""
    segment = fit.segment
    scale = median(np.abs(segment.landmarks[:, 3])) or segment.scale
    sign = 1 if segment.usual > 0 or rig.has_baseline else -1
    landmarks, positions = segment.landmarks * [1, 1, 1, sign], segment.positions * sign
    return replace(segment, positions=positions, landmarks=landmarks, noise=fit.noise, scale=scale)


def costs_of(trials: Sequence[Trial], prior: Gaussian | None = None) -> np.ndarray:
    """(trials, keyframes): each trial's cost under one noise, shared out by its residuals."""
    noise, costs = min(segment.noise for _, segment in trials), []
    for rig, segment in trials:
        fit = Linearised.at(replace(segment, noise=noise), rig, 0, 0)
        shares = np.bincount(segment.seen.keyframes, np.log1p(fit.squares), len(segment.times))
        total = fit.cost + (prior.cost(rig.parameters.ravel()) if prior else 0)
        costs.append(shares + (total - shares.sum()) / len(shares))
    return np.array(costs)


def _spliced(trials: Sequence[Trial], costs: np.ndarray) -> Increments:
    """Each step from the trial that is best around it. One may be right in only a part."""
    padded = np.pad(costs, ((0, 0), (2, 2)), "edge")
    choice = np.lib.stride_tricks.sliding_window_view(padded, 6, axis=1).sum(2).argmin(0)
    parts = zip(*(steps_of(segment, scaled=True) for _, segment in trials), strict=True)
    turns, moves = (np.array(part)[choice, np.arange(len(choice))] for part in parts)
    return turns, moves
