"""A calibration's life in the node, as its subscribers see it."""

import msgpack
import numpy as np
import pytest
import zmq
from films import assert_true, bumped_films, film, waved, zoomed_film
from node_support import PATIENCE_S, Manual, leave_checkpoint, status_with, until

from jigsaw_node import PixelMap
from jigsaw_node.node.store import CheckpointStore
from jigsaw_node.sources.split import Split


def play(camera, frames, stamps):
    for frame, stamp in zip(frames, stamps, strict=True):
        assert camera.feed.wait_for_room()
        camera.feed.put(frame, float(stamp))


def map_with(subscriber, condition):
    return until(lambda: condition(found := subscriber.latest(PATIENCE_S)) and found)


def test_a_lens_is_served_verified_withdrawn_and_measured_again(
    start_real_node, subscriber, endpoint
):
    camera, before, after = Manual(), film(), zoomed_film()
    start_real_node(camera)
    assert "verified_at" not in status_with(subscriber, state="learning")
    play(camera, *before.cameras, before.stamps)
    assert 0 < status_with(subscriber, state="calibrated")["verified_at"] <= before.stamps[-1]

    with zmq.Context() as context, context.socket(zmq.SUB) as bare:
        bare.rcvtimeo, bare.linger = 1000 * PATIENCE_S, 0
        bare.connect(endpoint)
        bare.subscribe(b"")
        field = until(lambda: msgpack.unpackb(bare.recv()).get("lens_intrinsics"))
    intrinsics = np.frombuffer(field["data"], field["dtype"]).reshape(field["shape"])
    assert intrinsics == pytest.approx(before.intrinsics, abs=0.7)

    play(camera, after.cameras[0][:130], after.stamps[:130])
    assert "verified_at" not in status_with(subscriber, "changed", state="mapped")
    play(camera, after.cameras[0][130:], after.stamps[130:])
    camera.feed.report("ended", "has ended")
    status = status_with(subscriber, state="calibrated", source="ended")
    assert status["verified_at"] > after.stamps[130]
    found = map_with(subscriber, lambda x: x.rays is not None and x.frames > 386)
    assert_true(found, after.rays, 0.15)


def test_a_checkpoint_is_withdrawn_for_another_lens_that_only_pans(
    start_real_node, subscriber, tmp_path
):
    leave_checkpoint(waved().pixel_map(), tmp_path)
    camera, other = Manual(), film(320, seed=1, fov_deg=60, motion="pan")
    start_real_node(camera, checkpoints=CheckpointStore(["camera"], tmp_path))
    assert "verified_at" not in status_with(subscriber, state="calibrated")
    play(camera, other.cameras[0][:130], other.stamps[:130])
    assert "verified_at" not in status_with(subscriber, "changed", state="mapped")
    play(camera, other.cameras[0][130:], other.stamps[130:])
    camera.feed.report("ended", "has ended")
    status = status_with(subscriber, state="calibrated", source="ended")
    assert status["fov_deg"][0] == pytest.approx(60, abs=1)
    kept = until(lambda: list(tmp_path.glob("*/epoch-*-calibrated.npz")))
    assert PixelMap.load(kept[0]).fov_deg[0] == pytest.approx(70, abs=0.5)


def test_a_bumped_rig_is_withdrawn_and_measured_again(start_real_node, subscriber):
    camera, (before, after) = Manual(), bumped_films()
    start_real_node(camera, split=Split(2, 1))
    play(camera, np.concatenate(before.cameras, 2), before.stamps)
    status_with(subscriber, state="calibrated")
    frames = np.concatenate(after.cameras, 2)
    play(camera, frames[:130], after.stamps[:130])
    status_with(subscriber, state="mapped")
    play(camera, frames[130:], after.stamps[130:])
    camera.feed.report("ended", "has ended")
    status = status_with(subscriber, state="calibrated", source="ended")
    assert status["verified_at"] > after.stamps[130]
    found = map_with(subscriber, lambda x: x.rays is not None and x.frames > 450)
    assert_true(found, after.rays, 0.3)
