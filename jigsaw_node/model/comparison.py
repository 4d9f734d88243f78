"""Does a calibration that the user already has still suit what was learned?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..errors import InputError
from ..numerics.geometry import angles_deg, procrustes, unit
from .camera import Camera
from .signal_map import SignalMap

Verdict = Literal["ok", "drifted", "unknown"]

TOLERANCE_DEG = 0.25
SAMPLES = 2000  # Of each camera's rays: enough to know their mean angle to a few percent.


@dataclass(frozen=True)
class Comparison:
    """How a map differs from a reference.

    Attributes:
        verdict: `ok`, `drifted`, or `unknown` if the map cannot tell.
        reason: The verdict in words.
        deviation_deg: Mean angle between their rays, after the best rotation. For a rig that is
            one rotation for all cameras, and the worst camera's mean.
        deviation_px: The same in pixels of the full frame, for images.
        moved: What differs, largest first, if the deviation is beyond the tolerance.
    """

    verdict: Verdict
    reason: str
    deviation_deg: float | None = None
    deviation_px: float | None = None
    moved: tuple[str, ...] = ()


def check_cameras(reference: SignalMap, cameras: Sequence[Camera]) -> None:
    """Refuse a reference that is not calibrated, or that is for other frames than these."""
    if reference.rays is None:
        raise InputError(f"the reference is a {reference.state} map, not a calibrated one")
    if len(reference.cameras) != len(cameras):
        raise InputError(
            f"the reference and the input have {len(reference.cameras)} and {len(cameras)} cameras"
        )
    for own, other in zip(reference.cameras, cameras, strict=True):
        if (wanted := _size(own)) != (found := _size(other)):
            raise InputError(f"the reference is for {wanted}, but {other.name} has {found}")


def compare(
    reference: SignalMap,
    pixel_map: SignalMap,
    tolerance_deg: float = TOLERANCE_DEG,
    verified: bool = True,
) -> Comparison:
    """Judge `reference` by `pixel_map`. `verified` says that recent motion confirmed that map.

    It has drifted if the deviation is beyond both the tolerance and twice the map's own error. It
    is ok if both the deviation and that error are within the tolerance.
    """
    check_cameras(reference, pixel_map.cameras)
    if pixel_map.rays is None or pixel_map.error_deg is None:
        advice = f": {pixel_map.advice}" if pixel_map.advice else ""
        return Comparison("unknown", f"the map is {pixel_map.state}, not calibrated{advice}")
    if not verified:
        return Comparison("unknown", "no motion has confirmed the map yet")
    pairs = [_shared_rays(reference, pixel_map, index) for index in range(len(pixel_map.cameras))]
    for pair, camera in zip(pairs, pixel_map.cameras, strict=True):
        if len(pair.learned) < 3:
            return Comparison("unknown", f"no part of {camera.name} has rays on both sides")

    rig = [pair for index, pair in enumerate(pairs) if reference.is_related(index)] or pairs[:1]
    joint = _Rays(np.vstack([p.given for p in rig]), np.vstack([p.learned for p in rig]), None)
    mirror = all(pair.pixels is None for pair in pairs)  # A list of signals has no handedness.
    rotation = joint.rotation(mirror)
    deviations = [p.deviation_deg(rotation if p in rig else p.rotation(mirror)) for p in pairs]
    deviation_deg, worst = max(deviations), pairs[int(np.argmax(deviations))]
    verdict, reason = _judge(deviation_deg, pixel_map.error_deg, tolerance_deg)
    moved = []
    if deviation_deg > tolerance_deg and not mirror:
        for index, pair in enumerate(pairs):
            changes = _lens_changes(reference, pixel_map, index, pair)
            if pair in rig[1:]:
                changes.append(_mounting_change(rig[0], pair))
            label = f"camera {index}: " if len(pairs) > 1 else ""
            moved += [(size, label + text) for size, text in changes if size > deviation_deg / 3]
    texts = tuple(text for _, text in sorted(moved, reverse=True))
    return Comparison(verdict, reason, deviation_deg, worst.in_pixels(deviation_deg), texts)


def _judge(deviation_deg: float, error_deg: float, tolerance_deg: float) -> tuple[Verdict, str]:
    tolerance = f"the tolerance of {tolerance_deg:g} degrees"
    if deviation_deg > max(tolerance_deg, 2 * error_deg):
        return "drifted", f"the deviation is beyond {tolerance}"
    if max(deviation_deg, error_deg) <= tolerance_deg:
        return "ok", f"the deviation is within {tolerance}"
    own_error = f"the map's own error, {error_deg:.2g} degrees"
    return "unknown", f"{own_error}, is too large to tell at {tolerance}"


@dataclass(frozen=True, eq=False)
class _Rays:
    """(n, 3) rays of the same signals on both sides, and their (n, 2) pixels if they have any."""

    given: np.ndarray
    learned: np.ndarray
    pixels: np.ndarray | None

    def rotation(self, mirror: bool = False) -> np.ndarray:
        return procrustes(self.learned, self.given, mirror)

    def deviation_deg(self, rotation: np.ndarray | None = None) -> float:
        rotation = self.rotation() if rotation is None else rotation
        return float(angles_deg(self.learned @ rotation.T, self.given).mean())

    def in_pixels(self, angle_deg: float) -> float | None:
        """At the camera's mean number of pixels a degree."""
        if self.pixels is None:
            return None
        radius_px = np.linalg.norm(self.pixels - self.pixels.mean(0), axis=1).mean()
        radius_deg = angles_deg(self.given, unit(self.given.mean(0))).mean()
        return float(angle_deg * radius_px / radius_deg)


def _shared_rays(reference: SignalMap, pixel_map: SignalMap, index: int) -> _Rays:
    assert reference.rays is not None and pixel_map.rays is not None
    camera, rows = pixel_map.cameras[index], pixel_map.rows(index)
    placed = np.flatnonzero(pixel_map.valid[rows])
    chosen = np.random.default_rng(0).choice(placed, min(SAMPLES, len(placed)), replace=False)
    pixels = camera.source_pixels(chosen) if camera.source_size else None
    given, own = reference.camera_rays(index), reference.cameras[index]
    if pixels is None or own.working_size == camera.working_size:
        given = given[chosen]
    else:
        given = _interpolate(own, given, pixels)
    both = np.isfinite(given[:, 0])
    given, learned = (unit(x[both].astype(float)) for x in (given, pixel_map.rays[rows][chosen]))
    return _Rays(given, learned, None if pixels is None else pixels[both])


def _interpolate(camera: Camera, rays: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A camera's rays at other pixels of its full frame, NaN outside its outermost signals."""
    from scipy.ndimage import map_coordinates

    assert camera.source_size and camera.working_size
    cells = ((pixels + 0.5) * np.divide(camera.working_size, camera.source_size) - 0.5).T[::-1]
    planes = rays.T.reshape(3, *camera.working_size[::-1])
    return np.stack([map_coordinates(plane, cells, order=1, cval=np.nan) for plane in planes], 1)


def _lens_changes(
    reference: SignalMap, pixel_map: SignalMap, index: int, rays: _Rays
) -> list[tuple[float, str]]:
    """Each part of the lens, with the deviation that its change would cause alone."""
    old, new = reference.lens_or_none(index), pixel_map.lens_or_none(index)
    if old is None or new is None:
        return [(rays.deviation_deg(), "the rays, which no lens model describes")]
    assert rays.pixels is not None
    (fx, fy), (cx, cy) = 100 * (new.focal / old.focal - 1), new.centre - old.centre
    parts = {
        f"focal length by {fx:+.1f}% in x and {fy:+.1f}% in y": replace(old, focal=new.focal),
        f"centre by {cx:+.1f} pixels in x and {cy:+.1f} in y": replace(old, centre=new.centre),
        "distortion": replace(old, model=new.model, distortion=new.distortion),
    }
    before = old.unproject(rays.pixels)
    return [
        (_Rays(before, lens.unproject(rays.pixels), None).deviation_deg(), text)
        for text, lens in parts.items()
    ]


def _mounting_change(first: _Rays, other: _Rays) -> tuple[float, str]:
    """How far a camera has rotated against the first."""
    cosine = (np.trace(first.rotation().T @ other.rotation()) - 1) / 2
    angle_deg = float(np.degrees(np.arccos(min(cosine, 1))))
    return angle_deg, f"mounting by {angle_deg:.2f} degrees"


def _size(camera: Camera) -> str:
    return replace(camera, working_size=camera.source_size).describe()
