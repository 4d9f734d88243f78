"""Which estimators run, and whose calibration is served.

Cameras are calibrated apart until their motion relates them, and as one rig from then on. A
refutation takes the rig apart again. One camera is a rig of one, and is always related.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..bundle.uncertainty import deviation_deg
from ..tracking.tracker import Swerve
from . import relation
from .calibration import Calibration, CameraRays, calibration_of
from .estimate import Cause
from .estimator import Estimator
from .imu import Imu
from .ledger import Ledger, Standing
from .tracked import TrackedCamera

log = logging.getLogger(__name__)

# Rays are worked out again once they, or their error, have changed by this share of that error.
NEWS = 0.2
# Seconds between tries at the baseline of a rig that showed none at first.
RETRY_S = 10.0


class Served(NamedTuple):
    """Rays, with the ledger and each camera's points that they were worked out from."""

    calibration: Calibration
    ledger: Ledger
    points: list[np.ndarray]

    def stands_for(self, estimator: Estimator) -> bool:
        ledger, cameras = estimator.ledger, zip(estimator.cameras, self.points, strict=True)
        if any(camera.points is not points for camera, points in cameras):
            return False
        moved = deviation_deg(ledger.sensitivity.rays, self.ledger.sensitivity.rays)
        change = max(moved, abs(ledger.error_deg - self.ledger.error_deg))
        return ledger is self.ledger or (
            change < NEWS * ledger.error_deg and not estimator.is_final
        )


class Monitor:
    """`calibration` is what is known at the start, as from a checkpoint.

    Attributes:
        calibration: What may be served.
        causes: What each camera lacks, or None for one that is not tracked.
    """

    def __init__(self, calibration: Calibration) -> None:
        count = len(calibration.cameras)
        self.calibration, self.imu = calibration, Imu()
        self.causes: list[Cause | None] = [None] * count
        self._cameras: list[TrackedCamera | None] = [None] * count
        self._singles: list[Estimator | None] = [None] * count
        self._joint: Estimator | None = None
        self._since = self._tried_at = -np.inf
        self._served: WeakKeyDictionary[Estimator, Served] = WeakKeyDictionary()

    def due(self, cameras: Sequence[TrackedCamera | None]) -> bool:
        changed = any(
            new and new is not old for new, old in zip(cameras, self._cameras, strict=True)
        )
        return changed or any(estimator.blocks.due() for estimator in self._running())

    def work(
        self, cameras: Sequence[TrackedCamera | None], mapped: Sequence[bool], final: bool
    ) -> None:
        """A camera that is `mapped` but not yet tracked keeps the rays that it had."""
        self._adopt(cameras, mapped)
        for _ in range(2):
            for estimator in self._running():
                if final or estimator.blocks.due():
                    estimator.work(final)
            if not self._rearrange():
                break
        if self.imu and (whole := self._whole()) and whole.cause is Cause.NOTHING:
            self.imu.fit(whole.recent)
        self._serve(cameras, mapped)

    def turned_deg(self, camera: int) -> np.ndarray:
        estimator = self._joint or self._singles[camera]
        return estimator.turned_deg if estimator else np.zeros(3)

    def swerve(self, camera: int, stamps: Sequence[float]) -> Swerve | None:
        whole = self._whole()
        if whole is None or whole.cameras[camera].drawn or not self.imu:
            return None
        return self.imu.swerve(whole.ledger.rig, camera, stamps)

    def _whole(self) -> Estimator | None:
        return self._joint if len(self._singles) > 1 else self._singles[0]

    def _running(self) -> list[Estimator]:
        return [self._joint] if self._joint else [each for each in self._singles if each]

    def _adopt(self, cameras: Sequence[TrackedCamera | None], mapped: Sequence[bool]) -> None:
        """Give each new picture an estimator, which inherits the rays that are served."""
        known, fresh = self.calibration, False
        for k, camera in enumerate(cameras):
            if camera and camera is not self._cameras[k]:
                heir = None if camera.afresh else relation.inherited([camera], known, [k])
                self._cameras[k], self._singles[k] = camera, heir or relation.alone(camera, -np.inf)
                self._joint, self.imu.gyroscope, fresh = None, None, True
        tracked = [camera for camera in self._cameras if camera and not camera.afresh]
        if fresh and known.related and len(tracked) == len(cameras) > 1:
            self._joint = relation.inherited(tracked, known, range(len(cameras)))

    def _rearrange(self) -> bool:
        """Take the rig apart, or put it together. Returns whether either was done."""
        joint, singles = self._joint, [single for single in self._singles if single]
        if joint and joint.ledger.standing is Standing.REFUTED:
            self._take_apart(joint)
            return True
        if len(singles) < max(len(self._singles), 2):
            return False
        if joint:  # Cameras that were held at one point may have shown a baseline since.
            if not relation.shows_baseline(joint.ledger):
                return False
            for single in singles:
                single.work(False)
            if joint.blocks.cursor <= self._tried_at + RETRY_S:
                return False
        refuted_at = [x.ledger.refuted[-1].stamp or -np.inf for x in singles if x.ledger.refuted]
        self._since = max([self._since, *refuted_at])
        self._tried_at = joint.blocks.cursor if joint else -np.inf
        self._joint = relation.related(singles, self._since) or joint
        return self._joint is not joint

    def _take_apart(self, joint: Estimator) -> None:
        log.info("the rig has changed: its cameras are calibrated apart again")
        rig, prior, probes = joint.ledger.guess, joint.ledger.prior, joint.ledger.probes
        self._joint, self._since = None, joint.blocks.cursor
        for k, camera in enumerate(joint.cameras):
            ledger = Ledger(rig.camera(k), prior.camera(k), [probes[k]], Standing.REFUTED)
            self._singles[k] = relation.alone(camera, self._since + rig.delays[k], ledger)
        self.calibration = Calibration([None] * len(joint.cameras))

    def _serve(self, cameras: Sequence[TrackedCamera | None], mapped: Sequence[bool]) -> None:
        known, count, whole = self.calibration, len(cameras), self._whole()
        if whole and all(cameras) and whole.cause is Cause.NOTHING:
            inherited = known.related and whole.ledger.entries[-1].stamp is None
            self.calibration = replace(
                self._rays(whole, known if inherited else None),
                gyroscope=self.imu.gyroscope or (known.gyroscope if inherited else None),
                verified_at=whole.ledger.verified_at,
            )
            self.causes = [Cause.NOTHING] * count
            return
        doubted = any(single and single.cause is not Cause.NOTHING for single in self._singles)
        if known.related and all(mapped) and not all(self._cameras) and not doubted:
            return
        rays: list[CameraRays | None] = [None] * count
        self.causes = [None] * count
        for k, single in enumerate(self._singles):
            if single and cameras[k]:
                self.causes[k] = single.cause
                if single.cause is Cause.NOTHING:
                    rays[k], self.causes[k] = self._rays(single).cameras[0], Cause.UNRELATED
        self.calibration = Calibration(rays)

    def _rays(self, estimator: Estimator, inherited: Calibration | None = None) -> Calibration:
        """Those that were last worked out for this estimator, unless they are out of date."""
        ledger, points = estimator.ledger, [camera.points for camera in estimator.cameras]
        served = self._served.get(estimator) or (inherited and Served(inherited, ledger, points))
        if not (served and served.stands_for(estimator)):
            served = Served(
                calibration_of(ledger, estimator.cameras, estimator.travels), ledger, points
            )
        self._served[estimator] = served
        return served.calibration
