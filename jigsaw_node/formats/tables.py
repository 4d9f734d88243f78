"""The exports that need no lens: tables for `cv2.remap`, and a CSV of every signal."""

import csv
import io
import re
from contextlib import suppress
from typing import Any

import numpy as np

from ..drawing.rectification import rectify_map
from ..drawing.renderer import Renderer
from ..errors import InputError
from ..model.map_format import archive_bytes
from ..pixel_map import PixelMap
from .selection import numbered


def write_remap(pixel_map: PixelMap, chosen: list[int]) -> bytes:
    """A `.npz` of the default view's tables and, for a stereo pair, of the rectified view's."""
    if len(chosen) == 1 and (pixel_map.rays is None or not pixel_map.is_related(chosen[0])):
        with suppress(InputError):  # A finished camera need not wait for its rig.
            pixel_map, chosen = pixel_map.camera_map(chosen[0]), [0]
    if pixel_map.state == "learning":
        raise InputError("the map is still learning, so tables made from it would be wrong")
    renderer = Renderer(pixel_map)
    tables: dict[str, Any] = {"view": renderer.viewport.view}
    if renderer.viewport.view == "pinhole":
        tables["new_camera_matrix"] = renderer.viewport.matrix
    for place, index in enumerate(chosen):
        if not pixel_map.valid[pixel_map.rows(index)].any():
            raise InputError(f"camera {index} has no place on the map yet")
        map_x, map_y = renderer.remap_tables(index)
        tables |= {numbered("map_x", place): map_x, numbered("map_y", place): map_y}
    if len(chosen) > 1:
        with suppress(InputError):
            tables |= rectify_map(pixel_map).matrices | {"metric": bool(pixel_map.metric)}
            renderer = Renderer(pixel_map, "rectified")
            for index in (0, 1):
                for axis, table in zip("xy", renderer.remap_tables(index), strict=True):
                    tables[numbered(f"rectified_map_{axis}", index)] = np.hsplit(table, 2)[index]
    return archive_bytes(tables)


def write_csv(pixel_map: PixelMap, chosen: list[int]) -> bytes:
    """One row for each signal of the chosen cameras."""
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
