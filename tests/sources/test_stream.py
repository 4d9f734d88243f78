"""Streams' own clocks, and playlists."""

import time

import numpy as np
import pytest
from node_support import image, write_video

from jigsaw_node import InputError
from jigsaw_node.sources import stream
from jigsaw_node.sources.stream import Stream


def test_stamps_follow_the_cameras_clock_through_jitter_and_a_jump(monkeypatch):
    taken = np.arange(200) / 30
    arrivals = 1000 + taken + np.random.default_rng(0).exponential(0.02, 200)
    monkeypatch.setattr(stream, "time", type("Clock", (), {"time": iter(arrivals).__next__}))
    follower = stream._Follower()
    stamps = np.array([follower.stamp(own) for own in np.where(taken < 3, taken + 50, taken)])
    delays = stamps - 1000 - taken
    assert abs(np.r_[delays[40:90], delays[130:]]).max() < 0.003


@pytest.fixture
def playlist(tmp_path, serve_folder):
    """The URL of two short segments, at 100 frames a second."""
    frames, times_ms = list(map(image, range(40))), range(0, 400, 10)
    options = {"format": "hls", "options": {"hls_time": "0.2", "hls_list_size": "0"}}
    write_video(tmp_path / "a.m3u8", frames, "libx264", "yuv420p", times_ms=times_ms, **options)
    return f"{serve_folder(tmp_path)}/a.m3u8"


@pytest.mark.filterwarnings("error")  # FFmpeg warns of an option that is not for this protocol.
def test_a_playlist_is_paced_and_nothing_comes_twice_when_it_is_reopened(playlist):
    first = Stream(playlist)
    frames, start = first.frames(), time.time()
    stamps = [next(frames)[1] for _ in range(25)]
    assert time.time() - start >= 0.24 and np.median(np.diff(stamps)) == pytest.approx(0.01, 0.01)
    again = Stream(playlist, first.position_s)
    assert len(list(again.frames())) == 15 and again.has_ended


@pytest.mark.parametrize("scheme", ["rtsp", "RTSPS", "rtmp", "http", "udp"])
def test_only_rtsp_is_asked_to_prefer_tcp(monkeypatch, scheme):
    asked = []

    def refuse(*_, **options):
        asked.append(options)
        raise InputError("nothing is opened")

    monkeypatch.setattr(stream, "Video", refuse)
    assert not list(Stream(f"{scheme}://127.0.0.1/camera").frames())
    assert asked == [{"rtsp_flags": "prefer_tcp"} if scheme in ("rtsp", "RTSPS") else {}]
