"""Write a calibration as other tools read it. docs/exports.md describes each file."""

import csv
import io
import re
from pathlib import PurePath
from typing import Any

import cv2
import numpy as np
import yaml

from ..drawing.canvas import undistorted_canvas
from ..drawing.renderer import Renderer
from ..errors import InputError
from ..formats import FORMATS
from ..model.lens import Lens
from ..model.lens_fit import CANDIDATES, fit_lens
from ..pixel_map import PixelMap

NO_TRANSLATION = "Translations between cameras are not estimated."
_DISTORTION_MODELS = {"pinhole": "plumb_bob", "fisheye": "equidistant"}


def export(
    pixel_map: PixelMap, form: str, name: str, camera: int | None = None
) -> tuple[dict[str, bytes], dict[int, Lens]]:
    """The content of the file `name` and of any that go beside it, and the lenses written in them.

    `camera` chooses one camera of a rig. Raises `InputError` if the map cannot give that format.
    """
    if form not in FORMATS:
        raise InputError(f"unknown format {form!r}: choose from {', '.join(FORMATS)}")
    chosen = list(range(len(pixel_map.cameras))) if camera is None else [camera]
    if form == "csv":
        return {name: _csv(pixel_map, chosen)}, {}
    if form == "remap":
        return {name: _remap(pixel_map, chosen)}, {}
    lenses = {index: pixel_map.lens(index) for index in chosen}
    path = PurePath(name)
    if form == "opencv":
        return {name: _opencv(pixel_map, lenses, path.suffix.lower())}, lenses
    if form == "kalibr":
        lenses = {index: _without_k3(pixel_map, index) for index in chosen}
        return {name: _kalibr(pixel_map, lenses)}, lenses
    names = [name, *(f"{path.stem}_cam{index}{path.suffix}" for index in chosen[1:])]
    return {n: _ros(pixel_map, i) for n, i in zip(names, chosen, strict=True)}, lenses


def _ros(pixel_map: PixelMap, index: int) -> bytes:
    def matrix(values: np.ndarray) -> dict[str, Any]:
        rows, cols = np.atleast_2d(values).shape
        return {"rows": rows, "cols": cols, "data": values.ravel().tolist()}

    lens = pixel_map.lens(index)
    stem = PurePath(pixel_map.cameras[index].name).stem
    fields = {
        "image_width": lens.size[0],
        "image_height": lens.size[1],
        "camera_name": re.sub(r"\W+", "_", stem, flags=re.ASCII).strip("_") or "camera",
        "camera_matrix": matrix(lens.matrix),
        "distortion_model": _DISTORTION_MODELS[lens.model],
        "distortion_coefficients": matrix(lens.distortion),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(undistorted_canvas(lens).matrix @ np.eye(3, 4)),
    }
    if (rotation := _rig_rotation(pixel_map, index)) is not None:
        fields["rotation_in_rig"] = matrix(rotation)
    return _yaml(pixel_map, [lens], fields)


def _opencv(pixel_map: PixelMap, lenses: dict[int, Lens], suffix: str) -> bytes:
    flags = cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY
    if suffix not in (".xml", ".json"):
        # OpenCV 5 would write YAML 1.2, which OpenCV 4 cannot read.
        suffix, flags = ".yaml", flags | getattr(cv2, "FILE_STORAGE_FORMAT_YAML_1_0", 0)
    storage = cv2.FileStorage(suffix, flags)
    storage.write("error_deg", float(pixel_map.error_deg or 0))
    for place, (index, lens) in enumerate(lenses.items()):
        fields = {
            "image_width": lens.size[0],
            "image_height": lens.size[1],
            "model": lens.model,
            "camera_matrix": lens.matrix,
            "distortion_coefficients": lens.distortion[None],
            "new_camera_matrix": undistorted_canvas(lens).matrix,
            "residual_deg": lens.residual_deg,
            "rotation_in_rig": _rig_rotation(pixel_map, index),
        }
        for key, value in fields.items():
            if value is not None:
                storage.write(_numbered(key, place), value)
    return storage.releaseAndGetString().encode()


def _kalibr(pixel_map: PixelMap, lenses: dict[int, Lens]) -> bytes:
    chain: dict[str, dict[str, Any]] = {}
    previous = None
    for place, lens in enumerate(lenses.values()):
        chain[f"cam{place}"] = {
            "camera_model": "pinhole",
            "intrinsics": [*lens.focal.tolist(), *lens.centre.tolist()],
            "distortion_model": "radtan" if lens.model == "pinhole" else "equidistant",
            "distortion_coeffs": lens.distortion[:4].tolist(),
            "resolution": list(lens.size),
            "rostopic": f"/cam{place}/image_raw",
        }
        if previous is not None:
            from_previous = np.eye(4)
            from_previous[:3, :3] = lens.rotation.T @ previous.rotation
            chain[f"cam{place}"]["T_cn_cnm1"] = from_previous.tolist()
        previous = lens
    return _yaml(pixel_map, list(lenses.values()), chain)


def _without_k3(pixel_map: PixelMap, index: int) -> Lens:
    """Kalibr's radtan model has no k3, and dropping one from a fit would bend the corners."""
    lens = pixel_map.lens(index)
    if not lens.distortion[4:].any():
        return lens
    assert pixel_map.rays is not None and pixel_map.error_deg is not None
    rays = pixel_map.rays[pixel_map.rows(index)]
    return fit_lens(
        pixel_map.cameras[index],
        rays,
        pixel_map.error_deg,
        tuple(c for c in CANDIDATES if 4 not in c[1] and c[0] == "pinhole"),
    )


def _remap(pixel_map: PixelMap, chosen: list[int]) -> bytes:
    if pixel_map.state == "learning":
        raise InputError("the map is still learning, so tables made from it would be wrong")
    renderer = Renderer(pixel_map)
    tables: dict[str, Any] = {"view": renderer.canvas.view}
    if renderer.canvas.view == "pinhole":
        tables["new_camera_matrix"] = renderer.canvas.matrix
    for place, index in enumerate(chosen):
        if not pixel_map.valid[pixel_map.rows(index)].any():
            raise InputError(f"camera {index} has no place on the map yet")
        map_x, map_y = renderer.remap_tables(index)
        tables |= {_numbered("map_x", place): map_x, _numbered("map_y", place): map_y}
    content = io.BytesIO()
    np.savez(content, **tables)
    return content.getvalue()


def _csv(pixel_map: PixelMap, chosen: list[int]) -> bytes:
    rows = np.concatenate([np.r_[pixel_map.rows(index)] for index in chosen])
    cameras = [pixel_map.cameras[index] for index in chosen]
    columns: dict[str, list[Any]] = {"signal": rows.tolist()}
    if pixel_map.signal_names:
        # A spreadsheet would run a name that starts like a formula.
        names = (pixel_map.signal_names[row] for row in rows)
        columns["name"] = [re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", name) for name in names]
    if len(pixel_map.cameras) > 1:
        columns["camera"] = np.repeat(chosen, [camera.signals for camera in cameras]).tolist()
    dims = pixel_map.positions.shape[1]
    axes = list("xyz"[:dims]) if dims <= 3 else [f"x{axis + 1}" for axis in range(dims)]
    numbers = dict(zip(axes, pixel_map.positions[rows].T, strict=True))
    if any(camera.source_size for camera in cameras):
        pixels = [
            camera.source_pixels() if camera.source_size else np.full((camera.signals, 2), np.nan)
            for camera in cameras
        ]
        numbers |= zip(("pixel_x", "pixel_y"), np.concatenate(pixels).T, strict=True)
    if pixel_map.rays is not None:
        numbers |= zip(("ray_x", "ray_y", "ray_z"), pixel_map.rays[rows].T, strict=True)
    for key, values in numbers.items():
        columns[key] = [f"{value:.7g}" if value == value else "" for value in values.tolist()]
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode(errors="replace")


def _rig_rotation(pixel_map: PixelMap, index: int) -> np.ndarray | None:
    return pixel_map.camera_rotations[index] if len(pixel_map.cameras) > 1 else None


def _numbered(key: str, place: int) -> str:
    return f"{key}_{place}" if place else key


def _yaml(pixel_map: PixelMap, lenses: list[Lens], fields: dict[str, Any]) -> bytes:
    residuals = ", ".join(f"{lens.residual_deg:.2g}" for lens in lenses)
    notes = [f"Expected error {pixel_map.error_deg:.2g} degrees; lens residual {residuals}."]
    notes += [NO_TRANSLATION] * (len(pixel_map.cameras) > 1)
    body = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=1000)
    return ("".join(f"# {note}\n" for note in notes) + body).encode()
