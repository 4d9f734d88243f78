"""What survives a change of frames or of camera."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from node_support import PATIENCE_S, Manual, leave_checkpoint, lensed_map, status_with, until

from jigsaw_node import InputError, PixelMap, Subscriber
from jigsaw_node.errors import ShapeChangedError
from jigsaw_node.node.checkpoint import Checkpoint
from jigsaw_node.node.epochs import Epochs
from jigsaw_node.node.store import CheckpointStore
from jigsaw_node.simulate import record
from jigsaw_node.sources.address import stream_name
from jigsaw_node.sources.moments import Moment

SIZE = 48, 36
RELEASED = Path(__file__).with_name("released")


@pytest.fixture(scope="module")
def frames():
    return record(SIZE, frames=8).cameras[0]


@pytest.fixture(scope="module")
def good():
    return lensed_map(SIZE)


def resumed(pixel_map, devices=(), **engine):
    epochs = Epochs({"names": ["cam"], **engine}, [Checkpoint(pixel_map, devices)], devices, 1)
    epochs.start()
    return epochs


def show(epochs, frames, devices=()):
    for frame in frames:
        with suppress(ShapeChangedError):
            epochs.update(Moment([frame], [None]), devices)
    return epochs.checkpoint().pixel_map


def is_same(found, good):
    return found.state == "calibrated" and np.allclose(found.rays, good.rays, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [lambda f: f.astype("f4"), lambda f: f[..., 1], lambda f: f[:, ::2, ::2]],
    ids=["type", "channels", "size"],
)
def test_a_calibration_is_taken_up_again_when_its_frames_return(frames, good, change):
    epochs = resumed(good)
    for _ in range(2):
        show(epochs, frames[:2])
        between = show(epochs, change(frames))
        after = show(epochs, frames)
        assert is_same(after, good) and after.epoch >= between.epoch
    assert len(epochs.standby) <= 1


def test_another_camera_gets_its_own_map_and_the_first_gets_its_back(frames, good):
    epochs = resumed(good, ("A",))
    assert is_same(show(epochs, frames[:1], (None,)), good)
    other = show(epochs, frames[:1], ("B",))
    assert (other.state, other.epoch) == ("learning", 1) and "another camera" in epochs.news
    again = show(epochs, frames[:1], ("A",))
    assert is_same(again, good) and again.epoch == 2


def test_frames_that_no_calibrator_can_take_change_nothing(frames, good):
    epochs = resumed(good, size=SIZE)
    for frame in frames:
        with pytest.raises(InputError, match="does not fit"):
            epochs.update(Moment([frame[::2, ::2]], [None]))
    after = show(epochs, frames[:1])
    assert is_same(after, good) and after.epoch == 0


def test_a_rig_starts_though_its_cameras_never_all_fire_together(frames):
    epochs = Epochs({"names": ["a", "b"]})
    epochs.start()
    assert not epochs.update(Moment([frames[0], None], [0.0, None]))
    assert epochs.update(Moment([None, frames[1]], [None, 0.03]))
    assert len(epochs.checkpoint().pixel_map.cameras) == 2


def test_one_camera_of_a_rig_changes_while_a_faster_one_goes_on(frames):
    epochs = Epochs({"names": ["a", "b"]})
    epochs.start()
    epochs.update(Moment([frames[0], frames[0]], [None, None]))
    for frame in frames:
        for given in ([frame, None], [frame, frame[::2, ::2]]):
            with suppress(ShapeChangedError):
                epochs.update(Moment(given, [None, None]))
    assert epochs.checkpoint().pixel_map.cameras[1].source_size == (24, 18)


@pytest.fixture
def restart(start_real_node, endpoint, tmp_path, frames):
    """Runs a node until it has taken these frames. Returns its first status and its last map."""

    def run(device, given=frames, sources=("camera",), name="manual"):
        camera = Manual(name)
        camera.device = device
        stop = start_real_node(camera, checkpoints=CheckpointStore(sources, tmp_path))
        with Subscriber(endpoint) as watcher:
            first = watcher.status(PATIENCE_S)
            assert camera.feed.wait_for_room()
            for frame in given:
                camera.feed.put(frame)
            until(lambda: not camera.feed.queue)
            status_with(watcher, fps=0.0)
            last = watcher.latest(PATIENCE_S)
        stop()
        return first, last

    return run


def test_a_checkpoint_is_served_at_once_but_only_for_its_device(restart, good, tmp_path):
    folder = leave_checkpoint(good, tmp_path, ("A",))
    first, last = restart("B")
    assert (first["state"], last.epoch) == ("learning", 1) and last.state != "calibrated"
    assert is_same(PixelMap.load(folder / "epoch-0-calibrated.npz"), good)
    first, last = restart("A", ())
    assert is_same(last, good) and last.epoch == 2 and "verified_at" not in first
    assert first["fov_deg"][0] == pytest.approx(70, abs=0.5)
    assert first["cameras"][0]["state"] == "calibrated"


def test_a_calibration_outlives_odd_frames_and_a_restart_among_them(
    restart, good, frames, tmp_path
):
    folder = leave_checkpoint(good, tmp_path)
    restart(None, frames[:, ::2, ::2])
    assert PixelMap.load(folder / "map.npz").cameras[0].source_size == (24, 18)
    restart(None)
    assert is_same(PixelMap.load(folder / "map.npz"), good)


def test_what_version_0_1_saved_for_a_stream_is_resumed_without_its_path(restart, frames, tmp_path):
    url = "rtsp://me:new@127.0.0.1:8554/live/hunter2?token=new"  # Only a name: nothing connects.
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    old = PixelMap.load(next(RELEASED.glob("*/map.npz")))
    assert old.lens().fov_deg[0] == pytest.approx(70, abs=0.5) and "hunter2" in old.cameras[0].name
    first, last = restart(None, frames[:1, ::2, ::2], [url], stream_name(url))
    assert (first["state"], first["frames"], first["epoch"]) == ("calibrated", 900, 2)
    assert is_same(last, old) and last.cameras == (replace(old.cameras[0], name=stream_name(url)),)
    assert "hunter2" not in str(list(tmp_path.rglob("*")))
