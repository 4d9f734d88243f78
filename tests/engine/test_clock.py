"""Stamps become times that always rise."""

import numpy as np
import pytest

from jigsaw_node import InputError
from jigsaw_node.engine.clock import DEFAULT_FPS, Clock


def times_of(stamps, count=1):
    clock = Clock(count)
    return np.array([clock.advance(clock.check(stamp), [True] * count) for stamp in stamps])


def test_frames_without_stamps_are_evenly_spaced():
    assert times_of([None] * 4)[:, 0] == pytest.approx(np.arange(4) / DEFAULT_FPS)


def test_good_stamps_are_kept_for_each_camera():
    stamps = [[10, 10.02], [10.1, 10.13], [10.5, 10.5]]
    assert times_of(stamps, 2).tolist() == stamps


def test_a_clock_that_is_set_back_goes_on_from_where_it_was():
    steps = np.diff(times_of([100, 100.1, 5, 5.1, 5.3])[:, 0])
    assert steps == pytest.approx([0.1, 1 / DEFAULT_FPS, 0.1, 0.2])


def test_an_absent_camera_keeps_its_last_time():
    clock = Clock(2)
    clock.advance([1, 1.01], [True, True])
    assert clock.advance([2, None], [True, False]) == [2, 1.01]


@pytest.mark.parametrize("seed", range(5))
def test_times_rise_whatever_the_stamps(seed):
    rng = np.random.default_rng(seed)
    stamps = rng.choice([0, 0.03, -0.01, -3, 50], (200, 2)).cumsum(0)
    assert (
        np.diff(times_of(np.where(rng.random((200, 2)) < 0.2, None, stamps), 2), axis=0) > 0
    ).all()


@pytest.mark.parametrize("stamp", [np.nan, np.inf, "no", [1], [1, 2, 3], [1, np.nan]])
def test_bad_stamps_are_refused(stamp):
    with pytest.raises(InputError, match="stamp"):
        Clock(2).check(stamp)
