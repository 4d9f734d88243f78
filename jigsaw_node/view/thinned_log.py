"""A record of any length in bounded memory."""

from typing import Generic, TypeVar

Item = TypeVar("Item")

MAX_ENTRIES = 256


class ThinnedLog(Generic[Item]):
    """`entries` are evenly spread over all that were added, and end with the newest."""

    def __init__(self) -> None:
        self.entries: list[Item] = []
        self._count, self._stride = 0, 1

    def add(self, entry: Item) -> None:
        """`entries` is replaced, not changed, so any thread may read it."""
        kept = self.entries if (self._count - 1) % self._stride == 0 else self.entries[:-1]
        if len(kept) >= MAX_ENTRIES:
            kept, self._stride = kept[::2], 2 * self._stride
        self.entries, self._count = [*kept, entry], self._count + 1
