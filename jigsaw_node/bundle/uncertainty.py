"""From the covariance of the parameters to the error of each ray."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..numerics.geometry import angles_deg, procrustes, unit
from .camera_model import ASPECT, CENTRE, FOCAL, POSITION, READOUT, ROTATION
from .priors import Posterior
from .solver import Rig

# The mean length of an error whose mean square is 1, between one dimension's 0.8 and two's 0.89.
MEAN_LENGTH = 0.85


def rays_of(rig: Rig, points: Sequence[np.ndarray]) -> np.ndarray:
    """The rays of each camera's (n, 2) `points`, one camera after another, in the rig's axes."""
    cameras = zip(rig.models, rig.parameters, points, rig.mounts, strict=True)
    return np.vstack([model.unproject(own, some) @ mount.T for model, own, some, mount in cameras])


def deviation_deg(one: np.ndarray, other: np.ndarray) -> float:
    """The mean angle between two sets of rays, after the best rotation."""
    both = np.isfinite(one[:, 2] + other[:, 2])
    one, other = one[both], other[both]
    return float(angles_deg(one @ procrustes(one, other).T, other).mean()) if len(one) else np.inf


class Sensitivity:
    """How the rays of each camera's `points` change with the parameters. A rotation of them all
    is no error, and is taken out: the best one for these points, or for those of `like`.

    Attributes:
        rays: As `rays_of` gives them.
        spread_deg: Their mean angle from their own camera's middle.
    """

    def __init__(
        self, rig: Rig, points: Sequence[np.ndarray], like: "Sensitivity | None" = None
    ) -> None:
        self.rays, self._count = rays_of(rig, points), rig.parameters.shape[1]
        self._known = np.isfinite(self.rays[:, 2])
        rays, slopes = self.rays[self._known], np.zeros((self._known.sum(), 3, rig.parameters.size))
        cameras = np.repeat(np.arange(len(points)), [len(own) for own in points])[self._known]
        turning, spreads, self._pixels = -np.cross(np.eye(3), rays[:, None]), [], []
        for camera, (model, mount) in enumerate(zip(rig.models, rig.mounts, strict=True)):
            own = cameras == camera
            by_all = model.project(rig.parameters[camera], rays[own] @ mount)[1]
            by_ray, back = by_all[..., :3], by_all[..., :3].swapaxes(1, 2)
            block = (
                -mount @ back @ np.linalg.inv(by_ray @ back + 1e-12 * np.eye(2)) @ by_all[..., 3:]
            )
            block[..., ROTATION:POSITION] = turning[own]
            slopes[own, :, camera * self._count : (camera + 1) * self._count] = block
            self._pixels.append(np.dstack([by_ray @ mount.T @ turning[own], by_all[..., 3:]]))
            spreads.append(angles_deg(rays[own], unit(rays[own].sum(0) + 1e-12)))
        flat, turning = slopes.reshape(-1, slopes.shape[2]), turning.reshape(-1, 3)
        self._rotations: np.ndarray = like._rotations if like else np.linalg.pinv(turning) @ flat
        self.slopes = flat - turning @ self._rotations
        self.spread_deg = float(np.concatenate(spreads).mean()) if len(rays) else 0.0

    @cached_property
    def metric(self) -> np.ndarray:
        """A small change x of the parameters moves the rays by x @ metric @ x, in mean square."""
        return 3 * self.slopes.T @ self.slopes / max(len(self.slopes), 1)

    def errors_deg(self, posterior: Posterior) -> np.ndarray:
        """Each ray's expected error, infinite where the lens does not reach."""
        slopes, errors = self.slopes[:, posterior.free], np.full(len(self.rays), np.inf)
        variances = ((slopes @ posterior.covariance) * slopes).sum(1).reshape(-1, 3).sum(1)
        errors[self._known] = MEAN_LENGTH * np.degrees(np.sqrt(variances.clip(0)))
        return errors

    def effect_deg(self, change: np.ndarray) -> float:
        """The mean angle by which a small change of the parameters moves the rays."""
        moves = (self.slopes @ change.ravel()).reshape(-1, 3)
        return float(np.degrees(np.linalg.norm(moves, axis=1).mean())) if len(moves) else 0.0

    def errors_at(self, rig: Rig, points: Sequence[np.ndarray], posterior: Posterior) -> np.ndarray:
        """The same for other points."""
        return Sensitivity(rig, points, self).errors_deg(posterior)

    def error_deg(self, posterior: Posterior) -> float:
        return (
            float(self.errors_deg(posterior)[self._known].mean()) if self._known.any() else np.inf
        )

    def intrinsic_sigmas(self, posterior: Posterior, camera: int) -> np.ndarray:
        """Of the log of fx and of fy, and of cx and cy in half-diagonals. A spline can stand in
        for any of these, so they are those of the radial lens that would fit the rays best."""
        slopes = self._pixels[camera].reshape(-1, 3 + self._count)
        nearest = (np.linalg.pinv(slopes[:, : 3 + READOUT - 1]) @ slopes[:, 3:])[3:]
        nearest[ASPECT] += nearest[FOCAL]
        own = posterior.free // self._count == camera
        nearest = nearest[: CENTRE + 2, posterior.free[own] % self._count]
        return np.sqrt(np.diag(nearest @ posterior.covariance[np.ix_(own, own)] @ nearest.T))
