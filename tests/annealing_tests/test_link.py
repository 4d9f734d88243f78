import json

import numpy as np
import pytest
from annealing_tests.reference import formula

from annealing import grid
from annealing.cli import main
from annealing.paper import SQUARE
from jigsaw_node import PixelMap
from jigsaw_node.model.camera import Camera


@pytest.fixture
def rate(tmp_path, capsys):
    """Saves positions as a pixel map, scores it, and gives the status and the printed text."""

    def run(positions, *options, size=None, names=None):
        camera = Camera("sensor", len(positions), size, size)
        valid = np.isfinite(positions).all(axis=1)
        positions = positions.astype(np.float32)
        PixelMap("mapped", valid, positions, (camera,), signal_names=names).save(tmp_path / "m.npz")
        status = main(["score", str(tmp_path / "m.npz"), *options])
        return status, "".join(capsys.readouterr())

    return run


def costs(text, label):
    row = next(row for row in text.splitlines() if row.startswith(f"| {label} "))
    return [float(cell) for cell in row.split("|")[2:-1]]


@pytest.mark.parametrize("size", [(8, 6), (80, 60)])
def test_a_true_map_rates_as_its_layout_at_any_turn_and_scale(size, rate):
    positions = 0.01 * grid(*size) @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 0.3
    positions[5] = np.nan
    status, text = rate(positions, size=size)
    assert status == 0
    assert f"Scored {len(positions) - 1:,} of its {len(positions):,}" in text
    assert ("Estimated from a sample" in text) == (size == (80, 60))
    assert costs(text, "sammon") == pytest.approx([0, 0], abs=1e-9)
    for label in ("path", "wiring", "spearman", "distortion 2", "inverted 2"):
        found, ideal = costs(text, label)
        assert found == pytest.approx(ideal, rel=0.01)


def test_a_scrambled_map_rates_badly(rate):
    _, text = rate(np.random.default_rng(0).permutation(SQUARE), "--source", "10x10")
    assert abs(costs(text, "spearman")[0]) < 0.1
    assert costs(text, "wiring")[0] > 4 * costs(text, "wiring")[1]


def test_a_map_in_one_dimension_is_rated_as_the_papers_line(rate):
    positions = np.random.default_rng(0).normal(size=(100, 1))
    _, text = rate(positions, "--source", "10x10")
    expected = formula("mds", None, np.argsort(positions[:, 0]), 10)
    assert costs(text, "mds") == pytest.approx([expected])


def test_a_layout_is_matched_by_name(rate, tmp_path):
    (tmp_path / "layout.csv").write_text("name,x,y\nd,5,5\nc,0,3\nb,1,0\na,0,0\n")
    positions = np.array([[0, 0], [1, 0], [0, 3], [5, 5]])
    _, text = rate(positions, "--source", str(tmp_path / "layout.csv"), names=tuple("abcd"))
    assert costs(text, "mds") == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("positions", "options", "cause"),
    [
        (SQUARE, "", "give its known layout"),
        (SQUARE, "--source 9x9", "100 signals but the layout has 81"),
        (SQUARE, "--source absent.csv", "cannot read"),
        (SQUARE, "--target 100", "no --target"),
        (SQUARE * np.nan, "--source 10x10", "placed none"),
        (SQUARE * 0, "--source 10x10", "coincide"),
    ],
)
def test_bad_input_gets_one_line(positions, options, cause, rate):
    status, text = rate(positions, *options.split())
    assert status == 2
    assert cause in text and text.count("\n") == 1


def test_jigsaw_learns_a_line_that_is_shown_beside_the_annealed_ones(tmp_path, capsys):
    assert main(["compare", "--out", str(tmp_path), "--jigsaw", "--restarts", "1"]) == 0
    text = capsys.readouterr().out
    order = json.loads((tmp_path / "others.json").read_text())[1]["order"]
    spearman, wiring = (formula(name, None, order, 10) for name in ("spearman", "wiring"))
    assert spearman > 0.5  # Chance is 0, and the best 0.708.
    assert wiring < 2000  # Chance is 6,060, and the best 914.
    assert costs(text, "wiring")[-1] == wiring
    assert "JIGSAW placed 100 of 100 signals" in text
    assert "| JIGSAW " in (tmp_path / "report.md").read_text()
