"""Frames that are stored somewhere, and their times."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

Stamped = tuple["np.ndarray", float | None]

DEFAULT_FPS = 30.0
RATE_SAMPLE = 16  # Frames from which a rate is taken.
MAX_TRANSIT_S = 1.0  # A frame that seems to have taken longer was stamped on another clock.
IMAGE_SUFFIXES = frozenset(
    (".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
)


@dataclass(frozen=True)
class Recording:
    """Iterate over it for its frames, from the first, as often as you like.

    Attributes:
        name: What to call it in messages and maps.
        read: Returns a new iterator over the frames, each with its stamp in seconds.
        count_hint: How many frames it claims to hold, if it says.
        count_is_exact: Whether that claim can be relied on. A video's cannot.
        fps: Its frame rate, or `DEFAULT_FPS` if it has none.
        start_s: Its first frame's stamp. None if it has no times, and then so is every stamp.
        signal_names: One name a signal, if it has names.
    """

    name: str
    read: Callable[[], Iterator[Stamped]]
    count_hint: int | None = None
    count_is_exact: bool = False
    fps: float = DEFAULT_FPS
    start_s: float | None = None
    signal_names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        # A file name may hold bytes that are not text, which no message or map could carry.
        object.__setattr__(self, "name", self.name.encode(errors="replace").decode())

    @classmethod
    def unstamped(
        cls, name: str, frames: Callable[[], Iterable["np.ndarray"]], **fields: Any
    ) -> "Recording":
        """A recording of what `frames()` gives, which has no times."""
        return cls(name, lambda: ((frame, None) for frame in frames()), **fields)

    def __iter__(self) -> Iterator["np.ndarray"]:
        return (frame for frame, _ in self.read())

    @property
    def duration_s(self) -> float | None:
        """By its own claim."""
        return None if self.count_hint is None else self.count_hint / self.fps

    def starting_at(self, start_s: float) -> "Recording":
        """The same frames with their stamps shifted, or evenly spaced if they had none."""

        def read() -> Iterator[Stamped]:
            for index, (frame, stamp) in enumerate(self.read()):
                if stamp is None or self.start_s is None:
                    yield frame, start_s + index / self.fps
                else:
                    yield frame, start_s + stamp - self.start_s

        return replace(self, read=read, start_s=start_s)


def usual_period_s(stamps: Iterable[float]) -> float:
    """The median step, which a gap does not lengthen. 0 if there is none."""
    return statistics.median([abs(later - stamp) for stamp, later in pairwise(stamps)] or [0.0])


def usual_fps(stamps: Iterable[float]) -> float:
    period_s = usual_period_s(stamps)
    return 1 / period_s if period_s else DEFAULT_FPS


def rising(frames: Iterable[Stamped], period_s: float) -> Iterator[Stamped]:
    """The same frames, with every stamp later than the one before.

    A clock that jumps back, as where two files were joined, carries on from where it was.
    """
    previous, offset = None, 0.0
    for frame, given in frames:
        stamp = None if given is None else given + offset
        if previous is not None:
            if stamp is None:
                stamp = previous + period_s
            elif stamp < previous - 2 * period_s:
                offset, stamp = offset + previous + period_s - stamp, previous + period_s
            elif stamp <= previous:
                stamp = previous + period_s / 2
        yield frame, (previous := stamp)
