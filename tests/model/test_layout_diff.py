import numpy as np
import pytest
import true_maps

from jigsaw_node import InputError
from jigsaw_node.model.layout_diff import compare

GRID = true_maps.whole_frame((24, 18), 1)


def learned(layout, noise=0.1, seed=0):
    """As the engine gives it: bent, turned, mirrored, at another scale and a little noisy."""
    bent = layout + 2 * np.sin(layout[:, ::-1] / 6)
    bent += np.random.default_rng(seed).normal(0, noise, layout.shape)
    return 7 * bent @ np.linalg.qr(np.random.default_rng(seed).random((layout.shape[1],) * 2))[0]


def named(found):
    return {*np.ravel(found.swapped).tolist(), *(wrong.signal for wrong in found.misplaced)}


@pytest.mark.parametrize("noise", [0, 0.1, 0.4])
def test_a_warp_is_no_finding(noise):
    found = compare(learned(GRID, noise), GRID)
    assert not named(found) and not found.dead and 1 < found.shape_percent < 8


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_channels_are_named_with_their_true_places(seed):
    moved = np.random.default_rng(seed).choice(len(GRID), 10, replace=False)
    layout = GRID.copy()
    layout[moved] = GRID[np.roll(moved, 1)]
    found = compare(learned(GRID, seed=seed), layout)
    assert named(found) == set(moved)
    for wrong in found.misplaced:
        assert np.array_equal(layout[wrong.nearest], GRID[wrong.signal])


def test_even_adjacent_channels_are_seen_to_be_swapped_on_a_precise_map():
    layout = GRID.copy()
    layout[[100, 101, 0, 431]] = GRID[[101, 100, 431, 0]]
    found = compare(learned(GRID, 0.05), layout)
    assert found.swapped == [(0, 431), (100, 101)] and not found.misplaced


def test_two_patches_in_each_others_sockets_are_named_whole():
    first = np.flatnonzero((abs(GRID - [4, 4]) <= 2).all(1))
    second = first + 9 * 24 + 13
    layout = GRID.copy()
    layout[first], layout[second] = GRID[second], GRID[first]
    assert compare(learned(GRID), layout).swapped == list(zip(first, second, strict=True))


def test_lines_solids_and_curved_sheets():
    solid = np.indices((7, 7, 7), float).reshape(3, -1).T
    cylinder = np.c_[8 * np.sin(GRID[:, 0] / 8), 8 * np.cos(GRID[:, 0] / 8), GRID[:, 1]]
    line = np.arange(100.0)[:, None]
    for truth, layout in [(line, line), (solid, solid), (GRID, cylinder)]:
        layout = layout.copy()
        layout[[5, 90]] = layout[[90, 5]]
        found = compare(learned(truth), layout)
        assert found.swapped == [(5, 90)] and not found.misplaced


@pytest.mark.parametrize("size", [(4, 3), (6, 5), (24, 18)])
def test_an_unrelated_layout_is_never_said_to_agree(size):
    grid = true_maps.whole_frame(size, 1)
    for seed in range(10):
        with pytest.raises(InputError, match="too little in common"):
            compare(learned(grid), np.random.default_rng(seed).permutation(grid))


def test_a_stray_cannot_hide_in_a_rough_part_of_the_map():
    rough = (GRID < 7).all(1, keepdims=True)
    positions = np.where(rough, learned(GRID, 0.45), learned(GRID, 0.1))
    assert not named(compare(positions, GRID))
    layout = GRID.copy()
    layout[[0, 5]] = GRID[[5, 0]]
    assert named(compare(positions, layout)) == {0, 5}
