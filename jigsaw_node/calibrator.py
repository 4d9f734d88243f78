"""Frames in, PixelMap out."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from . import advice
from .engine.assembly import Assembly
from .engine.estimate import Estimate
from .engine.gate import Gate
from .engine.intake import Frames, Intake, describe_cameras, one_for_each_camera
from .engine.motor_map import Head
from .engine.paper_sensor import PaperSensor
from .engine.sensor import Sensor
from .engine.starts import Start, believed_layout, check_resumable, first_estimates
from .engine.warming import is_compiled, warm_up
from .errors import InputError
from .layout.history import MAX_FRAMES, MIN_FRAMES, History
from .model.camera import Camera, SizeChoice
from .model.report import Report
from .pixel_map import PixelMap

__all__ = ["Calibrator", "is_compiled", "warm_up"]

MAX_DIMS = 16
MIN_HALF_LIFE = 32
# Frames without a change after which the sensor is said to be still.
STILL_AFTER = 15
# Frames of commands between attempts to place them.
MOTOR_PATIENCE = 256

_POOLS = ThreadpoolController()


class Calibrator:
    """Learns where every signal is. It takes its shape from the first frame.

    Feed it from one thread; `pixel_map`, `report` and `revision` may be read from any.

    Args:
        dims: Dimensions of the map.
        size: Working (width, height), or "native". By default, frames larger than 640x480 are
            binned by a whole factor.
        half_life: Informative frames in which old evidence fades by half. By default as many as
            the history holds: 832 for a camera of 256x256 or more, up to 32,768 for a small array.
        scramble: A seed with which to shuffle the signals on the way in. The map undoes it.
        start_from: "grid", an (N, dims) layout or a map, which the signals may overrule.
        method: "paper" for the three printed processes, with no accelerator.
        fovea: The signal that motor commands aim, for `update(frame, command)`.
        seed: Makes the result repeatable, unless `background` is set.
        names: One name for each camera.
        signal_names: One name for each signal.
        epoch: The first epoch of the maps.
        resume: A map of the same sensor to serve at once, and to carry on from.
        background: Solve on a thread of its own, so that `update` never waits for it.
    """

    def __init__(
        self,
        *,
        dims: int = 2,
        size: SizeChoice = None,
        half_life: float | None = None,
        scramble: int | None = None,
        start_from: Start = None,
        method: Literal["fast", "paper"] = "fast",
        fovea: int | None = None,
        seed: int = 0,
        names: Sequence[str] | None = None,
        signal_names: Sequence[str] | None = None,
        epoch: int = 0,
        resume: PixelMap | None = None,
        background: bool = False,
        mask: np.ndarray | Sequence[np.ndarray | None] | None = None,
        baseline: float | None = None,
    ) -> None:
        if not (isinstance(dims, int | np.integer) and 1 <= dims <= MAX_DIMS):
            raise InputError(f"dims must be a whole number from 1 to {MAX_DIMS}, not {dims}")
        if half_life is not None and not MIN_HALF_LIFE <= half_life < np.inf:
            raise InputError(
                f"the half-life must be at least {MIN_HALF_LIFE} frames, not {half_life}"
            )
        if method not in ("fast", "paper"):
            raise InputError(f"the method must be fast or paper, not {method}")
        if min(seed, scramble or 0) < 0:
            raise InputError("a seed cannot be negative")
        self._dims, self._size, self._half_life, self._scramble = dims, size, half_life, scramble
        self._start_from, self._fovea, self._names = start_from, fovea, names
        self._signal_names = None if signal_names is None else tuple(signal_names)
        self._kind = Sensor if method == "fast" else PaperSensor
        self._seed, self._resume = seed, resume
        self._epoch = resume.epoch if resume else epoch
        self._frames = resume.frames if resume else 0
        self._moved_at = -STILL_AFTER
        self._intake: Intake | None = None
        self._sensors: dict[int, Sensor | PaperSensor] = {}
        self._gates: dict[int, Gate] = {}
        self._latest: tuple[PixelMap | None, Report] = resume, Report()
        if resume is not None:
            words, progress, _ = advice.resumed(resume.state)
            self._latest = resume, Report(resume.state, words, 0, False, progress, resume.error_deg)
        self.revision: int = int(resume is not None)
        """Rises whenever the map changes."""
        self._solving, self._wanted = threading.Lock(), threading.Event()
        self._closed, self._background = False, background
        self._failure: BaseException | None = None
        if background:
            threading.Thread(target=self._serve, name="solver", daemon=True).start()

    def update(
        self,
        frames: Frames,
        command: int | None = None,
        stamp: float | Sequence[float | None] | None = None,
    ) -> None:
        """Learn from one frame, or from a list with one for each camera, None for an absent one.

        `command` is the id of the move made just before these frames.
        """
        if self._failure is not None:
            raise self._failure
        if command is not None and (self._fovea is None or not 0 <= command < 2**63):
            raise InputError(f"motor command {command} needs a fovea, and an id of 0 or more")
        given = one_for_each_camera(frames)
        intake = self._intake or self._begin(given)
        parts = intake.by_sensor(given)
        self._frames += 1
        for k, signals in enumerate(parts):
            if signals is not None:
                self._take(k, signals, command)
        if any(sensor.due() for sensor in self._sensors.values()) or self._motors_due():
            if self._background:
                self._wanted.set()
            else:
                self._work(final=False)

    def update_imu(
        self, seconds: float, gyro: Sequence[float], accel: Sequence[float] | None = None
    ) -> None:
        """Take one sample of an IMU."""

    def corners(self) -> list[np.ndarray | None]:
        """Each camera's (n, 2) tracked corners in its latest full frame, if it has any."""
        return [None for _ in (self._intake.cameras if self._intake else ())]

    def finish(self) -> None:
        """Use all the evidence so far, without waiting for the next solve to fall due."""
        if self._intake is not None:
            self._work(final=True)

    def pixel_map(self) -> PixelMap:
        """The latest map. Its arrays are never changed afterwards."""
        latest = self._latest[0]
        if latest is None:
            raise InputError("there is no map before the first frame")
        if latest.frames == self._frames:
            return latest
        return replace(latest, frames=self._frames)

    def report(self) -> Report:
        moving = self._frames - self._moved_at < STILL_AFTER
        return replace(self._latest[1], frames=self._frames, moving=moving)

    def as_seen(self, frames: Frames) -> list[np.ndarray | None]:
        """Each camera's frame as the engine gets it: binned and scrambled."""
        given = one_for_each_camera(frames)
        intake = self._intake or self._begin(given)
        return [
            signals
            if signals is None or camera.working_size is None
            else signals.reshape(*camera.working_size[::-1], -1)
            for camera, signals in zip(intake.cameras, intake.by_camera(given), strict=True)
        ]

    def close(self) -> None:
        """Let the background thread end, without waiting for it."""
        self._closed = True
        self._wanted.set()

    def _begin(self, frames: list[np.ndarray | None]) -> Intake:
        resume, dims = self._resume, self._dims
        cameras = self._cameras(frames)
        intake = Intake(cameras, dims, self._scramble)
        count = sum(camera.signals for camera in cameras)
        if self._signal_names is not None and len(self._signal_names) != count:
            raise InputError(f"{len(self._signal_names)} names were given for {count} signals")
        believed = believed_layout(self._start_from, cameras, dims)
        self._head = None if self._fovea is None else Head(intake, self._fovea, resume)
        self._starts = first_estimates(intake, resume, believed)
        in_own_frame = believed if not isinstance(self._start_from, str) else None
        self._assembly = Assembly(intake, dims, self._epoch, resume, in_own_frame)
        self._paired_at, self._intake = self._frames, intake
        return intake

    def _cameras(self, frames: list[np.ndarray | None]) -> tuple[Camera, ...]:
        resume = self._resume
        if resume is None:
            return describe_cameras(frames, self._names, self._size)
        return check_resumable(resume, frames, self._size, self._dims)

    def _take(self, k: int, signals: np.ndarray, command: int | None) -> None:
        if k not in self._sensors:
            rng = np.random.default_rng([self._seed, k])
            remembered = max(int(4 * (self._half_life or MAX_FRAMES)), MIN_FRAMES)
            history = History(signals, remembered)
            self._gates[k] = Gate(len(signals), history.dense, rng)
            sensor = self._kind(
                history, self._dims, self._half_life or history.length, self._starts[k], rng
            )
            self._sensors = {**self._sensors, k: sensor}
            if self._latest[0] is None and len(self._sensors) == len(self._starts):
                self._publish()
        sensor, gate = self._sensors[k], self._gates[k]
        gate.follow(sensor.estimate.partners)
        changed = gate.admits(signals)
        if changed and sensor.history.count:
            self._moved_at = self._frames
        if changed or command is not None:
            sensor.history.add(signals, self._frames, command)

    def _motors_due(self) -> bool:
        return self._head is not None and self._moved_at >= self._paired_at + MOTOR_PATIENCE

    def _serve(self) -> None:
        while self._wanted.wait() and not self._closed:
            self._wanted.clear()
            try:
                self._work(final=False)
            except Exception as failure:
                self._failure = failure
                return

    def _work(self, final: bool) -> None:
        # The solver has its own threads, and those of the linear algebra would only spin.
        with self._solving, _POOLS.limit(limits=1, user_api="blas"):
            changed = False
            for sensor in self._sensors.values():
                before = sensor.estimate
                if final or sensor.due():
                    sensor.work(final)
                changed |= sensor.estimate is not before
            if self._head is not None and (final or self._motors_due()):
                self._paired_at, changed = self._frames, True
                self._head.learn(self._windows())
            if changed:
                self._publish()

    def _windows(self) -> list:
        sensors = [self._sensors.get(k) for k in range(len(self._starts))]
        return [sensor and sensor.history.window(sensor.since) for sensor in sensors]

    def _publish(self) -> None:
        assert self._intake is not None
        estimates = []
        for k, start in enumerate(self._starts):
            absent = Estimate(
                "learning", np.full((len(self._intake.rows[k]), self._dims), np.nan), *advice.ABSENT
            )
            estimates.append(self._sensors[k].estimate if k in self._sensors else start or absent)
        result, report = self._assembly.assemble(estimates, self._windows())
        result = replace(result, frames=self._frames, signal_names=self._signal_names)
        if self._head is not None:
            ids, places = self._head.place(result.positions)
            result = replace(result, motor_ids=ids, motor_positions=places)
        previous = self._latest[0]
        self._latest = (previous if previous and _same(previous, result) else result), report
        self.revision += self._latest[0] is result


def _same(one: PixelMap, other: PixelMap) -> bool:
    """Whether two maps differ by no more than rounding, so that nobody need hear of the second."""
    if (one.state, one.epoch, one.error_deg) != (other.state, other.epoch, other.error_deg):
        return False
    pairs = [(one.positions, other.positions), (one.motor_positions, other.motor_positions)]
    return all(
        a is b
        or (
            a is not None
            and b is not None
            and a.shape == b.shape
            and np.allclose(a, b, 0, 1e-6, True)
        )
        for a, b in pairs
    )
