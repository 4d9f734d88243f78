"""Fit a short block of footage by itself, and join blocks into one long segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..numerics.geometry import median, rotation_vectors
from .camera_model import FOCAL, KNOTS
from .equations import POSE, UNSTEADY_POSE
from .evidence import CORRELATED
from .initialisation import Trial, along, finished, initialise, steps_of, trajectory
from .observations import WHITENING, Observations
from .priors import Prior
from .solver import UNDAMPED, Gaussian, Linearised, Rig, Segment, adjust
from .two_view import without_carried

# Lenses to set out from besides the usual, as their angle to a corner and their alpha.
EXTREME_LENSES = ((110, 0.6),)
# A supple lens is preferred when it leaves less than this share of the noise.
SUPPLE_GAIN = 0.8
# Residuals no larger than the tracker expects leave it nothing to explain.
CLEAN = 1.0
TOL=5e-4
# A landmark that usually misses by this many standard deviations is not part of the scene.
OUTLIER = 4.0


def fit_through(times: np.ndarray, seen: Observations, rig: Rig, known: Gaussian, width: int) -> Trial:
    """A block through a `rig` that is `known` already, and may only be refined."""
    held = known.scaled(CORRELATED)
    return _completed(seen, initialise(times, without_carried(seen, rig, len(times)), [rig], held, 0), held, width)


def fit_afresh(times: np.ndarray, seen: Observations, rig: Rig, prior: Prior) -> Trial:
    """A block's own best rig, which may be far from `rig`."""
    held, starts = prior.gaussian.scaled(CORRELATED), [rig]
    some = without_carried(seen, rig, len(times))
    if len(rig.models) == 1:
        starts += [Rig.single(rig.models[0], rig.models[0].plain(*x)) for x in EXTREME_LENSES]
    best = _completed(seen, initialise(times, some, starts, held, prior.width), held, prior.width)
    if len(rig.models) == 1 and best[1].noise > CLEAN:
        supple = prior.widest()
        held = supple.gaussian.scaled(CORRELATED)
        other = _completed(seen, initialise(times, some, starts, held, supple.width), held, supple.width)
        best = other if other[1].noise < SUPPLE_GAIN * best[1].noise else best
    return best


def _completed(seen: Observations, rough: Trial, prior: Gaussian, width: int) -> Trial:
    rig, part = rough
    whole = along(part.times, seen, rig, part.rotations, part.positions, part.noise, part.scale)
    whole = inliers(Linearised.at(replace(whole, slips=part.slips), rig, 0))
    rig, (fit,) = adjust([whole], rig, prior, width, tolerance=TOL)
    return rig, finished(fit, rig)


def inliers(fit: Linearised) -> Segment:
    """Without the landmarks that miss by so much that they would only blur the noise's estimate."""
    segment, seen = fit.segment, fit.segment.seen
    misses = np.bincount(seen.landmarks, np.log1p(fit.squares)) / np.diff(seen.starts)
    kept = misses < max(np.log1p(OUTLIER**2), median(misses) + 1)
    return segment.keeping(kept)


def joined(blocks: Sequence[Segment], rig: Rig) -> Segment:
    """One segment of blocks that each begin at the keyframe where the last one ended. Its
    landmarks are seen for longer, which says more than the blocks do apart."""
    turns, moves, parts, offset = [], [], [], 0
    for block in blocks:
        turn, move = steps_of(block, scaled=len(rig.models) == 1)
        turns.append(turn), moves.append(move)
        seen = block.seen
        rows = seen.ids[seen.landmarks], seen.keyframes + offset, seen.cameras, seen.rows
        parts.append(rows)
        offset += len(turn)
    ids, keyframes, cameras, rows = map(np.concatenate, zip(*parts, strict=True))
    once = np.sort(np.unique((ids * len(rig.models) + cameras) * (offset + 1) + keyframes, return_index=True)[1])
    seen = Observations.grouped(ids[once], keyframes[once], cameras[once], rows[once])
    times = np.concatenate([blocks[0].times[:1], *(block.times[1:] for block in blocks)])
    noise = float(np.median([block.noise for block in blocks]))
    return along(times, seen, rig, *trajectory(np.concatenate(turns), np.vstack(moves)), noise)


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
