"""Prepare a view of a map once, then draw frame after frame through it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..model.camera import Camera, with_channels
from ..model.lens import Lens
from ..model.signal_map import SignalMap
from ..numerics.alignment import facing
from ..numerics.geometry import principal_plane, to_equidistant
from ..numerics.trees import quick_tree
from . import VIEWS, View
from .layers import Layer, through_lens, through_raster
from .rectification import rectify_map
from .viewport import (
    PINHOLE_EXTENT,
    SMALL_SIDE,
    Viewport,
    on_plane,
    spacings,
    undistorted_viewport,
    viewport_around,
)

NOWHERE = -9.0  # Far enough outside any frame that no interpolation reaches in.
ALL_AROUND = 0.3  # Rays whose mean is shorter than this have no front to speak of.
_REMAP_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


class Renderer:
    """One view of one map. `PixelMap.apply` describes the arguments."""

    def __init__(
        self, pixel_map: SignalMap, view: View | None = None, size: tuple[int, int] | None = None
    ) -> None:
        if view not in (None, *VIEWS):
            raise InputError(f"unknown view {view!r}: choose from {', '.join(VIEWS)}")
        if view not in (None, "flat") and pixel_map.rays is None:
            raise InputError(f"the {view} view needs a calibrated map, not a {pixel_map.state} one")
        if pixel_map.positions.shape[1] < 2:
            raise InputError("a picture needs a map of at least 2 dimensions, and this has 1")
        self._cameras = pixel_map.cameras
        placed = filter(pixel_map.is_related, range(len(self._cameras)))
        lenses = {
            index: lens
            for index in placed
            if pixel_map.rays is not None and (lens := pixel_map.lens_or_none(index))
        }
        places = principal_plane(pixel_map.positions) if pixel_map.rays is None else pixel_map.rays
        places = places.astype(float)
        if view == "rectified":
            viewport = rectify_map(pixel_map).viewport
            size = size and (size[0] // 2, size[1])
        else:
            viewport = _natural_viewport(self._cameras, lenses, places[pixel_map.valid], view)
        self.viewport = viewport.resized(size or viewport.size)
        # Any other view of true rays has square pixels, whatever the frames have.
        is_undistorted = len(self._cameras) == len(lenses) == 1 and viewport.view == "pinhole"
        self.keeps_pixel_aspect = is_undistorted or pixel_map.rays is None

        wanted = self.viewport.points() if pixel_map.rays is None else self.viewport.rays()
        layers = {
            index: _layer(camera, lenses.get(index), places[pixel_map.rows(index)], wanted)
            for index, camera in enumerate(self._cameras[: 2 if view == "rectified" else None])
            if pixel_map.valid[pixel_map.rows(index)].any()
        }
        self._shape = wanted.shape[:2]
        if view == "rectified":
            layers = {index: _in_half(layer, index) for index, layer in layers.items()}
            self._shape = (wanted.shape[0], 2 * wanted.shape[1])
        # Where cameras overlap, each pixel goes to the one that sees it farthest from its edge.
        owner = np.argmax([np.zeros(self._shape), *(x.depth for x in layers.values())], axis=0)
        self._parts = {
            index: _Part(self._cameras[index], layer, owner == place)
            for place, (index, layer) in enumerate(layers.items(), 1)
            if (owner == place).any()
        }

    def draw(self, frames: np.ndarray | Sequence[np.ndarray | None]) -> np.ndarray:
        """The picture, with the frames' channels. A camera given as None is left black."""
        listed = isinstance(frames, list | tuple) and not (frames and np.isscalar(frames[0]))
        each: list = list(frames) if listed else [frames]
        if len(each) != len(self._cameras) or all(frame is None for frame in each):
            raise InputError(f"the map needs a frame for each of its {len(self._cameras)} cameras")
        given = {i: with_channels(frame) for i, frame in enumerate(each) if frame is not None}
        channels = max(frame.shape[-1] for frame in given.values())
        if any(frame.shape[-1] not in (1, channels) for frame in given.values()):
            raise InputError("the cameras' frames have different numbers of channels")
        dtype = np.result_type(*given.values())
        dtype = dtype if dtype in _REMAP_TYPES else np.dtype(np.float32)

        shape, pieces = (*self._shape, channels), []
        for index, frame in given.items():
            if part := self._parts.get(index):
                pieces.append((part.box, part.draw(frame.astype(dtype, copy=False))))
            else:
                self._cameras[index].to_signals(frame)  # A wrong frame is still refused.
        is_whole = bool(pieces) and pieces[-1][1].shape == shape
        picture = pieces.pop()[1] if is_whole else np.zeros(shape, dtype)
        for box, piece in pieces:
            picture[box] += piece
        return picture[..., 0] if channels == 1 else picture

    def remap_tables(self, camera: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """`cv2.remap`'s (map_x, map_y) for a camera's full frame; negative where it is not used."""
        pixels = self._cameras[camera].source_pixels()
        tables = np.full((2, *self._shape), NOWHERE, np.float32)
        if part := self._parts.get(camera):
            tables[:, *part.box] = part.in_frame(pixels)
        return tables[0], tables[1]


class _Part:
    """A layer, cut down to the pixels that it owns."""

    def __init__(self, camera: Camera, layer: Layer, owned: np.ndarray) -> None:
        left, top, width, height = cv2.boundingRect(owned.astype(np.uint8))
        self.box = np.s_[top : top + height, left : left + width]
        table = np.where(owned[..., None], layer.table, np.float32(NOWHERE))[self.box]
        self._x, self._y = cv2.split(table)
        self._camera, self._raster = camera, layer.raster

    def draw(self, frame: np.ndarray) -> np.ndarray:
        """(h, w, channels) from a frame with channels."""
        camera = self._camera
        if self._raster is not None:
            signals = camera.to_signals(frame)
            if signals.dtype != np.uint8 or signals.shape[1] != 3:
                return self._warp(signals.take(self._raster, axis=0, mode="clip"))
            # Pixels of four bytes are gathered and warped twice as fast as pixels of three.
            padded = cv2.cvtColor(signals[None], cv2.COLOR_BGR2BGRA)[0]
            drawn = self._warp(padded.take(self._raster, axis=0, mode="clip"))
            return cv2.cvtColor(drawn, cv2.COLOR_BGRA2BGR)
        if frame.shape[-2::-1] != camera.source_size:
            assert camera.working_size
            frame = camera.to_signals(frame).reshape(*camera.working_size[::-1], -1)
            frame = cv2.resize(frame, camera.source_size)
        return self._warp(frame)

    def _warp(self, image: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.remap(image, self._x, self._y, cv2.INTER_LINEAR))

    def in_frame(self, pixels: np.ndarray) -> np.ndarray:
        """The tables in the frame's own coordinates, given each signal's (x, y) there."""
        if self._raster is None:
            return np.stack([self._x, self._y])
        assert self._camera.source_size and self._camera.working_size
        cells = pixels.astype(np.float32)[self._raster]
        blended, nearest = (
            cv2.remap(cells, self._x, self._y, way, borderValue=(NOWHERE, NOWHERE))
            for way in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
        )
        # A point between two pixels means something only if they are neighbours in the frame too.
        square = np.ones((3, 3), np.uint8)
        jumps = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, square).max(-1)
        binning = self._camera.source_size[0] / self._camera.working_size[0]
        ordered = cv2.remap(jumps, self._x, self._y, cv2.INTER_NEAREST) < 6 * binning
        return np.moveaxis(np.where(ordered[..., None], blended, nearest), -1, 0)


def _layer(camera: Camera, lens: Lens | None, places: np.ndarray, wanted: np.ndarray) -> Layer:
    """`places` and `wanted` are both rays, or both points of the flat map."""
    if lens is not None:
        return through_lens(camera, lens, places, wanted)
    if places.shape[1] == 3:
        rotation = facing(places).T
        places, wanted = to_equidistant(places @ rotation), to_equidistant(wanted @ rotation)
    return through_raster(places, wanted)


def _in_half(layer: Layer, half: int) -> Layer:
    """The layer as the left or the right half of a picture that is twice as wide."""
    depths = [layer.depth * (side == half) for side in (0, 1)]
    return replace(layer, table=np.hstack([layer.table] * 2), depth=np.hstack(depths))


def _natural_viewport(
    cameras: tuple[Camera, ...], lenses: dict[int, Lens], places: np.ndarray, view: View | None
) -> Viewport:
    """All that is placed, at about one pixel a signal; for a lone camera, at its frame's size."""
    alone = cameras[0] if len(cameras) == 1 else None
    if alone and lenses and view in (None, "pinhole"):
        return undistorted_viewport(lenses[0])
    if len(places) == 0:
        places = np.zeros((1, 2))
    step = float(np.median(spacings(quick_tree(places))))
    if lenses:  # These are drawn from full frames, and overlap must not count as detail.
        step = 1 / max(lens.focal.max() for lens in lenses.values())
    rotation = np.eye(3)
    if places.shape[1] == 3:
        rotation = facing(places).T
        narrow = np.mean(abs(on_plane(places @ rotation, "pinhole")) < PINHOLE_EXTENT) > 0.999
        view = view or ("pinhole" if narrow else "equirectangular")
        if view == "equirectangular" and np.linalg.norm(places.mean(0)) < ALL_AROUND:
            rotation = _level(places, sum(lens.rotation[:, 1] for lens in lenses.values()))
        places = on_plane(places @ rotation, view)
    viewport = replace(viewport_around(places, view or "flat", step), rotation=rotation)
    if alone and alone.working_size and not lenses:
        return viewport.resized(alone.working_size)
    zoom = max(SMALL_SIDE / max(viewport.size), 1)
    return viewport.resized((round(zoom * viewport.size[0]), round(zoom * viewport.size[1])))


def _level(rays: np.ndarray, down: np.ndarray | float) -> np.ndarray:
    """The rotation that lays a ring of rays along the equator, with `down` below it."""
    pole = np.linalg.eigh(rays.T @ rays)[1][:, 0]
    pole *= np.sign(np.sum(pole * down)) or 1
    return Rotation.align_vectors(pole, [0, 1, 0])[0].as_matrix()
