"""What the cameras of a rig saw at one time, and which of their frames count as that."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .recording import Recording

log = logging.getLogger(__name__)

# Of a period. Over a half, so that jitter does not part and join two cameras by turns.
MATCH_TOLERANCE = 0.6
MAX_DELAY_S = 2.0  # The engine finds a smaller difference between two clocks by itself.


@dataclass(frozen=True)
class Moment:
    """A frame and its stamp for each camera, None where it has none, and the move just before."""

    frames: list[np.ndarray | None]
    stamps: list[float | None]
    command: int | None = None

    @property
    def stamp(self) -> float | None:
        """That of the first camera that has one."""
        return next((stamp for stamp in self.stamps if stamp is not None), None)

    @property
    def is_complete(self) -> bool:
        return all(frame is not None for frame in self.frames)

    def filled_from(self, earlier: "Moment | None") -> "Moment":
        """With an earlier frame, and its stamp, for each camera that has none."""
        if earlier is None or self.is_complete:
            return self
        donors = [earlier if frame is None else self for frame in self.frames]
        return Moment(
            [donor.frames[camera] for camera, donor in enumerate(donors)],
            [donor.stamps[camera] for camera, donor in enumerate(donors)],
            self.command,
        )


def earliest(stamps: dict[int, float], periods_s: Sequence[float]) -> list[int]:
    """The cameras that make the next moment, given the stamp of each one's next frame."""
    first = min(stamps, key=stamps.__getitem__)
    # Until a camera's period is known, any other's is the best guess.
    limit = stamps[first] + MATCH_TOLERANCE * (periods_s[first] or max(periods_s) or np.inf)
    return [camera for camera, stamp in stamps.items() if stamp <= limit]


def on_one_clock(recordings: Sequence[Recording]) -> list[Recording]:
    """Shift each recording that hardly overlaps the first in time, so that they start together."""
    first, *others = recordings
    shifted = [first]
    for other in others:
        if first.start_s is not None and other.start_s is not None:
            earlier, later = sorted((first, other), key=lambda each: each.start_s or 0.0)
            gap_s = abs(other.start_s - first.start_s)
            overlap_s = (earlier.duration_s or 0.0) - gap_s
            if gap_s > MAX_DELAY_S and overlap_s < min(gap_s, (later.duration_s or 0.0) / 2):
                log.warning(
                    "%s is not on the clock of %s: they are taken to start together",
                    other.name,
                    first.name,
                )
                other = other.starting_at(first.start_s)
        shifted.append(other)
    return shifted
