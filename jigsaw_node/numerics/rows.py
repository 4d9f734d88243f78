"""One row of bytes for each signal, such that dot products are correlations."""

from dataclasses import dataclass

import numpy as np

from .kernels import helper, kernel
from .products import empty_rows
from .threads import over_rows

# Signals turned at once: their samples stay in the second-level cache.
TILE = 256


@dataclass(frozen=True)
class Samples:
    """`rows[i] @ rows[j] * scale[i] * scale[j]` is the weighted Pearson correlation of i and j.

    Attributes:
        rows: (N, S) int8, each channel centred, weighed and laid after the last.
        scale: (N,) float32 inverse length of each row, 0 for a signal that never changed.
        mean: (N, C) float32 weighted mean of each channel, times its gain.
        power: (N,) float32 weighted sum of squares about those means.
        weight: (C,) total weight of each channel's samples.
    """

    rows: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    power: np.ndarray
    weight: np.ndarray

    def reorder(self, order: np.ndarray) -> None:
        """Row n becomes row order[n], in place: the rows are too large to hold twice."""
        _permute(self.rows.view(np.int64), order)
        for figures in (self.scale, self.mean, self.power):
            figures[:] = figures.take(order, 0)


def gather_plain(
    frames: np.ndarray, slots: np.ndarray, signals: np.ndarray, weights: np.ndarray | None = None
) -> Samples:
    """Rows for columns `signals` of the (time, signal) `frames[slots]`."""
    weights = np.ones(len(slots)) if weights is None else weights
    return gather_rows(frames, frames, slots, None, [weights], np.ones(1), signals)


def gather_rows(
    brightness: np.ndarray,
    tint: np.ndarray,
    slots: np.ndarray,
    tables: np.ndarray | None,
    weights: list[np.ndarray],
    gains: np.ndarray,
    signals: np.ndarray,
) -> Samples:
    """The same with several channels, and perhaps a (slots, 256) table for each frame's levels."""
    sizes = [len(weight) for weight in weights]
    rows, by_column = empty_rows(len(signals), sum(sizes)), _sorting(signals, brightness.shape[1])
    figures = np.empty((len(signals), 2 + len(weights)), np.float32)
    over_rows(
        _gather,
        len(signals),
        (brightness, tint),
        slots,
        np.empty((0, 256), np.float32) if tables is None else tables,
        np.cumsum([0, *sizes]),
        np.concatenate(weights).astype(np.float32),
        gains.astype(np.float32),
        signals[by_column].astype(np.int64),
        by_column,
        (rows, figures),
    )
    scale, power = figures[:, :2].T.copy()
    return Samples(rows, scale, figures[:, 2:], power, np.array([each.sum() for each in weights]))


def _sorting(signals: np.ndarray, limit: int) -> np.ndarray:
    """`argsort` for distinct numbers below `limit`, in linear time."""
    place = np.full(limit, -1)
    place[signals] = np.arange(len(signals))
    return place[place >= 0]


@kernel
def _gather(
    start: int,
    stop: int,
    rings: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    tables: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
    found: tuple[np.ndarray, np.ndarray],
) -> None:
    """Write row places[n] of `found` from ring column columns[n]: the int8 samples, and the float32
    scale, power and means.

    Channel c has samples bounds[c]:bounds[c + 1], from the first ring for c = 0, else the second.
    """
    rows, figures = found[0].view(np.int32), found[1]
    tile, sums = np.zeros((len(slots), TILE), np.float32), np.empty((3, TILE), np.float32)
    words = np.zeros((rows.shape[1], TILE + 16), np.int32)
    means, picked = np.empty((len(gains), TILE), np.float32), np.empty(TILE, rings[0].dtype)
    for first in range(start, stop, TILE):
        some = columns[first : min(first + TILE, stop)]
        _read(rings[0], slots[: bounds[1]], some, tables[: bounds[1]], picked, tile)
        _read(rings[1], slots[bounds[1] :], some, tables[bounds[1] :], picked, tile[bounds[1] :])
        for c in range(len(gains)):
            channel = slice(bounds[c], bounds[c + 1])
            _centre(tile[channel], weights[channel], gains[c], sums)
            for n in range(TILE):
                means[c, n] = sums[0, n] * gains[c]
        _quantise(tile, words, sums)
        for n in range(len(some)):
            i = np.uint64(places[first + n])
            figures[i, 0], figures[i, 1] = sums[0, n], sums[1, n]
            for c in range(len(gains)):
                figures[i, 2 + c] = means[c, n]
            for s in range(rows.shape[1]):
                rows[i, s] = words[s, n]


@helper
def _read(
    ring: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    tables: np.ndarray,
    picked: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Write tile[s, n] from ring[slots[s], columns[n]], through tables[s] if there are any."""
    count = len(columns)
    for s in range(len(slots)):
        frame = ring[slots[s]]
        values = frame[columns[0] : columns[-1] + 1]
        if len(values) > count:
            values = picked[:count]
            for n in range(count):
                values[n] = frame[np.uint64(columns[n])]
        if len(tables):
            for n in range(count):
                tile[s, n] = tables[s, np.uint8(values[n])]
        else:
            for n in range(count):
                tile[s, n] = values[n]


@helper
def _centre(tile: np.ndarray, weights: np.ndarray, gain: float, sums: np.ndarray) -> None:
    """Centre and weigh each column of the float32 (samples, TILE) `tile`; put its mean in sums[0].

    A value that is not finite counts as the mean. A constant column comes out exactly zero.
    """
    zero, infinity = np.float32(0), np.float32(np.inf)
    for n in range(TILE):
        sums[0, n] = tile[0, n] if len(tile) and abs(tile[0, n]) < infinity else zero
        sums[1, n], sums[2, n] = 0, 1e-30
    for s in range(len(tile)):
        w = weights[s]
        for n in range(TILE):
            offset = tile[s, n] - sums[0, n]
            known = abs(offset) < infinity
            sums[1, n] += w * (offset if known else zero)
            sums[2, n] += w if known else zero
    for n in range(TILE):
        sums[0, n] += sums[1, n] / sums[2, n]
    for s in range(len(tile)):
        factor = gain * np.sqrt(weights[s])
        for n in range(TILE):
            value = (tile[s, n] - sums[0, n]) * factor
            tile[s, n] = value if abs(value) < infinity else zero


@helper
def _quantise(tile: np.ndarray, words: np.ndarray, sums: np.ndarray) -> None:
    """Stretch each column of `tile` over a signed byte, four samples to each int32 of `words`.

    Puts its inverse length after that in sums[0], and its sum of squares before in sums[1].
    """
    length, squares, step = sums[0], sums[1], sums[2]
    for n in range(TILE):
        length[n] = squares[n] = step[n] = 0
    for s in range(len(tile)):
        for n in range(TILE):
            squares[n] += tile[s, n] * tile[s, n]
            step[n] = abs(tile[s, n]) if abs(tile[s, n]) > step[n] else step[n]
    for n in range(TILE):
        step[n] = np.float32(127) / step[n] if squares[n] > 0 else 0
    for s in range(len(tile)):
        word, shift, kept = words[s // 4], np.int32(8 * (s % 4)), np.int32(-(s % 4 > 0))
        for n in range(TILE):
            level = np.rint(tile[s, n] * step[n])
            length[n] += level * level
            word[n] = (word[n] & kept) | np.int32((np.int32(level) & 255) << shift)
    for n in range(TILE):
        length[n] = 1 / np.sqrt(length[n]) if length[n] > 0 else 0


@kernel
def _permute(rows: np.ndarray, order: np.ndarray) -> None:
    """`rows[:] = rows[order]`, by a swap for each step round each cycle of `order`."""
    done = np.zeros(len(rows), np.bool_)
    for first in range(len(rows)):
        here = first
        while not done[here]:
            done[here], there = True, order[here]
            if there != first:
                for k in range(rows.shape[1]):
                    rows[here, k], rows[there, k] = rows[there, k], rows[here, k]
            here = there
