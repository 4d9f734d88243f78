"""A calibration is served only while the footage does not speak against it."""

from dataclasses import replace

import numpy as np
import pytest
from films import assert_true, feed, film, learn, states, watch, waved, zoomed_film

from jigsaw_node import Calibrator
from jigsaw_node.engine import calibration
from jigsaw_node.engine.estimate import Cause
from jigsaw_node.engine.relation import inherited
from jigsaw_node.numerics.geometry import angles_deg


def resumed():
    return Calibrator(resume=waved().pixel_map())


def test_an_unchanged_camera_stays_calibrated_and_is_verified_again():
    calibrator, later = resumed(), film(start=256)
    assert (calibrator.report().state, calibrator.report().verified_at) == ("calibrated", None)
    reports = watch(calibrator, *later.cameras, stamps=later.stamps)
    assert states(reports) == {"calibrated"} and reports[10].verified_at is None
    assert later.stamps[150] < reports[-1].verified_at <= later.stamps[-1]
    assert angles_deg(calibrator.pixel_map().rays, waved().pixel_map().rays).mean() < 0.1
    calibrator.finish()
    assert_true(calibrator.pixel_map(), later.rays, 0.1)


@pytest.mark.parametrize("motion", ["still", "slide"])
def test_motion_that_could_not_refute_a_lens_does_not_verify_it(motion):
    calibrator, other = resumed(), film(motion=motion)
    feed(calibrator, *other.cameras, stamps=other.stamps).finish()
    assert (calibrator.report().state, calibrator.report().verified_at) == ("calibrated", None)


def test_a_zoom_is_noticed_and_mended():
    before, after, calibrator = film(), zoomed_film(), Calibrator()
    last = watch(calibrator, *before.cameras, stamps=before.stamps)[-1]
    assert last.state == "calibrated" and last.verified_at <= before.stamps[-1]
    reports = watch(calibrator, *after.cameras, stamps=after.stamps)
    noticed = [report.state for report in reports].index("mapped")
    assert noticed < 150
    for report in reports[noticed:]:
        if report.state == "calibrated":
            assert report.fov_deg[0] == pytest.approx(65.9, abs=0.5)
            assert report.verified_at > after.stamps[noticed]
    assert_true(calibrator.pixel_map(), after.rays, 0.15)
    assert "has changed" in reports[noticed].advice


@pytest.mark.parametrize("options", [{"fov_deg": 90}, {"fov_deg": 60, "motion": "pan"}])
def test_a_resumed_map_is_refuted_by_another_lens(options):
    calibrator, other = resumed(), film(320, seed=1, **options)
    reports = watch(calibrator, *other.cameras)
    noticed = [report.state for report in reports].index("mapped")
    assert noticed < 150 and all(report.verified_at is None for report in reports[:noticed])
    calibrator.finish()
    assert_true(calibrator.pixel_map(), other.rays, 0.3)


def test_a_lens_that_keeps_zooming_is_not_calibrated():
    zoom = tuple(1 + 0.06 * np.sin(np.arange(256) / 25))
    report = learn(*film(zoom=zoom).cameras).report()
    assert report.state == "mapped" and "zoom" in report.advice


def test_a_lens_that_breathes_is_not_calibrated():
    zoom = tuple(1 + 0.02 * np.sin(np.arange(256) / 6))
    report = learn(*film(zoom=zoom).cameras).report()
    assert report.state == "mapped" and "zoom" in report.advice


def test_a_map_is_not_calibrated_while_its_whole_claim_is_too_wide(monkeypatch):
    monkeypatch.setattr(calibration, "_inflation", lambda *_: 100.0)
    report = learn(*film().cameras).report()
    assert report.state == "mapped" and "uncertain" in report.advice


def test_resumed_rays_are_not_inherited_by_a_picture_that_they_do_not_suit():
    camera = waved()._engine._sensors[0].tracked
    known = waved()._engine._monitor.calibration
    assert inherited([camera], known, [0]).cause is Cause.NOTHING
    rays = np.random.default_rng(0).permutation(known.cameras[0].rays)
    shuffled = replace(known, cameras=[replace(known.cameras[0], rays=rays)])
    assert inherited([camera], shuffled, [0]) is None
