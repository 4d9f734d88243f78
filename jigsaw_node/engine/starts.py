"""Setting out from something: a layout that the user believes, or a map learned earlier."""

from dataclasses import replace
from typing import Literal

import numpy as np

from .. import advice
from ..errors import InputError, ShapeChangedError
from ..model.camera import Camera, SizeChoice
from ..numerics.alignment import project
from ..pixel_map import PixelMap
from .estimate import Estimate
from .intake import Intake

Start = Literal["grid"] | np.ndarray | PixelMap | None


def believed_layout(start: Start, cameras: tuple[Camera, ...], dims: int) -> np.ndarray | None:
    """(N, dims) positions, NaN where the user gave none."""
    if start is None or (isinstance(start, str) and start == "nothing"):
        return None
    if isinstance(start, str):
        if start != "grid" or dims != 2:
            raise InputError("start from a layout, or from the grid of a map with 2 dimensions")
        return np.vstack([camera.source_pixels() for camera in cameras]).astype(np.float32)
    layout = np.array(start.positions if isinstance(start, PixelMap) else start, float)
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
    earlier: PixelMap, frames: list[np.ndarray | None], size: SizeChoice, dims: int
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
    intake: Intake, earlier: PixelMap | None, believed: np.ndarray | None
) -> list[Estimate | None]:
    """What each sensor sets out from. A map that was learned counts for more than a belief."""
    estimates: list[Estimate | None] = []
    for rows in intake.rows:
        if earlier is not None and earlier.state != "learning" and earlier.valid[rows].any():
            rays = None if earlier.rays is None else earlier.rays[rows]
            positions = earlier.positions[rows] if rays is None else project(rays)
            start = Estimate(earlier.state, positions, *advice.resumed(earlier.state))
            estimates.append(replace(start, rays=rays, error_deg=earlier.error_deg))
        elif believed is not None and np.isfinite(believed[rows]).any():
            estimates.append(Estimate("learning", believed[rows], *advice.CHECKING))
        else:
            estimates.append(None)
    return estimates
