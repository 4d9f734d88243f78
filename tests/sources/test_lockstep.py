"""Pairing recordings. Each frame here holds its own true time."""

import numpy as np
import pytest

from jigsaw_node.sources import Recording
from jigsaw_node.sources.lockstep import read_moments
from jigsaw_node.sources.moments import on_one_clock
from jigsaw_node.sources.recording import rising


def filmed(times, fps=30, skew_s=0.0):
    def read():
        return ((np.array([time]), time + skew_s) for time in times)

    return Recording("clip", read, len(times), fps=fps, start_s=times[0] + skew_s)


def paired(*recordings):
    moments = read_moments(on_one_clock(recordings))
    return np.array([[np.nan if f is None else f[0] for f in each.frames] for each in moments])


@pytest.mark.parametrize("seed", range(4))
def test_frames_dropped_by_either_camera_shift_and_lose_no_others(seed):
    rng, times = np.random.default_rng(seed), np.arange(200) / 30
    left, right = (t[rng.random(200) > 0.3] for t in times + rng.normal(0, 0.002, (2, 200)))
    moments = paired(filmed(left), filmed(right))
    for own, column in zip((left, right), moments.T, strict=True):
        assert np.array_equal(column[np.isfinite(column)], own)
    assert np.nanmax(abs(np.diff(moments))) < 0.015
    assert len(moments) == len(np.unique(np.round(np.r_[left, right] * 30)))


def test_each_camera_keeps_its_own_stamp_and_commands_follow_the_first():
    slow, fast = filmed(np.arange(3) / 10 + 0.004, 10), filmed(np.arange(6) / 20, 20)
    moments = list(read_moments([slow, fast], [7, 8, 9]))
    assert [each.stamps for each in moments[:2]] == [[0.004, 0], [None, 0.05]]
    assert [each.command for each in moments] == [7, None, 8, None, 9, None]


def test_a_late_start_is_kept_but_another_clock_is_not(caplog):
    times = np.arange(300) / 30
    late = paired(filmed(times), filmed(times[90:]))
    assert np.isnan(late[:90, 1]).all() and not np.diff(late[90:]).any() and not caplog.text
    assert not np.diff(paired(filmed(times), filmed(times, skew_s=3600))).any()
    assert "not on the clock" in caplog.text


def test_stamps_always_rise():
    given = [0.0, 0.1, 0.1, 0.3, None, 0.5, 0.0, 0.1]
    stamps = [stamp for _, stamp in rising(((None, stamp) for stamp in given), 0.1)]
    assert np.allclose(stamps, [0, 0.1, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7])
