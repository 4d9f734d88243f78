"""What the ledgers say, as each signal's ray."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..bundle.camera_model import ALPHA, CENTRE, DELAY, FOCAL, POSITION, READOUT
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
LAYOUT_DOUBT = 2.3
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


def calibration_of(ledger: Ledger, cameras: Sequence[TrackedCamera], travels: bool) -> Calibration:
    rig, posterior, sensitivity = ledger.rig, ledger.posterior, ledger.sensitivity
    found, count = [], rig.parameters.shape[1]
    nodes = [
        (pixel_grid((NODES, NODES)).reshape(-1, 2) * 2 / (NODES - 1) - 1) * x.grid[:2]
        for x in rig.models
    ]
    errors = (
        sensitivity.errors_at(rig, nodes, posterior)
        .clip(max=90)
        .reshape(len(cameras), NODES, NODES, 1)
    )
    for k, camera in enumerate(cameras):
        model, parameters, points = camera.model, rig.parameters[k], camera.points
        placed = np.isfinite(points[:, 0])
        rays = np.full((len(points), 3), np.nan, np.float32)
        own = np.full(len(points), np.nan, np.float32)
        rays[placed] = model.unproject(parameters, points[placed]) @ rig.mounts[k].T
        fitted = look_up(errors[k], (points[placed] / model.grid[:2] + 1) * ((NODES - 1) / 2))[:, 0]
        # A patch is matched as if it were flat. That tells only in a picture of few pixels.
        patch = camera.tracker.patch_px / (model.radius * np.exp(parameters[FOCAL]))
        bend = abs(1 - 2 * parameters[ALPHA])  # A stereographic lens bends no patch.
        bias_deg = np.hypot(ledger.bias_deg, 1.5 * bend * patch**2 * sensitivity.spread_deg)
        doubt = LAYOUT_DOUBT if camera.drawn and travels else 1
        own[placed] = doubt * np.sqrt(fitted**2 + bias_deg**2 + camera.scatter_deg**2)
        guessed = ~(own < GUESS * np.median(own[placed][::17])) | np.isnan(rays[:, 2])
        rays[guessed], own[guessed] = np.nan, np.nan
        # A shift of the centre is nearly a rotation, so a small bias of the tracks moves it far.
        biases = np.full(4, bias_deg / sensitivity.spread_deg)
        slopes = np.sqrt(sensitivity.metric.diagonal()[k * count + CENTRE :][:2] + 1e-12)
        biases[2:] = np.radians(ledger.residual_deg) / slopes
        sigmas = doubt * np.hypot(sensitivity.intrinsic_sigmas(posterior, k), biases)
        sigmas[2:] /= np.exp(parameters[FOCAL])
        readouts = parameters[READOUT : READOUT + 2]
        whole = points[placed][::17] if camera.drawn else nodes[k]
        extent = np.ptp(whole @ readouts)
        rolls = np.hypot(*readouts) > 3 * posterior.sigmas[k, READOUT : READOUT + 2].max()
        found.append(CameraRays(rays, own, sigmas, float(extent * rolls)))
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
