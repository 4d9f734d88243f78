"""A camera as the adjuster knows it: a picture with corners, and each signal's point there."""

from collections import deque

import numpy as np

from ..bundle.camera_model import CameraModel
from ..bundle.priors import Prior
from ..numerics.statistics import SPOT_CHECKS
from ..numerics.tracks import Tracks
from ..tracking.tracker import Corners, Swerve, Tracker

# Frames whose corners are remembered.
REMEMBERED = 1024
# In a rig, one picture in this many is kept for matching across cameras, up to this many.
SNAPSHOT_EVERY, SNAPSHOTS = 8, 32


class TrackedCamera:
    """One thread tracks while another reads.

    Attributes:
        points: (N, 2) each signal's, in the model's units. NaN for a signal that has none.
        prior: Whose mean is the lens to set out from.
        drawn: Whether the picture is drawn through a learned layout, and so may be mirrored.
        scatter_deg: The mean error of a signal's own point.
        afresh: Whether its first frames are those that the last calibration came from.
        snapshots: Some pictures, each after its stamp.
        count: Frames tracked.
    """

    def __init__(
        self, tracker: Tracker, model: CameraModel, points: np.ndarray, prior: Prior, in_rig: bool
    ) -> None:
        self.tracker, self.model, self.points, self.prior = tracker, model, points, prior
        self.drawn, self.afresh, self.scatter_deg, self.count = False, False, 0.0, 0
        self.snapshots: deque[tuple[float, np.ndarray]] = deque(maxlen=SNAPSHOTS * in_rig)
        self._frames: deque[tuple[float, np.ndarray, np.ndarray]] = deque(maxlen=REMEMBERED)

    def track(
        self, picture: np.ndarray, stamp: float, keep: bool, swerve: Swerve | None = None
    ) -> None:
        """Follow the corners on to `picture`, and perhaps `keep` it as a snapshot."""
        self._frames.append((stamp, *self.tracker.track(picture, swerve)))
        if keep and self.snapshots.maxlen:
            self.snapshots.append((stamp, picture.copy()))
        self.count += 1

    @property
    def latest(self) -> tuple[float, Corners] | None:
        if not self._frames:
            return None
        stamp, ids, points = self._frames[-1]
        return stamp, Corners(ids, points)

    def stamps(self) -> np.ndarray:
        return np.array([frame[0] for frame in self._frames.copy()])

    def tracks(self, start: float, end: float) -> Tracks:
        """Of the frames between two stamps, and one more on either side."""
        frames = list(self._frames.copy())
        first, last = np.searchsorted([frame[0] for frame in frames], [start - 1e-6, end + 1e-6])
        return Tracks.of(frames[max(first - 1, 0) : last + 1])

    def probes(self) -> np.ndarray:
        """The signals on which errors are measured."""
        placed = np.flatnonzero(np.isfinite(self.points[:, 0]))
        return np.random.default_rng(0).choice(placed, min(SPOT_CHECKS, len(placed)), replace=False)
