"""The normal equations, against the slopes of the cost and a dense Jacobian."""

from dataclasses import replace

import numpy as np
import pytest
from true_tracks import MODEL, RIG, true_segment

from jigsaw_node.bundle.camera_model import DELAY, KNOTS, POSITION, READOUT, ROTATION
from jigsaw_node.bundle.equations import POSE, TRACK_FREEDOM
from jigsaw_node.bundle.observations import POINT, WHITENING
from jigsaw_node.bundle.solver import DEPTH_SIGMA, Linearised, Rig
from jigsaw_node.numerics.geometry import rotation_matrices


def settled(segment, rig, width, pose=POSE):
    for _ in range(12):
        fit = Linearised.at(segment, rig, width, pose)
        segment = fit.segment
    return fit


def stepped(segment, moves):
    """By (keyframes, pose) `moves`."""
    return replace(
        segment,
        rotations=segment.rotations @ rotation_matrices(moves[:, :3]),
        positions=segment.positions + moves[:, 3:6],
        slips=segment.slips + np.pad(moves[:, 6:], ((0, 0), (0, POSE + 1 - moves.shape[1]))),
    )


@pytest.mark.parametrize(
    ("cameras", "width", "pose"),
    [(1, ROTATION, POSE), (1, 0, POSE + 1), (1, MODEL.count, POSE), (2, KNOTS, POSE)],
)
def test_the_gradient_is_the_slope_of_the_cost(cameras, width, pose):
    rng, parameters = np.random.default_rng(width), np.tile(RIG.parameters, (cameras, 1))
    parameters[1:, POSITION] = 0.05
    parameters[:, KNOTS:width] = rng.normal(0, 0.003, parameters[:, KNOTS:width].shape)
    bases = rotation_matrices(np.array([[0, 0, 0], [0.1, 0.3, 0]]))[:cameras]
    truth = Rig((MODEL,) * cameras, parameters, bases)
    segment = true_segment(rig=truth, keyframes=6, count=500)
    rig = truth.stepped(rng.normal(0, 1e-4, cameras * KNOTS))
    here = settled(segment, rig, width, pose)
    gradient = here.system[:, -1]
    kinds = [np.arange(k, here.poses, pose) for k in range(pose)]
    own = np.arange(here.poses, len(gradient)).reshape(cameras, width)
    kinds += [
        x.ravel()
        for x in np.split(own, [1, READOUT, ROTATION, POSITION, DELAY, KNOTS], 1)
        if x.size
    ]
    for columns in kinds:
        step = np.zeros(len(gradient))
        step[columns] = 1e-5 * gradient[columns] / np.linalg.norm(gradient[columns])
        ahead, behind = (
            settled(
                stepped(here.segment, x[: here.poses].reshape(-1, pose)),
                rig.stepped(x[here.poses :]),
                width,
                pose,
            ).cost
            for x in (step, -step)
        )
        assert (ahead - behind) / 2 == pytest.approx(gradient @ step, rel=0.03), columns


@pytest.mark.parametrize("seed", range(2))
def test_the_schur_complement_is_that_of_the_dense_jacobian(seed):
    """With no noise every robust weight is the same for all of a track's observations."""
    fit = settled(true_segment(seed=seed, keyframes=5, noise_px=0, count=300), RIG, READOUT)
    segment, seen, count = fit.segment, fit.segment.seen, 5 * 6 + READOUT
    anchors, marks = seen.keyframes[seen.starts[:-1]], seen.landmarks
    directions = np.einsum("nij,nj->ni", segment.rotations[anchors], segment.landmarks[:, :3])
    across = np.linalg.svd(directions[:, None])[2][:, 1:]
    freedom = 2 * np.diff(seen.starts) - 3
    roots = np.sqrt(1 + freedom / TRACK_FREEDOM)[marks, None]

    def residuals(x):
        moved, own = stepped(segment, x[:30].reshape(5, 6)), x[count:].reshape(-1, 3)
        inverse_depths = segment.landmarks[:, 3] + own[:, 2]
        baselines = segment.positions[anchors[marks]] - moved.positions[seen.keyframes]
        rays = (directions + np.einsum("nk,nki->ni", own[:, :2], across))[marks]
        rays = np.einsum(
            "ni,nij->nj",
            rays + inverse_depths[marks, None] * baselines,
            moved.rotations[seen.keyframes],
        )
        points = MODEL.project(RIG.stepped(x[30:count]).parameters[0], rays)[0]
        misses = (points - seen.rows[:, POINT : POINT + 2]) * seen.rows[:, [WHITENING]] * roots
        return np.r_[misses.ravel(), inverse_depths / DEPTH_SIGMA]

    steps = 1e-6 * np.eye(count + 3 * len(anchors))
    jacobian = np.transpose([residuals(x) - residuals(-x) for x in steps]) / 2e-6
    dense = jacobian.T @ jacobian
    schur = dense[:count, :count] - dense[:count, count:] @ np.linalg.solve(
        dense[count:, count:], dense[count:, :count]
    )
    columns = np.r_[
        np.arange(fit.poses).reshape(5, POSE)[:, :6].ravel(), fit.poses : len(fit.system)
    ]
    scales = np.sqrt(np.outer(schur.diagonal(), schur.diagonal()))
    assert np.triu(abs(fit.system[np.ix_(columns, columns)] - schur) / scales).max() < 0.02


def test_eliminating_the_poses_gives_the_dense_solution():
    fit = settled(true_segment(keyframes=8), RIG, READOUT)
    dense = np.triu(fit.system[:, :-1]) + np.triu(fit.system[:, :-1], 1).T
    poses, damping = np.arange(fit.poses), 0.01
    dense[poses, poses] *= 1 + damping
    shared, follow = fit.reduced(damping)
    step, expected = (
        np.linalg.solve(shared[:, :-1], -shared[:, -1]),
        np.linalg.solve(dense, -fit.system[:, -1]),
    )
    assert np.r_[-follow @ np.append(step, 1), step] == pytest.approx(expected, rel=0.01, abs=1e-6)
