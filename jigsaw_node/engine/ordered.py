"""A camera whose pixels may be in order: test its grid, and while that holds, track its frames."""

import cv2
import numpy as np

from ..bundle.camera_model import CameraModel
from ..bundle.priors import Prior
from ..layout.grid import GridTest, GridVerdict
from ..model.camera import Camera, Size
from ..tracking.flicker import Deflicker
from ..tracking.picture import Developer, brightness
from ..tracking.tracker import Swerve, Tracker
from .estimate import Cause, Estimate
from .gate import Gate
from .tracked import SNAPSHOT_EVERY, TrackedCamera

# The grid is judged after this many frames that show something new, then as they double, and from
# the second number on at that interval.
FIRST_VERDICT, VERDICT_EVERY = 8, 32
# Frames for which tracking goes on after the last that showed something new.
AWAKE = 15


class OrderedCamera:
    """Pictures are tracked at `size`. `mask` is a boolean image, false where they are ignored.

    Attributes:
        estimate: None unless the grid holds.
        tracked: Kept while the grid does not hold, in case it does again.
    """

    def __init__(
        self,
        camera: Camera,
        size: Size,
        mask: np.ndarray | None,
        in_rig: bool,
        rng: np.random.Generator,
    ) -> None:
        assert camera.working_size and camera.source_size
        self._size, self._working = size, camera.working_size
        self._mask = np.ones((1, 1), np.uint8) if mask is None else mask.astype(np.uint8)
        self._grid = camera.source_pixels().astype(np.float32)
        self._gate, self._test = Gate(camera.signals, True, rng), GridTest(self._working[::-1])
        self._developer, self._taken, self._idle = Developer(), 0, 0
        self._deflicker = Deflicker(size[1])
        self._verdict: GridVerdict | None = None
        self.estimate: Estimate | None = None
        model = CameraModel(size)
        pixels = (self._grid + 0.5) * np.divide(size, camera.source_size) - 0.5
        self._points = model.normalised(pixels).astype(np.float32)
        prior = Prior.usual(model)
        tracker = Tracker(_resized(self._mask, size))
        self.tracked = TrackedCamera(tracker, model, self._points, prior, in_rig)

    @property
    def in_order(self) -> bool | None:
        return None if self._verdict is None else self._verdict.ordered

    def take(self, frame: np.ndarray, stamp: float, tick: int, swerve: Swerve | None) -> bool:
        """Returns whether the frame showed something new."""
        grey = brightness(frame, self._size)
        working = brightness(grey[..., None], self._working)
        if self._mask.size > 1:
            working = np.where(_resized(self._mask, self._working), working, 0)
        changed = self._gate.admits(working.reshape(-1, 1))
        self._idle = 0 if changed else self._idle + 1
        if changed:
            self._taken += 1
            taken = self._taken
            if taken <= VERDICT_EVERY or taken % 4 == 0:
                self._test.add(working)
            if taken >= FIRST_VERDICT and (taken & (taken - 1) == 0 or taken % VERDICT_EVERY == 0):
                self._judge(working)
        if self.in_order is not False and self._idle < AWAKE:
            picture = self._deflicker.even(self._developer.develop(grey, changed))
            self.tracked.track(picture, stamp, tick % SNAPSHOT_EVERY == 0, swerve)
        return changed

    def _judge(self, working: np.ndarray) -> None:
        verdict = self._test.verdict()
        if verdict.ordered is None:
            return
        self._verdict = verdict
        if not verdict.ordered:
            self.estimate = None
            return
        wanted = (_resized(self._mask, self._working) > 0) & ~verdict.strays
        blind = verdict.constant | verdict.strays
        sees = _resized((~blind).view(np.uint8), self._size)
        self.tracked.tracker.mask(_resized(self._mask, self._size) & sees)
        # A sky that is burnt out still has its rays. The dark around an image circle has none.
        low, high = np.percentile(np.nan_to_num(working[::7, ::7]), [1, 90])
        valid = (wanted & ~(verdict.constant & ~(working > low + (high - low) / 8))).reshape(-1, 1)
        seam, last = verdict.tiles != (1, 1), self.estimate
        same_pixels = last and (np.isfinite(last.positions[:, :1]) == valid).all()
        if last and same_pixels and seam == (last.cause is Cause.SEAM):
            return
        self.tracked.points = np.where(valid, self._points, np.float32(np.nan))
        positions = np.where(valid, self._grid, np.float32(np.nan))
        doubt = np.zeros(len(valid), np.float32)
        if seam:
            self.estimate = Estimate(
                "learning", positions, Cause.SEAM, 0, doubt, named=verdict.tiles
            )
        else:
            self.estimate = Estimate("mapped", positions, Cause.UNTRACKED, 0.5, doubt)


def _resized(mask: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
