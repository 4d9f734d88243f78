"""Observations of points in a room, with the rig and the trajectory that made them."""

import numpy as np

from jigsaw_node.bundle.camera_model import CameraModel
from jigsaw_node.bundle.initialisation import along
from jigsaw_node.bundle.observations import DRIFT_PX, Observations, observation_rows
from jigsaw_node.bundle.solver import Rig
from jigsaw_node.bundle.uncertainty import deviation_deg, rays_of
from jigsaw_node.numerics.geometry import pixel_grid, unit
from jigsaw_node.simulate import Movement

MODEL = CameraModel((320, 240))
RIG = Rig.single(MODEL, MODEL.plain(45, 0.1))
PROBES = MODEL.normalised(pixel_grid(MODEL.size)[::20, ::20].reshape(-1, 2))


def true_segment(motion="walk", seed=0, rig=RIG, keyframes=32, noise_px=0.1, count=1200):
    """Its noise is 1 where the residuals are of 0.1 pixels."""
    rng, movement, frames = (
        np.random.default_rng(seed),
        Movement(motion, seed),
        3.0 * np.arange(keyframes),
    )
    points = unit(rng.normal(size=(count, 3))) * rng.uniform(2.5, 6, (count, 1)) / 4

    def pose(frames):
        positions = movement.positions(frames, handheld=motion == "wave")
        return movement.rotations(frames).as_matrix(), (
            positions - movement.positions(np.zeros(1))
        ) / 4

    def pixels(frames, camera):
        rotations, positions = pose(frames)
        rays = ((points - positions[:, None]) @ rotations - rig.positions[camera]) @ rig.mounts[
            camera
        ]
        seen = MODEL.project(rig.parameters[camera], rays.reshape(-1, 3))[0]
        return MODEL.pixels(seen).reshape(keyframes, count, 2)

    parts = []
    for camera in range(len(rig.models)):
        here, velocity = (
            pixels(frames, camera),
            (pixels(frames + 0.01, camera) - pixels(frames - 0.01, camera)) * 1500,
        )
        inside = ((here > 0) & (here < MODEL.size) & np.isfinite(velocity)).all(2)
        keyframe, ids = (x.copy() for x in np.nonzero(inside))
        covariances = np.tile([1, 0, 1], (len(ids), 1)) * (0.1**2 - DRIFT_PX**2)
        seen = np.c_[rng.normal(here[inside], noise_px), covariances]
        rows = observation_rows(MODEL, seen, np.pad(velocity[inside], ((0, 0), (0, 2))), 0 * ids)
        parts.append((ids, keyframe, np.full(len(ids), camera), rows))
    seen = Observations.grouped(*map(np.concatenate, zip(*parts, strict=True)))
    return along(frames / 30, seen, rig, *pose(frames), 1.0)


def lens_error_deg(rig, truth=RIG):
    return deviation_deg(*(rays_of(x, [PROBES] * len(x.models)) for x in (rig, truth)))
