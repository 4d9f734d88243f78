"""The node on a thread, over real sockets."""

import itertools
import socket
import sys
import threading
import time

import numpy as np
import pytest
from node_support import PATIENCE_S, Manual, image, leave_checkpoint, lensed_map, status_with, until

from jigsaw_node import InputError, PixelMap, Subscriber, calibrator
from jigsaw_node.node import epochs, loop
from jigsaw_node.node.loop import Node
from jigsaw_node.node.store import CheckpointStore
from jigsaw_node.sources import Recording, feed
from jigsaw_node.sources.playback import Playback


def clip(count=12, size=(32, 24), name="clip", fps=500, **options):
    frames = [image(number, size) for number in range(count)]
    return Playback(Recording.unstamped(name, lambda: frames, fps=fps), **options)


def running(source, subscriber):
    """The source's feed, once the engine takes frames."""
    until(lambda: source.feed.put(image(0)) or subscriber.status(PATIENCE_S)["frames"])
    return source.feed


def test_a_file_plays_through_and_its_last_map_is_served_to_latecomers(
    start_node, subscriber, engines, endpoint
):
    start_node(clip())
    status = status_with(subscriber, source="ended")
    assert (status["state"], status["frames"], status["dropped"]) == ("learning", 12, 0)
    assert {"advice", "fps", "progress"} <= status.keys() and "error_deg" not in status
    assert engines[0].is_finished
    for _ in range(2):
        assert Subscriber(endpoint).latest(PATIENCE_S).frames == 12


def test_status_flows_while_compiling_and_no_frame_of_a_file_is_lost(
    start_node, subscriber, monkeypatch
):
    compiled = threading.Event()
    monkeypatch.setattr(calibrator, "is_compiled", lambda: False)
    monkeypatch.setattr(calibrator, "warm_up", compiled.wait)
    start_node(clip())
    assert status_with(subscriber, "compiling")["frames"] == 0
    compiled.set()
    assert status_with(subscriber, source="ended")["frames"] == 12


def test_a_slow_solver_costs_counted_frames_but_neither_status_nor_latency(
    start_node, subscriber, engines, monkeypatch
):
    monkeypatch.setattr(feed, "MAX_QUEUED_FRAMES", 10)
    camera = Manual()
    start_node(camera)
    frames = running(camera, subscriber)
    solving, solved, update = threading.Event(), threading.Event(), engines[0].update
    engines[0].update = lambda *given: (solving.set(), solved.wait(), update(*given))
    frames.put(image(0))
    until(lambda: solving.is_set() and not frames.queue)
    before = len(engines[0].updates) + 1
    for number in range(1, 201):
        frames.put(image(number), command=number)
    dropped = status_with(subscriber, dropped=frames.dropped)["dropped"]
    assert dropped >= 190
    solved.set()
    status_with(subscriber, frames=before + 200 - dropped)
    commands = [command for _, command in engines[0].updates[before:]]
    assert commands == [None, *range(dropped + 2, 201)]  # None: the frame before it was lost.


def test_a_new_resolution_starts_an_epoch_and_keeps_the_old_map(
    start_node, subscriber, tmp_path, caplog
):
    leave_checkpoint(old := lensed_map(), tmp_path)
    camera, checkpoints = Manual(), CheckpointStore(["camera"], tmp_path)
    stop = start_node(camera, checkpoints=checkpoints)
    frames = running(camera, subscriber)
    for number in range(epochs.MISFITS_FOR_NEW_EPOCH + 1):
        frames.put(image(number, (16, 12)))
    advice = status_with(subscriber, epoch=1)["advice"]
    assert "32x24" in advice and "16x12" in advice and "epoch 1" in caplog.text
    assert until(lambda: subscriber.latest().epoch == 1)
    stop()
    kept = PixelMap.load(checkpoints.folder / "epoch-0-calibrated.npz")
    assert np.allclose(kept.rays, old.rays, atol=1e-4)
    assert len(PixelMap.load(checkpoints.folder / "map.npz").valid) == 16 * 12


def test_one_stray_frame_does_not_cost_the_map(start_node, subscriber, engines):
    camera = Manual()
    start_node(camera)
    frames = running(camera, subscriber)
    for number in range(8):
        frames.put(image(number, (16, 12)))
        frames.put(image(number))
    assert status_with(subscriber, dropped=8)["epoch"] == 0
    assert len(engines) == 1


@pytest.mark.parametrize(
    ("size", "options", "epoch"),
    [
        ((32, 24), {}, 0),
        ((16, 12), {}, 1),
        ((32, 24), {"engine": {"dims": 3}}, 1),
        ((32, 24), {"engine": {"size": (16, 12)}}, 1),
        ((64, 48), {"engine": {"size": (32, 24)}}, 1),
        ((32, 24), {"engine": {"signal_names": tuple(map(str, range(32 * 24)))}}, 1),
        ((32, 24), {"fresh": True}, 1),
    ],
)
def test_a_checkpoint_is_resumed_only_if_it_fits(
    start_node, subscriber, tmp_path, size, options, epoch
):
    folder = leave_checkpoint(lensed_map(frames=12), tmp_path)
    stop = start_node(clip(size=size), checkpoints=CheckpointStore(["camera"], tmp_path), **options)
    status_with(subscriber, source="ended")
    stop()
    saved = PixelMap.load(folder / "map.npz")
    assert saved.epoch == epoch and (saved.frames == 24) == (epoch == 0)
    assert (folder / "epoch-0-calibrated.npz").exists() == (epoch == 1)


def test_recordings_of_a_rig_pair_by_index_even_if_one_decodes_slowly(
    start_node, subscriber, engines, monkeypatch
):
    monkeypatch.setattr(feed, "MIN_PATIENCE_S", 0.001)

    def slowly():
        for number in range(8):
            time.sleep(0.03)
            yield image(number)

    start_node(clip(commands=[None, 4, 7]), Playback(Recording.unstamped("slow", slowly, fps=500)))
    assert status_with(subscriber, source="ended")["dropped"] == 0
    pairs, commands = zip(*engines[0].updates, strict=True)
    assert commands == (None, 4, 7, *[None] * 9)
    assert all(np.array_equal(left, right) for left, right in pairs[:8])
    assert [right for _, right in pairs[8:]] == [None] * 4


def test_a_rig_waits_for_every_camera_and_then_outlives_one(start_node, subscriber, engines):
    left, right = Manual("left"), Manual("right")
    start_node(left, right)
    right.feed.report("absent", "is not plugged in")
    until(lambda: left.feed.put(image(0)) or (engines and left.feed.queue))
    assert status_with(subscriber, "right is not plugged in", source="absent")["frames"] == 0
    until(lambda: [c.feed.put(image(0)) for c in (left, right)] and engines[0].updates)
    right.feed.report("absent", "is not plugged in")
    numbers = itertools.count(1)
    until(lambda: left.feed.put(image(next(numbers))) or engines[0].updates[-1][0][1] is None)
    status = status_with(subscriber, "right is not plugged in", source="moving")
    assert [camera["source"] for camera in status["cameras"]] == ["moving", "absent"]


def test_previews_are_made_only_while_watched(
    start_node, subscriber, engines, endpoint, monkeypatch
):
    monkeypatch.setattr(loop, "PREVIEW_INTERVAL_S", 0.05)
    start_node(clip(), engine={"scramble": 1})
    status_with(subscriber, source="ended")
    made, as_seen = [], engines[0].as_seen
    engines[0].corners = lambda: [np.float32([[1, 2]])]  # Scrambled pixels have none.
    engines[0].as_seen = lambda frames: made.append(1) or as_seen(frames)

    def made_over_a_while():
        before = len(made)
        time.sleep(2.5 * loop.PREVIEW_INTERVAL_S)
        return len(made) - before

    assert made_over_a_while() == 0
    with Subscriber(endpoint) as watcher:
        preview = watcher.preview(PATIENCE_S)
    assert np.array_equal(preview.frames[0], image(11))
    assert np.array_equal(preview.seen[0], as_seen([image(11)])[0])
    assert not np.array_equal(preview.seen[0], image(11))
    assert preview.corners[0].tolist() == [[1, 2]]
    until(lambda: made_over_a_while() == 0)


def test_options_that_do_not_suit_the_source_stop_the_node_and_free_its_address(endpoint):
    for _ in range(2):
        with pytest.raises(InputError, match="does not fit"):
            Node([clip()], bind=endpoint, engine={"size": (640, 480)}).run()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_systemd_hears_ready_after_compiling_and_the_watchdog_without_a_camera(
    start_node, new_endpoint, cleanup, monkeypatch
):
    path = new_endpoint().removeprefix("ipc://")
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(path)
    manager.settimeout(PATIENCE_S)
    compiled = threading.Event()
    monkeypatch.setenv("NOTIFY_SOCKET", path)
    monkeypatch.setattr(calibrator, "warm_up", compiled.wait)
    start_node(Manual())
    for _ in range(3):
        words = manager.recv(4096).splitlines()
        assert b"WATCHDOG=1" in words and b"READY=1" not in words
    compiled.set()
    until(lambda: b"READY=1" in manager.recv(4096).splitlines())


def test_commands_without_a_fovea_cost_no_frames(start_node, subscriber, engines):
    start_node(clip(commands=[1] * 12), engine={"fovea": None})
    status_with(subscriber, frames=12, dropped=0)
    assert {command for _, command in engines[0].updates} == {None}


def test_a_resumed_rig_carries_on_without_a_camera_that_is_absent_at_start(
    start_node, subscriber, tmp_path
):
    stop = start_node(clip(), clip(), checkpoints=CheckpointStore(["rig"], tmp_path))
    status_with(subscriber, source="ended")
    stop()
    start_node(clip(), Manual(), checkpoints=CheckpointStore(["rig"], tmp_path))
    status_with(subscriber, frames=24, epoch=0)


def test_previews_go_on_during_the_last_solve(start_node, subscriber, monkeypatch):
    solved = threading.Event()
    monkeypatch.setattr(calibrator.Calibrator, "finish", lambda _: solved.wait())
    start_node(clip())
    status_with(subscriber, "solving the last frames")
    assert np.array_equal(subscriber.preview(PATIENCE_S).frames[0], image(11))
    solved.set()
