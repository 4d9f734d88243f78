"""Adjusting and initialising, on tracks whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from true_tracks import MODEL, RIG, lens_error_deg, true_segment

from jigsaw_node.bundle.camera_model import FOCAL, ROTATION
from jigsaw_node.bundle.evidence import evidence_of
from jigsaw_node.bundle.fitting import fit_afresh, fit_through, turning
from jigsaw_node.bundle.initialisation import along, costs_of, finished, steps_of, trajectory
from jigsaw_node.bundle.observations import POINT
from jigsaw_node.bundle.priors import Prior
from jigsaw_node.bundle.solver import Rig, adjust
from jigsaw_node.numerics.geometry import rotation_matrices, rotation_vectors

GUESS = Rig.single(MODEL, MODEL.plain(40, 0.3))
PRIOR = Prior.single(GUESS.parameters[0])


def agreement(segment, truth):
    """Of their moves, from -1 to 1."""
    one, other = (steps_of(x)[1] for x in (segment, truth))
    return np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)


@pytest.mark.parametrize("motion", ["wave", "walk", "drive"])
def test_the_lens_and_the_noise_are_found_from_a_wrong_start(motion):
    rig, (fit,) = adjust([true_segment(motion)], GUESS, PRIOR.gaussian, ROTATION, 1e-4)
    assert lens_error_deg(rig) < 0.1 < 1 < lens_error_deg(GUESS)
    assert fit.noise == pytest.approx(1, rel=0.3)


def test_wild_observations_do_not_bend_the_lens():
    segment, rng = true_segment("wave"), np.random.default_rng(0)
    rows = segment.seen.rows.copy()
    rows[::10, POINT : POINT + 2] += rng.normal(0.02, 0.03, rows[::10, :2].shape)
    spoilt = replace(segment, seen=segment.seen._replace(rows=rows))
    assert lens_error_deg(adjust([spoilt], GUESS, PRIOR.gaussian, ROTATION, 1e-4)[0]) < 0.1


@pytest.mark.parametrize("motion", ["wave", "walk", "circle"])
def test_a_block_gives_its_lens_from_nothing(motion):
    truth = true_segment(motion, seed=1)
    assert lens_error_deg(fit_afresh(truth.times, truth.seen, GUESS, PRIOR)[0]) < 0.15


def test_allowing_for_parallax_removes_its_bias():
    truth = true_segment("wave")
    on_the_spot = turning(truth.times, truth.seen, RIG)
    biased, right = (adjust([x], RIG, PRIOR.gaussian, ROTATION)[0] for x in (on_the_spot, truth))
    assert lens_error_deg(right) < 0.05 < 0.3 < lens_error_deg(biased)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("motion", ["wave", "circle", "slide"])
def test_near_and_far_are_not_swapped(motion, seed):
    truth = true_segment(motion, seed)
    found = fit_through(truth.times, truth.seen, RIG)
    assert agreement(found, truth) > 0.98 and found.usual > 0
    assert found.noise < 1.5


def test_a_trajectory_with_near_and_far_swapped_costs_more():
    truth = true_segment("circle")
    turns, moves = steps_of(truth)
    turns = rotation_matrices(rotation_vectors(turns) + 2 * np.cross([0, 0, 1], moves))
    swapped = along(truth.times, truth.seen, RIG, *trajectory(turns, moves * [-1, -1, 1]), 1.0)
    costs = costs_of([(RIG, truth), (RIG, swapped)]).sum(1)
    assert costs[1] > costs[0] + len(truth.seen.rows) / 10


def test_depths_and_moves_that_changed_sign_together_are_put_in_front():
    truth = true_segment()
    behind = replace(truth, positions=-truth.positions, landmarks=truth.landmarks * [1, 1, 1, -1])
    found = finished(adjust([behind], RIG)[1][0], RIG)
    assert found.usual > 0 and agreement(found, truth) > 0.99


def test_travel_alone_says_far_less_about_the_focal_length_than_turns_do():
    sliding, waving = (
        PRIOR.posterior(evidence_of(true_segment(motion), RIG)).covariance[FOCAL, FOCAL] ** 0.5
        for motion in ("slide", "wave")
    )
    assert waving < 0.005 and sliding > 10 * waving
