"""Recordings that are numbers already: `.npy` and `.npz` arrays and CSV tables."""

import logging
import math
import tokenize
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..model.camera import with_channels
from ..model.files import errors_in
from ..model.map_format import read_archive
from .recording import Recording
from .table import read_table

log = logging.getLogger(__name__)

MAX_FRAME_BYTES = 256 << 20  # An 8K colour frame of 16 bits takes 200 MB.
MAX_SENT_BYTES = 64 << 20  # Of a message's picture, packed or not. A 4K colour frame takes 25 MB.
_NOT_SIGNALS = frozenset(
    ("time", "timestamp", "stamp", "date", "datetime", "frame", "index", "command")
)


def checked_frame(frame: np.ndarray) -> np.ndarray:
    """`frame` in the machine's byte order, if it has a frame's shape and size."""
    with_channels(frame)
    if frame.nbytes > MAX_FRAME_BYTES:
        raise InputError(f"a frame is larger than the limit of {MAX_FRAME_BYTES >> 20} MB")
    return np.asarray(frame, frame.dtype.newbyteorder("="))


def _memory_mapped(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{path} is not a whole .npy array of numbers") from error


def named_array(path: Path, *names: str) -> np.ndarray:
    """A `.npy` file, memory-mapped, or a `.npz` file's only array or first of these names."""
    if path.suffix.lower() != ".npz":
        return _memory_mapped(path)
    arrays = read_archive(path)
    for key in arrays if len(arrays) == 1 else names:
        if key in arrays:
            return np.asarray(arrays[key])
    raise InputError(f"{path} has no array named {' or '.join(names)}, only {', '.join(arrays)}")


def open_array(path: Path) -> Recording:
    """An array whose first axis is time."""
    array = named_array(path, "frames", "signals")
    if not 2 <= array.ndim <= 4 or math.prod(array.shape) == 0:
        raise InputError(
            f"{path} has shape {array.shape}; expected (time, signal) or (time, height, width),"
            " with or without a last axis of channels"
        )
    with errors_in(path):
        checked_frame(array[0])

    def read() -> Iterator[np.ndarray]:
        return (np.array(checked_frame(frame), order="C") for frame in array)

    return Recording.unstamped(path.name, read, count_hint=len(array), count_is_exact=True)


def open_signal_table(path: Path) -> Recording:
    """A CSV with one row a frame and one column a signal. An empty cell is a missing sample."""
    table = read_table(path)
    columns, names = list(range(table.width)), None
    if header := table.header:
        # A first column with no name is the row number that data frames write.
        labels = {*map(table.column, _NOT_SIGNALS), None if header[0] else 0}
        skipped = [column for column in columns if column in labels or table.is_text(column)]
        if skipped:
            listed = ", ".join(header[column] or "the unnamed first column" for column in skipped)
            log.info("%s: not read as signals: %s", path.name, listed)
        columns = [column for column in columns if column not in skipped]
        names = tuple(header[column] or f"column {column + 1}" for column in columns)
    if not columns:
        raise InputError(f"{path} has no column of signals")
    signals = table.numbers(columns)
    return Recording.unstamped(
        path.name, lambda: signals, count_hint=len(signals), count_is_exact=True, signal_names=names
    )
