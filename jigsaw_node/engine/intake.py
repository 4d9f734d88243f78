"""The way in: frames become signals, and on the way back rows regain the frames' order."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ..errors import InputError, ShapeChangedError
from ..layout.history import DENSE_SIGNALS
from ..model.camera import MAX_SIGNALS, Camera, SizeChoice, with_channels

Frames = np.ndarray | Sequence[np.ndarray | None] | Sequence[float]

Masks = np.ndarray | Sequence[np.ndarray | None] | None


def one_for_each_camera(frames: Frames) -> list[np.ndarray | None]:
    """A list of frames stays one; an array, or a list of plain numbers, is a single frame."""
    if (
        isinstance(frames, list | tuple)
        and frames
        and not any(np.isscalar(item) for item in frames)
    ):
        return [None if frame is None else with_channels(np.asarray(frame)) for frame in frames]
    return [with_channels(np.asarray(frames))]


def describe_cameras(
    frames: list[np.ndarray | None], names: Sequence[str] | None, size: SizeChoice
) -> tuple[Camera, ...]:
    names = names or [f"camera{k}" for k in range(len(frames))]
    if len(names) != len(frames):
        raise InputError(f"{len(names)} names were given for {len(frames)} cameras")
    cameras = []
    for name, frame in zip(names, frames, strict=True):
        if frame is None:
            raise InputError(f"the first frames must come from every camera, but {name} has none")
        cameras.append(Camera.for_frame(name, frame, size))
    return tuple(cameras)


def _one_mask_each(mask: Masks, cameras: tuple[Camera, ...]) -> list[np.ndarray | None]:
    masks = list(mask) if isinstance(mask, list | tuple) else [mask] * len(cameras)
    if len(masks) != len(cameras):
        raise InputError(f"{len(masks)} masks were given for {len(cameras)} cameras")
    kept = [None if own is None else np.asarray(own) != 0 for own in masks]
    for own, camera in zip(kept, cameras, strict=True):
        if own is not None and own.shape[::-1] != (camera.source_size or (camera.signals,)):
            raise InputError(
                f"the mask has shape {own.shape}, but {camera.name} has {camera.describe()}"
            )
    return kept


class Intake:
    """Each camera is a sensor of its own. Arrays too small or too solid to be cameras can only be
    related by their correlations, so together they are one sensor.

    Attributes:
        members: The cameras of each sensor.
        masks: Each camera's boolean image, false where it is to be ignored, or None.
        rows: Each sensor's rows of the map, in the order in which the sensor gets its signals.
    """

    def __init__(
        self, cameras: tuple[Camera, ...], dims: int, scramble: int | None, mask: Masks = None
    ) -> None:
        self.cameras, self.masks = cameras, _one_mask_each(mask, cameras)
        self._blind = [
            None if own is None else camera.to_signals(own.astype(np.float32))[:, 0] < 0.5
            for camera, own in zip(cameras, self.masks, strict=True)
        ]
        sizes = [camera.signals for camera in cameras]
        if sum(sizes) > MAX_SIGNALS:
            raise InputError(
                f"{sum(sizes):,} signals are over the limit of {MAX_SIGNALS:,}: bin the frames"
            )
        apart = dims == 2 and min(sizes) >= DENSE_SIGNALS
        self.members = [[k] for k in range(len(cameras))] if apart else [list(range(len(cameras)))]
        rng = np.random.default_rng(scramble)
        self._orders = [None if scramble is None else rng.permutation(size) for size in sizes]
        rows = [
            start + (np.arange(size) if order is None else order)
            for start, size, order in zip(
                accumulate([0, *sizes]), sizes, self._orders, strict=False
            )
        ]
        self.rows = [np.concatenate([rows[k] for k in members]) for members in self.members]
        self._kinds: dict[int, tuple[int, bool]] = {}

    def check(self, frames: list[np.ndarray | None]) -> None:
        """Refuse frames of another number, size or kind than the first."""
        if len(frames) != len(self.cameras):
            raise ShapeChangedError(
                f"the map is of {len(self.cameras)} cameras, but frames came from {len(frames)}"
            )
        for k, (camera, frame) in enumerate(zip(self.cameras, frames, strict=True)):
            if frame is not None:
                if frame.shape[-2::-1] != camera.source_size:
                    camera.to_signals(frame)
                kind = (frame.shape[-1], frame.dtype in (np.uint8, np.bool_))
                if self._kinds.setdefault(k, kind) != kind:
                    raise ShapeChangedError(
                        f"{camera.name} changed to {kind[0]} channels of {frame.dtype}"
                    )

    def of_camera(self, camera: int, frame: np.ndarray) -> np.ndarray:
        """(signals, channels), binned, masked and scrambled."""
        signals = self.cameras[camera].to_signals(frame)
        blind = self._blind[camera]
        order = self._orders[camera]
        if blind is not None:
            signals = np.where(blind[:, None], signals.dtype.type(0), signals)
        return signals if order is None else np.take(signals, order, 0)

    def of_sensor(self, sensor: int, frames: list[np.ndarray | None]) -> np.ndarray:
        """The same for a sensor. Where several cameras make one, those that are absent are NaN."""
        members = self.members[sensor]
        if len(members) == 1 and (frame := frames[members[0]]) is not None:
            return self.of_camera(members[0], frame)
        joined = [
            np.full(self.cameras[k].signals, np.nan)
            if (frame := frames[k]) is None
            else self.of_camera(k, frame).mean(1, dtype=float)
            for k in members
        ]
        return np.concatenate(joined)[:, None]

    def to_map(self, parts: dict[int, np.ndarray]) -> np.ndarray:
        """Rows by sensor as rows of the map, NaN for the sensors that are left out."""
        shape = next(iter(parts.values())).shape[1:]
        rows = np.full((sum(map(len, self.rows)), *shape), np.nan, np.float32)
        for sensor, part in parts.items():
            rows[self.rows[sensor]] = part
        return rows

    def grid(self, sensor: int) -> np.ndarray | None:
        """Where the sensor's signals lie in their image, if they came as one."""
        members = self.members[sensor]
        if len(members) > 1 or self.cameras[members[0]].working_size is None:
            return None
        return self.cameras[members[0]].source_pixels()[self.rows[sensor] - self.rows[sensor].min()]
