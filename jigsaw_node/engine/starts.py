"""Setting out from something: a layout that the user believes, or a map learned earlier."""

from typing import Literal

import numpy as np

from ..bundle.hand_eye import Gyroscope
from ..errors import InputError, ShapeChangedError
from ..model.camera import Camera, SizeChoice
from ..model.signal_map import SignalMap
from ..numerics.alignment import project
from .calibration import Calibration, CameraRays
from .estimate import Cause, Estimate
from .intake import Intake

Start = Literal["grid", "nothing"] | np.ndarray | SignalMap | None


def believed_layout(start: Start, cameras: tuple[Camera, ...], dims: int) -> np.ndarray | None:
    """(N, dims) positions, NaN where the user gave none."""
    if start is None or (isinstance(start, str) and start == "nothing"):
        return None
    if isinstance(start, str):
        if start != "grid" or dims != 2:
            raise InputError("start from a layout, or from the grid of a map with 2 dimensions")
        return np.vstack([camera.source_pixels() for camera in cameras]).astype(np.float32)
    layout = np.array(start.positions if isinstance(start, SignalMap) else start, float)
    wanted = (sum(camera.signals for camera in cameras), dims)
    if layout.shape != wanted:
        raise InputError(
            f"the layout to start from has shape {layout.shape}, but the signals need {wanted}"
        )
    layout[~np.isfinite(layout).all(1)] = np.nan
    if len(np.unique(layout[np.isfinite(layout[:, 0])][:10_000], axis=0)) <= dims + 1:
        raise InputError("the layout to start from has too few distinct places")
    return layout.astype(np.float32)


def check_resumable(
    earlier: SignalMap, frames: list[np.ndarray | None], size: SizeChoice, dims: int
) -> tuple[Camera, ...]:
    """The cameras of `earlier`, if these frames and settings would give a map of the same shape."""
    if len(frames) != len(earlier.cameras) or earlier.positions.shape[1] != dims:
        raise ShapeChangedError(
            f"the earlier map has {len(earlier.cameras)} cameras in {earlier.positions.shape[1]}"
            f" dimensions, not {len(frames)} in {dims}"
        )
    for camera, frame in zip(earlier.cameras, frames, strict=True):
        camera.check_size(frame, size)
    return earlier.cameras


def first_estimates(
    intake: Intake, earlier: SignalMap | None, believed: np.ndarray | None
) -> list[Estimate | None]:
    """What each sensor sets out from. A map that was learned counts for more than a belief."""
    estimates: list[Estimate | None] = []
    for rows in intake.rows:
        if earlier is not None and earlier.state != "learning" and earlier.valid[rows].any():
            rays = None if earlier.rays is None else earlier.rays[rows]
            positions = earlier.positions[rows] if rays is None else project(rays)
            doubt = None if earlier.doubt is None else earlier.doubt[rows]
            progress = 0.5 if rays is None else 1
            estimates.append(Estimate("mapped", positions, Cause.RESUMED, progress, doubt))
        elif believed is not None and np.isfinite(believed[rows]).any():
            estimates.append(Estimate("learning", believed[rows], Cause.CHECKING))
        else:
            estimates.append(None)
    return estimates


def first_calibration(intake: Intake, earlier: SignalMap | None) -> Calibration:
    """The rays of an `earlier` map, as far as it has any."""
    if earlier is None or earlier.rays is None or earlier.error_deg is None:
        return Calibration([None] * len(intake.rows))
    errors, cameras = earlier.ray_errors_deg, []
    errors = (
        np.where(earlier.valid, np.float32(earlier.error_deg), np.nan) if errors is None else errors
    )
    for k, rows in enumerate(intake.rows):
        sigmas = None
        if earlier.lens_sigmas is not None and earlier.lens_intrinsics is not None:
            sigmas = earlier.lens_sigmas[k] / earlier.lens_intrinsics[k, [0, 1, 0, 1]]
        readout_s = np.nan if earlier.readouts_s is None else float(earlier.readouts_s[k])
        cameras.append(
            CameraRays(earlier.rays[rows], errors[rows], sigmas, readout_s)
            if earlier.valid[rows].any()
            else None
        )
    positions, sigmas, gyroscope = earlier.camera_positions, earlier.camera_position_sigmas, None
    length = 1.0 if positions is None else np.linalg.norm(positions[1] - positions[0])
    if earlier.imu_rotation is not None and earlier.imu_bias is not None:
        gyroscope = Gyroscope(
            earlier.imu_rotation, earlier.imu_delay_s or 0.0, earlier.imu_bias, 0.0
        )
    positions, sigmas = (None if x is None else x / length for x in (positions, sigmas))
    return Calibration(cameras, all(cameras), positions, sigmas, earlier.camera_delays_s, gyroscope)
