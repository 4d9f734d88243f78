"""Kalibr's camera chain, and EuRoC's `sensor.yaml`, which describes a lens in the same words."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.files import errors_in
from ..model.lens import Lens
from . import wide_models
from .documents import to_yaml
from .entries import CameraEntry, Fields, first_key, make_lens, numbers, rotation_at, transform_open
from .selection import Selection

# Each projection, with how many of its own parameters stand before fx, fy, cx and cy.
_PROJECTIONS: dict[str, tuple[Any, int]] = {
    "pinhole": (None, 0),
    "omni": (wide_models.unified, 1),
    "ds": (wide_models.double_sphere, 2),
    "eucm": (wide_models.extended_unified, 2),
}
_DISTORTION_COUNTS = {
    "radtan": (4, 5),
    "radial-tangential": (4, 5),
    "equidistant": (4,),
    "equi": (4,),
    "fov": (1,),
    "none": (),
}


def read_chain(fields: Fields) -> list[CameraEntry]:
    """`cam0`, `cam1` and so on."""
    entries: list[CameraEntry] = []
    is_chained = isinstance(second := fields.get("cam1"), Mapping) and "T_cn_cnm1" in second
    for name in takewhile(fields.__contains__, (f"cam{index}" for index in count())):
        with errors_in(name):
            entries.append(_link(fields[name], entries, is_chained))
    return entries


def read_sensor(fields: Fields) -> CameraEntry:
    """EuRoC's file of one camera. `T_BS` places it on the robot's body."""
    entry = _camera(fields)
    if "T_BS" not in fields:
        return entry
    rotation, position = _transform(fields, "T_BS")
    return replace(entry, rotation=rotation, position=position)


def _link(fields: Any, earlier: list[CameraEntry], is_chained: bool) -> CameraEntry:
    """The rig's axes are the first camera's, or the IMU's if only that relates the cameras."""
    if not isinstance(fields, Mapping):
        raise InputError("it has no keys, such as `intrinsics`")
    found: dict[str, Any] = {"metric": fields.get("metric") is not False}
    if "timeshift_cam_imu" in fields:
        found["timeshift_s"] = float(numbers(fields, "timeshift_cam_imu", 1)[0])
    imu_key = first_key(fields, "T_cam_imu", "T_imu_cam")  # The second is OpenVINS's.
    if imu_key in fields:
        rotation, position = _transform(fields, imu_key)
        if imu_key == "T_cam_imu":
            rotation, position = rotation.T, -transform_open(rotation.T, position)
        found["camera_from_imu"] = rotation.T
        if not is_chained:
            found |= {"rotation": rotation, "position": position}
    if is_chained and not earlier:
        found |= {"rotation": np.eye(3), "position": np.zeros(3)}
    elif is_chained and "T_cn_cnm1" in fields and earlier[-1].rotation is not None:
        from_previous, translation = _transform(fields, "T_cn_cnm1")
        found["rotation"] = earlier[-1].rotation @ from_previous.T
        found["position"] = earlier[-1].position - transform_open(found["rotation"], translation)
    return replace(_camera(fields), **found)


def _camera(fields: Fields) -> CameraEntry:
    projection = str(fields.get("camera_model", "pinhole")).lower()
    if projection not in _PROJECTIONS:
        raise InputError(f"the camera model {projection!r} is not supported")
    if "distortion_model" not in fields:
        raise InputError("`distortion_model` is missing")
    distortion = str(fields["distortion_model"]).lower()
    is_fisheye = distortion.startswith("equi")
    lift, extra = _PROJECTIONS[projection]
    if distortion not in _DISTORTION_COUNTS or (lift and (is_fisheye or distortion == "fov")):
        raise InputError(f"{projection} with the distortion model {distortion!r} is not supported")
    intrinsics, terms = numbers(fields, "intrinsics", 4 + extra), []
    if counts := _DISTORTION_COUNTS[distortion]:
        key = first_key(fields, "distortion_coeffs", "distortion_coefficients")
        terms = numbers(fields, key, *counts).tolist()
    lift = lift and partial(lift, *intrinsics[:extra])
    if distortion == "fov":
        lift = partial(wide_models.field_of_view, terms.pop())
    size = numbers(fields, "resolution", 2).tolist()
    lens = make_lens("fisheye" if is_fisheye else "pinhole", size, intrinsics[extra:], terms)
    return CameraEntry(lens, lift)


def _transform(fields: Fields, key: str) -> tuple[np.ndarray, np.ndarray]:
    matrix = numbers(fields, key, 16, 12, allow_nan=True).reshape(-1, 4)
    return rotation_at({key: matrix[:3, :3]}, key), matrix[:3, 3]


def write(selection: Selection, allow_wide: bool) -> tuple[bytes, list[str]]:
    """The chain, and what the user should know of this file alone.

    With `allow_wide`, a lens that sees behind itself is `ds` or `eucm`: Kalibr's pinholes cannot.
    """
    pixel_map, indices = selection.pixel_map, list(selection.lenses)
    chain: dict[str, dict[str, Any]] = {}
    notes = []
    for place, (index, lens) in enumerate(selection.lenses.items()):
        link = chain[f"cam{place}"] = _pinhole(lens)
        widest = np.arccos((selection.rays(index) @ lens.rotation)[:, 2].min())
        if allow_wide and widest > np.pi / 2:
            fit = wide_models.fit_wide(lens, widest)
            link |= {"camera_model": fit.model, "intrinsics": fit.intrinsics}
            link |= {"distortion_model": "none", "distortion_coeffs": []}
            notes.append(
                f"Camera {index} sees beyond 180 degrees, so it is written as {fit.model},"
                f" {fit.residual_deg:.2g} degrees from that fisheye."
            )
        link["resolution"], link["rostopic"] = list(lens.size), f"/cam{place}/image_raw"
        others = ((at, other) for at, other in enumerate(indices) if at != place)
        link["cam_overlaps"] = [at for at, other in others if selection.overlap(index, other)]
        if place:
            link["T_cn_cnm1"] = selection.camera_from_camera(index, indices[place - 1]).tolist()
        if selection.lacks_scale:
            link["metric"] = False
        if pixel_map.imu_rotation is not None and pixel_map.is_related(index):
            camera_from_imu = selection.camera_from_camera(index, indices[0])
            camera_from_imu[:3, :3] = lens.rotation.T @ pixel_map.imu_rotation
            link["T_cam_imu"] = camera_from_imu.tolist()
            if pixel_map.imu_delay_s is not None:  # Kalibr's sign: t_imu = t_cam + shift.
                delays_s = pixel_map.camera_delays_s
                delay_s = 0 if delays_s is None else delays_s[index]
                link["timeshift_cam_imu"] = float(pixel_map.imu_delay_s - delay_s)
    if "T_cam_imu" in chain["cam0"]:
        notes.append(
            "The IMU's translation was not estimated:"
            " T_cam_imu puts it at the first camera's centre."
        )
    return to_yaml(selection.notes() + notes, chain), notes


def _pinhole(lens: Lens) -> dict[str, Any]:
    return {
        "camera_model": "pinhole",
        "intrinsics": lens.intrinsics.tolist(),
        "distortion_model": "radtan" if lens.model == "pinhole" else "equidistant",
        "distortion_coeffs": lens.distortion[:4].tolist(),
    }
