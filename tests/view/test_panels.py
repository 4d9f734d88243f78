from dataclasses import replace

import cv2
import numpy as np
import pytest
import true_maps
from view_support import (
    frames_for,
    skin,
    stereo,
    uncalibrated,
    unrelated_pair,
    webcam,
    with_errors,
)

from jigsaw_node.view import pictures
from jigsaw_node.view.panels import Panels
from jigsaw_node.view.rig_plan import draw_plan
from jigsaw_node.view.thinned_log import MAX_ENTRIES, ThinnedLog
from jigsaw_node.wire.subscriber import Preview


def panels_of(pixel_map, ordered=True, frames=None, corners=()):
    panels, frames = Panels(pixel_map, ordered), frames or frames_for(pixel_map)
    shown = [*panels.of_frames(Preview(frames, frames, list(corners))), *panels.of_map]
    return {panel.title: panel for panel in shown}


def ring():
    return true_maps.rig([(yaw, 0, 0) for yaw in range(0, 200, 40)], (32, 24))[0]


@pytest.mark.parametrize(
    ("make", "ordered", "titles"),
    [
        (uncalibrated, True, []),
        (webcam, True, ["Undistorted", "Expected error"]),
        (webcam, False, ["Through the map", "Expected error", "The map"]),
        (stereo, True, ["Rectified", "Expected error", "The rig"]),
        (unrelated_pair, True, ["Undistorted"]),
        (ring, True, ["Stitched", "The rig"]),
        (lambda: skin(state="learning"), False, ["Through the map", "The map"]),
        *(
            (lambda size=size: skin(*size), False, ["Through the map", "The map", "Local misfit"])
            for size in [(12, 1), (12, 2), (4000, 2), (4000, 3)]
        ),
    ],
)
def test_each_kind_of_map_has_its_own_pictures(make, ordered, titles):
    panels = panels_of(make(), ordered)
    assert list(panels) == ["Input", *titles]
    for picture in (panel.picture for panel in panels.values()):
        assert picture.dtype == np.uint8 and picture.shape[2] == 3 and picture.std() > 2


@pytest.mark.parametrize("make", [stereo, unrelated_pair, ring])
def test_a_camera_that_has_dropped_out_keeps_its_place(make):
    frames = frames_for(make())
    whole = panels_of(make())["Input"].picture
    partial = panels_of(make(), frames=[None, *frames[1:]])["Input"].picture
    assert np.array_equal(whole[:, 640:], partial[:, 640:]) and not partial[80:300, :400].any()


def test_corners_are_marked_where_they_are_in_the_full_frame():
    binned = true_maps.webcam((80, 60))
    panel = panels_of(binned, frames=[np.zeros((60, 80), np.uint8)], corners=[np.c_[500, 100]])
    assert np.argwhere(panel["Input"].picture[..., 1] > 200).mean(0) == pytest.approx(
        (100, 500), abs=1
    )


def test_the_error_map_is_in_pixels_of_the_full_frame():
    binned = true_maps.with_stored_lenses(true_maps.webcam((80, 60)))
    panel = panels_of(with_errors(binned))["Expected error"]
    assert panel.scale[0] == "0" and panel.scale[1].endswith(" px")
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)[:, 0]
    share = abs(colours.astype(int) - panel.picture[30, 40]).sum(1).argmin() / 255
    # The middle is 1 degree off, and the focal length is 520 pixels.
    assert share * float(panel.scale[1][:-3]) == pytest.approx(np.radians(1) * 520, rel=0.05)


@pytest.mark.parametrize(("position", "axis"), [((0.1, 0, 0), 1), ((0, 0.1, 0), 0)])
def test_the_lines_run_along_the_baseline(position, axis):
    picture = panels_of(stereo(position=position))["Rectified"].picture
    assert (picture == pictures.GREEN).all(2).all(axis).sum() >= 10


def test_the_plan_has_each_camera_on_its_own_side_and_says_what_is_unknown():
    def side_of_one(position):
        white = (draw_plan(stereo(position=position))[0] == 255).all(2)
        left, right = (half.sum() for half in np.hsplit(white, 2))
        return "right" if right < left else "left"  # A 1 takes less ink than a 0.

    assert (side_of_one((0.1, 0, 0)), side_of_one((-0.1, 0, 0))) == ("right", "left")
    assert draw_plan(stereo(position=(0, 0.1, 0)))[1] == "from the right"
    assert "directions only" in draw_plan(ring())[1]
    sigmas = np.array([[0, 0, 0], [0, np.inf, 0]])
    assert "open" in draw_plan(replace(stereo(), camera_position_sigmas=sigmas))[1]


def test_a_long_log_stays_short_and_even():
    log = ThinnedLog()
    for number in range(5003):
        log.add(number)
    assert (log.entries[0], log.entries[-1]) == (0, 5002)
    assert MAX_ENTRIES / 2 <= len(log.entries) <= MAX_ENTRIES
    assert len(set(np.diff(log.entries[:-1]))) == 1
