"""Store each camera's lens in a map, and put the map's z on the first camera's optical axis."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..numerics.alignment import project
from .lens import Lens
from .lens_fit import fit_lens
from .signal_map import SignalMap

AnyMap = TypeVar("AnyMap", bound=SignalMap)


def with_lenses(
    signal_map: AnyMap,
    camera_rays: Sequence[np.ndarray | None],
    errors_deg: Sequence[float | None],
    sigmas: Sequence[np.ndarray | None],
) -> AnyMap:
    """The map with `camera_errors_deg` and every `lens_*` key, in its first lens's axes.

    Args:
        signal_map: Its `rays`, `positions`, `camera_positions` and `imu_rotation` are rotated.
        camera_rays: Each camera's (signals, 3) rays in the map's axes; None if it has none yet.
            Those of a camera that is not related to the others may be in any axes.
        errors_deg: Each camera's expected error.
        sigmas: Each camera's (4,) standard errors of fx, fy, cx and cy, in full-frame pixels.
    """
    lenses: list[Lens | None] = [None] * len(signal_map.cameras)
    for index, (camera, rays) in enumerate(zip(signal_map.cameras, camera_rays, strict=True)):
        if rays is not None:
            with suppress(InputError):
                lenses[index] = fit_lens(camera, rays, errors_deg[index] or 0.0)
    signal_map = replace(signal_map, camera_errors_deg=np.array(errors_deg, float))
    return store_lenses(signal_map, lenses, sigmas)


def store_lenses(
    signal_map: AnyMap, lenses: Sequence[Lens | None], sigmas: Sequence[np.ndarray | None]
) -> AnyMap:
    """As `with_lenses`, for lenses that are known already."""
    if not any(lenses):
        return signal_map
    count = len(lenses)
    intrinsics, errors = np.full((2, count, 4), np.nan)
    distortions, rotations = np.zeros((count, 5)), np.full((count, 3, 3), np.nan)
    for index, (lens, sigma) in enumerate(zip(lenses, sigmas, strict=True)):
        if lens is not None:
            intrinsics[index], rotations[index] = lens.intrinsics, lens.rotation
            distortions[index, : len(lens.distortion)] = lens.distortion
            errors[index] = np.nan if sigma is None else sigma
    fields: dict[str, Any] = {
        "lens_models": tuple(lens.model if lens else "" for lens in lenses),
        "lens_intrinsics": intrinsics,
        "lens_sigmas": errors,
        "lens_distortions": distortions,
        "lens_rotations": rotations,
        "lens_residuals_deg": np.array([lens.residual_deg if lens else np.nan for lens in lenses]),
    }
    if lenses[0] is not None and signal_map.is_related(0):
        fields |= _rotated(signal_map, lenses[0].rotation.T)
        fields["lens_rotations"] = lenses[0].rotation.T @ rotations
    return replace(signal_map, **fields)


def _rotated(signal_map: SignalMap, new_from_old: np.ndarray) -> dict[str, np.ndarray]:
    """Every key that is in the map's axes, other than the lenses."""
    fields = {}
    if signal_map.rays is not None:
        fields["rays"] = signal_map.rays @ new_from_old.T.astype(np.float32)
        fields["positions"] = project(fields["rays"])
    if signal_map.camera_positions is not None:
        fields["camera_positions"] = signal_map.camera_positions @ new_from_old.T
    if (sigmas := signal_map.camera_position_sigmas) is not None:
        # An open axis stays one axis, the nearest: it must not spread to all three.
        nearest = np.eye(3)[abs(new_from_old).argmax(0)]
        variances = np.where(np.isinf(sigmas), 0, sigmas**2) @ new_from_old.T**2
        is_open = np.isinf(sigmas) @ nearest > 0
        fields["camera_position_sigmas"] = np.where(is_open, np.inf, np.sqrt(variances))
    if signal_map.imu_rotation is not None:
        fields["imu_rotation"] = new_from_old @ signal_map.imu_rotation
    return fields
