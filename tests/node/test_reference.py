"""The status's `reference`."""

import pytest
from films import SIZE, film, waved
from node_support import PATIENCE_S, Manual, image, leave_checkpoint, lensed_map, status_with, until

from jigsaw_node import InputError
from jigsaw_node.node.loop import Node
from jigsaw_node.node.reference import ReferenceCheck
from jigsaw_node.node.store import CheckpointStore
from jigsaw_node.sources import Recording
from jigsaw_node.sources.playback import Playback
from jigsaw_node.view.terminal import as_line


@pytest.mark.parametrize(
    ("fov_deg", "tolerance_deg", "verdict"),
    [(70, None, "ok"), (66, None, "drifted"), (66, 3, "ok")],
)
def test_the_verdict_follows_the_deviation_and_the_tolerance(fov_deg, tolerance_deg, verdict):
    check, pixel_map = ReferenceCheck([], lensed_map(fov_deg=fov_deg), tolerance_deg), lensed_map()
    assert check.verdict(pixel_map, False)["verdict"] == "unknown"
    found = check.verdict(pixel_map, True)
    assert found["verdict"] == verdict
    assert (found["deviation_deg"] > 1) == (found["deviation_px"] > 0.4) == (fov_deg != 70)


def test_the_verdict_waits_for_motion(start_real_node, subscriber):
    leave_checkpoint(waved().pixel_map())
    camera, options = Manual(), {"reference": lensed_map(SIZE, 66), "tolerance_deg": 3}
    start_real_node(camera, checkpoints=CheckpointStore(["camera"]), **options)
    waiting = status_with(subscriber, state="calibrated")["reference"]
    assert waiting["verdict"] == "unknown" and "deviation_deg" not in waiting
    for frame, stamp in zip(film().cameras[0][:130], film().stamps, strict=False):
        assert camera.feed.wait_for_room()
        camera.feed.put(frame, float(stamp))
    status = until(lambda: "verified_at" in (found := subscriber.status(PATIENCE_S)) and found)
    assert status["reference"]["deviation_deg"] > 1 and "reference ok" in as_line(status)


def test_a_reference_for_another_size_stops_the_node_and_names_both(endpoint):
    clip = Playback(Recording.unstamped("clip", lambda: [image(0)]))
    with pytest.raises(InputError, match=r"48x36.*32x24"):
        Node([clip], bind=endpoint, reference=lensed_map((48, 36))).run()


def test_a_senders_camera_info_is_followed_and_its_faults_are_told():
    camera, pixel_map = Manual(), lensed_map()
    check, (fx, fy, cx, cy) = ReferenceCheck([camera]), pixel_map.lens_intrinsics[0].tolist()
    assert check.verdict(pixel_map, True) is None
    info = {"width": 32, "height": 24, "d": [0] * 5, "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1]}
    for change, verdict, saying in (
        ({}, "ok", "within"),
        ({"width": 64}, "unknown", "64x24"),
        ({"k": "?"}, "unknown", "camera_info"),
    ):
        camera.camera_info = info | change
        found = check.verdict(pixel_map, True)
        assert found["verdict"] == verdict and saying in found["reason"]
