import itertools
import threading

import numpy as np
import pytest
from annealing_tests.reference import formula, product, symmetric
from scipy.linalg import toeplitz

from annealing import InputError, Measure, Search, anneal, grid, kernels, line, measure, solve
from annealing.annealer import make_landscape
from annealing.paper import LINE, MEASURES, SQUARE


def banded(count, reach, rng):
    return toeplitz(np.r_[0, rng.normal(size=reach), np.zeros(count - reach - 1)])


@pytest.mark.parametrize("reach", [1, 2, 5, 13])
def test_every_delta_is_the_change_in_the_full_cost(reach):
    rng = np.random.default_rng(reach)
    f, even = symmetric(14, rng), banded(14, reach, rng)
    uneven = even * symmetric(14, rng)
    order = rng.permutation(14).astype(np.uint32)
    for p, q in itertools.combinations(range(14), 2):
        swapped, turned = order.copy(), order.copy()
        swapped[[p, q]] = order[[q, p]]
        turned[p : q + 1] = order[p : q + 1][::-1]
        change = pytest.approx(product(f, uneven, swapped) - product(f, uneven, order))
        assert kernels.swap_delta(f, uneven, reach, order, p, q) == change
        assert kernels.arranged_swap_delta(f.take(order, 1), uneven, order, p, q) == change
        change = pytest.approx(product(f, even, turned) - product(f, even, order))
        assert kernels.reversal_delta(f, even, reach, order, p, q) == change


@pytest.mark.parametrize("target", [LINE, grid(20, 5)], ids=["line", "grid"])
@pytest.mark.parametrize("chosen", MEASURES, ids=lambda chosen: chosen.label)
def test_a_walk_keeps_its_best_map_and_its_running_cost(chosen, target):
    landscape = make_landscape(*chosen.matrices(SQUARE, target), guided=True)
    walk = landscape.start(np.random.default_rng(0))
    for temperature in (0.01, 10.0):
        kernels.hold(landscape, walk, temperature, 3000, 3000, 0.0)
    now, best = (product(landscape.f, landscape.g, order) for order in (walk.order, walk.best))
    assert sorted(walk.order) == sorted(walk.best) == list(range(100))
    assert now > best
    assert walk.excess[0] == pytest.approx(now - best)


def test_random_swaps_visit_maps_by_the_boltzmann_law():
    rng = np.random.default_rng(1)
    landscape = make_landscape(symmetric(4, rng), symmetric(4, rng), guided=False)
    walk, visits = landscape.start(rng), dict.fromkeys(itertools.permutations(range(4)), 0)
    for _ in range(10_000):
        kernels.hold(landscape, walk, 0.5, 15, 15, 0.0)
        visits[tuple(walk.order)] += 1
    odds = np.exp([-product(landscape.f, landscape.g, order) / 0.5 for order in visits])
    assert np.array(list(visits.values())) / 10_000 == pytest.approx(odds / odds.sum(), abs=0.015)


@pytest.mark.parametrize("chosen", MEASURES, ids=lambda chosen: chosen.label)
def test_tiny_squares_match_exhaustive_search(chosen):
    orders = itertools.permutations(range(6))
    costs = [formula(chosen.name, chosen.sigma, order, 3) for order in orders]
    best = max(costs) if chosen.maximise else min(costs)
    assert solve(chosen, grid(3, 2)).cost == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize(("seed", "count"), list(enumerate([3, 4, 7, 8, 8])))
def test_any_matrices_match_exhaustive_search(seed, count):
    rng = np.random.default_rng(seed)
    f, g = symmetric(count, rng), banded(count, 2, rng) if seed % 2 else symmetric(count, rng)
    orders = np.array(list(itertools.permutations(range(count))))
    best = np.min(np.sum(f[orders[:, :, None], orders[:, None]] * g, axis=(1, 2))) / 2
    found = anneal(f + np.eye(count), g + np.eye(count))
    assert found.cost == pytest.approx(best) == product(f, g, found.order)


def test_the_papers_schedule_stops_by_its_own_rule_and_finds_the_best(monkeypatch):
    stages = []

    def spy(landscape, walk, temperature, *limits):
        counts = kernels.hold(landscape, walk, temperature, *limits)
        stages.append((temperature, *counts))
        assert landscape.odds[0] == 1
        return counts

    best = solve(measure("mds"), grid(4, 4)).cost
    monkeypatch.setattr("annealing.annealer.hold", spy)
    assert solve(measure("mds"), grid(4, 4), search=Search("paper")).cost == pytest.approx(best)
    temperature, tried, accepted = np.transpose(stages)
    assert temperature[1:] / temperature[:-1] == pytest.approx(0.998)
    assert ((tried == 10_000) | (accepted == 1_000)).all()
    assert accepted[0] == 1_000 and accepted[:-1].all() and accepted[-1] == 0


def test_the_seed_alone_decides_the_map():
    searches = Search(seed=3, threads=1), Search(seed=3, threads=2), Search(seed=4)
    one, two, other = (solve(measure("path"), grid(6, 6), search=s).order for s in searches)
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


def test_a_users_measure_recovers_shuffled_points():
    shuffled = np.random.default_rng(0).permutation(grid(6, 5))
    mine = Measure("mine", lambda p: np.log(p.distance), lambda p: p.distance, maximise=True)
    placed = shuffled[solve(mine, shuffled, grid(6, 5)).order]
    assert np.array_equal(np.abs(placed - placed[0]), grid(6, 5))


def test_a_problem_with_nothing_to_gain_ends():
    assert anneal(np.zeros((5, 5)), np.ones((5, 5))).cost == 0
    assert anneal(np.full((9, 9), 0.1), np.abs(line(9) - line(9).T)).cost == pytest.approx(12)


def test_an_interrupt_leaves_no_run_behind():
    def interrupt(done):
        if done:
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        solve(measure("wiring"), SQUARE, search=Search(restarts=10_000), progress=interrupt)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: anneal(np.triu(np.ones((4, 4))), np.ones((4, 4))), "F must be symmetric"),
        (lambda: anneal(np.ones((4, 4)), np.ones((4, 3))), "G must be a square"),
        (lambda: anneal(np.ones((4, 4)), np.ones((5, 5))), "4 rows but G has 5"),
        (lambda: anneal(np.full((4, 4), np.inf), np.ones((4, 4))), "infinity"),
        (lambda: Search("slow"), "fast or paper"),
        (lambda: Search(seed=-1), "seed"),
        (lambda: Search(restarts=0), "restarts"),
        (lambda: Search(threads=0), "threads"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
