"""Which pictures suit a map: those of an ordinary camera, a rig, or signals in no order."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from ..model.camera import Camera
from ..model.lens import Lens
from ..numerics.geometry import pixel_grid
from ..pixel_map import PixelMap
from ..wire.subscriber import Preview
from . import pictures
from .rig_plan import draw_plan

_MEANINGS = {
    "learning": "not a map yet",
    "mapped": "in order, may be warped",
    "calibrated": "true directions",
}


@dataclass(frozen=True)
class Panel:
    """`scale` names the two ends of a heat map's colours."""

    title: str
    picture: np.ndarray
    note: str = ""
    scale: tuple[str, str] | None = None

    @property
    def is_wide(self) -> bool:
        return self.picture.shape[1] > 2 * len(self.picture)


def is_ordered(pixel_map: PixelMap, status: Mapping[str, Any]) -> bool:
    """Whether every camera gives ordinary images, which is assumed until the engine knows."""
    are_images = all(camera.source_size for camera in pixel_map.cameras)
    return are_images and all(each.get("ordered") is not False for each in status["cameras"])


class Panels:
    """The pictures of one map, with what was prepared for drawing frames through it."""

    def __init__(self, pixel_map: PixelMap, ordered: bool) -> None:
        self.pixel_map, self.ordered = pixel_map, ordered

    def of_frames(self, preview: Preview) -> list[Panel]:
        """The input, and the input put right."""
        corners = preview.corners if self.ordered else []
        picture = pictures.as_given(preview.seen, self.pixel_map.cameras, corners)
        counts = [len(points) for points in corners if points is not None]
        note = f"{sum(counts):,} corners tracked" if counts else "as the engine gets it"
        panels = [Panel("Input", picture, note)]
        # After a change of resolution, the frames and the map disagree for a moment.
        with suppress(InputError):
            panels += self._corrected(preview.frames)
        return panels

    @cached_property
    def of_map(self) -> list[Panel]:
        pixel_map, panels = self.pixel_map, list(self._errors())
        if not self.ordered and pixel_map.valid.any():
            placed = f"{pixel_map.valid.sum():,} of {len(pixel_map.valid):,} signals placed"
            panels.append(Panel("The map", pictures.chequer(pixel_map), placed))
            # Every shred of a map that is still learning fits its own neighbours.
            if pixel_map.state == "mapped" and pixel_map.doubt is not None:
                picture = pictures.heat_map(pixel_map, pixel_map.doubt, 1, in_frames=False)
                panels.append(Panel("Local misfit", picture, "blind to warps", ("low", "high")))
        if len(pixel_map.cameras) > 1 and (plan := draw_plan(pixel_map)):
            panels.append(Panel("The rig", *plan))
        return panels

    def _corrected(self, frames: pictures.RigFrames) -> Iterator[Panel]:
        pixel_map = self.pixel_map
        if self._is_stereo:
            picture = pictures.rectified(pixel_map, frames)
            yield Panel("Rectified", picture, "each line meets the same things in both")
        elif not self.ordered:
            picture = pictures.through_map(pixel_map, frames)
            yield Panel("Through the map", picture, _MEANINGS[pixel_map.state])
        elif pixel_map.state == "calibrated" and len(pixel_map.cameras) > 1:
            yield Panel("Stitched", pictures.through_map(pixel_map, frames))
        elif any(self._camera_maps):
            tiles = [
                pictures.through_map(own, [frame]) if own else None
                for own, frame in zip(self._camera_maps, frames, strict=False)
            ]
            yield Panel("Undistorted", pictures.side_by_side(tiles), "straight lines are straight")

    def _errors(self) -> Iterator[Panel]:
        pixel_map, errors = self.pixel_map, self.pixel_map.ray_errors_deg
        if errors is None or not np.isfinite(errors).any():
            return
        lenses = [pixel_map.lens_or_none(index) for index in range(len(pixel_map.cameras))]
        if in_pixels := any(lenses) and all(each.source_size for each in pixel_map.cameras):
            errors = errors / np.concatenate(list(map(_pitches_deg, pixel_map.cameras, lenses)))
        high = float(np.quantile(errors[np.isfinite(errors)], 0.99))
        # Errors well under a pixel should not look alarming.
        top = _round_up(max(high, 1 if in_pixels else 0.01))
        picture = pictures.heat_map(pixel_map, errors, top, in_pixels)
        scale = "0", f"{top:g} px" if in_pixels else f"{top:g}°"
        parts = "bright and grey parts" if np.isnan(errors).any() else "bright parts"
        yield Panel("Expected error", picture, f"{parts} need more footage", scale)

    @cached_property
    def _is_stereo(self) -> bool:
        with suppress(InputError):
            pictures.is_stacked(self.pixel_map)
            return True
        return False

    @cached_property
    def _camera_maps(self) -> list[PixelMap | None]:
        """Each calibrated camera alone, since it need not wait for its rig."""
        pixel_map = self.pixel_map
        if len(pixel_map.cameras) == 1:
            return [pixel_map if pixel_map.state == "calibrated" else None]
        indices = range(len(pixel_map.cameras))
        return [pixel_map.camera_map(i) if pixel_map.lens_or_none(i) else None for i in indices]


def _pitches_deg(camera: Camera, lens: Lens | None) -> np.ndarray:
    """(signals,) the angle that one pixel of the full frame spans there."""
    if lens is None:
        return np.full(camera.signals, np.nan)
    cells = 32  # Enough, since it changes smoothly.
    pixels = (pixel_grid((cells, cells)) + 0.5) * lens.size / cells - 0.5
    across, down = (lens.unproject(pixels + step) - lens.unproject(pixels) for step in np.eye(2))
    pitches = np.degrees(np.sqrt(np.linalg.norm(np.cross(across, down), axis=-1)))
    return cv2.resize(np.where(pitches > 0, pitches, np.nan), camera.working_size).ravel()


def _round_up(value: float) -> float:
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= value)
