"""What `replay` says at the end, as data and as text."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from ..model.lens import INTRINSICS
from ..model.report import Report, without_none
from ..pixel_map import PixelMap
from ..view.terminal import as_line

Summary = dict[str, Any]


def summarise(pixel_map: PixelMap, report: Report) -> Summary:
    """Plain values, with no key for what is not known."""
    summary = asdict(report) | {
        "cameras": [_camera(pixel_map, report, index) for index in range(len(pixel_map.cameras))],
        "signals": len(pixel_map.valid),
        "valid": int(pixel_map.valid.sum()),
        "metric": pixel_map.metric,
        "imu_rotation": _known(pixel_map.imu_rotation),
        "imu_delay_s": _known(pixel_map.imu_delay_s),
    }
    del summary["moving"]
    return without_none(summary)


def as_lines(summary: Summary) -> Iterator[str]:
    if summary["state"] == "calibrated" or summary["final"]:
        yield as_line(summary)
    else:
        reason = summary["advice"].removeprefix(f"{summary['state']}: ")
        yield as_line(summary | {"advice": f"the recording ended uncalibrated: {reason}"})
    first, *others = cameras = summary["cameras"]
    for camera in cameras:
        if "model" in camera:
            yield f"{camera['name']}: {_lens(camera)}"
        elif others and "state" in camera:
            yield f"{camera['name']}: {camera['state']}"
    for camera in others:
        if facts := list(_extrinsics(camera, first, summary.get("metric", False))):
            yield f"{camera['name']} from {first['name']}: {', '.join(facts)}"
    if "imu_rotation" in summary:
        yield f"IMU: {_imu(summary)}"


def _camera(pixel_map: PixelMap, report: Report, index: int) -> Summary:
    def own(values: Any) -> Any:
        return None if values is None else _known(values[index])

    camera: Summary = {"name": pixel_map.cameras[index].name}
    if report.cameras:
        camera |= asdict(report.cameras[index])
    if pixel_map.lens_models and pixel_map.lens_models[index]:
        camera["model"] = pixel_map.lens_models[index]
        sigma_names = [f"{name}_sigma" for name in INTRINSICS]
        camera |= zip(INTRINSICS, own(pixel_map.lens_intrinsics) or (), strict=False)
        camera |= zip(sigma_names, own(pixel_map.lens_sigmas) or (), strict=False)
        camera["distortion"] = own(pixel_map.lens_distortions)
    camera["readout_s"] = own(pixel_map.readouts_s)
    camera["position"] = own(pixel_map.camera_positions)
    camera["delay_s"] = own(pixel_map.camera_delays_s)
    if pixel_map.camera_position_sigmas is not None:
        sigmas = zip("xyz", pixel_map.camera_position_sigmas[index], strict=True)
        camera["open_axes"] = [axis for axis, sigma in sigmas if np.isinf(sigma)] or None
    return without_none(camera)


def _known(values: Any) -> Any:
    """As plain numbers, or None unless all are finite: JSON has no NaN."""
    return None if values is None or not np.isfinite(values).all() else np.asarray(values).tolist()


def _lens(camera: Summary) -> str:
    facts = []
    for name in filter(camera.__contains__, INTRINSICS):
        sigma = camera.get(f"{name}_sigma")
        facts.append(f"{name} {camera[name]:.2f}" + ("" if sigma is None else f" +/- {sigma:.2f}"))
    if "readout_s" in camera:
        facts.append(f"readout {1000 * camera['readout_s']:.1f} ms")
    return ", ".join([camera["model"], *facts])


def _extrinsics(camera: Summary, first: Summary, is_metric: bool) -> Iterator[str]:
    if "position" in camera and "position" in first:
        offset = np.subtract(camera["position"], first["position"])
        axes = (
            f"{axis} open" if axis in camera.get("open_axes", ()) else f"{axis} {value:z.4f}"
            for axis, value in zip("xyz", offset, strict=True)
        )
        length = "" if "open_axes" in camera else f" {math.hypot(*offset):.4f}"
        unit = " with no scale" if not is_metric else " m" if length else ""
        yield f"baseline{length}{unit} ({', '.join(axes)})"
    if "delay_s" in camera:
        yield f"delay {1000 * camera['delay_s']:z.1f} ms"


def _imu(summary: Summary) -> str:
    from scipy.spatial.transform import Rotation

    vector = Rotation.from_matrix(summary["imu_rotation"]).as_rotvec(degrees=True)
    rotation = "rotation vector to the camera ({:z.2f}, {:z.2f}, {:z.2f}) deg".format(*vector)
    delay_s = summary.get("imu_delay_s")
    return rotation + ("" if delay_s is None else f", delay {1000 * delay_s:z.1f} ms")
