"""Make one rig of cameras that were calibrated apart, or whose rays are known from before."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..bundle import fitting, stereo
from ..bundle.camera_model import DELAY, KNOTS, POSITION, ROTATION
from ..bundle.evidence import CORRELATED
from ..bundle.hand_eye import TOGETHER, Steps, align
from ..bundle.inheritance import evidence_for, parameters_of
from ..bundle.priors import Prior
from ..bundle.solver import Gaussian, Linearised, Rig
from ..bundle.uncertainty import deviation_deg
from ..numerics.geometry import chain, rotation_matrices
from ..numerics.statistics import CLEARLY, SIGNIFICANT
from ..tracking.canvas import look_up
from .blocks import Blocks
from .calibration import Calibration
from .estimator import Estimator
from .ledger import Entry, Ledger, Standing
from .tracked import TrackedCamera

log = logging.getLogger(__name__)

# The inverse depth of a scene, in baselines, until a block has shown it.
USUAL_SCALE = 0.05


def alone(camera: TrackedCamera, start: float, earlier: Ledger | None = None) -> Estimator:
    """An estimator for one camera, which sets out from the lens of an `earlier` ledger."""
    guess, prior = Rig.single(camera.model, camera.prior.mean[0]), camera.prior
    ledger = earlier or Ledger(guess, prior, [camera.points[camera.probes()]])
    return Estimator([camera], ledger, start, from_afar=not camera.drawn)


def inherited(
    cameras: Sequence[TrackedCamera], known: Calibration, indices: Sequence[int]
) -> Estimator | None:
    """An estimator that believes the `known` rays of those cameras until footage refutes them."""
    fits, probes = [], []
    for camera, index in zip(cameras, indices, strict=True):
        signals, own = camera.probes(), known.cameras[index]
        if own is None or len(signals := signals[np.isfinite(own.rays[signals, 0])]) < 50:
            return None
        probes.append(camera.points[signals].astype(float))
        rays = own.rays[signals].astype(float)
        fits.append(parameters_of(camera.model, camera.prior, probes[-1], rays, own.error_deg))
        fitted = camera.model.unproject(fits[-1][0], probes[-1]) @ fits[-1][1].T
        if deviation_deg(fitted, rays) > 3 * own.error_deg:
            return None  # They are not this picture's: some signals have been rewired.
    parameters, mounts = (np.array([fit[part] for fit in fits]) for part in range(2))
    prior = fits[0][2]
    if len(cameras) > 1:
        parameters[:, DELAY] = 0 if known.delays_s is None else known.delays_s
        prior = Prior.joined([fit[2] for fit in fits], parameters[:, ROTATION:KNOTS])
        prior = prior.with_positions(
            None if known.positions is None else known.positions @ mounts[0]
        )
        parameters[:, POSITION:DELAY] = prior.mean[:, POSITION:DELAY]
    rig = Rig(tuple(camera.model for camera in cameras), parameters, mounts[0].T @ mounts)
    error_deg = max(own.error_deg for index in indices if (own := known.cameras[index]))
    entry = Entry(evidence_for(rig, prior, probes, error_deg), None)
    ledger = Ledger(rig, prior, probes, Standing.CONFIRMED, (entry,), verified_at=known.verified_at)
    estimator = Estimator(cameras, ledger, -np.inf, len(cameras) == 1 and not cameras[0].drawn)
    estimator.scale = USUAL_SCALE if rig.has_baseline else 1.0
    return estimator


def related(singles: Sequence[Estimator], start: float) -> Estimator | None:
    """One estimator for all the cameras from time `start` on, if their motion relates them."""
    if not all(single.ledger.is_telling and single.recent for single in singles):
        return None
    cameras = [single.cameras[0] for single in singles]
    steps = [Steps.of(x.recent) for x in singles]
    bases, mounts = [np.eye(3)], np.zeros((len(singles), KNOTS - ROTATION))
    for k in range(1, len(singles)):
        proper = not (cameras[0].drawn or cameras[k].drawn)
        found = align(steps[0], steps[k].integral(), proper)
        log.debug("camera %d: %s", k, found)
        if found is None or found.misfit > TOGETHER:
            return None
        sign = (
            1
            if proper
            else _handedness(singles[0], singles[k], steps[0], found.rotation, found.delay_s)
        )
        if not (sign := sign or int(np.sign(found.handedness)) * (abs(found.handedness) > 0.7)):
            return None
        bases.append(sign * found.rotation)
        mounts[k, -1] = found.delay_s
    parameters = np.vstack([single.ledger.rig.parameters for single in singles])
    parameters[:, ROTATION:KNOTS] = mounts
    rig = Rig(tuple(camera.model for camera in cameras), parameters, np.array(bases))
    prior = Prior.joined([single.ledger.prior for single in singles], mounts)
    return _adjusted(singles, rig, prior, start)


def _adjusted(
    singles: Sequence[Estimator], rig: Rig, prior: Prior, start: float
) -> Estimator | None:
    """Fit the mountings on the stretch that turned most, with each camera's own lens."""
    cameras, count = [single.cameras[0] for single in singles], rig.parameters.shape[1]
    lenses = prior.gaussian.scaled(0)
    for k, single in enumerate(singles):
        own, lens = single.ledger.evidence, np.r_[:ROTATION, KNOTS:count]
        lenses.information[np.ix_(lens + k * count, lens + k * count)] = own.information[
            np.ix_(lens, lens)
        ]
        lenses.vector[lens + k * count] = own.vector[lens]
    blocks = Blocks(cameras, start)
    stretch = max(singles[0].recent[-3:], key=lambda x: fitting.turned_deg(x).sum())
    overlap = [
        (x[1] - late, x[-2] - late)
        for x, late in zip(map(TrackedCamera.stamps, cameras), rig.delays, strict=True)
    ]
    first = max(stretch.times[0], *(x[0] for x in overlap))
    last = min(stretch.times[-1], *(x[1] for x in overlap))
    times = blocks.keyframes(rig, 0, first, last)[-40:] if first < last else np.empty(0)
    if len(times) < 8 or not (seen := blocks.observe(rig, times)).suffice(len(times)):
        return None
    # First with every camera at one point, and then apart, if that fits clearly better.
    held, joined = lenses + prior.gaussian, prior.with_positions(None)
    rig, segment = fitting.refined(
        fitting.fit_through(times, seen, rig), rig, lenses + joined.gaussian, KNOTS
    )
    matched = blocks.matched(segment, rig)
    starts = (rig, lenses + joined.gaussian), (stereo.apart(matched, rig), held)
    trials = [fitting.refined(matched, *start, KNOTS) for start in starts]
    costs = [
        Linearised.at(replace(own, noise=trials[1][1].noise), x, 0, 0).cost for x, own in trials
    ]
    log.debug("at one point and apart: costs %s, noise %s", costs, [x.noise for _, x in trials])
    gain, shared = costs[0] - costs[1], matched.seen.shared.sum()
    clear = trials[1][1].noise < 0.9 * trials[0][1].noise or gain > shared > 100
    apart = 2 * gain > CORRELATED * SIGNIFICANT and clear
    rig, segment = trials[int(apart)]
    log.debug(
        "together: noise %.2f against %.2f alone; %s",
        segment.noise,
        stretch.noise,
        rig.parameters[1:, ROTATION:KNOTS],
    )
    if segment.noise > CLEARLY**2 * max(x.noise for each in singles for x in each.recent[-3:]):
        return None  # They are not one rigid rig.
    # Depths and positions can change sign together.
    length = float(np.linalg.norm(rig.positions, axis=1).max() * np.sign(segment.usual))
    prior = replace(prior, mean=_lenses_from(prior, rig)).with_positions(
        rig.positions / length if apart else None
    )
    parameters = rig.parameters.copy()
    parameters[:, POSITION:DELAY] = prior.mean[:, POSITION:DELAY]
    probes = [single.ledger.probes[0] for single in singles]
    joint = Estimator(cameras, Ledger(replace(rig, parameters=parameters), prior, probes), start)
    joint.scale = segment.scale * abs(length) if apart else 1.0
    return joint


def shows_baseline(prior: Prior, evidence: Gaussian) -> bool:
    """Whether cameras that `prior` holds at one point are clearly apart."""
    sigmas = prior.sigmas.copy()
    sigmas[1:, POSITION:DELAY] = 0.1
    return (
        replace(prior, sigmas=sigmas).posterior(evidence).log_odds
        > prior.posterior(evidence).log_odds + SIGNIFICANT / 2
    )


def _lenses_from(prior: Prior, rig: Rig) -> np.ndarray:
    mean = prior.mean.copy()
    mean[:, ROTATION:KNOTS] = rig.parameters[:, ROTATION:KNOTS]
    return mean


def _band_passed(picture: np.ndarray) -> np.ndarray:
    """As an image for `look_up`. Between keyframes an attitude is too rough for finer detail, and
    broader shading may match by chance."""
    image, sigma = picture.astype(np.float32), np.hypot(*picture.shape) / 80
    fine, broad = (cv2.GaussianBlur(image, (0, 0), k * sigma) for k in (1, 6))
    return (fine - broad)[..., None]


def _handedness(
    one: Estimator, other: Estimator, steps: Steps, rotation: np.ndarray, delay: float
) -> int:
    """Turns cannot tell a ray from its opposite. This is +1 or -1 for the sign under which `other`
    sees what `one` saw a little earlier or later, or 0 if the scene does not say."""
    attitudes = chain(rotation_matrices(steps.turns))

    def attitude(time: float) -> np.ndarray | None:
        step = int(np.searchsorted(steps.ends, time))
        if step == len(steps.ends) or time < steps.starts[step]:
            return None
        share = (time - steps.starts[step]) / (steps.ends[step] - steps.starts[step])
        return attitudes[step] @ rotation_matrices(share * steps.turns[[step]])[0]

    first, second = one.cameras[0], other.cameras[0]
    points = other.ledger.probes[0]
    rays = (
        np.nan_to_num(second.model.unproject(other.ledger.rig.parameters[0], points)) @ rotation.T
    )
    world, values = [np.empty((0, 3))], [np.empty(0)]
    for stamp, picture in second.snapshots.copy():
        if (pose := attitude(stamp - delay)) is not None:
            world.append(rays @ pose.T)
            values.append(look_up(_band_passed(picture), second.model.pixels(points))[:, 0])
    directions = np.vstack(world)
    theirs = np.concatenate(values)
    reach = np.abs(one.ledger.probes[0]).max(0)
    r = {}
    for sign in (1, -1):
        pairs = [np.empty((2, 0))]
        for stamp, picture in list(first.snapshots.copy())[::2]:
            if (pose := attitude(stamp)) is not None:
                ahead = np.flatnonzero(sign * directions @ pose[:, 2] > 0.5)
                seen = first.model.project(
                    one.ledger.rig.parameters[0], sign * directions[ahead] @ pose
                )[0]
                inside = (np.abs(seen) < 0.9 * reach).all(1)
                ours = look_up(_band_passed(picture), first.model.pixels(seen[inside]))[:, 0]
                pairs.append(np.array([ours, theirs[ahead[inside]]]))
        both = np.hstack(pairs)
        r[sign] = np.corrcoef(both).flat[1] if both.shape[1] >= 300 and both.std(1).all() else 0.0
    log.debug("handedness: %s", r)
    sign = 1 if r[1] > r[-1] else -1
    return sign if r[sign] > max(2 * r[-sign], 0.45) else 0
