"""Frames that are stored somewhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class Recording:
    """Iterate over it for its frames, from the first, as often as you like.

    Attributes:
        name: What to call it in messages and maps.
        read: Returns a new iterator over the frames.
        count_hint: How many frames it claims to hold, if it says.
        count_is_exact: Whether that claim can be relied on. A video's cannot.
        fps: Its frame rate, or `DEFAULT_FPS` if it has none.
        signal_names: One name a signal, if it has names.
    """

    name: str
    read: Callable[[], Iterator["np.ndarray"]]
    count_hint: int | None = None
    count_is_exact: bool = False
    fps: float = DEFAULT_FPS
    signal_names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        # A file name may hold bytes that are not text, which no message or map could carry.
        object.__setattr__(self, "name", self.name.encode(errors="replace").decode())

    def __iter__(self) -> Iterator["np.ndarray"]:
        return self.read()
