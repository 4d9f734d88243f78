"""What footage says about a rig, as Gaussians that add up, and whether its parts agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from .camera_model import KNOTS, POSITION, RADIAL, ROTATION
from .priors import Posterior, Prior
from .solver import UNDAMPED, Gaussian, Linearised, Rig, Segment

# A track's errors are far from independent, so its observations are worth this many times less
# than the textbook says. Disagreement between stretches of footage then corrects that guess.
CORRELATED = 25.0


def evidence_of(segment: Segment, rig: Rig, width: int | None = None) -> Gaussian:
    """The segment's cost near `rig`, with its trajectory and landmarks marginalised out. It is
    silent on all but the first `width` parameters of each camera."""
    width, size = width or rig.parameters.shape[1], rig.parameters.size
    reduced = Linearised.at(segment, rig, width).reduced(UNDAMPED)[0] / CORRELATED
    information, gradient, own = np.zeros((size, size)), np.zeros(size), rig.columns(width)
    information[np.ix_(own, own)], gradient[own] = reduced[:, :-1], reduced[:, -1]
    return Gaussian(information, information @ rig.parameters.ravel() - gradient)


def total(parts: Sequence[Gaussian]) -> Gaussian:
    return reduce(add, parts)


@dataclass(frozen=True)
class Disagreement:
    """Between two bodies of evidence, about focal lengths, centres, distortion and mountings.

    Attributes:
        chi_square, freedom: The squared Mahalanobis distance, and what it would be by chance.
        older, newer: The posterior of each alone.
    """

    chi_square: float
    freedom: float
    older: Posterior
    newer: Posterior

    @property
    def change(self) -> np.ndarray:
        """(C, KNOTS) from the older parameters to the newer, without the spline's."""
        return (self.newer.parameters - self.older.parameters)[:, :KNOTS]

    @property
    def excess(self) -> float:
        """Beyond what chance often gives, since the noise itself varies from block to block."""
        return self.chi_square - 2 * self.freedom

    @classmethod
    def between(
        cls, older: Gaussian, newer: Gaussian, prior: Prior, metric: np.ndarray
    ) -> "Disagreement":
        """`prior` is centred on the best guess, so that what neither can tell does not count.
        A change x of the parameters with x @ metric @ x = 1 could come of bias alone."""
        one, other = prior.posterior(older), prior.posterior(newer)
        kinds = prior.free % prior.mean.shape[1]
        tested = (kinds < RADIAL) | ((kinds >= ROTATION) & (kinds < POSITION))
        among, columns = np.ix_(tested, tested), prior.free[tested]
        apart = (other.parameters - one.parameters).ravel()[columns]
        covariances = one.covariance[among], other.covariance[among]
        floor = np.linalg.inv(metric[np.ix_(columns, columns)] + 1e-3 * np.eye(len(columns)))
        inverse = np.linalg.inv(add(*covariances) + floor)
        own = prior.gaussian.information[np.ix_(columns, columns)]
        noise = sum(each - each @ own @ each for each in covariances)
        return cls(float(apart @ inverse @ apart), float(np.vdot(inverse, noise)), one, other)
