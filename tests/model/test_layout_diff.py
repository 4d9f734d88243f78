import json

import numpy as np
import pytest
import true_maps

from jigsaw_node import InputError
from jigsaw_node.cli import main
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


def test_the_command_matches_rows_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, positions, layout = [f"T{row}" for row in range(len(GRID))], learned(GRID), GRID.copy()
    positions[50] = np.nan
    layout[[3, 300]], layout[200] = GRID[[300, 3]], [40, 40]
    true_maps.mapped(positions, signal_names=tuple(names)).save("map.npz")
    rows = [f"{name};{x};{y}" for name, (x, y) in zip(names, layout, strict=True)]
    (tmp_path / "layout.csv").write_text("\n".join(["Left arm", "", "Name;X;Y", *rows[:0:-1]]))

    assert main(["diff", "map.npz", "layout.csv"]) == 0
    lines = capsys.readouterr().out.splitlines()[1:-1]
    assert lines[0] == "swapped: 'T3' and 'T300'" and lines[1].startswith("misplaced: 'T200'")
    assert lines[2:] == ["dead: 'T50'", "not in the layout: 'T0'"]
    assert main(["diff", "map.npz", "layout.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["swapped"] == [[3, 300]]


def test_the_command_compares_rays_and_refuses_what_it_cannot_compare(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    true_maps.simulated((24, 18), 72, "fisheye").save("before.npz")
    true_maps.simulated((24, 18), 84, "fisheye").save("after.npz")
    assert main(["diff", "before.npz", "after.npz"]) == 0
    expected_deg = 0.5 * np.linalg.norm(GRID - GRID.mean(0), axis=1).mean()
    assert f"the rays by {expected_deg:.2g} degrees" in capsys.readouterr().out
    true_maps.mapped(GRID, state="learning").save("early.npz")
    np.save("short.npy", GRID[:100])
    np.save("zeros.npy", 0 * GRID)
    for other, reason in [("early.npz", "learning"), ("short.npy", "100"), ("zeros.npy", "same")]:
        assert main(["diff", "before.npz", other]) == 2
        assert reason in capsys.readouterr().err


def test_a_stray_cannot_hide_in_a_rough_part_of_the_map():
    rough = (GRID < 7).all(1, keepdims=True)
    positions = np.where(rough, learned(GRID, 0.45), learned(GRID, 0.1))
    assert not named(compare(positions, GRID))
    layout = GRID.copy()
    layout[[0, 5]] = GRID[[5, 0]]
    assert named(compare(positions, layout)) == {0, 5}


def test_the_command_takes_other_tools_files_on_either_side(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sensor = true_maps.camera((24, 18), (96, 72))
    rays = true_maps.opencv_rays(
        sensor.source_pixels(), [80, 0, 47.5, 0, 80, 35.5, 0, 0, 1], [0] * 5
    )
    true_maps.calibrated(rays, (sensor,)).save("map.npz")
    (tmp_path / "cameras.txt").write_text("1 SIMPLE_PINHOLE 96 72 84 48 36")
    for pair, change in [
        (["map.npz", "cameras.txt"], "-4.8"),
        (["cameras.txt", "map.npz"], "+5.0"),
    ]:
        assert main(["diff", *pair]) == 0
        assert f"moved: focal length by {change}%" in capsys.readouterr().out
    (tmp_path / "cameras.txt").write_text("1 SIMPLE_PINHOLE 64 48 84 48 36")
    assert main(["diff", "map.npz", "cameras.txt"]) == 2
    assert "64x48 pixels, but cam has 96x72" in capsys.readouterr().err
