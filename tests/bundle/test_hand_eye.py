"""The mounting and the delay of two things that turn together."""

import numpy as np
import pytest
from films import apart_deg
from scipy.spatial.transform import Rotation

from jigsaw_node.bundle.hand_eye import TOGETHER, Steps, align, fit_gyroscope, rate_integral
from jigsaw_node.simulate import Movement
from jigsaw_node.simulate.movement import FPS

MOUNT = Rotation.from_euler("YXZ", (130, -20, 75), degrees=True)
TIMES = np.arange(0, 10, 0.005)


def steps(movement, mount=None, delay_s=0.0):
    """Between a camera's keyframes, on its own clock."""
    frames = np.arange(15.0, 280, 3)
    poses, positions = movement.rotations(frames), movement.positions(frames)
    poses = poses if mount is None else poses * mount
    turns = (poses[:-1].inv() * poses[1:]).as_rotvec()
    turns += np.random.default_rng(mount is None).normal(0, 1e-4, turns.shape)
    moves, stamps = poses[:-1].inv().apply(np.diff(positions, axis=0)), frames / FPS + delay_s
    return Steps(stamps[:-1], stamps[1:], turns, moves / 4)


def rates(movement, delay_s=0.0):
    return MOUNT.inv().apply(movement.body_rates((TIMES - delay_s) * FPS))


@pytest.mark.parametrize("delay_s", [0, 0.13, -1.9])
def test_two_cameras_are_aligned_in_space_and_time(delay_s):
    found = align(steps(Movement()), steps(Movement(), MOUNT, delay_s).integral())
    assert apart_deg(found.rotation, MOUNT.as_matrix()) < 1
    assert (found.delay_s, found.gain) == pytest.approx((delay_s, 1), abs=0.011)
    assert found.misfit < TOGETHER / 3


def test_a_cars_moves_settle_what_its_turns_leave_open():
    car = Movement("drive", wobble_deg=0)
    found = align(steps(car), steps(car, MOUNT).integral())
    assert apart_deg(found.rotation, MOUNT.as_matrix()) < 1 and found.handedness > 0.9


def test_cameras_that_turn_apart_or_at_other_times_are_not_aligned():
    assert align(steps(Movement()), steps(Movement(seed=1)).integral()).misfit > TOGETHER
    assert align(steps(Movement()), steps(Movement(), delay_s=60).integral()) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_gyroscopes_rotation_delay_and_bias_are_fitted(seed):
    rng, movement = np.random.default_rng(seed), Movement(seed=seed)
    delay_s, bias = rng.uniform(-0.3, 0.3), rng.normal(0, 0.02, 3)
    felt, seen = rng.normal(rates(movement, delay_s) + bias, 0.003), steps(movement)
    seen.turns[::15] += 0.01
    found = fit_gyroscope(seen, TIMES, felt, align(seen, rate_integral(TIMES, felt)))
    assert apart_deg(found.rotation, MOUNT.as_matrix()) < 4 * found.sigma_deg < 0.2
    assert found.delay_s == pytest.approx(delay_s, abs=2e-4)
    assert found.bias == pytest.approx(bias, abs=1e-3)


def test_a_gyroscope_whose_bias_outweighs_slow_turns_is_still_aligned():
    movement, bias = Movement(), np.array([0.08, -0.08, 0.08])
    slow = TIMES * 10
    seen, felt = steps(movement), rates(movement, 0.02) / 10 + bias
    seen = seen._replace(starts=10 * seen.starts, ends=10 * seen.ends)
    rough = align(seen, rate_integral(slow, felt))
    assert apart_deg(rough.rotation, MOUNT.as_matrix()) < 1 and rough.misfit < TOGETHER / 3
    assert (rough.delay_s, rough.gain) == pytest.approx((0.2, 1), abs=0.03)
    assert fit_gyroscope(seen, slow, felt, rough).bias == pytest.approx(bias, abs=1e-3)


def test_turns_about_one_axis_leave_a_gyroscopes_rotation_open():
    seen, felt = steps(Movement("pan")), rates(Movement("pan"))
    assert fit_gyroscope(seen, TIMES, felt, align(seen, rate_integral(TIMES, felt))).sigma_deg > 5
