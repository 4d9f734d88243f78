"""The tracks of one camera or several, as blocks of keyframes on the first camera's clock."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..bundle.hand_eye import MAX_DELAY_S
from ..bundle.observations import (
    KEY_STEP,
    Observations,
    cut,
    keyframes,
    nearest,
    observe,
)
from ..bundle.solver import Rig, Segment
from ..bundle.stereo import Matches, Sought, seek, with_matches
from ..layout.history import BLOCK
from ..tracking.tracker import match
from .tracked import TrackedCamera


class Blocks:
    """Attributes:
    cursor: The time up to which blocks have been cut.
    """

    def __init__(self, cameras: Sequence[TrackedCamera], cursor: float) -> None:
        self._cameras, self.cursor, self._counts = cameras, cursor, [0] * len(cameras)

    def due(self) -> bool:
        return any(
            x.count >= count + BLOCK for x, count in zip(self._cameras, self._counts, strict=True)
        )

    def cut(self, rig: Rig, final: bool) -> Iterator[tuple[np.ndarray, Observations]]:
        """The times and observations of each block since the last, in which the picture moved."""
        self._counts = [camera.count for camera in self._cameras]
        clocks = [x.stamps() - delay for x, delay in zip(self._cameras, rig.delays, strict=True)]
        ends = [clock[-2] for clock in clocks if len(clock) > 2]
        # A camera that is only behind is waited for, but not one that has dropped out.
        end = min((x for x in ends if x > max(ends) - 1.5 * MAX_DELAY_S), default=-np.inf)
        ahead = [clock[(clock > self.cursor) & (clock <= end)] for clock in clocks]
        lead = next(k for k, own in enumerate(ahead) if len(own) >= 0.7 * max(map(len, ahead)))
        count = round(len(ahead[lead]) / BLOCK) or int(final and len(ahead[lead]) > 0)
        for part in np.array_split(ahead[lead], count) if count else []:
            times = self.keyframes(rig, lead, max(self.cursor, part[0] - 1), part[-1])
            carries_on = len(times) and times[-1] >= part[-min(len(part), 4)]
            self.cursor = float(times[-1] if carries_on else part[-1])
            for own in cut(times):
                if (seen := self.observe(rig, own)).suffice(len(own)):
                    yield own, seen

    def keyframes(self, rig: Rig, lead: int, start: float, end: float) -> np.ndarray:
        """Their times, by the tracks of camera `lead`. None at all if its picture stood still."""
        camera, delay = self._cameras[lead], rig.delays[lead]
        tracks = camera.tracks(start + delay, end + delay)
        if len(tracks) < 3:
            return np.empty(0)
        steps = tracks.travel
        chosen = np.array(keyframes(tracks, camera.model.radius), int)
        if not len(chosen) or steps[np.isfinite(steps)].sum() < KEY_STEP * camera.model.radius:
            return np.empty(0)
        clock = tracks.stamps - delay
        for other, late in zip(self._cameras[1:], rig.delays[1:], strict=True):
            taken = nearest(clock, np.array([stamp for stamp, _ in other.snapshots.copy()]) - late)
            chosen = np.union1d(chosen, taken[(taken > chosen[0]) & (taken < chosen[-1])])
        return clock[chosen]

    def observe(self, rig: Rig, times: np.ndarray) -> Observations:
        cameras = zip(self._cameras, rig.delays, strict=True)
        tracks = [camera.tracks(times[0] + delay, times[-1] + delay) for camera, delay in cameras]
        return observe(tracks, rig.models, times, rig.delays)

    def matched(self, segment: Segment, rig: Rig) -> Segment:
        """With each camera's landmarks as later cameras saw them too."""
        finds = [
            find
            for pair in combinations(range(len(self._cameras)), 2)
            for find in self._finds(segment, rig, *pair)
        ]
        return with_matches(segment, rig, finds) if finds else segment

    def _finds(self, segment: Segment, rig: Rig, one: int, other: int) -> Iterator[Matches]:
        """The first camera's patches are cut from its nearest snapshot, at its corners then."""
        first, times, seen = self._cameras[one], segment.times, segment.seen
        sources, shots = list(first.snapshots.copy()), list(self._cameras[other].snapshots.copy())
        shots = [shot for shot in shots if times[0] <= shot[0] - rig.delays[other] <= times[-1]]
        if not sources:
            return
        for stamp, picture in shots:
            at = stamp - rig.delays[other]
            keyframe = int(np.abs(times - at).argmin())
            then, source = min(sources, key=lambda shot: abs(shot[0] - rig.delays[one] - at))
            tracks = first.tracks(then, then)
            if len(tracks) < 2 or abs(times[keyframe] - at) > 0.7 * np.diff(tracks.stamps).max():
                continue
            frame = int(nearest(tracks.stamps, np.array([then]))[0])
            sought = seek(segment, rig, keyframe, one, other)
            ids = seen.ids[seen.landmarks[sought.observations]]
            columns = ids // len(self._cameras) % tracks.ids.shape[1]
            points = tracks.points[frame, columns, :2].astype(float)
            kept = tracks.ids[frame, columns] * len(self._cameras) + one == ids
            kept &= np.isfinite(points[:, 0])
            if kept.any():
                sought = Sought(*(part[kept] for part in sought))
                found = match(source, picture, points[kept], sought.points, sought.shapes)
                yield Matches(sought, other, found, stamp - times[keyframe])
