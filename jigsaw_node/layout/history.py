"""A ring of recent informative frames: the evidence on which candidates and motion are tried."""

from dataclasses import dataclass

import cv2
import numpy as np

# Half a minute of video, which is what it takes to calibrate. An 8-bit camera's ring holds that.
ENOUGH_FRAMES = 832
# Small sensors are slow to show their layout and cheap to remember, so they get a longer ring.
SMALL_SENSOR_BYTES = 48_000_000
MAX_FRAMES = 32_768
MIN_FRAMES = 384
# Frames that are correlated, or drawn, or judged as one. So soon can a change be noticed.
BLOCK = 64
NO_COMMAND = -1
# From this many signals up, a sensor may be a camera: its frames can be ranked and tracked.
DENSE_SIGNALS = 2000


class History:
    """Each frame's brightness and, for every second frame, one of its tints in rotation.

    Brightness is the mean of the channels and a tint is another channel's excess over the second
    (green). Frames are numbered from 0 as they are added; frame n lives in slot n % slots.
    """

    def __init__(self, first: np.ndarray, max_frames: int = MAX_FRAMES) -> None:
        signals, channels = first.shape
        self.signals, self.dense = signals, signals >= DENSE_SIGNALS
        self._unit = 0.0
        self.dtype = np.dtype(np.uint8 if first.dtype in (np.uint8, np.bool_) else np.float32)
        affordable = max(ENOUGH_FRAMES, SMALL_SENSOR_BYTES // signals) // self.dtype.itemsize
        self.length = min(max(affordable, MIN_FRAMES), max_frames, MAX_FRAMES)
        # Frames go on arriving during a solve, and must not overwrite those that it reads.
        self.slots = 2 * ((self.length + self.length // 8) // 2 + 1)
        self.tints = channels - 1
        self.brightness = np.empty((self.slots, signals), self.dtype)
        self.tint = np.empty((self.slots // 2 if self.tints else 0, signals), self.dtype)
        self.ticks = np.zeros(self.slots, np.int64)
        self.commands = np.full(self.slots, NO_COMMAND, np.int64)
        self.count = 0

    def add(self, signals: np.ndarray, tick: int, command: int | None = None) -> None:
        """Store (signals, channels) values. `tick` counts all frames, skipped ones too."""
        slot = self.count % self.slots
        values = signals if self.dtype == np.uint8 else self._scaled(signals)
        planes = cv2.split(np.ascontiguousarray(values, self.dtype)[None])
        mean = planes[0]
        for n, plane in enumerate(planes[1:], 2):
            mean = cv2.addWeighted(mean, 1 - 1 / n, plane, 1 / n, 0)
        self.brightness[slot] = mean
        if self.tints and self.count % 2 == 0:
            tint, middle = self.count // 2 % self.tints, 128 * (self.dtype == np.uint8)
            self.tint[slot // 2] = cv2.addWeighted(
                planes[tint + (tint > 0)], 1, planes[1], -1, middle
            )
        self.ticks[slot] = tick
        self.commands[slot] = NO_COMMAND if command is None else command
        self.count += 1

    def _scaled(self, signals: np.ndarray) -> np.ndarray:
        """Values in a unit near their own size, so that their squares fit in a float32."""
        if not self._unit:
            self._unit = float(np.abs(signals[np.isfinite(signals)].astype(float)).max(initial=0))
        with np.errstate(over="ignore"):
            return (signals / (self._unit or 1)).astype(np.float32)

    def window(self, start: int = 0, stop: int | None = None) -> "Window":
        """The frames from number `start` up to `stop`, as far as they are still held."""
        stop = self.count if stop is None else stop
        numbers = np.arange(max(start, self.count - self.length, 0), stop)
        return Window(self, numbers, self.ticks[numbers % self.slots])


@dataclass(frozen=True)
class Window:
    """Some frames of a history, by number, oldest first."""

    history: History
    numbers: np.ndarray
    ticks: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def slots(self) -> np.ndarray:
        return self.numbers % self.history.slots

    def part(self, which: slice | np.ndarray) -> "Window":
        return Window(self.history, self.numbers[which], self.ticks[which])

    def latest(self, count: int = ENOUGH_FRAMES) -> "Window":
        return self.part(slice(-count, None))

    def channels(self, most: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For brightness and each tint: its ring, evenly spread slots in it, and their ages.

        There are at most `most` samples of brightness, and half as many of all tints together.
        """
        history, newest = self.history, self.numbers[-1]
        numbers = _spread(self.numbers, most)
        found = [(history.brightness, numbers % history.slots, newest - numbers)]
        for tint in range(history.tints):
            numbers = self.numbers[self.numbers % (2 * history.tints) == 2 * tint]
            numbers = _spread(numbers, most // (2 * history.tints))
            found.append((history.tint, numbers % history.slots // 2, newest - numbers))
        return found


def _spread(numbers: np.ndarray, most: int) -> np.ndarray:
    if len(numbers) <= most:
        return numbers
    return numbers[np.linspace(0, len(numbers) - 1, most).round().astype(int)]
