"""The wide-angle models of Kalibr and COLMAP that OpenCV lacks.

Each function takes the model's parameters, in Kalibr's order, and (n, 2) points, which are pixels
less the centre and over the focal length. It returns (n, 3) directions, NaN beyond the model.
"""

from dataclasses import dataclass

import numpy as np

from ..model.lens import Lens
from ..numerics.geometry import angles_deg, from_equidistant, unit


def unified(xi: float, points: np.ndarray) -> np.ndarray:
    """Mei and Rives's model, Kalibr's `omni`."""
    return _onto_sphere(xi, np.c_[points, np.ones(len(points))])


def extended_unified(alpha: float, beta: float, points: np.ndarray) -> np.ndarray:
    """Khomutenko, Garcia and Martinet's model, Kalibr's `eucm`."""
    squared = beta * (points**2).sum(1)
    root = np.sqrt(1 - (2 * alpha - 1) * squared)
    return np.c_[points, (1 - alpha**2 * squared) / (alpha * root + 1 - alpha)]


def double_sphere(xi: float, alpha: float, points: np.ndarray) -> np.ndarray:
    """Usenko, Demmel and Cremers's model, Kalibr's `ds`."""
    return _onto_sphere(xi, extended_unified(alpha, 1, points))


def field_of_view(omega: float, points: np.ndarray) -> np.ndarray:
    """Devernay and Faugeras's model, `fov`."""
    angle = omega * np.hypot(*points.T)
    gain = np.sinc(angle / np.pi) * np.cos(omega / 2) / np.sinc(omega / (2 * np.pi))
    return np.c_[points * gain[:, None], np.cos(angle)]


def _onto_sphere(xi: float, directions: np.ndarray) -> np.ndarray:
    """Where lines from (0, 0, -xi) leave the unit sphere."""
    directions = unit(directions)
    cosine = directions[:, 2:]
    return directions * (xi * cosine + np.sqrt(1 - xi**2 * (1 - cosine**2))) - [0, 0, xi]


@dataclass(frozen=True)
class WideFit:
    """`intrinsics` are as Kalibr lists them. `residual_deg` is from the lens that was fitted."""

    model: str
    intrinsics: list[float]
    residual_deg: float


def fit_wide(lens: Lens, widest: float) -> WideFit:
    """The `ds` or `eucm` that is nearest to a fisheye, out to `widest` radians from its axis."""
    from scipy.optimize import least_squares

    angles = widest * np.sqrt(np.linspace(0.002, 1, 100))  # Even over the image's area.
    rays = from_equidistant(np.c_[angles, 0 * angles])
    points = (lens.project(rays) - lens.centre) / lens.focal
    sine, cosine = rays[:, 0], rays[:, 2]

    def radii(alpha: float, beta: float, depth: np.ndarray) -> np.ndarray:
        return sine / (alpha * np.sqrt(beta * sine**2 + depth**2) + (1 - alpha) * depth)

    models = {  # The radii, the reverse, a start, and Kalibr's bounds.
        "eucm": (lambda a, b: radii(a, b, cosine), extended_unified, [0.6, 1], [0, 0], [1, 9]),
        "ds": (lambda x, a: radii(a, 1, cosine + x), double_sphere, [-0.2, 0.6], [-1, 0], [1, 1]),
    }
    fits = []
    for model, (forward, lift, start, low, high) in models.items():
        *shape, zoom = least_squares(
            lambda x, forward=forward: x[2] * forward(*x[:2]) - points[:, 0],
            [*start, 1],
            bounds=([*low, 0], [*high, 9]),
        ).x.tolist()
        with np.errstate(invalid="ignore"):
            residuals = angles_deg(unit(lift(shape[0], shape[1], points / zoom)), rays)
        intrinsics = [*shape, *(zoom * lens.focal).tolist(), *lens.centre.tolist()]
        fits.append(WideFit(model, intrinsics, float(np.nanmean(residuals))))
    return min(fits, key=lambda fit: fit.residual_deg)
