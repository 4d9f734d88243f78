"""Whether an image's pixels are in order."""

import numpy as np
import pytest
from films import film

from jigsaw_node.layout.grid import GridTest

SIZE = (160, 120)


def greys(start=0):
    return film(200, SIZE).cameras[0][start : start + 96, ..., 1].copy()


def verdict(frames):
    test = GridTest(frames.shape[1:])
    for part in np.split(frames, 3):
        for frame in part:
            test.add(frame)
        found = test.verdict()
    return found


def test_an_ordinary_picture_is_in_order_and_whole():
    found = verdict(greys())
    assert (found.ordered, found.tiles) == (True, (1, 1))
    assert not found.strays.any() and not found.constant.any()


@pytest.mark.parametrize("parts", [SIZE[0] * SIZE[1], SIZE[1]], ids=["pixels", "rows"])
def test_a_shuffled_picture_is_not(parts):
    frames, order = greys(), np.random.default_rng(0).permutation(parts)
    assert verdict(frames.reshape(96, parts, -1)[:, order].reshape(frames.shape)).ordered is False


def test_a_frozen_picture_cannot_tell():
    assert verdict(greys()[[0] * 96]).ordered is None


def test_swapped_and_dead_pixels_are_found_and_the_rest_are_in_order():
    frames = greys()
    frames[:, [20, 90], [30, 140]] = frames[:, [90, 20], [140, 30]]
    frames[:, 60, 60] = 7
    found = verdict(frames)
    assert found.ordered and np.argwhere(found.constant).tolist() == [[60, 60]]
    assert np.argwhere(found.strays).tolist() == [[20, 30], [60, 60], [90, 140]]


@pytest.mark.parametrize(("axis", "tiles"), [(2, (2, 1)), (1, (1, 2))])
def test_the_seam_between_two_pictures_is_found(axis, tiles):
    found = verdict(np.concatenate([greys(), greys(100)], axis))
    assert (found.ordered, found.tiles) == (True, tiles)


def test_an_edge_that_stays_on_a_row_which_was_whole_is_no_seam_until_it_has_lasted():
    whole, edged = greys(), greys()
    edged[:, 60:] = greys(100)[:, 60:]
    test, tiles = GridTest(SIZE[::-1]), []
    for part in np.split(np.concatenate([whole] * 3 + [edged] * 6), 27):
        for frame in part:
            test.add(frame)
        tiles.append(test.verdict().tiles)
    assert set(tiles[:17]) == {(1, 1)} and tiles[-1] == (1, 2)
