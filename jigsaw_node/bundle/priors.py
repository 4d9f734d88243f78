"""What is expected of a rig before any motion, and which expectations the evidence overrules."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

import numpy as np

from ..numerics.geometry import pixel_grid
from .camera_model import (
    ASPECT,
    CENTRE,
    DELAY,
    KNOTS,
    POSITION,
    RADIAL,
    READOUT,
    ROTATION,
    CameraModel,
)
from .solver import Gaussian

# The angle from the axis to a corner of the lens to set out from.
USUAL_CORNER_DEG = 42
# Standard deviations of a lens's focal length, aspect, centre, alpha, k2 to k4, and readout along x
# and y. Nearly every sensor has square pixels and is read by rows, though a video may be turned.
LENS_SIGMAS = np.array([0.7, 0.002, 0.03, 0.03, 0.4, 0.03, 0.01, 0.005, 0.005, 0.04])
# The same for a camera's rotation, position and delay in its rig, about a first guess.
MOUNT_SIGMAS = np.array([0.3, 0.3, 0.3, 1, 1, 1, 0.05])
# The standard deviations that evidence may widen the aspect, k2 to k4, and the spline to. A car's
# motion could never show that it should.
WIDER = ({ASPECT: 0.3}, {RADIAL: 0.2, RADIAL + 1: 0.2, RADIAL + 2: 0.2})
BENDS = (0.003, 0.03, 0.2)
# Under a spline that bends this much, the core is held: the two could stand in for each other.
HELD = {ASPECT: 0.3} | dict.fromkeys((CENTRE, CENTRE + 1, RADIAL, RADIAL + 1, RADIAL + 2), 0.003)
# A spline is a sum of waves. Each has a width, as a share of the picture's, and a relative size.
LENS_SPECTRUM = ((0.5, 1.0), (0.18, 0.14), (0.01, 0.01))
# The log of the odds against a wider prior.
OCCAM = 40.0


@dataclass(frozen=True)
class Prior:
    """Row c of each array belongs to camera c.

    Attributes:
        mean: (C, count) parameters.
        sigmas: (C, KNOTS) standard deviations, 0 for a parameter that is held.
        bends: (C,) the spline's, 0 for none.
        baseline: (C, 3) direction along which positions are held, to fix the rig's scale.
    """

    mean: np.ndarray
    sigmas: np.ndarray
    bends: np.ndarray
    baseline: np.ndarray

    @classmethod
    def single(cls, parameters: np.ndarray) -> "Prior":
        sigmas = np.pad(LENS_SIGMAS, (0, KNOTS - ROTATION))
        return cls(parameters[None], sigmas[None], np.zeros(1), np.zeros((1, 3)))

    @classmethod
    def usual(cls, model: CameraModel) -> "Prior":
        """About a webcam's lens, with a slight barrel."""
        return cls.single(model.plain(USUAL_CORNER_DEG, alpha=0.2))

    @classmethod
    def joined(cls, priors: list["Prior"], mounts: np.ndarray) -> "Prior":
        """Of single cameras as a rig, the first at its origin. `mounts` is (C, 7)."""
        mean, sigmas = np.vstack([x.mean for x in priors]), np.vstack([x.sigmas for x in priors])
        mean[:, ROTATION:KNOTS], sigmas[1:, ROTATION:] = mounts, MOUNT_SIGMAS
        return cls(mean, sigmas, np.hstack([x.bends for x in priors]), np.zeros((len(priors), 3)))

    @property
    def width(self) -> int:
        """How many of each camera's first parameters need adjusting. A slight spline is so
        nearly linear that the evidence alone settles it."""
        if self.bends.max() > BENDS[0]:
            return self.mean.shape[1]
        return KNOTS if len(self.mean) > 1 else ROTATION

    @cached_property
    def free(self) -> np.ndarray:
        """Indices among the flattened parameters."""
        knots = np.repeat(self.bends[:, None], self.mean.shape[1] - KNOTS, 1)
        return np.flatnonzero(np.hstack([self.sigmas, knots]))

    @cached_property
    def gaussian(self) -> Gaussian:
        """A parameter that is held has a standard deviation of a millionth."""
        count = self.mean.shape[1]
        sigmas = np.pad(self.sigmas, ((0, 0), (0, count - KNOTS)))
        information = np.diag(np.maximum(sigmas.ravel(), 1e-6) ** -2)
        for camera, (bend, along) in enumerate(zip(self.bends, self.baseline, strict=True)):
            own = information[camera * count :, camera * count :][:count, :count]
            own[POSITION : POSITION + 3, POSITION : POSITION + 3] += 1e8 * np.outer(along, along)
            if bend:
                own[KNOTS:, KNOTS:] = stiffness(count, LENS_SPECTRUM) / bend**2
        return Gaussian(information, information @ self.mean.ravel())

    def posterior(self, evidence: Gaussian) -> "Posterior":
        free, mean = self.free, self.mean.ravel().copy()
        among = np.ix_(free, free)
        own = self.gaussian.information[among]
        gradient = evidence.vector[free] - evidence.information[free] @ mean
        covariance = np.linalg.inv(own + evidence.information[among])
        step = covariance @ gradient
        mean[free] += step
        odds = (gradient @ step + np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(own)[1]) / 2
        return Posterior(mean.reshape(self.mean.shape), covariance, free, odds)

    def widened(self, evidence: Gaussian) -> "Prior":
        """With the aspect and the spline of each camera as free as the evidence clearly needs."""
        best, odds = self, self.posterior(evidence).log_odds
        for camera in range(len(self.mean)):
            for sigmas, bend in zip((*WIDER, {}, HELD, HELD), (0, 0, *BENDS), strict=True):
                if best.bends[camera] > max(bend, BENDS[0]):
                    continue
                wider = best._with(camera, sigmas, bend)
                better = odds if wider is best else wider.posterior(evidence).log_odds
                if better > odds + OCCAM:
                    best, odds = wider, better
        return best

    @cached_property
    def suppler(self) -> "Prior":
        """With every lens free to be a little irregular, as real ones are."""
        return reduce(
            lambda prior, k: prior._with(k, WIDER[1], BENDS[0]), range(len(self.mean)), self
        )

    @cached_property
    def stretchable(self) -> "Prior":
        """With the first camera's pixels free to be far from square."""
        return self._with(0, WIDER[0], 0)

    def _with(self, camera: int, wider: dict[int, float], bend: float) -> "Prior":
        sigmas, bends = self.sigmas.copy(), self.bends.copy()
        sigmas[camera, list(wider)], bends[camera] = list(wider.values()), max(bends[camera], bend)
        same = (sigmas == self.sigmas).all() and (bends == self.bends).all()
        return self if same else replace(self, sigmas=sigmas, bends=bends)

    def for_canvas(self, bend: float = BENDS[0]) -> "Prior":
        """A picture that is drawn through a learned layout has no rows, and no shape to expect."""
        return self._with(0, WIDER[0] | WIDER[1] | {READOUT: LENS_SIGMAS[READOUT + 1]}, bend)

    def with_positions(self, positions: np.ndarray | None) -> "Prior":
        """With cameras about at (C, 3) `positions`, the farthest of which keeps its distance; or
        for None, all held at the origin."""
        mean, sigmas, baseline = self.mean.copy(), self.sigmas.copy(), 0 * self.baseline
        mean[:, POSITION:DELAY] = 0 if positions is None else positions
        sigmas[:, POSITION:DELAY] = 0
        if positions is not None:
            lengths = np.linalg.norm(positions, axis=1)
            sigmas[1:, POSITION:DELAY] = lengths.max()
            baseline[lengths.argmax()] = positions[lengths.argmax()] / lengths.max() ** 2
        return replace(self, mean=mean, sigmas=sigmas, baseline=baseline)

    def camera(self, index: int) -> "Prior":
        """One camera's by itself."""
        mean, sigmas = self.mean[[index]], self.sigmas[[index]]
        mean[:, ROTATION:KNOTS] = sigmas[:, ROTATION:] = 0
        return Prior(mean, sigmas, self.bends[[index]], np.zeros((1, 3)))


@dataclass(frozen=True)
class Posterior:
    """(C, count) `parameters`, the `covariance` of those that are `free`, and the log of the
    evidence's marginal likelihood."""

    parameters: np.ndarray
    covariance: np.ndarray
    free: np.ndarray
    log_odds: float

    @property
    def sigmas(self) -> np.ndarray:
        """(C, count) standard errors, 0 for what is held."""
        sigmas = np.zeros(self.parameters.shape)
        sigmas.flat[self.free] = np.sqrt(self.covariance.diagonal())
        return sigmas

    def pull(self, evidence: Gaussian) -> np.ndarray:
        """How the flattened parameters would move if a part of the `evidence` counted twice."""
        gradient = evidence.vector - evidence.information @ self.parameters.ravel()
        step = np.zeros(self.parameters.size)
        step[self.free] = self.covariance @ gradient[self.free]
        return step


@cache
def stiffness(count: int, spectrum: tuple[tuple[float, float], ...]) -> np.ndarray:
    """The inverse covariance of the knots among `count` parameters. It leaves scale to the core
    and roll to the trajectory, or the fit would drift between them."""
    side = round(np.sqrt((count - KNOTS) / 2))
    knots = pixel_grid((side, side)).reshape(-1, 2) / (side - 3)
    apart = np.square(knots[:, None] - knots).sum(2)
    covariance = sum(size**2 * np.exp(-apart / (2 * width**2)) for width, size in spectrum)
    x, y = (knots - knots.mean(0)).T
    linear = np.array([(x, 0 * x), (0 * y, y), (-y, x)]).swapaxes(1, 2).reshape(3, -1)
    return (
        np.kron(np.linalg.inv(covariance), np.eye(2))
        + 100 / spectrum[0][1] ** 2 * linear.T @ linear
    )
