"""From a camera's frames to the tracker's pictures."""

import numpy as np
from films import film

from jigsaw_node.tracking.picture import Developer, tracking_size


def greys():
    return film(200, (160, 120)).cameras[0][..., 1]


def grain(picture, pattern):
    return abs(np.corrcoef(np.diff(picture.astype(float)).ravel(), np.diff(pattern).ravel())[0, 1])


def test_a_fixed_pattern_is_taken_out():
    developer, pattern = Developer(), np.random.default_rng(0).normal(0, 16, greys().shape[1:])
    pictures = [
        developer.develop((x + pattern).clip(0, 255).astype(np.uint8), True) for x in greys()
    ]
    assert grain(pictures[-1], pattern) < 0.15 < 0.4 < grain(pictures[0], pattern)


def test_a_clean_camera_is_left_as_it_is_even_when_it_rests():
    developer = Developer()
    for grey, moving in [*((x, True) for x in greys()), *[(greys()[-1], False)] * 200]:
        assert np.array_equal(developer.develop(grey, moving), grey)


def test_a_deep_frame_is_stretched_over_eight_bits_whatever_its_bad_pixels():
    deep = 30_000 + greys()[0].astype(np.float32) / 4
    deep[0, :3] = np.nan, np.inf, 1e9
    picture = Developer().develop(deep, True)
    assert picture.dtype == np.uint8 and np.ptp(picture[1:]) > 190
    assert np.corrcoef(picture[1:].ravel(), greys()[0][1:].ravel())[0, 1] > 0.99


def test_frames_are_tracked_whole_up_to_1080p():
    assert tracking_size((1920, 1080)) == tracking_size((3840, 2160)) == (1920, 1080)
