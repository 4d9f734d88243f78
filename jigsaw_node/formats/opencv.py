"""Files of `cv2.FileStorage`. OpenCV fixes no names, so those of its samples are all read."""

import logging
import re
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ..drawing.viewport import undistorted_viewport
from ..errors import InputError
from ..model.lens import LensModel
from .entries import CameraEntry, Fields, intrinsics_at, make_lens, numbers, rotation_at
from .selection import Selection, numbered

log = logging.getLogger(__name__)

# In lower case and without underscores. A rig's keys end in a number or a side.
_MATRIX = re.compile(r"(?:cameramatrix|intrinsicmatrix|mtx|k|m)(\d*|l|r|left|right)")


def camera_endings(fields: Fields) -> dict[str, str]:
    """The key of each camera's matrix, by what all that camera's keys end in, in order."""
    matches = ((_MATRIX.fullmatch(_simple(key)), key) for key in fields)
    found = {m[1]: key for m, key in matches if m and isinstance(fields[key], dict | list)}
    return dict(sorted(found.items(), key=lambda item: (item[0].isalpha(), item[0].zfill(9))))


def read(fields: Fields) -> list[CameraEntry]:
    """One camera, a stereo pair with `R` and `T`, or a rig as `write` gives it."""
    spelled = {_simple(key): key for key in fields}
    entries = [_camera(fields, spelled, *item) for item in camera_endings(fields).items()]
    if len(entries) == 2 and entries[0].rotation is None and "r" in spelled:
        if len(vector := numbers(fields, spelled["r"], 3, 9)) == 3:
            rotation = cv2.Rodrigues(vector)[0].T
        else:
            rotation = rotation_at(fields, spelled["r"]).T
        position = -rotation @ numbers(fields, spelled["t"], 3) if "t" in spelled else None
        entries = [
            replace(entries[0], rotation=np.eye(3), position=np.zeros(3)),
            replace(entries[1], rotation=rotation, position=position),
        ]
    return entries


def _camera(fields: Fields, spelled: dict[str, str], ending: str, matrix_key: str) -> CameraEntry:
    def find(*names: str, endings: tuple[str, ...] = (ending, "")) -> str | None:
        wanted = (name + end for end in endings for name in names)
        return next((spelled[name] for name in wanted if name in spelled), None)

    width, height = find("imagewidth", "width"), find("imageheight", "height")
    if width and height:
        size = np.r_[numbers(fields, width, 1), numbers(fields, height, 1)]
    elif key := find("imagesize", "cameraresolution", "resolution", "size"):
        size = numbers(fields, key, 2)
    else:
        raise InputError("it does not give the image's size: add `image_width` and `image_height`")
    spellings = (
        "distortioncoefficients",
        "distortioncoeffs",
        "distcoeffs",
        "distortion",
        "dist",
        "d",
    )
    if not (key := find(*spellings, endings=(ending,))):
        raise InputError(f"`{matrix_key}` has no `distortion_coefficients` beside it")
    distortion = numbers(fields, key, 4, 5, 8, 12, 14)

    model: LensModel = "pinhole"
    if flag := find("fisheyemodel", "fisheye"):
        model = "fisheye" if fields[flag] in (1, "true") else "pinhole"
    elif flag := find("model", "distortionmodel", "cameramodel"):
        named = str(fields[flag]).lower()
        if not re.search("fisheye|equidistant|pinhole|plumb|rad|rational", named):
            raise InputError(f"the lens model {named!r} is not supported")
        model = "fisheye" if re.search("fisheye|equidistant", named) else "pinhole"
    elif len(distortion) == 4 and distortion.any():
        log.warning(
            "`%s` is read as k1, k2, p1, p2; if it is a fisheye's, add `model: fisheye`", key
        )
    lens = make_lens(model, size.tolist(), intrinsics_at(fields, matrix_key), distortion.tolist())
    rotation, position = (find(k, endings=(ending,)) for k in ("rotationinrig", "positioninrig"))
    return CameraEntry(
        lens,
        rotation=rotation_at(fields, rotation) if rotation else None,
        position=numbers(fields, position, 3, allow_nan=True) if position else None,
        metric=fields.get("metric") != 0,
    )


def _simple(key: object) -> str:
    return str(key).lower().replace("_", "")


def write(selection: Selection, suffix: str) -> bytes:
    """YAML, or XML or JSON if `suffix` says so."""
    flags = cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY
    if suffix not in (".xml", ".json"):
        # OpenCV 5 would write YAML 1.2, which OpenCV 4 cannot read.
        suffix, flags = ".yaml", flags | getattr(cv2, "FILE_STORAGE_FORMAT_YAML_1_0", 0)
    storage = cv2.FileStorage(suffix, flags)
    for place, note in enumerate(selection.notes()):
        if suffix == ".json":  # It has no comments.
            storage.write(numbered("note", place), note)
        else:
            storage.writeComment(note)
    errors_deg = map(selection.pixel_map.camera_error_deg, selection.lenses)
    whole = selection.pixel_map.error_deg
    fields: dict[str, Any] = {"error_deg": float(whole or max(e or 0 for e in errors_deg))}
    for place, (index, lens) in enumerate(selection.lenses.items()):
        own = {
            "image_width": lens.size[0],
            "image_height": lens.size[1],
            "model": lens.model,
            "camera_matrix": lens.matrix,
            "distortion_coefficients": lens.distortion[None],
            "new_camera_matrix": undistorted_viewport(lens).matrix,
            "residual_deg": lens.residual_deg,
            **selection.in_rig(index),
        }
        fields |= {numbered(key, place): value for key, value in own.items()}
    if selection.positions is not None:
        fields["metric"] = int(not selection.lacks_scale)
    if len(selection.lenses) > 1:
        second_from_first = selection.camera_from_camera(*list(selection.lenses)[1::-1])
        fields["R"] = second_from_first[:3, :3]
        if selection.positions is not None and np.isfinite(second_from_first).all():
            fields["T"] = second_from_first[:3, 3:]
    if pair := selection.rectification:
        fields |= pair.matrices
    for key, value in fields.items():
        storage.write(key, np.ascontiguousarray(value) if np.ndim(value) else value)
    return storage.releaseAndGetString().encode()
