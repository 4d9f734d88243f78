"""What the ledgers say, as each signal's ray."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..bundle.camera_model import ALPHA, CENTRE, DELAY, FOCAL, POSITION, READOUT, ROTATION
from ..bundle.hand_eye import Gyroscope
from ..numerics.geometry import pixel_grid
from ..tracking.canvas import look_up
from .ledger import Ledger
from .tracked import TrackedCamera

# A ray that is this many times less certain than most is a guess, and is not served.
GUESS = 8.0
# A camera's position is open along an axis where its standard error is this share of the baseline.
OPEN = 0.2
# With travel, depths turn a learned layout's own flaws into an error of the focal length that all
# footage shares. Measured, it is up to four times what the rest would claim, and usually about one.
LAYOUT_INFLATION = 2.3
# Nodes along each side of the picture at which the error is worked out.
NODES = 15


@dataclass(frozen=True)
class CameraRays:
    """Attributes:
    rays: (N, 3) float32 by signal, NaN where there is none.
    errors_deg: (N,) float32 the expected error of each.
    sigmas: (4,) standard errors of the logs of fx and fy, and of cx and cy over those.
    readout_s: How long the shutter takes over the picture.
    """

    rays: np.ndarray
    errors_deg: np.ndarray
    sigmas: np.ndarray | None = None
    readout_s: float = np.nan

    @property
    def error_deg(self) -> float:
        return float(np.nanmean(self.errors_deg))


@dataclass(frozen=True)
class Calibration:
    """Each sensor's rays, or None where it is not calibrated.

    Attributes:
        related: Whether all have rays, in one set of axes. The rest apply only then.
        positions, position_sigmas, delays_s: As in the map, with the first two cameras 1 apart.
        verified_at: The time of the last footage that confirmed it all.
    """

    cameras: Sequence[CameraRays | None]
    related: bool = False
    positions: np.ndarray | None = None
    position_sigmas: np.ndarray | None = None
    delays_s: np.ndarray | None = None
    gyroscope: Gyroscope | None = None
    verified_at: float | None = None


def claimed_deg(ledger: Ledger, cameras: Sequence[TrackedCamera], travels: bool) -> float:
    """About the `error_deg` of `calibration_of`, without working out any rays."""
    claims = [
        _inflation(camera, travels)
        * np.linalg.norm([ledger.error_deg, _patch_bias_deg(ledger, camera, k), camera.scatter_deg])
        for k, camera in enumerate(cameras)
    ]
    return float(np.mean(claims))


def calibration_of(ledger: Ledger, cameras: Sequence[TrackedCamera], travels: bool) -> Calibration:
    """`travels` says that the footage had parallax."""
    rig, posterior = ledger.rig, ledger.posterior
    square = pixel_grid((NODES, NODES)).reshape(-1, 2) * 2 / (NODES - 1) - 1
    nodes = [square * model.grid[:2] for model in rig.models]
    errors = ledger.sensitivity.errors_at(rig, nodes, posterior).clip(max=90)
    errors = errors.reshape(len(cameras), NODES, NODES, 1)
    found = [_rays_of(ledger, camera, k, errors[k], travels) for k, camera in enumerate(cameras)]
    positions = position_sigmas = None
    if rig.has_baseline:
        length = np.linalg.norm(rig.positions[1])
        positions = rig.positions / length
        position_sigmas = posterior.sigmas[:, POSITION:DELAY] / length
        position_sigmas[position_sigmas > OPEN * np.linalg.norm(positions, axis=1).max()] = np.inf
    delays = rig.delays if len(cameras) > 1 else None
    return Calibration(
        found, True, positions, position_sigmas, delays, verified_at=ledger.verified_at
    )


def _rays_of(
    ledger: Ledger, camera: TrackedCamera, k: int, errors_deg: np.ndarray, travels: bool
) -> CameraRays:
    """Of camera `k`, whose fitted errors are an image of `NODES`."""
    rig, posterior, sensitivity = ledger.rig, ledger.posterior, ledger.sensitivity
    model, parameters, inflation = camera.model, rig.parameters[k], _inflation(camera, travels)
    placed = np.isfinite(camera.points[:, 0])
    points = camera.points[placed]
    rays = np.full((len(placed), 3), np.nan, np.float32)
    rays[placed] = model.unproject(parameters, points) @ rig.mounts[k].T

    fitted_deg = look_up(errors_deg, (points / model.grid[:2] + 1) * ((NODES - 1) / 2))[:, 0]
    bias_deg = np.hypot(ledger.bias_deg, _patch_bias_deg(ledger, camera, k))
    errors = np.full(len(placed), np.nan, np.float32)
    errors[placed] = inflation * np.sqrt(fitted_deg**2 + bias_deg**2 + camera.scatter_deg**2)
    guessed = ~(errors < GUESS * np.median(errors[placed][::17])) | np.isnan(rays[:, 2])
    rays[guessed], errors[guessed] = np.nan, np.nan

    # A shift of the centre is nearly a rotation, so a small bias of the tracks moves it far.
    slopes = np.sqrt(sensitivity.metric.diagonal()[k * model.count + CENTRE :][:2] + 1e-12)
    biases = np.r_[
        [bias_deg / sensitivity.spread_deg] * 2, np.radians(ledger.residual_deg) / slopes
    ]
    sigmas = inflation * np.hypot(sensitivity.intrinsic_sigmas(posterior, k), biases)
    sigmas[2:] /= np.exp(parameters[FOCAL])

    readout = parameters[READOUT:ROTATION]
    extent = np.ptp(points[::17] @ readout) if camera.drawn else 2 * model.grid[:2] @ abs(readout)
    rolls = np.hypot(*readout) > 3 * posterior.sigmas[k, READOUT:ROTATION].max()
    return CameraRays(rays, errors, sigmas, float(extent * rolls))


def _patch_bias_deg(ledger: Ledger, camera: TrackedCamera, k: int) -> float:
    """A patch is matched as if it were flat. That tells only in a picture of few pixels."""
    angle = camera.tracker.patch_px / ledger.rig.focals_px[k]
    bend = abs(1 - 2 * ledger.rig.parameters[k, ALPHA])  # A stereographic lens bends no patch.
    return 1.5 * bend * angle**2 * ledger.sensitivity.spread_deg


def _inflation(camera: TrackedCamera, travels: bool) -> float:
    return LAYOUT_INFLATION if camera.drawn and travels else 1.0
