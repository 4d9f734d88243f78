"""Cameras that misbehave, through the real child process and OpenCV."""

import cv2
import pytest
from node_support import PATIENCE_S, image, status_with, until, write_video

from jigsaw_node.sources import capture, feed
from jigsaw_node.sources.capture import Capture


@pytest.fixture(autouse=True)
def short_deadlines(monkeypatch):
    monkeypatch.setattr(feed, "STALLED_AFTER_S", 0.3)
    monkeypatch.setattr(capture, "STALLED_AFTER_S", 0.3)
    monkeypatch.setattr(capture, "REOPEN_AFTER_S", 1.0)


def test_an_absent_webcam_is_reported_and_tried_again_by_one_child(
    start_node, subscriber, tmp_path, monkeypatch
):
    spawned, popen = [], capture.subprocess.Popen
    monkeypatch.setattr(
        capture.subprocess, "Popen", lambda *a, **k: spawned.append(popen(*a, **k)) or spawned[-1]
    )
    stop = start_node(Capture(f"v4l2://{tmp_path}/video0"))
    status_with(subscriber, "plugged", source="absent")
    (tmp_path / "video0").touch()
    status_with(subscriber, "gives no frames", source="absent")
    stop()
    assert len(spawned) == 1 and spawned[0].poll() is not None


def test_a_camera_that_is_absent_comes_goes_and_returns(start_node, subscriber, network_camera):
    network_camera.mode = "gone"
    start_node(Capture(network_camera.url))
    status_with(subscriber, "cannot be opened", source="absent")
    network_camera.mode = "live"
    status_with(subscriber, source="moving", state="mapped")
    before = subscriber.latest(PATIENCE_S)
    network_camera.mode = "gone"
    lost = status_with(subscriber, source="absent", state="mapped")
    network_camera.mode = "live"
    after = until(lambda: (found := subscriber.latest()).frames > lost["frames"] + 5 and found)
    assert after.epoch == before.epoch and (after.positions == before.positions).all()


@pytest.mark.parametrize(("fault", "saying"), [("frozen", "stopped"), ("repeating", "repeats")])
def test_a_stalled_stream_teaches_nothing_and_is_reopened(
    start_node, subscriber, network_camera, fault, saying
):
    start_node(Capture(network_camera.url))
    status_with(subscriber, source="moving")
    network_camera.mode, connections = fault, network_camera.connections
    frames = status_with(subscriber, saying, source="stalled")["frames"]
    until(lambda: network_camera.connections > connections)
    assert status_with(subscriber, source="stalled")["frames"] == frames
    network_camera.mode = "live"
    status_with(subscriber, source="moving")


def test_a_stream_that_hangs_while_connecting_is_given_up_on(
    start_node, subscriber, network_camera, monkeypatch
):
    monkeypatch.setattr(capture, "FIRST_OPEN_S", 0.8)
    network_camera.mode = "hanging"
    start_node(Capture(network_camera.url))
    status_with(subscriber, "not answering", source="stalled")
    until(lambda: network_camera.connections > 1)


def test_a_video_file_behind_a_url_plays_once(start_node, subscriber, tmp_path, serve_folder):
    writer = cv2.VideoWriter(tmp_path / "clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 100, (32, 24))
    for number in range(100):
        writer.write(image(number))
    writer.release()
    start_node(Capture(f"{serve_folder(tmp_path)}/clip.avi"))
    assert status_with(subscriber, source="ended")["frames"] == 100


def test_a_playlist_that_waits_for_its_next_segment_is_not_reopened(
    start_node, subscriber, tmp_path, serve_folder, monkeypatch
):
    monkeypatch.setattr(capture, "REOPEN_AFTER_S", 0.1)
    frames, times_ms = list(map(image, range(40))), range(0, 400, 10)
    live = {"format": "hls", "options": {"hls_flags": "omit_endlist", "hls_time": "0.2"}}
    write_video(tmp_path / "a.m3u8", frames, "libx264", "yuv420p", times_ms=times_ms, **live)
    spawned, popen = [], capture.subprocess.Popen
    monkeypatch.setattr(
        capture.subprocess, "Popen", lambda *a, **k: spawned.append(1) or popen(*a, **k)
    )
    start_node(Capture(f"{serve_folder(tmp_path)}/a.m3u8"))
    assert 30 < status_with(subscriber, "stopped sending", fps=0.0)["frames"] <= 40
    assert len(spawned) == 1
