import numpy as np
import pytest
from annealing_tests.reference import formula, product
from scipy.spatial.distance import pdist, squareform

from annealing import InputError, Measure, grid, line, measure, pairs, score, score_positions, solve
from annealing.paper import CASES, LINE, MEASURES, SQUARE

each_measure = pytest.mark.parametrize("chosen", MEASURES, ids=lambda chosen: chosen.label)


@each_measure
@pytest.mark.parametrize(("width", "height"), [(10, 10), (7, 3)])
def test_cost_is_the_printed_formula(chosen, width, height):
    order = np.random.default_rng(0).permutation(width * height)
    expected = formula(chosen.name, chosen.sigma, order, width)
    assert score([chosen], order, grid(width, height)) == pytest.approx([expected], rel=1e-11)


@each_measure
def test_the_annealed_sum_differs_from_the_cost_by_a_constant(chosen):
    f, g = chosen.matrices(SQUARE, LINE)
    orders = [np.arange(100), np.random.default_rng(0).permutation(100)]
    costs = [formula(chosen.name, chosen.sigma, order, 10) for order in orders]
    sums = [product(f, g, order) for order in orders]
    assert np.diff(sums) == pytest.approx(np.diff(costs) * (-1 if chosen.maximise else 1))


def test_three_points_by_hand():
    chosen = [measure(name) for name in ("path", "wiring", "mds", "sammon", "spearman")]
    costs = score(chosen, [0, 1, 2], [[0, 0], [3, 0], [3, 4]])
    assert costs == pytest.approx([7, 2, 22, (4 / 3 + 9 / 4 + 9 / 5) / 12, np.sqrt(3) / 2])


def test_the_printed_mds_cost_is_beyond_its_formula_until_the_misprint_is_undone():
    case = next(case for case in CASES if case.measure.name == "mds")
    assert np.sum(pdist(SQUARE) ** 2 + pdist(LINE) ** 2) < float(case.printed)
    assert case.expected == pytest.approx(6352324.4)
    assert case.verdict(6352748.3) == "worse"


def test_a_turned_and_scaled_grid_keeps_its_ties_and_neighbours():
    turned = 0.1 * SQUARE @ np.array([[0.6, -0.8], [0.8, 0.6]]) + 7
    chosen, order = [measure("spearman"), measure("wiring")], np.arange(100)
    assert score(chosen, order, turned) == pytest.approx(score(chosen, order, SQUARE), rel=1e-12)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_neighbours_are_pairs_with_no_point_nearer_to_both(dims):
    points = np.random.default_rng(dims).normal(size=(60, dims))
    points[:25] += 30
    gaps = squareform(pdist(points))
    opposed = (np.maximum(gaps[:, None], gaps[None]) < gaps[..., None]).any(axis=2)
    assert np.array_equal(pairs.all_pairs(points).neighbours, ~opposed[np.triu_indices(60, 1)])


def test_sampled_scores_are_close_to_exact_ones(monkeypatch):
    rng = np.random.default_rng(0)
    layout = grid(40, 30)
    positions = layout + np.sin(layout[:, ::-1] / 6) + rng.normal(scale=0.2, size=layout.shape)
    positions[:10] = rng.uniform(0, 30, (10, 2))
    exact = score_positions(MEASURES, layout, positions)
    monkeypatch.setattr(pairs, "MAX_SOLVED", 100)
    sampled = score_positions(MEASURES, layout, positions)
    assert sampled != exact
    assert sampled == pytest.approx(exact, rel=0.05)


def test_a_large_map_is_scored_from_a_sample():
    width, height = 200, 100
    layout = grid(width, height)
    costs = score_positions([measure("wiring"), measure("mds")], layout, layout)
    assert costs == pytest.approx([2 * width * height - width - height, 0], rel=0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: measure("distortion", 0), "above zero"),
        (lambda: measure("inverted", -1), "above zero"),
        (lambda: measure("inverted", np.nan), "above zero"),
        (lambda: measure("inverted"), "needs a sigma"),
        (lambda: measure("mds", 2), "no sigma"),
        (lambda: measure("stress"), "unknown measure"),
        (lambda: solve(measure("inverted", 1), 1000 * SQUARE), "every map costs 0"),
        (lambda: solve(measure("mds"), grid(51, 50)), "too many points"),
        (lambda: grid(10**9, 10**9), "too many points"),
        (lambda: solve(measure("mds"), line(2)), "too few points"),
        (lambda: solve(measure("sammon"), [[0, 0], [1, 2], [3, 1], [1, 2]]), "1 and 3 .* coincide"),
        (lambda: solve(measure("sammon"), [0, 0.3, 0.1 + 0.2]), "1 and 2 .* coincide"),
        (lambda: solve(measure("mds"), [1, 1, 1]), "coincide"),
        (lambda: solve(measure("mds"), [0, 1, np.nan]), "NaN"),
        (lambda: solve(measure("mds"), [0, 1, 1e200]), "rescale"),
        (lambda: solve(measure("mds"), [[0, 1], [2], [3, 4]]), "different lengths"),
        (lambda: solve(measure("mds"), ["a", "b", "c"]), "real numbers"),
        (lambda: solve(measure("mds"), np.ones((4, 4, 2))), "one row a point"),
        (lambda: solve(measure("mds"), np.broadcast_to(0, (9, 10**9))), "too many numbers"),
        (lambda: solve(measure("mds"), SQUARE, line(99)), "one to one"),
        (lambda: solve(measure("spearman"), np.eye(3)), "all distances are equal"),
        (lambda: solve(Measure("mine", lambda p: [1], lambda p: p.distance), SQUARE), "each pair"),
        (lambda: score(MEASURES, [0, 1, 1], line(3)), "2 is missing"),
        (lambda: score(MEASURES, [0, 1], line(3)), "list of 3 points"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
