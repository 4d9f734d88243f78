"""How long really passed between frames, and how corners moved."""

import numpy as np
import pytest

from jigsaw_node.numerics.tracks import Tracks, frame_intervals, median_where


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
    motion = Tracks(times, np.zeros((7, 1), int), points).motion(np.array([3]))
    assert motion[0, 0] == pytest.approx([21.6, -3, 0.5, 0])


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
    found = median_where(values, kept)
    assert found[0] == np.inf
    assert found[1:] == pytest.approx(np.median(values[kept].reshape(19, 5), 1))
