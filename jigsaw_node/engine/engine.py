"""Frames go to their sensors, tracks to the monitor, and what both know into one map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..layout.fusion import fuse
from ..layout.history import DENSE_SIGNALS
from ..model.camera import SizeChoice
from ..model.signal_map import SignalMap
from ..tracking.picture import tracking_size
from .assembly import Assembly
from .clock import Clock, Stamps
from .estimate import Cause, Estimate
from .imu import ImuFault
from .intake import Intake, Masks, describe_cameras
from .monitor import Monitor
from .motor_map import MotorMap
from .ordered import AWAKE, OrderedCamera
from .sensor import Sensor, Settings
from .starts import Start, believed_layout, check_resumable, first_calibration, first_estimates
from .tracked import TrackedCamera

# Frames that show something new between attempts to place motor commands, or to fuse fixed cameras.
ATTEMPT_EVERY = 256
# How far along a camera is, by what it lacks.
PROGRESS = {
    Cause.IMPRECISE: 0.7,
    Cause.UNCONFIRMED: 0.85,
    Cause.UNRELATED: 0.95,
    Cause.NOTHING: 1.0,
}


@dataclass(frozen=True)
class Options:
    """As `Calibrator` takes them."""

    dims: int
    size: SizeChoice
    half_life: float | None
    scramble: int | None
    start_from: Start
    paper: bool
    fovea: int | None
    seed: int
    names: Sequence[str] | None
    epoch: int
    resume: SignalMap | None
    mask: Masks


@dataclass(frozen=True)
class Status:
    """What the sensor that is furthest behind lacks, and the rest of a `Report`.

    Attributes:
        camera: Which that is, in a rig.
        named: As in `Estimate`, with signals as rows of the map.
        turned_deg: How far it has turned about its own axes, if more turning would help.
    """

    cause: Cause
    camera: int | None
    is_camera: bool
    named: Sequence[int]
    progress: float
    turned_deg: np.ndarray | None
    ordered: Sequence[bool | None]
    imu_fault: ImuFault | None
    verified_at: float | None


class Engine:
    """Takes its shape from the first `frames`. One thread takes frames; another may work."""

    def __init__(self, frames: list[np.ndarray | None], options: Options) -> None:
        resume, dims = options.resume, options.dims
        if resume is None:
            cameras = describe_cameras(frames, options.names, options.size)
        else:
            cameras = check_resumable(resume, frames, options.size, dims)
        self.intake = intake = Intake(cameras, dims, options.scramble, options.mask)
        believed = believed_layout(options.start_from, cameras, dims)
        # Under a scramble the grid is the true order, which must not reach the engine.
        if isinstance(options.start_from, str) and options.scramble is not None:
            believed = None
        self._options, self._clock = options, Clock(len(cameras))
        self._starts = first_estimates(intake, resume, believed)
        self._absent = [
            Estimate("learning", np.broadcast_to(np.nan, (len(rows), dims)), Cause.ABSENT)
            for rows in intake.rows
        ]
        self._sensors: list[Sensor | None] = [None] * len(intake.rows)
        self._monitor = Monitor(first_calibration(intake, resume))
        self._motors = None if options.fovea is None else MotorMap(intake, options.fovea, resume)
        in_own_frame = None if isinstance(options.start_from, str) else believed
        self._assembly = Assembly(
            intake, dims, resume.epoch if resume else options.epoch, resume, in_own_frame
        )
        self.frames = resume.frames if resume else 0
        self._moved_at, self._moves, self._tried_at = self.frames - AWAKE, 0, 0
        self._ordered: list[bool | None] = []
        self._fused: list[np.ndarray] | None = None
        self._rng = np.random.default_rng(options.seed)
        self._assembled: tuple[list[object], SignalMap] | None = None

    @property
    def moving(self) -> bool:
        return self.frames - self._moved_at < AWAKE

    @property
    def solving(self) -> bool:
        """Whether there is more work to do, even if no frame comes."""
        return any(sensor and sensor.solving for sensor in self._sensors)

    def take(self, frames: list[np.ndarray | None], command: int | None, stamp: Stamps) -> None:
        """Give each sensor its frame. This is quick; the solving is left to `work`."""
        intake = self.intake
        stamps = self._clock.check(stamp) if len(frames) == len(intake.cameras) else []
        intake.check(frames)
        times = self._clock.advance(stamps, [frame is not None for frame in frames])
        self.frames += 1
        for k, members in enumerate(intake.members):
            if all(frames[member] is None for member in members):
                continue
            signals, first = partial(intake.of_sensor, k, frames), members[0]
            sensor = self._sensors[k] = self._sensors[k] or self._new_sensor(k, signals())
            recent = self._clock.recent[first]
            swerve = self._monitor.swerve(k, recent) if len(recent) == 3 else None
            if sensor.take(frames[first], signals, times[first], self.frames, command, swerve):
                self._moves += self._moved_at < self.frames
                self._moved_at = self.frames

    def take_imu(self, seconds: float, rates: np.ndarray) -> None:
        self._monitor.imu.add(seconds + self._clock.offset, rates.tolist())

    def due(self) -> bool:
        """Whether there is work to do, or news to publish."""
        sensors = self._sensors
        if self._assembled is None or self._ordered != self._orders():
            return True
        published = zip(sensors, self._estimated, strict=True)
        if any(x and (x.due() or x.estimate.state != last.state) for x, last in published):
            return True
        relates = self._motors is not None or len(sensors) > 1
        return (relates and self._attempt_is_due()) or self._monitor.due(self._tracked())

    def work(self, final: bool) -> None:
        """Do what is due, or if `final`, all that the frames so far allow."""
        sensors = [sensor for sensor in self._sensors if sensor]
        for sensor in sensors:
            sensor.hold(True)
        for sensor in sensors:
            sensor.work(final)
        self._monitor.work(self._tracked(), [x.state == "mapped" for x in self._estimates()], final)
        if final or self._attempt_is_due():
            self._tried_at = self._moves
            if self._motors is not None:
                self._motors.learn([x.window() if x else None for x in self._sensors])
            self._fuse()
        for sensor in sensors:
            sensor.hold(False)

    def outcome(self) -> tuple[SignalMap, Status]:
        """The same map as last time, if nothing in it has changed."""
        self._estimated = estimates = self._estimates()
        calibration = self._monitor.calibration
        parts: list[object] = [*calibration.cameras, calibration.gyroscope, self._fused]
        parts += [] if calibration.related else estimates
        parts += [self._motors.version] if self._motors else []
        if self._assembled is None or list(map(id, parts)) != list(map(id, self._assembled[0])):
            self._assembled = parts, self._assemble(estimates)
        return self._assembled[1], self._status(estimates)

    def corners(self) -> list[np.ndarray | None]:
        found: list[np.ndarray | None] = [None] * len(self.intake.cameras)
        for k, sensor in enumerate(self._sensors):
            tracked = sensor.tracked if sensor and sensor.in_order else None
            size = self.intake.cameras[k].source_size
            if tracked and size and (latest := tracked.latest):
                points = latest[1].points[:, :2]
                scale = np.divide(size, tracked.model.size, dtype=np.float32)
                found[k] = (points[np.isfinite(points[:, 0])] + 0.5) * scale - 0.5
        return found

    def _assemble(self, estimates: list[Estimate]) -> SignalMap:
        result = self._assembly.assemble(estimates, self._monitor.calibration, self._fused)
        if self._motors is not None:
            ids, places = self._motors.place(result.positions)
            result = replace(result, motor_ids=ids, motor_positions=places)
        return replace(result, frames=self.frames)

    def _attempt_is_due(self) -> bool:
        return self._moves >= self._tried_at + ATTEMPT_EVERY

    def _is_camera(self, sensor: int) -> bool:
        return (
            self._options.dims == 2
            and len(self.intake.rows[sensor]) >= DENSE_SIGNALS
            and not self._options.paper
        )

    def _new_sensor(self, k: int, first: np.ndarray) -> Sensor:
        options, intake, in_rig = self._options, self.intake, len(self._sensors) > 1
        camera, rng, ordered = intake.cameras[k], np.random.default_rng([options.seed, k]), None
        from_nothing = isinstance(options.start_from, str) and options.start_from == "nothing"
        has_grid = len(intake.members[k]) == 1 and options.scramble is None and not from_nothing
        if self._is_camera(k) and has_grid and camera.source_size and camera.working_size:
            size = camera.source_size if options.size is None else camera.working_size
            ordered = OrderedCamera(camera, tracking_size(size), intake.masks[k], in_rig, rng)
        settings = Settings(options.dims, options.half_life, options.paper, in_rig)
        sensor = Sensor(first, ordered, self._starts[k], settings, rng)
        sensor.remembers = self._motors is not None
        return sensor

    def _orders(self) -> list[bool | None]:
        return [
            None if own is None else own.ordered.in_order if own.ordered else False
            for own, members in zip(self._sensors, self.intake.members, strict=True)
            for _ in members
        ]

    def _tracked(self) -> list[TrackedCamera | None]:
        return [sensor.tracked if sensor else None for sensor in self._sensors]

    def _estimates(self) -> list[Estimate]:
        return [
            sensor.estimate if sensor else start or absent
            for sensor, start, absent in zip(self._sensors, self._starts, self._absent, strict=True)
        ]

    def _fuse(self) -> None:
        """Cameras that see things move, but never move themselves, are joined by correlation."""
        sensors, estimates = [sensor for sensor in self._sensors if sensor], self._estimates()
        fixed = len(sensors) == len(estimates) > 1 and all(x.state == "mapped" for x in estimates)
        # Things that drift by can pass for a turn, though not for one that tells the lens.
        untold = None, Cause.UNTRACKED, Cause.NO_TURN, Cause.IMPRECISE
        fixed = fixed and all(cause in untold for cause in self._monitor.causes)
        if not fixed:
            self._fused = None
        elif min(len(sensor.window()) for sensor in sensors):
            windows = [sensor.window() for sensor in sensors]
            self._fused = fuse(windows, [x.positions for x in estimates], self._rng) or self._fused
        for sensor in sensors:
            sensor.remembers = fixed or self._motors is not None

    def _status(self, estimates: list[Estimate]) -> Status:
        monitor = self._monitor
        lacks = [
            (cause, PROGRESS.get(cause, 0.5))
            if cause and estimate.state == "mapped"
            else (estimate.cause, estimate.progress)
            for estimate, cause in zip(estimates, monitor.causes, strict=True)
        ]
        k = min(range(len(lacks)), key=lambda k: lacks[k][1])
        (cause, progress), sensor, named = lacks[k], self._sensors[k], estimates[k].named
        cause = Cause.FIXED if self._fused else cause
        if cause is Cause.REWIRED:
            named = tuple(sorted(self.intake.rows[k][list(named)].tolist()))
        is_done, turned_deg = cause in (Cause.NOTHING, Cause.RESUMED), None
        if self._is_camera(k) and not is_done and cause not in (Cause.SEAM, Cause.UNSTEADY):
            turned_deg = monitor.turned_deg(k) * bool(sensor and sensor.in_order)
        self._ordered, verified_at = self._orders(), monitor.calibration.verified_at
        return Status(
            cause=cause,
            camera=k if len(lacks) > 1 and not is_done and cause is not Cause.FIXED else None,
            is_camera=self._is_camera(k),
            named=named,
            progress=progress,
            turned_deg=turned_deg,
            ordered=self._ordered,
            imu_fault=monitor.imu.fault,
            verified_at=None if verified_at is None else verified_at - self._clock.offset,
        )
