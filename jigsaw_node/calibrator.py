"""Frames in, PixelMap out."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from . import advice
from .engine.clock import Stamps
from .engine.engine import Engine, Options, Status
from .engine.estimate import Cause
from .engine.imu import SAMPLES
from .engine.intake import Frames, Masks, one_for_each_camera
from .engine.starts import Start
from .engine.warming import is_compiled, warm_up
from .errors import InputError
from .model.camera import SizeChoice
from .model.report import CameraReport, Report
from .model.signal_map import SignalMap
from .pixel_map import PixelMap

__all__ = ["Calibrator", "is_compiled", "warm_up"]

MAX_DIMS = 16
MIN_HALF_LIFE = 32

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
        start_from: An (N, dims) layout or a map, which the signals may overrule. By default images
            start from their grid if the signals confirm it; "nothing" learns their layout anyway.
        method: "paper" for the three printed processes, with no accelerator.
        fovea: The signal that motor commands aim, for `update(frame, command)`.
        seed: Makes the result repeatable, unless `background` is set.
        names: One name for each camera.
        signal_names: One name for each signal.
        epoch: The first epoch of the maps.
        resume: A map of the same sensor to serve at once, and to carry on from.
        background: Solve on a thread of its own, so that `update` never waits for it.
        mask: A (height, width) image, or one for each camera, zero where frames are to be ignored.
        baseline: Metres between the first two cameras, which gives a rig its scale.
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
        mask: Masks = None,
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
        if baseline is not None and not 0 < baseline < np.inf:
            raise InputError(f"the baseline must be a positive number of metres, not {baseline}")
        self._options = Options(
            dims=dims,
            size=size,
            half_life=half_life,
            scramble=scramble,
            start_from=start_from,
            paper=method == "paper",
            fovea=fovea,
            seed=seed,
            names=names,
            epoch=epoch,
            resume=resume,
            mask=mask,
        )
        self._signal_names = None if signal_names is None else tuple(signal_names)
        if baseline is None and resume and resume.metric and resume.camera_positions is not None:
            baseline = float(np.linalg.norm(np.diff(resume.camera_positions[:2], axis=0)))
        self._baseline = baseline
        self._engine: Engine | None = None
        self._found: SignalMap | None = None
        self._samples: deque[tuple[float, np.ndarray]] = deque(maxlen=SAMPLES)
        self._latest: tuple[PixelMap | None, Report] = resume, Report()
        if resume is not None:
            progress = {"mapped": 0.5, "calibrated": 1}.get(resume.state, 0)
            self._latest = resume, _report(resume, advice.words(Cause.RESUMED, True), progress)
        self.revision: int = int(resume is not None)
        """Rises whenever the map changes."""
        self._solving, self._wanted = threading.Lock(), threading.Event()
        self._closed, self._background = False, background
        self._failure: BaseException | None = None
        if background:
            threading.Thread(target=self._serve, name="solver", daemon=True).start()

    def update(self, frames: Frames, command: int | None = None, stamp: Stamps = None) -> None:
        """Learn from one frame, or from a list with one for each camera, None for an absent one.

        `command` is the id of the move made just before these frames. `stamp` is their capture
        time in seconds, or a list with each one's. Without stamps, frames are evenly spaced.
        """
        if self._failure is not None:
            raise self._failure
        if command is not None and (self._options.fovea is None or not 0 <= command < 2**63):
            raise InputError(f"motor command {command} needs a fovea, and an id of 0 or more")
        given = one_for_each_camera(frames)
        engine = self._engine or self._begin(given)
        engine.take(given, command, stamp)
        if self._latest[0] is None:
            self._publish(engine)
        if engine.due():
            if self._background:
                self._wanted.set()
            else:
                self._work(final=False)

    def update_imu(
        self, seconds: float, gyro: Sequence[float], accel: Sequence[float] | None = None
    ) -> None:
        """Take one sample of an IMU: its stamp, and its rates of turn in radians a second. Samples
        that come before their frames help to track them. `accel` is not used."""
        rates = np.asarray(gyro, float)
        if rates.shape != (3,) or not np.isfinite([seconds, *rates]).all():
            raise InputError(f"an IMU sample is a time and three rates, not {seconds} and {gyro}")
        if self._engine is None:
            self._samples.append((seconds, rates))
        else:
            self._engine.take_imu(seconds, rates)

    def finish(self) -> None:
        """Use all the evidence so far, without waiting for the next solve to fall due."""
        if self._engine is not None:
            self._work(final=True)

    def pixel_map(self) -> PixelMap:
        """The latest map. Its arrays are never changed afterwards."""
        latest, engine = self._latest[0], self._engine
        if latest is None:
            raise InputError("there is no map before the first frame")
        if engine is None or latest.frames == engine.frames:
            return latest
        return replace(latest, frames=engine.frames)

    def report(self) -> Report:
        if (engine := self._engine) is None:
            return self._latest[1]
        return replace(self._latest[1], frames=engine.frames, moving=engine.moving)

    def corners(self) -> list[np.ndarray | None]:
        """Each camera's (n, 2) corners in its latest full frame, if its pixels are in order."""
        return self._engine.corners() if self._engine else []

    def as_seen(self, frames: Frames) -> list[np.ndarray | None]:
        """Each camera's frame as the engine gets it: binned, masked and scrambled."""
        given = one_for_each_camera(frames)
        intake = (self._engine or self._begin(given)).intake
        intake.check(given)
        seen: list[np.ndarray | None] = []
        for k, (camera, frame) in enumerate(zip(intake.cameras, given, strict=True)):
            shape = (*(camera.working_size or (camera.signals,))[::-1], -1)
            seen.append(None if frame is None else intake.of_camera(k, frame).reshape(shape))
        return seen

    def close(self) -> None:
        """Let the background thread end, without waiting for it."""
        self._closed = True
        self._wanted.set()

    def _begin(self, frames: list[np.ndarray | None]) -> Engine:
        engine = Engine(frames, self._options)
        count = sum(camera.signals for camera in engine.intake.cameras)
        if self._signal_names is not None and len(self._signal_names) != count:
            raise InputError(f"{len(self._signal_names)} names were given for {count} signals")
        if self._baseline is not None and len(frames) < 2:
            raise InputError("a baseline is the distance between two cameras, and there is one")
        while self._samples:
            engine.take_imu(*self._samples.popleft())
        self._engine = engine
        return engine

    def _serve(self) -> None:
        while self._wanted.wait() and not self._closed:
            self._wanted.clear()
            try:
                self._work(final=False)
            except Exception as failure:
                self._failure = failure
                return
            if self._engine and self._engine.solving:
                self._wanted.set()

    def _work(self, final: bool) -> None:
        assert self._engine is not None
        # The engine has its own threads, and those of the linear algebra would only spin.
        with self._solving, _POOLS.limit(limits=1, user_api="blas"):
            self._engine.work(final)
            self._publish(self._engine)

    def _publish(self, engine: Engine) -> None:
        found, status = engine.outcome()
        words, result = self._advice(found, status), self._latest[0]
        reason = None if found.state == "calibrated" else words
        is_new = result is None or found is not self._found or result.advice != reason
        if result is None or is_new:
            result = self._as_pixel_map(found, reason)
        report = replace(
            _report(result, words, status.progress, status.ordered),
            needs=() if status.turned_deg is None else advice.needs(status.turned_deg),
            verified_at=status.verified_at,
            final=not status.is_camera and result.state == "mapped",
        )
        self._found, self._latest = found, (result, report)
        self.revision += is_new

    def _as_pixel_map(self, found: SignalMap, reason: str | None) -> PixelMap:
        keys = {field.name: getattr(found, field.name) for field in fields(SignalMap)}
        result = replace(PixelMap(**keys), signal_names=self._signal_names, advice=reason)
        if self._baseline is None or (known := result.known_positions()) is None:
            return result
        return result.with_baseline(self._baseline) if known[1].any() else result

    def _advice(self, found: SignalMap, status: Status) -> str:
        names = self._signal_names if status.cause is Cause.REWIRED else None
        named = [names[row] for row in status.named] if names else status.named
        words = advice.words(status.cause, status.is_camera, named)
        if status.camera is not None:
            link = " is not related to the others yet" if status.cause is Cause.UNRELATED else ""
            words = f"{found.cameras[status.camera].name}{link}: {words}"
        return words if status.imu_fault is None else f"{advice.IMU[status.imu_fault]}; {words}"


def _report(
    result: PixelMap, words: str, progress: float, ordered: Sequence[bool | None] | None = None
) -> Report:
    count = len(result.cameras)
    states = result.camera_states or [
        result.state if result.is_related(k) else "learning" for k in range(count)
    ]
    cameras = tuple(
        CameraReport(
            state,
            result.camera_error_deg(k) if state == "calibrated" else None,
            ordered[k] if ordered else None,
        )
        for k, state in enumerate(states)
    )
    fov_deg = result.fov_deg if result.state == "calibrated" else None
    return Report(
        result.state,
        words,
        result.frames,
        False,
        progress,
        result.error_deg,
        fov_deg,
        cameras=cameras,
    )
