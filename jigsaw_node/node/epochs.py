"""One `Calibrator` after another, as the frames change their format or their camera."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from ..errors import InputError, ShapeChangedError
from ..model.camera import Camera
from ..pixel_map import PixelMap
from ..sources.moments import Moment
from .checkpoint import Checkpoint, Devices, could_be_same

if TYPE_CHECKING:
    from ..calibrator import Calibrator

log = logging.getLogger(__name__)

MISFITS_FOR_NEW_EPOCH = 5  # In a row, so that one stray message cannot cost a calibration.
MAX_STANDBY = 3


class Epochs:
    """Feeds the engine, from one thread. A map whose frames stop coming stands by for their return.

    Args:
        engine: `Calibrator`'s options, with `names`.
        saved: The latest checkpoint, then those on standby. The first that may be of these
            cameras is resumed.
        devices: The cameras that are plugged in now.
        epoch: The first that has not been used.
        on_retired: Called with each calibrator as another takes over.

    Attributes:
        resume: The map that the first calibrator carries on from.
        standby: Usable maps of other frames, newest first.
        news: Why the latest change of calibrator was made.
    """

    def __init__(
        self,
        engine: Mapping[str, Any],
        saved: Sequence[Checkpoint] = (),
        devices: Devices = (),
        epoch: int = 0,
        on_retired: Callable[["Calibrator"], None] | None = None,
    ) -> None:
        self._engine, self._epoch, self._on_retired = engine, epoch, on_retired
        own = next((each for each in saved if could_be_same(each.devices, devices)), None)
        if saved and own is not saved[0]:
            log.warning("the checkpoint is of another camera: it is kept, and not served")
        self.standby = _usable([each for each in saved if each is not own])
        self.resume: PixelMap | None = None
        if own is not None:
            self.resume = self._as_own(own, own.pixel_map.epoch if own is saved[0] else epoch)
        self.news: str | None = None
        self._current: tuple[Calibrator, Devices] | None = None
        self._devices = _merged(devices, own.devices if own else ())
        self._cameras: tuple[Camera, ...] = self.resume.cameras if self.resume else ()
        self._formats: tuple[object, ...] | None = None
        self._gathered: Moment | None = None  # The latest frame of each camera.
        self._misfits: list[set[int]] = []  # The cameras that were in each moment refused.

    def start(self) -> "Calibrator":
        """Make the first calibrator, which loads the engine."""
        self._current = self._new(self.resume, self._epoch), self._devices
        return self._current[0]

    @property
    def calibrator(self) -> "Calibrator | None":
        return self._current and self._current[0]

    def checkpoint(self) -> Checkpoint | None:
        """The latest map, if there is one yet. Any thread may ask."""
        if self._current is None or not self._cameras:
            return None
        calibrator, devices = self._current
        return Checkpoint(calibrator.pixel_map(), devices, self._formats)

    def update(self, moment: Moment, devices: Devices = ()) -> bool:
        """False if the engine first needs a frame from every camera.

        `ShapeChangedError` is for a stray frame, and any other `InputError` for a useless one.
        """
        assert self._current is not None
        calibrator, known = self._current
        gathered = self._gathered = moment.filled_from(self._gathered)
        if not self._cameras:
            if not gathered.is_complete:
                return False
            moment = gathered
        if self._cameras and not could_be_same(known, devices):
            return self._switch(gathered, devices, "another camera has been plugged in")
        present = {camera for camera, frame in enumerate(moment.frames) if frame is not None}
        try:
            self._check_sizes(self._cameras, moment)
            _feed(calibrator, moment)
        except ShapeChangedError as error:
            if not self._cameras:  # Nothing has changed: it is an option that does not suit them.
                raise InputError(str(error)) from None
            self._misfits = [*self._misfits, present][-MISFITS_FOR_NEW_EPOCH:]
            if len(self._misfits) < MISFITS_FOR_NEW_EPOCH:
                raise
            return self._switch(gathered, _merged(devices, known), str(error))
        self._misfits = [refused for refused in self._misfits if not refused <= present]
        self._current = calibrator, _merged(devices, known)
        self._cameras = self._cameras or calibrator.pixel_map().cameras
        if self._formats is None and gathered.is_complete:
            self._formats = _formats_of(gathered)
        return True

    def _switch(self, moment: Moment, devices: Devices, cause: str) -> bool:
        """Nothing changes unless the new calibrator takes the frames."""
        old, current = self.calibrator, self.checkpoint()
        assert old is not None and current is not None
        if not moment.is_complete:
            return False
        formats = _formats_of(moment)
        usable = _usable([current, *self.standby])
        fitting = [each for each in usable if self._fits(each, moment, devices)]
        exact = next((each for each in fitting if each.formats == formats), None)
        found = exact or next(iter(fitting), None)
        epoch = current.pixel_map.epoch
        if found is None or found.pixel_map.epoch != epoch:
            epoch += 1
        new = self._new(self._as_own(found, epoch) if found else None, epoch)
        try:
            _feed(new, moment)
        except InputError:
            new.close()
            raise
        if self._on_retired is not None:
            self._on_retired(old)
        old.close()
        # Only a map that is known to be of other frames stays, once it has been taken up.
        stays = found is not exact and found is not None and found.formats is not None
        retired = replace(current, pixel_map=old.pixel_map())
        others = (each for each in (current, *self.standby) if each is not found or stays)
        self.standby = _usable([retired if each is current else each for each in others])
        self._current, self._cameras = (new, devices), new.pixel_map().cameras
        self._formats, self._misfits = formats, []
        action = f"taking up their {found.pixel_map.state} map" if found else "learning afresh"
        self.news = f"{cause}: {action}, as epoch {epoch}"
        log.warning("%s", self.news)
        return True

    def _new(self, resume: PixelMap | None, epoch: int) -> "Calibrator":
        from ..calibrator import Calibrator

        options = dict(self._engine)
        # A checkpoint has moved on from any file, and a file fits only the first frames seen.
        if (resume or self._cameras) and not isinstance(options.get("start_from"), str):
            options.pop("start_from", None)
        return Calibrator(**options, resume=resume, epoch=epoch)

    def _as_own(self, checkpoint: Checkpoint, epoch: int) -> PixelMap:
        """Its map, under the sources' present names."""
        old = checkpoint.pixel_map
        named = zip(old.cameras, self._engine["names"], strict=True)
        cameras = tuple(replace(camera, name=name) for camera, name in named)
        return replace(old, cameras=cameras, epoch=epoch)

    def _fits(self, checkpoint: Checkpoint, moment: Moment, devices: Devices) -> bool:
        try:
            self._check_sizes(checkpoint.pixel_map.cameras, moment)
        except ShapeChangedError:
            return False
        return could_be_same(checkpoint.devices, devices)

    def _check_sizes(self, cameras: Sequence[Camera], moment: Moment) -> None:
        """Stricter than the engine, which takes a frame of the working size for a binned one."""
        for camera, frame in zip(cameras, moment.frames, strict=False):
            camera.check_size(frame, self._engine.get("size"))


def _feed(calibrator: "Calibrator", moment: Moment) -> None:
    stamps = None if moment.stamp is None else moment.stamps
    calibrator.update(moment.frames, moment.command, stamps)


def _formats_of(moment: Moment) -> tuple[object, ...]:
    return tuple((frame.shape, frame.dtype) for frame in moment.frames if frame is not None)


def _usable(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    return [each for each in checkpoints if each.pixel_map.state != "learning"][:MAX_STANDBY]


def _merged(now: Devices, known: Devices) -> Devices:
    return tuple(new or old for new, old in zip_longest(now, known))
