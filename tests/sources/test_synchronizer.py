"""Matching frames by capture time. Each frame here holds its own true time."""

import time

import numpy as np
import pytest
from node_support import Manual

from jigsaw_node.sources import feed
from jigsaw_node.sources.synchronizer import Synchronizer


@pytest.fixture
def play(monkeypatch):
    """Plays (arrival, camera, capture, stamp) events on a false clock; returns capture times."""
    now = [time.monotonic()]
    monkeypatch.setattr(feed, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def play(events, cameras=2):
        rig, start, moments = Synchronizer([Manual() for _ in range(cameras)]), now[0], []
        rig.start()
        for arrival, camera, capture, stamp in sorted(events):
            now[0] = start + arrival
            rig.feeds[camera].put(np.array([capture]), stamp)
            while moment := rig.take(0):
                moments.append([np.nan if frame is None else frame[0] for frame in moment.frames])
        return np.array(moments)

    return play


def stream(camera, fps, phase=0.0, delay=0.0, skew=0.0, seconds=6):
    times = phase + np.arange(seconds * fps) / fps
    return [(at + delay, camera, at, at + skew) for at in times]


def settled(moments):
    return moments[np.nanmin(moments, axis=1) > 1]


@pytest.mark.parametrize("seed", range(12))
def test_frames_match_by_capture_time_and_none_is_lost_at_any_rate_phase_and_delay(play, seed):
    rng = np.random.default_rng(seed)
    rates = rng.choice([10, 15, 30, 60], 3)
    events = [
        event
        for camera, fps in enumerate(rates)
        for event in stream(camera, fps, rng.uniform(0, 1 / fps), rng.uniform(0, 0.3))
    ]
    moments = play(events, 3)
    for camera, fps in enumerate(rates):
        taken = moments[np.isfinite(moments[:, camera]), camera]
        assert np.allclose(np.diff(taken), 1 / fps) and len(taken) > 5.5 * fps
    moments = settled(moments)
    spans = np.nanmax(moments, axis=1) - np.nanmin(moments, axis=1)
    assert spans.max() <= 0.61 / rates.min()
    assert len(moments) <= 1.3 * 5 * rates.max()


def test_clocks_that_disagree_fall_back_on_arrival(play):
    moments = settled(play(stream(0, 30) + stream(1, 30, phase=0.005, skew=3600)))
    assert len(moments) > 140 and np.ptp(moments, axis=1).max() < 0.006


def test_a_camera_drops_out_and_comes_back(play):
    gappy = [event for event in stream(1, 30) if not 2 < event[0] < 4]
    moments = settled(play(stream(0, 30) + gappy))
    assert np.isfinite(moments).sum(axis=0).tolist() == [149, 90]
    moments = moments[np.isfinite(moments[:, 0])]
    alone = np.isnan(moments[:, 1])
    assert np.array_equal(alone, (moments[:, 0] > 2) & (moments[:, 0] <= 4))
    assert np.array_equal(moments[~alone, 0], moments[~alone, 1]) and len(moments) == 149


def test_a_queue_is_bounded_by_age_and_by_bytes(monkeypatch):
    monkeypatch.setattr(feed, "MAX_QUEUED_BYTES", 8000)
    rig = Synchronizer([Manual()])
    rig.start()
    for number in range(100):
        rig.feeds[0].put(np.full(1000, number, np.uint8))
    assert len(rig.feeds[0].queue) <= 8 and rig.dropped + len(rig.feeds[0].queue) == 100
    monkeypatch.setattr(feed, "MAX_LATENCY_S", -1)
    for _ in range(4):
        rig.feeds[0].put(np.zeros(10))
    assert len(rig.feeds[0].queue) <= 2


def test_every_command_of_the_faster_camera_is_passed_on():
    rig = Synchronizer([Manual(), Manual()])
    for stamp in (-2, -1):  # Before the start, so that the rates are known.
        rig.feeds[0].put(np.zeros(1), 100 + stamp / 100)
        rig.feeds[1].put(np.zeros(1), 100 + stamp / 50)
    rig.start()
    commands = [None, None, 1, 2, 3, None, 4]
    for step, command in enumerate(commands):
        rig.feeds[0].put(np.zeros(1), 100 + step / 100, command)
        if step % 2 == 0:
            rig.feeds[1].put(np.zeros(1), 100 + step / 100)
    moments = [rig.take(0) for _ in commands]
    assert [moment.command for moment in moments] == commands
    assert [moment.stamps for moment in moments[1:3]] == [[100.01, None], [100.02, 100.02]]
