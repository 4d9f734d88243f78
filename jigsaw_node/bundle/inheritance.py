"""Rays found earlier, as parameters and evidence that new footage can add to or refute."""

import numpy as np

from ..numerics.geometry import procrustes, rotation_matrices
from ..numerics.statistics import median
from .camera_model import KNOTS, READOUT, CameraModel
from .priors import Prior
from .solver import Gaussian, Rig
from .uncertainty import MEAN_LENGTH, Sensitivity


def parameters_of(
    model: CameraModel, prior: Prior, points: np.ndarray, rays: np.ndarray, error_deg: float
) -> tuple[np.ndarray, np.ndarray, Prior]:
    """The parameters that give (n, 2) `points` their `rays`; the rotation, or mirror, from the
    lens's axes to those of the rays; and `prior`, widened as far as their error allows."""
    middle = rays.mean(0) / np.linalg.norm(rays.mean(0))
    focal = median(np.hypot(*(points - points.mean(0)).T)) / median(
        np.arccos(np.clip(rays @ middle, -1, 1))
    )
    parameters, exact = model.plain(45, 0.6), focal * np.radians(error_deg)
    parameters[0] = np.log(focal)
    mount = procrustes(np.nan_to_num(model.unproject(parameters, points)), rays, mirror=True)
    for step in range(16):
        projected, slopes = model.project(parameters, own := rays @ mount)
        seen = np.isfinite(projected[:, 0])
        turning = (slopes[..., :3] @ np.cross(np.eye(3), own[:, None]))[seen].reshape(-1, 3)
        slopes = slopes[seen, :, 3:].reshape(len(turning), -1)
        misses = (projected - points)[seen].ravel()
        noise, undo = max(median(np.abs(misses)) * (step < 8), exact), np.linalg.pinv(turning)
        free = (slopes - turning @ (undo @ slopes)) / noise
        information = free.T @ free
        evidence = Gaussian(information, information @ parameters - free.T @ misses / noise)
        prior = prior.widened(evidence) if step % 4 == 0 and step else prior
        change = prior.posterior(evidence).parameters[0] - parameters
        # A few stray rays could otherwise throw a supple lens off all the rest.
        change /= max(1, 10 * np.abs(change).max())
        parameters = parameters + change
        mount = mount @ rotation_matrices(-(undo @ (misses + slopes @ change))[None])[0]
    return parameters, mount, prior


def evidence_for(rig: Rig, prior: Prior, probes: list[np.ndarray], error_deg: float) -> Gaussian:
    """Evidence that `rig` is right to within `error_deg`, shared evenly among the ways in which
    its radial lenses and mountings could be wrong."""
    metric = Sensitivity(rig, probes).metric
    kinds = prior.free % rig.parameters.shape[1]
    ways = 5 * len(rig.models) + np.count_nonzero((kinds > READOUT + 1) & (kinds < KNOTS - 4))
    information = metric * ways * (MEAN_LENGTH / np.radians(error_deg)) ** 2
    return Gaussian(information, information @ rig.parameters.ravel())
