"""Make one rig of cameras that were calibrated apart, or whose rays are known from before."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..bundle import fitting, stereo
from ..bundle.camera_model import DELAY, KNOTS, POSITION, ROTATION
from ..bundle.evidence import CORRELATED
from ..bundle.hand_eye import TOGETHER, Steps, align
from ..bundle.inheritance import evidence_for, parameters_of
from ..bundle.initialisation import Trial, costs_of
from ..bundle.observations import BLOCK_KEYFRAMES
from ..bundle.priors import Prior
from ..bundle.solver import Gaussian, Rig, Segment
from ..bundle.uncertainty import deviation_deg
from ..numerics.statistics import CLEARLY, SIGNIFICANT
from .blocks import Blocks
from .calibration import Calibration
from .estimator import Estimator
from .handedness import handedness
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
        if not (sign := 1 if proper else handedness(singles[0], singles[k], steps[0], found)):
            return None
        bases.append(sign * found.rotation)
        mounts[k, -1] = found.delay_s
    parameters = np.vstack([single.ledger.rig.parameters for single in singles])
    parameters[:, ROTATION:KNOTS] = mounts
    rig = Rig(tuple(camera.model for camera in cameras), parameters, np.array(bases))
    prior = Prior.joined([single.ledger.prior for single in singles], mounts)
    return _joint(singles, rig, prior, start)


def _joint(singles: Sequence[Estimator], rig: Rig, prior: Prior, start: float) -> Estimator | None:
    """Fit the extrinsics on the stretch that turned most, with each camera's own lens."""
    cameras = [single.cameras[0] for single in singles]
    blocks = Blocks(cameras, start)
    stretch = max(singles[0].recent[-3:], key=lambda x: fitting.turned_deg(x).sum())
    clocks = [camera.stamps() - delay for camera, delay in zip(cameras, rig.delays, strict=True)]
    first = max(stretch.times[0], *(clock[1] for clock in clocks))
    last = min(stretch.times[-1], *(clock[-2] for clock in clocks))
    times = (
        blocks.keyframes(rig, 0, first, last)[-BLOCK_KEYFRAMES:] if first < last else np.empty(0)
    )
    if len(times) < 8 or not (seen := blocks.observe(rig, times)).suffice(len(times)):
        return None
    rough = fitting.fit_through(times, seen, rig)
    rig, segment, apart = _extrinsics(blocks, (rig, rough), prior, _lens_evidence(singles, prior))
    log.debug("together: noise %.2f against %.2f alone", segment.noise, stretch.noise)
    if segment.noise > CLEARLY**2 * max(x.noise for each in singles for x in each.recent[-3:]):
        return None  # They are not one rigid rig.

    # Depths and positions can change sign together.
    length = float(np.linalg.norm(rig.positions, axis=1).max() * np.sign(segment.usual))
    mean, parameters = prior.mean.copy(), rig.parameters.copy()
    mean[:, ROTATION:KNOTS] = parameters[:, ROTATION:KNOTS]
    prior = replace(prior, mean=mean).with_positions(rig.positions / length if apart else None)
    parameters[:, POSITION:DELAY] = prior.mean[:, POSITION:DELAY]
    probes = [single.ledger.probes[0] for single in singles]
    joint = Estimator(cameras, Ledger(replace(rig, parameters=parameters), prior, probes), start)
    joint.scale = segment.scale * abs(length) if apart else 1.0
    return joint


def _extrinsics(
    blocks: Blocks, rough: Trial, prior: Prior, lenses: Gaussian
) -> tuple[Rig, Segment, bool]:
    """A fit with every camera at one point, or apart if that is clearly better; and which."""
    at_one_point = lenses + prior.with_positions(None).gaussian
    rig, segment = fitting.refined(rough[1], rough[0], at_one_point, KNOTS)
    matched = blocks.matched(segment, rig)
    together = fitting.refined(matched, rig, at_one_point, KNOTS)
    apart = fitting.refined(matched, stereo.apart(matched, rig), lenses + prior.gaussian, KNOTS)
    gain = -np.diff(costs_of([together, apart]).sum(1))[0]
    clear = apart[1].noise < 0.9 * together[1].noise or gain > matched.seen.shared.sum() > 100
    return (*apart, True) if 2 * gain > CORRELATED * SIGNIFICANT and clear else (*together, False)


def _lens_evidence(singles: Sequence[Estimator], prior: Prior) -> Gaussian:
    """What each camera's own ledger says about its lens, as evidence on the whole rig."""
    evidence, count = prior.gaussian.scaled(0), prior.mean.shape[1]
    lens = np.r_[:ROTATION, KNOTS:count]
    for k, single in enumerate(singles):
        own, in_rig = single.ledger.evidence, lens + k * count
        evidence.information[np.ix_(in_rig, in_rig)] = own.information[np.ix_(lens, lens)]
        evidence.vector[in_rig] = own.vector[lens]
    return evidence


def shows_baseline(ledger: Ledger) -> bool:
    """Whether cameras that it holds at one point are clearly apart."""
    if ledger.rig.has_baseline or not ledger.entries:
        return False
    prior, evidence = ledger.prior, ledger.evidence
    sigmas = prior.sigmas.copy()
    sigmas[1:, POSITION:DELAY] = 0.1
    apart, together = (
        x.posterior(evidence).log_odds for x in (replace(prior, sigmas=sigmas), prior)
    )
    return 2 * (apart - together) > SIGNIFICANT
