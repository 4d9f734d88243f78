"""The thread that feeds the engine. It alone waits for numba, and for the solver."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError, ShapeChangedError
from ..model.report import Report
from ..sources.feed import POLL_S
from ..sources.moments import Moment
from ..sources.split import Split
from ..sources.synchronizer import Synchronizer
from .checkpoint import Checkpoint
from .epochs import MISFITS_FOR_NEW_EPOCH, Epochs

if TYPE_CHECKING:
    from ..calibrator import Calibrator

Phase = Literal["starting", "compiling", "running", "finishing", "ended"]

NOTICE_S = 10.0  # How long a new epoch is mentioned in the advice.


class Learner:
    """Takes moments from the sources to the engine. Other threads may read it at any time.

    Args:
        inputs: The sources.
        split: How their frames are cut into cameras.
        epochs: The engine.
        engine: Its options.
    """

    def __init__(
        self, inputs: Synchronizer, split: Split, epochs: Epochs, engine: Mapping[str, Any]
    ) -> None:
        self.phase: Phase = "starting"
        self.taken = 0
        self.refused = 0
        self.stamp = 0.0
        self.is_waiting_for_all = False
        self._inputs, self._split, self._epochs, self._engine = inputs, split, epochs, engine
        self._last: tuple[Calibrator, Moment] | None = None
        self._served: tuple[Calibrator | None, int] = None, 0
        self._notice = 0.0, ""
        self._refused_in_a_row = 0

    def run(self, stopping: threading.Event) -> None:
        """Return when `stopping` is set."""
        from .. import calibrator

        first = self._epochs.start()
        if self._epochs.resume is not None:
            self._served = first, first.revision
        if not calibrator.is_compiled():
            self.phase = "compiling"
        calibrator.warm_up()
        self.phase = "running"
        self._inputs.start()
        while not stopping.is_set():
            if (moment := self._inputs.take(POLL_S)) is not None:
                self._learn(moment)
            elif self.phase == "running" and self._inputs.has_ended:
                self._finish()

    def new_checkpoint(self) -> Checkpoint | None:
        """The engine's map, if it has changed since the last call."""
        if (last := self._last) is None or (now := (last[0], last[0].revision)) == self._served:
            return None
        self._served = now
        return self._epochs.checkpoint()

    def preview(self) -> dict[str, Any] | None:
        """The message that shows the last frames learned from."""
        if self._last is None:
            return None
        calibrator, moment = self._last
        seen = calibrator.as_seen(moment.frames)
        message = {"stamp": moment.stamp, "frames": seen, "corners": calibrator.corners()}
        if self._engine.get("scramble") is None:
            return message
        cameras = calibrator.pixel_map().cameras
        frames = [
            None if frame is None or like is None else camera.to_signals(frame).reshape(like.shape)
            for camera, frame, like in zip(cameras, moment.frames, seen, strict=True)
        ]
        return message | {"frames": frames, "seen": seen}

    def report(self) -> Report:
        calibrator, resume = self._epochs.calibrator, self._epochs.resume
        report = Report() if calibrator is None else calibrator.report()
        if resume is None or self.taken:
            return report
        names = "state", "frames", "error_deg", "fov_deg"
        return replace(report, **{name: getattr(resume, name) for name in names})

    @property
    def notice(self) -> str | None:
        """What the user should know about the last few seconds."""
        until, text = self._notice
        return text if time.monotonic() < until else None

    def close(self) -> None:
        if (calibrator := self._epochs.calibrator) is not None:
            calibrator.close()

    def _learn(self, moment: Moment) -> None:
        before, stamp = self._epochs.calibrator, moment.stamp
        assert before is not None and stamp is not None
        sources = self._inputs.sources
        try:
            for sample in self._inputs.take_imu(stamp):
                before.update_imu(*sample)
            moment = self._split.apply(replace(moment, command=self._command(moment)))
            is_taken = self._epochs.update(moment, tuple(source.device for source in sources))
        except InputError as error:
            is_first = self.taken == 0 and not isinstance(error, ShapeChangedError)
            if is_first and not any(source.is_open_to_others for source in sources):
                raise  # The options do not suit the source, and never will.
            self.refused, self._refused_in_a_row = self.refused + 1, self._refused_in_a_row + 1
            if self._refused_in_a_row >= MISFITS_FOR_NEW_EPOCH:
                self._notice = time.monotonic() + 1, f"the frames cannot be used: {error}"
            return
        self.is_waiting_for_all = not is_taken
        if is_taken and (calibrator := self._epochs.calibrator) is not None:
            if calibrator is not before:
                self._notice = time.monotonic() + NOTICE_S, str(self._epochs.news)
            self._note(calibrator, moment)
            self.stamp, self.taken, self._refused_in_a_row = stamp, self.taken + 1, 0

    def _note(self, calibrator: "Calibrator", moment: Moment) -> None:
        """Keep it for the preview, with the last frame of any camera that is merely slower."""
        if not moment.is_complete and self._last is not None and self._last[0] is calibrator:
            expected = self._split.repeat([feed.is_expected for feed in self._inputs.feeds])
            frames = zip(moment.frames, self._last[1].frames, expected, strict=True)
            kept = [old if new is None and is_due else new for new, old, is_due in frames]
            moment = replace(moment, frames=kept)
        self._last = calibrator, moment

    def _command(self, moment: Moment) -> int | None:
        if moment.command is not None and self._engine.get("fovea") is None:
            self._notice = time.monotonic() + 1, "motor commands are ignored without --fovea"
            return None
        return None if self._refused_in_a_row else moment.command

    def _finish(self) -> None:
        self.phase = "finishing"
        if self._last is not None:
            self._last[0].finish()
        self.phase = "ended"
