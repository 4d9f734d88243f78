"""The node's main loop. It owns the sockets, and waits for neither camera, solver nor disk."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..model.report import without_none
from ..pixel_map import PixelMap
from ..sources.feed import Source
from ..sources.split import Split
from ..sources.synchronizer import Synchronizer
from ..wire.endpoints import DEFAULT_ENDPOINT
from ..wire.publisher import Publisher
from . import systemd
from .checkpoint import Checkpoint
from .epochs import Epochs
from .learner import Learner
from .reference import ReferenceCheck
from .status import describe
from .store import CheckpointStore

log = logging.getLogger(__name__)

TICK_S = 0.1
STATUS_INTERVAL_S = 0.4
PREVIEW_INTERVAL_S = 0.2
RATE_WINDOW = 6  # Statuses over which `fps` is measured.
SOURCES_STOP_S, LAST_SAVE_S = 1.0, 3.0  # Together, within the 5 s that launchers allow.


class Node:
    """Binds at once, or raises `InputError`. `run` serves until `stop`, and then cleans up.

    Args:
        sources: The cameras of one rig.
        bind: Where maps go out.
        engine: `Calibrator`'s options, such as `dims` or `scramble`.
        checkpoints: Where to resume from and save to. The node closes it.
        fresh: Do not resume, but keep what is there.
        keys: The node's folder from `jigsaw keys`.
        share_previews: Let previews leave the machine.
        split: How each source's frames are cut into cameras.
        imu: A source of IMU samples alone.
        reference: A calibration to judge all the time.
        tolerance_deg: How far it may be off.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        *,
        bind: str = DEFAULT_ENDPOINT,
        engine: Mapping[str, Any] | None = None,
        checkpoints: CheckpointStore | None = None,
        fresh: bool = False,
        keys: Path | None = None,
        share_previews: bool = False,
        split: Split | None = None,
        imu: Source | None = None,
        reference: PixelMap | None = None,
        tolerance_deg: float | None = None,
    ) -> None:
        self._split = split or Split()
        names = self._split.names([source.name for source in sources])
        engine = {**(engine or {}), "names": names, "background": True}
        self._checkpoints = checkpoints
        self._is_stopping = False
        self._previewed_at = -math.inf
        self._failure: BaseException | None = None
        self._counts: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW)
        with ExitStack() as cleanup:
            if checkpoints is not None:
                cleanup.callback(checkpoints.close, LAST_SAVE_S)
            self._publisher = Publisher(bind, keys, share_previews)
            cleanup.callback(self._publisher.close)
            saved = self._load(engine, fresh)
            self._epoch = checkpoints.unused_epoch() if checkpoints else 0
            self._cleanup = cleanup.pop_all()
        self._epochs = Epochs(engine, saved, tuple(each.device for each in sources), self._epoch)
        self._reference = ReferenceCheck(sources, reference, tolerance_deg)
        self._map = self._epochs.resume
        # As with any option that does not suit the source, only a source of our own stops the node.
        self._must_check_reference = not any(each.is_open_to_others for each in sources)
        if (resume := self._epochs.resume) is not None:
            log.info(
                "resuming a %s map of %d frames; --fresh starts anew", resume.state, resume.frames
            )
            self._epoch = resume.epoch
            self._publisher.offer_map(resume, 0.0)
        self._inputs = Synchronizer(sources, imu)
        self._learner = Learner(self._inputs, self._split, self._epochs, engine)

    @property
    def local_endpoint(self) -> str:
        """Where a subscriber on this machine finds all three sockets."""
        return str(self._publisher.endpoint.local)

    def run(self, on_status: Callable[[dict[str, Any]], None] | None = None) -> None:
        """Serve, passing each status to `on_status`. An error on any thread is raised here."""
        saving = f", and checkpoints to {self._checkpoints.folder}" if self._checkpoints else ""
        log.info("maps go out at %s%s", self._publisher.endpoint, saving)
        stopping = threading.Event()
        with self._cleanup as cleanup:
            cleanup.callback(self._learner.close)
            cleanup.callback(self._collect_map)
            cleanup.callback(self._inputs.close, SOURCES_STOP_S)
            cleanup.callback(stopping.set)
            cleanup.callback(systemd.notify, "STOPPING=1")
            self._inputs.open(self._spawn)
            self._spawn(self._learner.run, stopping)
            reported_at = -math.inf
            while not self._is_stopping:
                self._publisher.serve(TICK_S)
                self._pass_preview()
                if self._failure is not None:
                    raise self._failure
                if time.monotonic() - reported_at >= STATUS_INTERVAL_S:
                    reported_at = time.monotonic()
                    status = self._send_status()
                    if on_status is not None:
                        on_status(status)
                self._collect_map()

    def stop(self) -> None:
        """Make `run` return soon. Safe from any thread, and from a signal handler."""
        self._is_stopping = True

    def _load(self, engine: Mapping[str, Any], fresh: bool) -> list[Checkpoint]:
        """The checkpoints that these options allow to be resumed."""
        saved = self._checkpoints.load() if self._checkpoints else []
        wanted = engine.get("dims", 2), engine.get("signal_names"), len(engine["names"])
        for each in (checkpoint.pixel_map for checkpoint in saved):
            if (each.positions.shape[1], each.signal_names, len(each.cameras)) != wanted:
                log.warning("the checkpoint has other dimensions or signals: starting a new epoch")
                return []
        return [] if fresh else saved

    def _spawn(self, function: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                function(*arguments)
            except BaseException as error:
                self._failure = error

        thread = threading.Thread(target=guarded, name=function.__qualname__, daemon=True)
        thread.start()
        return thread

    def _collect_map(self) -> None:
        if (checkpoint := self._learner.new_checkpoint()) is not None:
            self._map, self._epoch = checkpoint.pixel_map, checkpoint.pixel_map.epoch
            self._publisher.offer_map(checkpoint.pixel_map, self._learner.stamp)
            if self._checkpoints is not None:
                self._checkpoints.offer(checkpoint, self._epochs.standby)

    def _pass_preview(self) -> None:
        is_due = time.monotonic() - self._previewed_at >= PREVIEW_INTERVAL_S
        if is_due and self._publisher.is_watched("preview"):
            self._previewed_at = time.monotonic()
            if (preview := self._learner.preview()) is not None:
                self._publisher.send_preview(preview)

    def _send_status(self) -> dict[str, Any]:
        warning = self._checkpoints.problem if self._checkpoints else None
        status = describe(self._inputs, self._split, self._learner, warning)
        # No status may speak of a state, or an end, whose map is still held back.
        self._collect_map()
        self._publisher.serve(0, hurry=status["source"] == "ended")
        if self._must_check_reference and self._learner.taken:
            self._must_check_reference = False
            if (current := self._epochs.checkpoint()) is not None:
                self._reference.check_suits(current.pixel_map)
        self._counts.append((time.monotonic(), self._learner.taken))
        (then, taken_then), (now, taken) = self._counts[0], self._counts[-1]
        status |= {
            "fps": round((taken - taken_then) / (now - then), 1) if now > then else 0.0,
            "epoch": self._epoch,
            "reference": self._reference.verdict(self._map, status["verified_at"] is not None),
        }
        status = without_none(status)
        self._publisher.send_status(status)
        is_ready = self._learner.phase not in ("starting", "compiling")
        summary = " ".join(f"{status['state']}: {status['advice']}".splitlines())
        ready = "READY=1\n" if is_ready else ""
        systemd.notify(f"{ready}WATCHDOG=1\nSTATUS={summary}")
        return status
