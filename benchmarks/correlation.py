"""The correlation kernel against the memory's bandwidth. A part of the speed benchmark."""

import re
from functools import partial

import numba
import numpy as np
from scipy.spatial import KDTree

from jigsaw_node.layout import dyads
from jigsaw_node.layout.history import BLOCK, History
from jigsaw_node.layout.samples import Recipe, gather
from jigsaw_node.numerics import threads
from jigsaw_node.numerics.geometry import pixel_grid

from .harness import best_s, label, show

PACKED_MULTIPLY_ADD = re.compile(r"\b(v?pmadd\w+|vpdp\w+|[su]dot|[su]mlal2?)\b")  # x86, Arm.


def bandwidth(count: int) -> float:
    """Bytes read and written in a second by a plain copy, on as many threads as the engine uses."""
    source, target = np.ones(count, np.uint8), np.ones(count, np.uint8)
    parts = [slice(*span) for span in threads.spans(count, threads.THREADS)]
    copy = partial(threads.each, lambda part: np.copyto(target[part], source[part]), parts)
    return 2 * count / best_s(copy, 5)


def packed_instructions() -> list[str]:
    """Code from numba's cache cannot be inspected, so this compiles a copy."""
    used = dyads._correlate
    fresh = numba.jit(**used.targetoptions)(used.py_func)
    fresh.compile(used.signatures[0])
    return sorted(set(PACKED_MULTIPLY_ADD.findall(fresh.inspect_asm(used.signatures[0]))))


def kernel_row(frames: np.ndarray, copied: float) -> list[str]:
    """One block, with the signals along a Z curve and their nearest pixels as partners."""
    size, signals = frames.shape[2:0:-1], frames[:BLOCK].reshape(BLOCK, -1, 3)
    history = History(signals[0], BLOCK)
    for tick, frame in enumerate(signals):
        history.add(frame, tick)
    grid = pixel_grid(size).reshape(-1, 2).astype(int)
    order = np.argsort(sum((grid >> bit & 1) @ [1, 2] << 2 * bit for bit in range(16)))
    nearest = KDTree(grid[order]).query(grid[order], dyads.DYADS + 1)[1]
    partner = nearest[:, 1:].astype(np.int32)
    block = gather(history.window(), order, Recipe(np.ones(3), False, BLOCK))
    correlate = partial(dyads.correlate, block, partner)
    once = block.rows.nbytes + block.scale.nbytes + partner.nbytes + correlate().nbytes
    seconds = best_s(correlate, 10)
    rates = block.rows.nbytes * dyads.DYADS / seconds, once / seconds
    cells = (f"{rate / 1e9:.1f} ({rate / copied:.2f}x)" for rate in rates)
    return [label(size), f"{1e3 * seconds / BLOCK:.3f}", *cells]


def report(films: list[np.ndarray], copy_bytes: int) -> None:
    copied = bandwidth(copy_bytes)
    rows = [kernel_row(frames, copied) for frames in films]
    show(
        f"The correlation kernel on blocks of {BLOCK} frames, against a copy that moves"
        f" {copied / 1e9:.1f} GB/s on the same {threads.THREADS} threads. Partners' rows mostly"
        " come from the cache; the last column counts each array once. Packed multiply-adds in"
        f" its assembly: {', '.join(packed_instructions()) or 'none'}.",
        ["Size", "ms a frame", "Partners' rows, GB/s", "Memory traffic, GB/s"],
        rows,
    )
