"""The lens's kernels, against NumPy, SciPy and finite differences."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.special import sh_jacobi

from jigsaw_node.bundle.camera_model import (
    ALPHA,
    ASPECT,
    CENTRE,
    FOCAL,
    KNOTS,
    RADIAL,
    READOUT,
    CameraModel,
)
from jigsaw_node.numerics.geometry import angles_deg


@pytest.fixture(params=range(5))
def lens(request):
    """A model, parameters from a pinhole to a fisheye, and points all over its picture."""
    rng = np.random.default_rng(request.param)
    model = CameraModel(tuple(rng.integers(100, 700, 2)), int(rng.integers(3, 7)))
    parameters = model.plain(30 + 17 * request.param, 0.15 * request.param)
    parameters[ASPECT:READOUT] += rng.normal(0, 0.01, READOUT - ASPECT)
    parameters[KNOTS:] = rng.normal(0, 0.005, model.count - KNOTS)
    return model, parameters, rng.uniform(-0.95, 0.95, (60, 2)) * model.grid[:2]


def naive_core(parameters, rays):
    z, length = rays[:, 2:], np.linalg.norm(rays, axis=1, keepdims=True)
    plane = np.exp(parameters[FOCAL]) * rays[:, :2] / (z + parameters[ALPHA] * (length - z))
    squares = (plane**2).sum(1, keepdims=True)
    gain = 1 + sum(
        k * sh_jacobi(degree, 3, 2)(squares)
        for degree, k in enumerate(parameters[RADIAL:READOUT], 2)
    )
    return plane * gain * [1, np.exp(parameters[ASPECT])] + parameters[CENTRE : CENTRE + 2]


def naive_spline(model, parameters, points):
    side = model.cells + 3
    basis = BSpline(np.arange(-3.0, side + 1), np.eye(side), 3)
    across, down = basis((points / model.grid[:2] + 1).T * model.cells / 2)
    return np.einsum("nj,ni,jik->nk", down, across, parameters[KNOTS:].reshape(side, side, 2))


def test_the_projection_is_that_of_its_formula(lens):
    model, parameters, points = lens
    rays = model.unproject(parameters, points) * np.linspace(0.1, 9, len(points))[:, None]
    found = model.project(parameters, rays)[0]
    expected = naive_core(parameters, rays) + naive_spline(model, parameters, found)
    assert found == pytest.approx(expected, abs=1e-9)


def test_unprojecting_is_undone_by_projecting(lens):
    model, parameters, points = lens
    rays = model.unproject(parameters, points)
    assert np.linalg.norm(rays, axis=1) == pytest.approx(1)
    assert model.project(parameters, rays)[0] == pytest.approx(points, abs=1e-5)


def test_the_derivatives_are_the_slopes(lens):
    model, parameters, points = lens
    rays = model.unproject(parameters, points)
    slopes = model.project(parameters, rays)[1]
    for column, step in enumerate(1e-6 * np.eye(3 + model.count)):
        ahead, behind = (model.project(parameters + x[3:], rays + x[:3])[0] for x in (step, -step))
        assert np.allclose(slopes[..., column], (ahead - behind) / 2e-6, atol=1e-6), column


@pytest.mark.parametrize(("corner_deg", "alpha"), [(40, 0), (42, 0.2), (110, 0.6)])
def test_a_plain_lens_sees_so_far_in_its_corners(corner_deg, alpha):
    model = CameraModel((160, 120))
    points = model.normalised(np.array([[-0.5, -0.5], [79.5, 59.5]]))
    assert angles_deg(*model.unproject(model.plain(corner_deg, alpha), points)) == pytest.approx(
        corner_deg
    )


def test_what_is_behind_a_pinhole_has_no_point():
    model = CameraModel((160, 120))
    assert np.isnan(model.project(model.plain(40, 0), np.array([[0.1, 0, -1]]))[0]).all()
