from dataclasses import replace

import numpy as np
import pytest
import true_maps
from true_maps import calibrated, camera, opencv_rays

from jigsaw_node import InputError
from jigsaw_node.model.camera import Camera
from jigsaw_node.model.comparison import compare


def wide(zoom=1.0, shift=0.0, k1=-0.28, error_deg=0.0, working=(94, 60)):
    """A drone's camera: 752x480, with strong barrel distortion."""
    sensor = camera(working, (752, 480))
    matrix = [[458 * zoom, 0, 367 + shift], [0, 457 * zoom, 248], [0, 0, 1]]
    rays = opencv_rays(sensor.source_pixels(), matrix, [k1, 0.074, 0, 0])
    return replace(calibrated(rays, (sensor,)), error_deg=error_deg)


@pytest.mark.parametrize("error_deg", [0.1, 0.2])
@pytest.mark.parametrize("bias", [0.9965, 1.0035])
def test_a_tenth_of_a_degree_is_ok_and_two_percent_of_focal_length_is_not(error_deg, bias):
    learned = wide(bias, error_deg=error_deg, working=(47, 30))
    same, longer = compare(wide(), learned), compare(wide(1.02), learned)
    assert same.verdict == "ok" and not same.moved
    assert same.deviation_deg == pytest.approx(0.1, abs=0.02)
    assert same.deviation_px == pytest.approx(np.radians(same.deviation_deg) * 458, rel=0.05)
    assert longer.verdict == "drifted" and longer.moved[0].startswith("focal length by -")


@pytest.mark.parametrize(
    ("change", "part"), [({"shift": 50}, "centre by +"), ({"k1": -0.22}, "distortion")]
)
def test_what_moved_is_named(change, part):
    (moved,) = compare(wide(), wide(**change)).moved
    assert moved.startswith(part)


def test_only_a_map_that_could_have_refuted_the_reference_gives_a_verdict():
    reference = wide()
    assert compare(reference, wide(error_deg=0.4)).verdict == "unknown"
    assert compare(reference, wide(1.02, error_deg=0.4)).verdict == "unknown"
    assert compare(reference, wide(1.05, error_deg=0.4)).verdict == "drifted"
    assert compare(reference, wide(1.02, error_deg=0.4), tolerance_deg=1).verdict == "ok"
    assert compare(reference, wide(1.05), verified=False).verdict == "unknown"
    early = true_maps.mapped(reference.positions, reference.cameras, advice="turn a corner")
    found = compare(reference, early)
    assert (found.verdict, found.deviation_deg) == ("unknown", None) and "corner" in found.reason


def test_a_bumped_camera_is_named():
    before, after = (true_maps.stereo(mount=(yaw, 0, 0)) for yaw in (2, 3))
    found = compare(before, after)
    assert found.verdict == "drifted" and found.moved == ("camera 1: mounting by 1.00 degrees",)
    lenses_only = replace(before, camera_related=np.array([True, False]))
    assert compare(lenses_only, after).verdict == "ok"


def test_lists_of_signals_may_be_mirrored():
    rays = wide().rays
    found = compare(
        *(calibrated(rays * [x, 1, 1], (Camera("fibres", len(rays)),)) for x in (1, -1))
    )
    assert found.verdict == "ok" and found.deviation_px is None


def test_a_reference_for_other_frames_is_refused():
    other = true_maps.simulated()
    for reference, complaint in [
        (wide(), "752x480 pixels, but cam has 96x72"),
        (true_maps.stereo(), "2 and 1 cameras"),
        (true_maps.mapped(other.positions, other.cameras), "mapped map"),
    ]:
        with pytest.raises(InputError, match=complaint):
            compare(reference, other)
