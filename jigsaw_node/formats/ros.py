"""ROS's camera_info: the YAML file, and the message."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from ..drawing.viewport import undistorted_viewport
from ..errors import InputError
from ..model.lens import Lens, LensModel
from .documents import to_yaml
from .entries import CameraEntry, Fields, first_key, intrinsics_at, make_lens, numbers, rotation_at
from .selection import Selection

_MODELS: dict[str, LensModel] = {
    "plumb_bob": "pinhole",
    "rational_polynomial": "pinhole",
    "": "pinhole",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}


def read(fields: Fields) -> CameraEntry:
    """One camera, by the names of the file, of ROS 1's message or of ROS 2's."""
    named = str(fields.get("distortion_model") or "").strip().lower()
    if named not in _MODELS:
        raise InputError(f"the distortion model {named!r} is not supported")
    size = [
        numbers(fields, first_key(fields, f"image_{side}", side), 1)[0]
        for side in ("width", "height")
    ]
    intrinsics = intrinsics_at(fields, first_key(fields, "camera_matrix", "K", "k"))
    distortion = numbers(fields, first_key(fields, "distortion_coefficients", "D", "d"))
    lens = make_lens(_MODELS[named], size, intrinsics, distortion.tolist())
    entry = CameraEntry(
        _as_published(lens, fields), name=str(fields.get("camera_name") or "") or None
    )
    return replace(entry, **_extrinsics(fields), metric=fields.get("metric") is not False)


def _as_published(lens: Lens, fields: Fields) -> Lens:
    """A message describes the full sensor, but its images may be cropped and binned."""
    corner, size = np.zeros(2), np.array(lens.size)
    if isinstance(roi := fields.get("roi"), Mapping) and roi.get("width") and roi.get("height"):
        keys = "x_offset", "y_offset", "width", "height"
        corner, size = np.reshape([numbers(roi, key, 1) for key in keys], (2, 2))
    factors = (numbers(fields, k, 1)[0] if k in fields else 1 for k in ("binning_x", "binning_y"))
    binning = np.maximum(list(factors), 1)
    if not corner.any() and tuple(size // binning) == lens.size:
        return lens
    intrinsics = np.r_[lens.focal / binning, (lens.centre - corner + 0.5) / binning - 0.5]
    return make_lens(lens.model, (size // binning).tolist(), intrinsics, lens.distortion.tolist())


def _extrinsics(fields: Fields) -> dict[str, Any]:
    """From this project's own keys, or else as a stereo pair's rectification implies."""
    if "rotation_in_rig" in fields:
        found = {"rotation": rotation_at(fields, "rotation_in_rig")}
        if "position_in_rig" in fields:
            found["position"] = numbers(fields, "position_in_rig", 3, allow_nan=True)
        return found
    rotation_key = first_key(fields, "rectification_matrix", "R", "r")
    projection_key = first_key(fields, "projection_matrix", "P", "p")
    if not (rotation_key in fields and projection_key in fields):
        return {}
    projection = numbers(fields, projection_key, 12).reshape(3, 4)
    if not (numbers(fields, rotation_key).any() and projection.diagonal().all()):
        return {}
    position = -projection[:, 3] / projection.diagonal()
    return {"rotation": rotation_at(fields, rotation_key), "position": position}


def write(selection: Selection, file_name: str, camera_name: str | None) -> dict[str, bytes]:
    """One file a camera. The later ones, and their `camera_name`s, end in _cam1, _cam2, ..."""
    path, pair, files = PurePath(file_name), selection.rectification, {}
    names = [camera.slug for camera in selection.pixel_map.cameras]
    for place, (index, lens) in enumerate(selection.lenses.items()):
        ending = f"_cam{index}" if place else ""
        own_name = camera_name + ending if camera_name else names[index]
        own_name += ending if not camera_name and names.count(own_name) > 1 else ""
        if pair and place < 2:
            rotation, projection = pair.rotations[place], pair.projections[place]
        else:
            rotation, projection = np.eye(3), undistorted_viewport(lens).matrix @ np.eye(3, 4)
        fields = {
            "image_width": lens.size[0],
            "image_height": lens.size[1],
            "camera_name": own_name,
            "camera_matrix": _matrix(lens.matrix),
            "distortion_model": "plumb_bob" if lens.model == "pinhole" else "equidistant",
            "distortion_coefficients": _matrix(lens.distortion),
            "rectification_matrix": _matrix(rotation),
            "projection_matrix": _matrix(projection),
            **{key: _matrix(value) for key, value in selection.in_rig(index).items()},
        }
        if selection.lacks_scale:
            fields["metric"] = False
        files[path.stem + ending + path.suffix] = to_yaml(selection.notes([index]), fields)
    return files


def _matrix(values: np.ndarray) -> dict[str, Any]:
    rows, cols = np.atleast_2d(values).shape
    return {"rows": rows, "cols": cols, "data": values.ravel().tolist()}
