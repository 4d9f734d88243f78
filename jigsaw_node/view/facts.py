"""A status and its map in words and figures, for the page and the report."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..model.lens import INTRINSICS, Lens
from ..pixel_map import PixelMap
from .terminal import TROUBLES, StatusMessage

Fact = tuple[str, str]


def headline(status: StatusMessage) -> dict[str, Any]:
    """What must show at a glance. `frozen` says why the pictures are not live."""
    source, state = status["source"], status["state"]
    alerts = [status.get("warning")]
    if (reference := status.get("reference", {})).get("verdict") == "drifted":
        alerts.append(reference.get("reason", "the reference has drifted"))
    has_ended, is_last = source == "ended", status.get("final") and state == "mapped"
    troubled = [
        f"camera {index} {each['source']}"
        for index, each in enumerate(status["cameras"])
        if each.get("source") in TROUBLES
    ]
    meaning = "Mapped is the end for this sensor: its signals have places, not directions."
    return {
        "state": state,
        "label": f"{state}, final" if has_ended or is_last else state,
        "trouble": source if source in TROUBLES else ", ".join(troubled),
        "frozen": source if has_ended or source in TROUBLES else "",
        "advice": status["advice"],
        "meaning": meaning if is_last else "",
        "alerts": [alert for alert in alerts if alert],
        "progress": status.get("progress", 0),
        "needs": [] if has_ended else status.get("needs", []),
    }


def overall(
    status: StatusMessage, pixel_map: PixelMap | None, now: float | None = None
) -> list[Fact]:
    """Times are given as ages at `now`, or else as dates."""
    facts = [("Frames", f"{status['frames']:,}")]
    if "fps" in status:
        facts.append(("Frames a second", f"{status['fps']:.0f}"))
    if (stamp := status.get("verified_at")) is not None:
        facts.append(("Last verified", _when(stamp, now)))
    elif status["state"] == "calibrated":
        facts.append(("Last verified", "not yet"))
    if reference := status.get("reference"):
        off = _error(reference.get("deviation_deg"), reference.get("deviation_px"))
        facts.append(("Reference", reference["verdict"] + (f", {off} off" if off else "")))
    if pixel_map is not None and pixel_map.imu_delay_s is not None:
        facts.append(("IMU delay", _milliseconds(pixel_map.imu_delay_s)))
    return facts


def cameras(status: StatusMessage, pixel_map: PixelMap | None) -> list[dict[str, Any]]:
    """Each camera's `name`, `state` and `facts`. A rig's are numbered as in pictures and errors."""
    rows = []
    for index, own in enumerate(status["cameras"]):
        facts = []
        if "source" in own:
            facts.append(("Source", f"{own['source']}, {own.get('dropped', 0):,} dropped"))
        known = pixel_map if pixel_map and index < len(pixel_map.cameras) else None
        lens = known.lens_or_none(index) if known else None
        if (error_deg := own.get("error_deg")) is not None:
            error_px = np.radians(error_deg) * lens.focal.mean() if lens else None
            facts.append(("Expected error", _error(error_deg, error_px)))
        if known and lens:
            facts += _intrinsics(known, index, lens)
        elif index == 0 and status.get("fov_deg"):
            facts.append(_field_of_view(status["fov_deg"]))
        if known and len(known.cameras) > 1:
            facts += _extrinsics(known, index)
        name = f"Camera {index}: {own['name']}" if len(status["cameras"]) > 1 else own["name"]
        rows.append({"name": name, "state": own.get("state", status["state"]), "facts": facts})
    return rows


def _intrinsics(pixel_map: PixelMap, index: int, lens: Lens) -> Iterator[Fact]:
    yield "Lens", "{}, {}x{}".format(lens.model, *lens.size)
    yield _field_of_view(lens.fov_deg)
    sigmas = pixel_map.intrinsics_sigmas(index)
    for name, value, sigma in zip(INTRINSICS, lens.intrinsics, sigmas, strict=True):
        yield name, f"{value:.2f} ± {sigma:.2f}" if np.isfinite(sigma) else f"{value:.2f}"
    if pixel_map.readouts_s is not None and np.isfinite(pixel_map.readouts_s[index]):
        yield "Readout", _milliseconds(pixel_map.readouts_s[index])


def _extrinsics(pixel_map: PixelMap, index: int) -> Iterator[Fact]:
    if not pixel_map.is_related(index):
        yield "In the rig", "not related yet"
    if index == 0 or not pixel_map.is_related(index):
        return
    if np.isfinite(rotation := pixel_map.camera_rotations[index]).all():
        angles = Rotation.from_matrix(rotation).as_euler("YXZ", degrees=True)
        yield "Yaw, pitch, roll", ", ".join(f"{angle:z.2f}°" for angle in angles)
    if (positions := pixel_map.known_positions()) is not None:
        values = ("open" if np.isnan(value) else f"{value:z.3f}" for value in positions[index])
        yield f"x, y, z ({'m' if pixel_map.metric else 'baselines'})", ", ".join(values)
    if pixel_map.camera_delays_s is not None and np.isfinite(pixel_map.camera_delays_s[index]):
        yield "Delay", _milliseconds(pixel_map.camera_delays_s[index])


def _field_of_view(fov_deg: tuple[float, float]) -> Fact:
    return "Field of view", "{:.1f}° by {:.1f}°".format(*fov_deg)


def _error(degrees: float | None, pixels: float | None) -> str:
    if degrees is None:
        return ""
    return f"{degrees:.3f}°" + ("" if pixels is None else f" ({pixels:.2f} px)")


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:z.1f} ms"


def _when(stamp: float, now: float | None) -> str:
    if not 1e9 < stamp < 1e10:  # Not seconds since 1970.
        return f"at {stamp:.1f} s"
    if now is None:
        return f"{datetime.fromtimestamp(stamp, UTC):%Y-%m-%d %H:%M} UTC"
    for unit, seconds in (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if now - stamp >= 2 * seconds:
            return f"{(now - stamp) // seconds:.0f} {unit} ago"
    return "just now"
