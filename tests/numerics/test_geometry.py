"""Rotations and projections, against SciPy."""

from itertools import accumulate

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jigsaw_node.numerics import geometry


@pytest.mark.parametrize("size", [0, 1e-9, 0.01, 1.7])
def test_rotation_vectors_and_matrices_are_scipys(size):
    vectors = np.random.default_rng(0).uniform(-size, size, (50, 3))
    matrices = geometry.rotation_matrices(vectors)
    assert matrices == pytest.approx(Rotation.from_rotvec(vectors).as_matrix(), abs=1e-12)
    assert geometry.rotation_vectors(matrices) == pytest.approx(vectors, abs=1e-12)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 33])
def test_a_chain_is_the_running_product(count):
    steps = geometry.rotation_matrices(np.random.default_rng(count).normal(size=(count, 3)))
    expected = np.array(list(accumulate(steps, np.matmul, initial=np.eye(3))))
    assert geometry.chain(steps) == pytest.approx(expected)


def test_procrustes_gives_a_mirror_only_when_it_may():
    points = np.random.default_rng(0).normal(size=(30, 3))
    mirror = -Rotation.from_rotvec([0.3, -1, 2]).as_matrix()
    assert geometry.procrustes(points, points @ mirror.T, mirror=True) == pytest.approx(mirror)
    assert np.linalg.det(geometry.procrustes(points, points @ mirror.T)) == pytest.approx(1)


def test_the_equidistant_projection_keeps_the_angle_from_z_and_can_be_undone():
    rays = geometry.unit(np.r_[np.random.default_rng(0).normal(size=(50, 3)), [[0, 0, 1]]])
    points = geometry.to_equidistant(rays)
    assert np.degrees(np.hypot(*points.T)) == pytest.approx(geometry.angles_deg(rays, rays[-1]))
    assert geometry.from_equidistant(points) == pytest.approx(rays)
