"""One sensor's place in a map, and how its frames become a list of signals."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

import numpy as np

from ..errors import InputError, ShapeChangedError

Size = tuple[int, int]
SizeChoice = Size | Literal["native"] | None

MAX_CHANNELS = 4
MAX_SIGNALS = 4_200_000  # Twice 1920x1080; the engine needs about 3 kB for each.
DEFAULT_PIXELS = 640 * 480  # Larger frames are binned unless the user chooses a size.


@dataclass(frozen=True)
class Camera:
    """Sizes are (width, height), and None for a sensor that is a plain list of signals."""

    name: str
    signals: int
    source_size: Size | None = None
    working_size: Size | None = None

    @classmethod
    def for_frame(cls, name: str, frame: np.ndarray, size: SizeChoice = None) -> "Camera":
        """Describe the sensor that gave `frame`, working at `size`."""
        shape = with_channels(frame).shape
        if len(shape) == 2:
            if size not in (None, "native"):
                raise InputError(f"{name} is a list of signals, so it cannot be given a size")
            return cls(name, shape[0])
        source = (shape[1], shape[0])
        working = _working_size(name, source, size)
        return cls(name, working[0] * working[1], source, working)

    def to_signals(self, frame: np.ndarray) -> np.ndarray:
        """A frame at the source or the working size, as (signals, channels), row by row."""
        frame = with_channels(frame)
        if frame.ndim == 3 and frame.shape[1::-1] == self.source_size != self.working_size:
            import cv2

            if frame.dtype not in (np.uint8, np.uint16, np.float32):
                frame = frame.astype(np.float32)
            binned = cv2.resize(frame, self.working_size, interpolation=cv2.INTER_AREA)
            return binned.reshape(self.signals, -1)
        if frame.shape[-2::-1] not in (self.working_size, (self.signals,)):
            raise ShapeChangedError(
                f"{self.name} has {_describe(self.source_size or (self.signals,))},"
                f" but this frame has {_describe(frame.shape[-2::-1])}"
            )
        return frame.reshape(self.signals, -1)

    def check_size(self, frame: np.ndarray | None, size: SizeChoice) -> None:
        """Refuse a frame that would describe another camera. None, for no frame, passes."""
        if frame is not None and (now := Camera.for_frame(self.name, frame, size)) != self:
            raise ShapeChangedError(
                f"{self.name} had {self.describe()}, and now has {now.describe()}"
            )

    @property
    def slug(self) -> str:
        """Its name, in characters that are safe in a header, in ROS and in any file system."""
        return re.sub(r"\W+", "_", PurePath(self.name).stem, flags=re.ASCII).strip("_") or "camera"

    def describe(self) -> str:
        binned = self.working_size != self.source_size and self.working_size
        whole = _describe(self.source_size or (self.signals,))
        return f"{whole} binned to {_describe(binned)}" if binned else whole

    def source_pixels(self, signals: np.ndarray | None = None) -> np.ndarray:
        """(n, 2) centres of these working pixels, or of all, in the full frame's (x, y)."""
        if self.source_size is None or self.working_size is None:
            raise InputError(f"{self.name} is a list of signals, not an image")
        signals = np.arange(self.signals) if signals is None else signals
        y, x = np.divmod(signals, self.working_size[0])
        return (np.c_[x, y] + 0.5) * np.divide(self.source_size, self.working_size) - 0.5


def with_channels(frame: np.ndarray) -> np.ndarray:
    """Check one frame and view it as (signals, channels) or (height, width, channels)."""
    frame = np.asarray(frame)
    if frame.dtype.kind not in "buif":
        raise InputError(f"signals must be real numbers, not {frame.dtype}")
    shape = frame.shape
    if frame.ndim == 1 or (frame.ndim == 2 and shape[-1] > MAX_CHANNELS):
        frame = frame[..., None]
    if frame.ndim not in (2, 3) or frame.shape[-1] > MAX_CHANNELS or frame.size == 0:
        raise InputError(
            f"a frame of shape {shape} is none of (signal), (signal, channel), (height, width)"
            f" and (height, width, channel), with at most {MAX_CHANNELS} channels"
        )
    return frame


def _working_size(name: str, source: Size, size: SizeChoice) -> Size:
    if size == "native":
        return source
    if size is None:
        factor = math.ceil(math.sqrt(source[0] * source[1] / DEFAULT_PIXELS))
        return max(source[0] // factor, 1), max(source[1] // factor, 1)
    if not (0 < size[0] <= source[0] and 0 < size[1] <= source[1]):
        raise InputError(f"size {_describe(size)} does not fit in {name}'s {_describe(source)}")
    return size[0], size[1]


def _describe(size: tuple[int, ...]) -> str:
    return f"{size[0]}x{size[1]} pixels" if len(size) == 2 else f"{size[0]} signals"
