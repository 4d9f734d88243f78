import errno
import os
import time
from pathlib import Path

import numpy as np
import pytest
from node_support import lensed_map, some_map, until

from jigsaw_node import InputError, PixelMap
from jigsaw_node.node import store as module
from jigsaw_node.node.checkpoint import Checkpoint
from jigsaw_node.node.store import CheckpointStore


@pytest.fixture(autouse=True)
def short_intervals(monkeypatch):
    monkeypatch.setattr(module, "INTERVAL_S", 0.01)
    monkeypatch.setattr(module, "URGENT_INTERVAL_S", 0.01)


def session(*maps, source="camera", state_dir=None):
    """Start, save each map, and stop. Returns what was resumed, and the folder."""
    checkpoints = CheckpointStore([source], state_dir)
    resumed = next((each.pixel_map for each in checkpoints.load()), None)
    for pixel_map in maps:
        checkpoints.offer(Checkpoint(pixel_map))
    checkpoints.close()
    return resumed, checkpoints.folder


def test_each_source_has_its_own_in_the_users_folder(private_state):
    _, folder = session(some_map(frames=7))
    assert folder.parent == private_state
    assert session(source="other")[0] is None
    assert session()[0].frames == 7


def test_nothing_is_written_while_nothing_changes_and_changes_are_batched(monkeypatch):
    session(some_map())
    saves, save = [], Checkpoint.save
    monkeypatch.setattr(Checkpoint, "save", lambda *given: (save(*given), saves.append(given[0])))
    checkpoints = CheckpointStore(["camera"])
    checkpoints.load()
    time.sleep(0.1)
    assert saves == []
    monkeypatch.setattr(module, "INTERVAL_S", 1000)
    for frames in range(2, 30):
        checkpoints.offer(Checkpoint(some_map(frames=frames)))
        until(lambda: saves)
    checkpoints.close()
    assert [saved.pixel_map.frames for saved in saves] == [2, 29]


def from_a_newer_version(path):
    np.savez(path, **some_map().to_arrays() | {"format": 99})


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-40]),
        from_a_newer_version,
    ],
    ids=["empty", "cut short", "newer"],
)
def test_a_bad_checkpoint_is_set_aside_and_the_last_good_one_resumed(spoil, caplog):
    session(some_map(frames=1))
    for number in (1, 2):
        _, folder = session(some_map(frames=2))
        spoil(folder / "map.npz")
        spoiled = (folder / "map.npz").read_bytes()
        assert session()[0].frames == 1
        assert (folder / f"unreadable-{number}.npz").read_bytes() == spoiled
    assert "set aside" in caplog.text


@pytest.mark.parametrize("renames", range(3))
def test_a_crash_at_any_step_of_a_save_leaves_a_recent_map(monkeypatch, renames):
    session(some_map(frames=1))
    _, folder = session(some_map(frames=2))
    allowed, replace = iter(range(renames)), Path.replace

    def failing(*paths):
        if next(allowed, None) is None:
            raise OSError(errno.EIO, "power cut")
        return replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        session(some_map(frames=3))
    (folder / ".partial-1.npz").write_bytes(b"half")
    assert session()[0].frames == (3 if renames else 2)
    assert not list(folder.glob(".partial-*"))


def test_a_full_disk_is_reported_once_spares_the_last_map_and_is_retried(monkeypatch, caplog):
    _, folder = session(some_map(frames=1))
    checkpoints = CheckpointStore(["camera"])
    checkpoints.load()
    tries = []

    def full(_):
        tries.append(1)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        checkpoints.offer(Checkpoint(some_map(frames=2, epoch=1)))
        until(lambda: len(tries) > 3)
        assert "No space" in checkpoints.problem and caplog.text.count("No space") == 1
        assert PixelMap.load(folder / "map.npz").frames == 1
    until(lambda: checkpoints.problem is None)
    checkpoints.close()
    assert PixelMap.load(folder / "map.npz").frames == 2
    assert PixelMap.load(folder / "epoch-0-mapped.npz").frames == 1


def test_a_map_that_goes_bad_is_not_resumed_as_good_but_is_kept():
    _, folder = session(some_map(frames=1), some_map("learning", frames=2))
    assert session()[0].state == "learning"
    assert PixelMap.load(folder / "epoch-0-mapped.npz").frames == 1


def test_a_second_node_is_refused_a_folder_in_use(tmp_path, cleanup):
    cleanup.callback(CheckpointStore(["camera"]).close)
    cleanup.callback(CheckpointStore(["camera"], tmp_path).close)
    for source, state_dir in (("camera", None), ("camera", tmp_path), ("other", tmp_path)):
        with pytest.raises(InputError, match="another node"):
            CheckpointStore([source], state_dir)
    session(source="other")


def test_a_folder_that_was_asked_for_must_be_writable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot keep state"):
        CheckpointStore(["camera"], tmp_path / "file" / "state")


def test_a_disk_that_is_full_at_start_is_used_once_it_has_room(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "mkdir", full)
        checkpoints = CheckpointStore(["camera"], tmp_path / "state")
    assert "No space" in checkpoints.problem
    checkpoints.offer(Checkpoint(some_map(frames=5)))
    checkpoints.close()
    assert session(state_dir=tmp_path / "state")[0].frames == 5


def test_kept_maps_are_bounded_and_the_newest_calibrated_one_stays():
    session(lensed_map(), *(some_map(epoch=epoch) for epoch in range(1, 7)))
    _, folder = session(*(some_map(epoch=epoch) for epoch in range(7, 31)))
    kept = {path.name for path in folder.glob("epoch-*")}
    assert len(kept) == module.MAX_KEPT and {"epoch-0-calibrated.npz", "epoch-29-mapped.npz"} < kept
