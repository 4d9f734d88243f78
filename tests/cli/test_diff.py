import json

import numpy as np
import pytest
import true_maps

from jigsaw_node.cli import main

GRID = true_maps.whole_frame((24, 18), 1)


def test_the_command_matches_rows_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, positions, layout = (
        [f"T{row}" for row in range(len(GRID))],
        GRID + np.sin(GRID[:, ::-1] / 6),
        GRID.copy(),
    )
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


@pytest.mark.parametrize("form", ["ros", "opencv", "kalibr", "colmap"])
@pytest.mark.parametrize("name", ["camera", "camera.txt", "camera.cfg"])
def test_a_calibration_is_told_by_its_content_whatever_its_name(
    jigsaw, refusal, tmp_path, monkeypatch, form, name
):
    monkeypatch.chdir(tmp_path)
    true_maps.simulated((24, 18)).save("map")
    assert jigsaw("export", "map", "--format", form, "--out", name)[0] == 0
    assert json.loads(jigsaw("diff", "map", name, "--json")[1])["rays_deg"] < 0.01
    assert "name the footage" in refusal("check", name)
    assert "name the footage" in refusal("check", "map")
