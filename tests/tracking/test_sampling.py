"""Reading a frame between its pixels."""

import numba
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from jigsaw_node.tracking.sampling import pack, sample


@numba.njit
def sampled(frame, inside, place):
    squares, values = np.zeros(frame.shape, np.uint32), np.empty(place.shape[1], np.float32)
    pack(frame, inside, squares)
    sample(squares, place.copy(), np.empty(len(values), np.uint32), values)
    return values


@pytest.mark.parametrize("seed", range(4))
def test_samples_are_bilinear_and_never_come_from_outside(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(20, 90, 2)
    frame = rng.integers(1, 256, (height, width), np.uint8)
    inside = np.ones_like(frame)
    inside[:, :7] = 0
    x, y = place = rng.uniform(-5, [[width + 5], [height + 5]], (2, 777)).astype(np.float32)
    place[:, :3] = [np.nan, np.inf, -1e30]
    within = (x >= 7) & (x < width - 1) & (y >= 0) & (y < height - 1)
    values = sampled(frame, inside, place)
    assert (values[~within] == -1).all()
    expected = map_coordinates(frame, [y[within], x[within]], float, order=1)
    assert np.allclose(values[within], expected, atol=1e-2)
