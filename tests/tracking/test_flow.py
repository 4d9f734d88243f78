"""The smooth motion of a whole picture."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jigsaw_node.numerics.geometry import from_equidistant, to_equidistant
from jigsaw_node.tracking.flow import FROM_REST, STILL, fit_flow, turn_flows


def test_a_turn_gives_its_own_flow_whatever_is_unseen():
    before = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    turn = Rotation.from_rotvec([0.05, -0.08, 0.1])
    after = to_equidistant(turn.apply(from_equidistant(before * 0.5))) / 0.5
    seen = np.where(np.arange(60)[:, None] < 20, [before, after], np.nan)
    (flow,) = turn_flows(seen[:1], seen[1:], np.ones(2), 0.5)
    moved = [np.polynomial.polynomial.polyval2d(*before.T, axis) for axis in flow]
    assert np.abs(np.transpose(moved) - (after - before)).max() < 1e-4


def test_a_flow_is_found_among_outliers():
    rng = np.random.default_rng(0)
    before = rng.uniform(-1, 1, (100, 2))
    after = before + [0.1, -0.05] + np.c_[0.02 * before[:, 1], 0.01 * before[:, 0] ** 2]
    after[:20] += rng.normal(0, 0.2, (20, 2))
    flow, miss = fit_flow(before, after, STILL, FROM_REST, 1e-4)
    assert (flow[0, 0, 0], flow[0, 0, 1], flow[1, 2, 0]) == pytest.approx(
        (0.1, 0.02, 0.01), abs=5e-4
    )
    assert miss[20:].max() < 1e-3 < miss[:20].min()
