"""Process 2, and the verdict on its map."""

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from jigsaw_node.layout.descent import descend, lengths, patched
from jigsaw_node.layout.distances import AbCurve, distances, rank_distance
from jigsaw_node.layout.dyads import Dyads
from jigsaw_node.layout.pivots import pivot_paths
from jigsaw_node.layout.quality import SOUND, cracks, soundness
from jigsaw_node.layout.selection import curve_order
from jigsaw_node.layout.unfold import dyad_graph, unfold
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.scoring import neighbours_percent, shape_percent


def dyads_of(points):
    gap, partner = (x[:, 1:] for x in KDTree(points).query(points, 25))
    r = np.exp(-((gap / 8) ** 2)).astype(np.float32)
    return Dyads(partner.astype(np.int32), r, *[np.empty(0)] * 3, 0.0)


def jittered_grid(size, rng):
    points = pixel_grid(size).reshape(-1, 2)
    return points + rng.normal(0, 0.05, points.shape)


@pytest.mark.parametrize("middle", [(20, 15), (0, 0)])
def test_a_patch_is_laid_out_anew_inside_the_map_and_at_its_corner(middle):
    rng = np.random.default_rng(0)
    truth = jittered_grid((40, 30), rng)
    a, partner = (x[:, 1:] for x in KDTree(truth).query(truth, 13))
    who, positions = np.flatnonzero(np.hypot(*(truth - middle).T) < 8), 3 * truth
    positions[who] = rng.uniform(0, 90, (len(who), 2))
    found = patched(positions, who, partner, a, np.ones(a.shape, bool))
    assert np.linalg.norm(found / 3 - truth[who], axis=1).max() < 0.5


def test_a_group_with_one_sided_dyads_and_no_way_out_stays_near():
    positions = np.array([[0.0, 0], [1, 0], [2, 0], [3, 1], [4, 2], [5, 1]])
    partner, a = np.array([[1], [0], [1], [4], [5], [3]]), np.array([[1.0, 1, 1, 1, 3, 2]]).T
    found = patched(positions, np.arange(2, 6), partner, a, np.ones(a.shape, bool))
    assert np.abs(found - positions[2:]).max() < 4


def test_two_locators_move_by_equation_5():
    # g is 4 and a is 3, so with k = 1 each moves a quarter of the way to the other.
    moved = descend(
        np.array([[0.0], [4]]), np.array([[1], [0]]), np.full((2, 1), 3), np.ones((2, 1)), 1
    )
    assert moved.ravel() == pytest.approx([1, 3])


@pytest.mark.parametrize("dims", [1, 2, 3, 7])
def test_descent_matches_the_formula(dims):
    rng = np.random.default_rng(dims)
    x = rng.normal(size=(1500, dims))
    partner = (np.arange(1500)[:, None] + rng.integers(1, 1500, (1500, 9))) % 1500
    a, weight = rng.uniform(0.5, 2, (2, 1500, 9))
    apart = x[:, None] - x[partner]
    g = np.linalg.norm(apart, axis=2)
    h = -(weight / weight.sum(1, keepdims=True) * (1 - a / g))[..., None] * apart
    assert np.allclose(lengths(x, partner), g, atol=1e-5)
    assert np.allclose(descend(x, partner, a, weight, 1), x + h.sum(1), atol=1e-3)


@pytest.mark.parametrize("power", [1, 2])
def test_the_ab_curve_finds_its_exponent(power):
    a = rank_distance(np.arange(24), 2)
    r = np.tile(0.2 + 0.8 * np.exp(-((a / 9) ** power)), (50, 1))
    curve = AbCurve.fit(r, 0.2, 2)
    assert curve.mu == pytest.approx(0.8)
    assert curve.exponent == pytest.approx(1 / power, abs=0.02)
    assert np.std(curve.unscaled(1 - r[0]) / a * 9) < 0.01


def test_distances_know_each_dyad_from_both_ends():
    dyads = dyads_of(jittered_grid((20, 15), np.random.default_rng(0)))
    _, back = distances(dyads, 2)
    for i, row in enumerate(dyads.partner):
        assert list(back[i]) == [[*dyads.partner[j], i].index(i) for j in row]


@pytest.mark.parametrize("seed", range(3))
def test_false_dyads_do_not_fold_the_map(seed):
    rng = np.random.default_rng(seed)
    points = jittered_grid((70, 45), rng)
    dyads = dyads_of(points)
    one, other = rng.permutation(len(points))[:24].reshape(2, -1)
    dyads.partner[one, 1], dyads.partner[other, 1] = other, one
    positions = unfold(dyads.partner, *distances(dyads, 2), 8, 2, rng)
    assert np.isfinite(positions).mean() > 0.99
    assert shape_percent(positions, points) < 1.5
    assert neighbours_percent(positions, points) > 99


@pytest.mark.parametrize("count", [64, 1024, 3000])
def test_path_lengths_match_dijkstra(count):
    rng = np.random.default_rng(count)
    partner = dyads_of(rng.random((count, 2))).partner
    graph = dyad_graph(partner, rng.lognormal(size=partner.shape), np.ones(partner.shape, bool))
    pivots, paths = pivot_paths(graph, rng)
    assert len(set(pivots)) == len(pivots) >= 24
    assert np.allclose(paths, dijkstra(graph, indices=pivots))


def test_soundness_tells_a_map_from_a_fold_and_from_stripes():
    points = jittered_grid((60, 40), np.random.default_rng(0))
    partner = dyads_of(points).partner
    assert soundness(points, partner) > 0.99
    assert soundness(np.abs(points - [29.7, 0]), partner) < SOUND
    stripes = points * [1, 3.5]
    assert soundness(stripes, dyads_of(stripes).partner) < 0.2


def test_a_crack_is_measured_but_a_blind_patch_is_none():
    points = jittered_grid((60, 40), np.random.default_rng(0))
    opened = points + np.outer(points[:, 0] > 29.5, [6, 0])
    assert cracks(opened, dyads_of(points).partner[:, :4], 1) == pytest.approx(7 / 60, rel=0.1)
    assert cracks(opened, dyads_of(opened).partner[:, :4], 1) == 0


def test_the_curve_keeps_neighbours_close_and_the_unplaced_last():
    points = np.random.default_rng(0).permutation(pixel_grid((64, 64)).reshape(-1, 2))
    points[:5] = np.nan
    order = curve_order(points)
    assert sorted(order[-5:]) == [0, 1, 2, 3, 4]
    assert np.linalg.norm(np.diff(points[order[:-5]], axis=0), axis=1).mean() < 2
