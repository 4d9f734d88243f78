"""What a calibration file says of each camera, checked, and the map that this amounts to."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.camera import MAX_SIGNALS, Camera, Size, SizeChoice
from ..model.lens import Lens, LensModel
from ..model.lens_fit import fit_lens
from ..model.lens_keys import store_lenses
from ..model.map_format import is_rotation
from ..numerics.alignment import project
from ..numerics.geometry import procrustes, unit
from ..pixel_map import PixelMap

Fields = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class CameraEntry:
    """One camera of a file.

    Attributes:
        lens: In its own axes.
        lift: For a model that `Lens` lacks: the (n, 3) rays of the (n, 2) points that `lens`, a
            pinhole, puts on its plane. They are NaN where the model has none.
        rotation: (3, 3) from the camera's axes to the rig's, if the file tells.
        position: (3,) in the rig's axes, if the file tells; NaN along an open axis.
        metric: Whether `position` is in metres.
        camera_from_imu: (3, 3) rotation.
        timeshift_s: Kalibr's: the IMU's stamp of an instant, less this camera's.
    """

    lens: Lens
    lift: Callable[[np.ndarray], np.ndarray] | None = None
    name: str | None = None
    rotation: np.ndarray | None = None
    position: np.ndarray | None = None
    metric: bool = True
    camera_from_imu: np.ndarray | None = None
    timeshift_s: float | None = None


def numbers(fields: Fields, key: str, *counts: int, allow_nan: bool = False) -> np.ndarray:
    """The flat numbers at `key`: one, a list, a list of rows, or a matrix's `data`."""
    if key not in fields:
        raise InputError(f"`{key}` is missing")
    value = fields[key]
    try:
        found = np.array(value["data"] if isinstance(value, Mapping) else value, float).ravel()
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"`{key}` does not hold numbers") from None
    if counts and len(found) not in counts:
        wanted = " or ".join(map(str, counts))
        raise InputError(f"`{key}` has {len(found)} numbers, and should have {wanted}")
    if not np.all((abs(found) < 1e15) | (allow_nan & np.isnan(found))):
        raise InputError(f"`{key}` has a number that is not finite")
    return found


def first_key(fields: Fields, *keys: str) -> str:
    """The first of several spellings that is there, or else the first."""
    return next((key for key in keys if key in fields), keys[0])


def rotation_at(fields: Fields, key: str) -> np.ndarray:
    """The (3, 3) rotation at `key`, rid of the rounding of its digits."""
    matrix = numbers(fields, key, 9).reshape(3, 3)
    if not is_rotation(matrix):
        raise InputError(f"`{key}` does not hold a rotation")
    return procrustes(np.eye(3), matrix.T)


def intrinsics_at(fields: Fields, key: str) -> np.ndarray:
    """fx, fy, cx and cy of the camera matrix at `key`."""
    matrix = numbers(fields, key, 9)
    if not matrix.any():
        raise InputError(f"`{key}` is all zeros: this camera has not been calibrated")
    if not np.allclose(matrix[[3, 6, 7, 8]], [0, 0, 0, 1]):
        raise InputError(f"`{key}` is not a camera matrix: fx 0 cx, 0 fy cy, 0 0 1")
    if abs(matrix[1]) > 0.001 * abs(matrix[0]):
        raise InputError(f"`{key}` has a skew of {matrix[1]:g}, which is not supported")
    return matrix[[0, 4, 2, 5]]


def make_lens(
    model: LensModel, size: Sequence[float], intrinsics: np.ndarray, distortion: Sequence[float]
) -> Lens:
    """A lens from a file's numbers. `distortion` is in OpenCV's order, and may stop short."""
    if not all(0 < side < 2**16 and side == int(side) for side in size):
        raise InputError(f"{size[0]:g}x{size[1]:g} is not the size of an image")
    if intrinsics[:2].min() < 1:
        raise InputError(f"a focal length of {intrinsics[:2].min():g} is not one in pixels")
    terms = np.trim_zeros(np.array(distortion, float), "b")
    length = 4 if model == "fisheye" else 5 if len(terms) <= 5 else 8
    if len(terms) > length:
        raise InputError(f"a {model} lens with {len(terms)} coefficients is not supported")
    terms = np.pad(terms, (0, length - len(terms)))
    whole: Size = (int(size[0]), int(size[1]))
    return Lens(model, whole, intrinsics[:2], intrinsics[2:], terms, np.eye(3))


def to_map(entries: Sequence[CameraEntry], name: str, size: SizeChoice = None) -> PixelMap:
    """A calibrated map in the first camera's axes. Cameras without extrinsics are unrelated."""
    cameras = tuple(
        Camera.for_frame(
            entry.name or (name if len(entries) == 1 else f"cam{index}"),
            np.broadcast_to(0, (*entry.lens.size[::-1], 1)),
            size,
        )
        for index, entry in enumerate(entries)
    )
    if sum(camera.signals for camera in cameras) > MAX_SIGNALS:
        raise InputError(f"its {len(cameras)} cameras have more than {MAX_SIGNALS:,} signals")
    first = entries[0]
    map_from_rig = np.eye(3) if first.rotation is None else first.rotation.T
    related = np.array([first.rotation is not None and e.rotation is not None for e in entries])
    related[0] = True

    lenses, parts = [], []
    for entry, camera, is_related in zip(entries, cameras, related, strict=True):
        own = _rays(entry, camera.source_pixels())
        lens = _stored_lens(entry, camera, own)
        rotation = np.eye(3) if entry.rotation is None else map_from_rig @ entry.rotation
        lenses.append(lens and replace(lens, rotation=rotation @ lens.rotation))
        parts.append(own @ rotation.T if is_related else np.full_like(own, np.nan))
    rays = np.concatenate(parts, dtype=np.float32)
    pixel_map = PixelMap(
        "calibrated",
        np.isfinite(rays[:, 0]),
        project(rays),
        cameras,
        rays=rays,
        error_deg=0.0,
        camera_related=related,
        **_positions(entries, map_from_rig),
        **_imu(entries),
    )
    return store_lenses(pixel_map, lenses, [None] * len(lenses))


def _rays(entry: CameraEntry, pixels: np.ndarray) -> np.ndarray:
    """(n, 3) in the camera's axes. NaN for pixels that its polynomial never reaches."""
    with np.errstate(all="ignore"):
        rays = entry.lens.unproject(pixels)
        rays[~(np.hypot(*(entry.lens.project(rays) - pixels).T) < 0.5)] = np.nan
        if entry.lift is not None:
            rays = unit(entry.lift(rays[:, :2] / rays[:, 2:]))
    if np.isfinite(rays[:, 0]).mean() < 0.1:
        raise InputError("its lens gives no ray for most of the frame: check the coefficients")
    return rays


def _stored_lens(entry: CameraEntry, camera: Camera, rays: np.ndarray) -> Lens | None:
    """The file's own lens, or the nearest that a map can hold."""
    if entry.lift is None and len(entry.lens.distortion) <= 5:
        return entry.lens
    with suppress(InputError):
        return fit_lens(camera, rays, 0.0)
    return None


def _positions(entries: Sequence[CameraEntry], map_from_rig: np.ndarray) -> dict[str, Any]:
    given = np.array([entry.position for entry in entries if entry.position is not None])
    if len(given) < max(len(entries), 2):
        return {}
    positions = transform_open(map_from_rig, given - given[0])
    if not np.nan_to_num(positions).any():  # Zeros are what a file holds for want of better.
        return {}
    fields = {"camera_positions": np.nan_to_num(positions)}
    if np.isnan(positions).any():
        fields["camera_position_sigmas"] = np.where(np.isnan(positions), np.inf, np.nan)
    return fields | {"metric": all(entry.metric for entry in entries)}


def _imu(entries: Sequence[CameraEntry]) -> dict[str, Any]:
    first, shifts = entries[0], np.array([entry.timeshift_s for entry in entries], float)
    fields: dict[str, Any] = {"imu_rotation": first.camera_from_imu}
    if np.isfinite(shifts).all():
        fields |= {"imu_delay_s": first.timeshift_s, "camera_delays_s": shifts[0] - shifts}
    return fields


def transform_open(rotation: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Rotate (..., 3) vectors. NaN, an open axis, spreads to axes that lean 3 degrees its way."""
    is_open = np.isnan(vectors) @ abs(rotation).T > np.sin(np.radians(3))
    return np.where(is_open, np.nan, np.nan_to_num(vectors) @ rotation.T)
