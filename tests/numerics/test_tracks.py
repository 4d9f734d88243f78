"""How long really passed between frames, and how corners moved."""

import numpy as np
import pytest

from jigsaw_node.numerics.statistics import quantile_where
from jigsaw_node.numerics.tracks import Tracks, frame_intervals


def steps_at(times, rng):
    """Of 30 corners that sweep round at about 5 pixels a frame."""
    path = 150 * np.c_[np.sin(times), 0.7 * np.cos(times + 0.2)]
    return np.diff(path[:, None] + rng.normal(0, 0.05, (len(times), 30, 2)), axis=0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("stamped", [True, False])
def test_dropped_frames_are_found_with_or_without_stamps(seed, stamped):
    rng = np.random.default_rng(seed)
    times = np.flatnonzero(rng.random(200) > 0.15) / 30
    stamps = times if stamped else np.arange(len(times)) / 30
    assert frame_intervals(stamps, steps_at(times, rng)) == pytest.approx(np.diff(times))


def test_uneven_stamps_that_are_true_are_kept():
    rng = np.random.default_rng(0)
    times = rng.uniform(0.02, 0.05, 100).cumsum()
    assert frame_intervals(times, steps_at(times, rng)) == pytest.approx(np.diff(times))


def test_stamps_are_kept_where_nothing_moves_or_nothing_is_seen():
    stamps, steps = np.arange(50) / 30, np.random.default_rng(0).normal(0, 0.05, (49, 30, 2))
    steps[20:30] = np.nan
    assert frame_intervals(stamps, steps) == pytest.approx(np.diff(stamps))


def test_velocity_and_acceleration_are_those_of_a_parabola():
    times = np.array([0, 1, 2, 3.2, 4, 5, 6])
    points = np.zeros((7, 1, 5))
    points[:, 0, 0], points[:, 0, 1] = 20 * times + 0.25 * times**2, -3 * times
    motion = Tracks(times, np.zeros((7, 1), int), points).motion[[3]]
    assert motion[0, 0] == pytest.approx([21.6, -3, 0.5, 0])


def test_a_tracks_ends_accelerate_as_the_rest_of_the_picture_does():
    starts, times = np.random.default_rng(0).uniform(0, 300, (40, 2)), np.arange(7.0)
    acceleration = [0.5, -0.2] + starts[:, ::-1] * [0.002, -0.002]
    points, ids = np.zeros((7, 40, 5)), np.tile(np.arange(40), (7, 1))
    since = times[:, None, None] - 3
    points[..., :2] = starts + since * [4, 1] + acceleration * since**2 / 2
    points[:3, 0] = points[4:, 1] = np.nan
    motion = Tracks(times, ids, points).motion[3]
    assert motion == pytest.approx(np.c_[np.tile([4, 1], (40, 1)), acceleration], abs=1e-3)


def test_smoothing_keeps_a_parabola_and_removes_noise():
    times, ids = np.arange(11.0), np.tile(np.arange(200), (11, 1))
    path, points = np.c_[2 * times + 0.02 * times**2, -times], np.ones((11, 200, 5))
    points[..., :2] = np.random.default_rng(0).normal(path[:, None], 0.05, (11, 200, 2))
    ids[8:, 0] = 200
    found, motion = Tracks(times, ids, points).smoothed(5, 4)
    assert np.isnan(found[0, :2]).all() and (found[:, 2:] == 1).all()
    assert np.mean(found[1:, :2], 0) == pytest.approx(path[5], abs=0.01)
    assert np.std(found[1:, :2], 0).max() < 0.03
    assert motion[1:].mean(0) == pytest.approx([2.2, -1, 0.04, 0], abs=0.01)


def test_a_new_corner_in_an_old_column_makes_no_step():
    ids, points = np.array([[0], [0], [1], [2], [2]]), np.ones((5, 1, 5))
    tracks = Tracks(np.arange(5.0), ids, points)
    assert np.isfinite(tracks.steps[:, 0, 0]).tolist() == [True, False, False, True]
    assert tracks.usable[:, 0].tolist() == [True, True, False, True, True]


def test_each_rows_median_is_among_those_kept():
    rng = np.random.default_rng(0)
    values, kept = (
        rng.normal(size=(20, 9)),
        rng.permuted(np.tile(np.arange(9) < 5, (20, 1)), axis=1),
    )
    kept[0] = False
    found = quantile_where(values, kept)
    assert found[0] == np.inf
    assert found[1:] == pytest.approx(np.median(values[kept].reshape(19, 5), 1))
