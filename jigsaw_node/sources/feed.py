"""What a live source is, and the bounded queue that it fills."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .imu import ImuSample
from .recording import RATE_SAMPLE, usual_period_s

Trouble = Literal["stalled", "absent", "ended"]

POLL_S = 0.2  # How soon a thread that waits notices a stop, or the end of a recording.
STALLED_AFTER_S = 2.0
MIN_PATIENCE_S = 0.5  # How long a rig waits for a camera, unless it is known to be slower.
MAX_LATENCY_S = 2.0  # Long enough to ride out the engine's slowest step.
MAX_QUEUED_BYTES = 192 << 20  # Two seconds of 1280x720.
MAX_QUEUED_FRAMES = 10_000


@dataclass(frozen=True)
class Frame:
    """`stamp` is the capture time on the source's clock; `arrival` is on our monotonic one."""

    data: np.ndarray
    stamp: float
    arrival: float
    command: int | None


class Source:
    """Something that gives frames at its own pace. Subclass it, and define `run`.

    Attributes:
        name: What to call it. Free of secrets.
        signal_names: One name a signal, if it has names.
        is_open_to_others: Whether other programs send the frames. Then no frame stops the node.
        is_recorded: Whether it plays on the node's own clock.
        device: What tells the camera that is plugged in now from others, if the system says.
        camera_info: The calibration that its sender has, with the fields of ROS's CameraInfo.
    """

    name: str
    signal_names: tuple[str, ...] | None = None
    is_open_to_others = False
    is_recorded = False
    device: str | None = None
    camera_info: dict[str, Any] | None = None

    def run(self, feed: "Feed") -> None:
        """Call `feed.put` for each frame, on a thread of its own, until `feed.stopping` is set."""
        raise NotImplementedError


class FeedGroup:
    """What the feeds of one rig share: a lock, the times of starting and stopping, and the IMU."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.stopping = threading.Event()
        self.started_at: float | None = None
        self.playing: dict[Feed, float] = {}  # How far each recording has got, in seconds.
        self.imu: deque[ImuSample] = deque(maxlen=MAX_QUEUED_FRAMES)
        self.imu_stamp = -math.inf  # Of the latest sample.
        self.imu_offset_s: float | None = None  # That stamp, less its arrival.


class Feed:
    """One source's frames, on their way to the engine. The oldest go when it falls behind."""

    def __init__(self, group: FeedGroup) -> None:
        self.stopping = group.stopping
        self.queue: deque[Frame] = deque()
        self.dropped = 0
        self.has_gap = False
        self.last_arrival = time.monotonic()
        self._group = group
        self._stamps: deque[float] = deque(maxlen=RATE_SAMPLE)
        self._trouble: tuple[Trouble, str] | None = ("absent", "is being opened")
        self._previous: np.ndarray | None = None
        self._fault = -math.inf, ""  # When the last useless frame came, and what was wrong.

    def put(self, data: np.ndarray, stamp: float | None = None, command: int | None = None) -> None:
        """Hand over a frame for good, with its capture time and the move made just before it."""
        frame = Frame(data, time.time() if stamp is None else stamp, time.monotonic(), command)
        with self._group.changed:
            self._trouble, self.last_arrival = None, frame.arrival
            self._stamps.append(frame.stamp)
            if self._group.started_at is None:
                return
            self.queue.append(frame)
            waiting = len(self.queue)
            is_late = frame.arrival - self.queue[0].arrival > MAX_LATENCY_S
            if is_late or waiting * data.nbytes > MAX_QUEUED_BYTES or waiting > MAX_QUEUED_FRAMES:
                self._drop(waiting // 2)  # In one piece, so that the rest are still consecutive.
            self._group.changed.notify_all()

    def put_imu(self, sample: ImuSample) -> None:
        """Hand over a sample. One that is out of order is dropped, unless its clock has reset."""
        group = self._group
        with group.changed:
            if group.imu_stamp - MAX_LATENCY_S < sample.stamp <= group.imu_stamp:
                return
            if sample.stamp < group.imu_stamp:
                group.imu.clear()
            group.imu.append(sample)
            group.imu_stamp, group.imu_offset_s = sample.stamp, sample.stamp - time.monotonic()

    def wait_for_room(self) -> bool:
        """For a source that can wait: until a frame would not be dropped. False on stopping."""
        group = self._group
        with group.changed:
            while not self.stopping.is_set():
                if group.started_at is not None and len(self.queue) < 2:
                    return True
                group.changed.wait()
        return False

    def repeats(self, data: np.ndarray) -> bool:
        """Whether `data` equals the frame last given here, which a camera's noise rules out."""
        previous, self._previous = self._previous, data
        if previous is None or previous.shape != data.shape:
            return False
        middle = len(data) // 2  # One row nearly always tells.
        if np.array_equal(previous[middle], data[middle]) and np.array_equal(previous, data):
            self._fault = time.monotonic(), "repeats one frame"
            return True
        return False

    def refuse(self, problem: str) -> None:
        """Count a frame that was no use. The problem is shown if no good one follows."""
        with self._group.changed:
            self.dropped, self.has_gap = self.dropped + 1, True
        self._fault = time.monotonic(), f"sends what cannot be used: {problem}"

    def report(self, trouble: Trouble, reason: str) -> None:
        """Say why no frames come, in words that follow the source's name."""
        with self._group.changed:
            self._trouble, self.has_gap = (trouble, reason), self.has_gap or trouble != "ended"
            self._group.playing.pop(self, None)
            self._group.changed.notify_all()

    def keep_in_step(self, offset_s: float) -> float | None:
        """For recordings: wait for the engine, and for the others to get this far.

        Returns the stamp of that moment, or None if the node is stopping.
        """
        group = self._group
        with group.changed:
            group.playing[self] = offset_s
            group.changed.notify_all()
            while not self.stopping.is_set():
                if group.started_at is not None and min(group.playing.values()) >= offset_s:
                    return group.started_at + offset_s
                group.changed.wait()
        return None

    def _drop(self, count: int) -> None:
        for _ in range(count):
            self.queue.popleft()
            self.dropped += 1
            self.has_gap = True

    @property
    def trouble(self) -> tuple[Trouble, str] | None:
        """None while frames come."""
        now = time.monotonic()
        if self in self._group.playing:
            return None
        faulted_at, fault = self._fault
        if now - faulted_at < STALLED_AFTER_S < now - self.last_arrival:
            return "stalled", fault
        if self._trouble is None and now - self.last_arrival > STALLED_AFTER_S:
            return "stalled", "has stopped sending frames"
        return self._trouble

    @property
    def is_expected(self) -> bool:
        """Whether its next frame is worth waiting for."""
        patience_s = max(MIN_PATIENCE_S, 3 * self.period_s)
        is_recent = time.monotonic() - self.last_arrival < patience_s
        return self in self._group.playing or (is_recent and self.trouble is None)

    @property
    def offset_s(self) -> float | None:
        """The latest frame's stamp, less its arrival."""
        return self._stamps[-1] - self.last_arrival if self._stamps else None

    @property
    def period_s(self) -> float:
        """The usual time between recent frames, and 0 until that is known."""
        with self._group.changed:
            return usual_period_s(self._stamps)
