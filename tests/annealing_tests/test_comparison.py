import json

import numpy as np
import pytest
from annealing_tests.reference import BEST_KNOWN, formula
from matplotlib.image import imread

from annealing import Solution, annealer, comparison, elastic_net, measure, score
from annealing.cli import main
from annealing.comparison import ELASTIC_NET, Experiment
from annealing.paper import MEASURES, SQUARE
from annealing.tables import findings


@pytest.fixture
def stop_at_the_best(monkeypatch):
    """Leave out the runs after one that has the best known cost, since the cheapest is kept."""
    agreed, solve = annealer._agreed, comparison.solve

    def solve_until_best(chosen, *arguments):
        def is_enough(runs):
            cost = formula(chosen.name, chosen.sigma, runs[-1].order, 10)
            return is_best_known(chosen.name, chosen.sigma, cost) or agreed(runs)

        monkeypatch.setattr(annealer, "_agreed", is_enough)
        return solve(chosen, *arguments)

    monkeypatch.setattr(comparison, "solve", solve_until_best)


def is_best_known(name, sigma, cost):
    best = BEST_KNOWN[name, sigma]
    if name == "distortion" and sigma in (2, 4):
        return cost <= 1.01 * float(best)
    return f"{cost:.{len(best.partition('.')[2])}f}" == best


def test_the_default_run_reaches_every_best_known_cost(stop_at_the_best, tmp_path, capsys):
    assert main(["compare", "--out", str(tmp_path)]) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert [(result["measure"], result["sigma"]) for result in results] == list(BEST_KNOWN)
    for result, (name, sigma) in zip(results, BEST_KNOWN, strict=True):
        assert sorted(result["order"]) == list(range(100))
        assert result["cost"] == pytest.approx(formula(name, sigma, result["order"], 10))
        assert is_best_known(name, sigma, result["cost"])

    printed, report = capsys.readouterr(), (tmp_path / "report.md").read_text()
    assert "inverted 4" in printed.err
    for text in (printed.out, report):
        assert "Better than the printed cost on 7 of 13" in text
        assert "Equal to the printed cost on 6 of 13: mds" in text
        assert "the elastic net is worse on every measure" in text
        assert "elastic net map (no class) falls least short under distortion 1 (class 2)" in text
    assert [report.count(f"| class {index} ") for index in "1234"] == [3, 3, 2, 3]
    for name in ("figure2", "figure3", "figure4", "figure5", "classes", "scores"):
        assert f"({name}.png)" in report
        assert imread(tmp_path / f"{name}.png")[..., :3].std() > 0.05

    assert main(["score", str(tmp_path / "results.json"), "--measure", "wiring"]) == 0
    assert " 914 |" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(3))
def test_the_elastic_net_finds_a_short_line_that_is_best_on_no_measure(seed):
    order = elastic_net(SQUARE, seed)
    assert score([measure("path")], order, SQUARE)[0] < 104
    for (name, sigma), best in BEST_KNOWN.items():
        cost = formula(name, sigma, order, 10)
        assert cost < float(best) if name == "spearman" else cost > float(best)


def test_the_elastic_net_follows_a_curve():
    angles = np.random.default_rng(0).permutation(np.linspace(0, 4, 40))
    order = elastic_net(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert np.abs(np.diff(angles[order])) == pytest.approx(4 / 39)


def comparison_of(order, others):
    costs = score(MEASURES, order, SQUARE)
    solutions = [Solution(m, order, cost) for m, cost in zip(MEASURES, costs, strict=True)]
    return Experiment(solutions, others)


def test_a_poor_run_is_reported_as_poor():
    said = " ".join(findings(comparison_of(np.arange(100), {ELASTIC_NET: elastic_net(SQUARE)})))
    assert "Worse than the printed cost on 13 of 13" in said
    assert "Against the paper's claim, the elastic net is no worse on: path" in said


def test_shortfalls_run_from_the_best_to_chance():
    rng = np.random.default_rng(0)
    shuffles = {str(index): rng.permutation(100) for index in range(30)}
    shortfalls = comparison_of(np.arange(100), shuffles).shortfalls
    assert shortfalls["mds"] == pytest.approx(np.zeros(13))
    assert np.mean([shortfalls[name] for name in shuffles], axis=0) == pytest.approx(100, abs=5)
