"""The thread that feeds the engine. It alone waits for numba, and for the solver."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError, ShapeChangedError
from ..model.camera import Camera
from ..model.report import Report
from ..pixel_map import PixelMap
from ..sources.rig import Moment, Rig

if TYPE_CHECKING:
    from ..calibrator import Calibrator

log = logging.getLogger(__name__)

Phase = Literal["starting", "compiling", "running", "finishing", "ended"]

MISFITS_FOR_NEW_EPOCH = 5  # In a row, so that one stray message cannot cost a calibration.
IDLE_S = 0.2  # How soon the end of a recording, or a stop, is noticed.
NOTICE_S = 10.0  # How long a new epoch is mentioned in the advice.


class Learner:
    """Takes moments from a rig to a `Calibrator`. Other threads may read it at any time.

    Args:
        rig: The sources.
        engine: `Calibrator`'s options.
        resume: The map to carry on from.
        epoch: The epoch to start in otherwise.
    """

    def __init__(
        self, rig: Rig, engine: Mapping[str, Any], resume: PixelMap | None, epoch: int
    ) -> None:
        self.phase: Phase = "starting"
        self.taken = 0
        self.refused = 0
        self.stamp = 0.0
        self.is_waiting_for_all = False
        self._rig, self._engine, self._resume, self._epoch = rig, engine, resume, epoch
        self._calibrator: Calibrator | None = None
        self._fed: Calibrator | None = None  # The same, once it has taken a frame.
        self._last: tuple[Calibrator, Moment] | None = None
        self._served: tuple[Calibrator | None, int] = None, 0
        self._cameras: tuple[Camera, ...] = ()
        self._notice = 0.0, ""
        self._misfits = 0
        self._has_gap = False

    def run(self, stopping: threading.Event) -> None:
        """Return when `stopping` is set."""
        from .. import calibrator

        self._begin(self._resume, self._epoch)
        if not calibrator.is_compiled():
            self.phase = "compiling"
        calibrator.warm_up()
        self.phase = "running"
        self._rig.start()
        while not stopping.is_set():
            if (moment := self._rig.take(IDLE_S)) is not None:
                self._learn(moment)
            elif self.phase == "running" and self._rig.has_ended:
                self._finish()

    def new_map(self) -> PixelMap | None:
        """The engine's map, if it has changed since the last call."""
        calibrator = self._fed
        if calibrator is None or (now := (calibrator, calibrator.revision)) == self._served:
            return None
        self._served = now
        return calibrator.pixel_map()

    def preview(self) -> dict[str, Any] | None:
        """The message that shows the last frames learned from."""
        if self._last is None:
            return None
        calibrator, moment = self._last
        seen = calibrator.as_seen(moment.frames)
        if self._engine.get("scramble") is None:
            return {"stamp": moment.stamp, "frames": seen}
        cameras = calibrator.pixel_map().cameras
        frames = [
            None if frame is None or like is None else camera.to_signals(frame).reshape(like.shape)
            for camera, frame, like in zip(cameras, moment.frames, seen, strict=True)
        ]
        return {"stamp": moment.stamp, "frames": frames, "seen": seen}

    def report(self) -> Report:
        if self._calibrator is not None:
            return self._calibrator.report()
        if (resume := self._resume) is not None:
            return Report(state=resume.state, frames=resume.frames, error_deg=resume.error_deg)
        return Report()

    @property
    def notice(self) -> str | None:
        """What the user should know about the last few seconds."""
        until, text = self._notice
        return text if time.monotonic() < until else None

    def close(self) -> None:
        if self._calibrator is not None:
            self._calibrator.close()

    def _begin(self, resume: PixelMap | None, epoch: int) -> None:
        from ..calibrator import Calibrator

        self.close()
        options = {**self._engine, "names": [source.name for source in self._rig.sources]}
        # A checkpoint has moved on from any layout, and a file's fits only the first shape seen.
        is_outdated = self._fed is not None and not isinstance(options.get("start_from"), str)
        if resume is not None or is_outdated:
            options.pop("start_from", None)
        self._calibrator = Calibrator(**options, resume=resume, epoch=epoch, background=True)
        self._cameras = resume.cameras if resume else ()
        if resume is not None:
            self._served = self._calibrator, self._calibrator.revision

    def _learn(self, moment: Moment) -> None:
        calibrator = self._calibrator
        assert calibrator is not None
        is_partial = any(frame is None for frame in moment.frames)
        self.is_waiting_for_all = is_partial and not self._cameras
        if self.is_waiting_for_all:
            return
        try:
            self._check_sizes(moment)
            calibrator.update(moment.frames, self._command(moment))
        except ShapeChangedError as error:
            self._refuse(error)
            if self._cameras and self._misfits >= MISFITS_FOR_NEW_EPOCH:
                self._change_epoch(error)
            return
        except InputError as error:
            if self.taken == 0 and not any(s.is_open_to_others for s in self._rig.sources):
                raise  # The options do not suit the source, and never will.
            self._refuse(error)
            return
        self._cameras = self._cameras or calibrator.pixel_map().cameras
        self._fed, self._last, self.stamp = calibrator, (calibrator, moment), moment.stamp
        self.taken, self._misfits, self._has_gap = self.taken + 1, 0, False

    def _command(self, moment: Moment) -> int | None:
        if moment.command is not None and self._engine.get("fovea") is None:
            self._notice = time.monotonic() + 1, "motor commands are ignored without --fovea"
            return None
        return None if self._has_gap else moment.command

    def _check_sizes(self, moment: Moment) -> None:
        """Stricter than the engine, which takes a frame of the working size for a binned one."""
        for known, frame in zip(self._cameras, moment.frames, strict=False):
            known.check_size(frame, self._engine.get("size"))

    def _refuse(self, error: InputError) -> None:
        self.refused, self._misfits, self._has_gap = self.refused + 1, self._misfits + 1, True
        if self._misfits > MISFITS_FOR_NEW_EPOCH:
            self._notice = time.monotonic() + 1, f"the frames cannot be used: {error}"

    def _change_epoch(self, error: ShapeChangedError) -> None:
        assert self._calibrator is not None
        epoch = self._calibrator.pixel_map().epoch + 1
        text = f"{error}: learning afresh, as epoch {epoch}"
        log.warning("%s", text)
        self._notice = time.monotonic() + NOTICE_S, text
        self._begin(None, epoch)

    def _finish(self) -> None:
        self.phase = "finishing"
        if self._fed is not None:
            self._fed.finish()
        self.phase = "ended"
