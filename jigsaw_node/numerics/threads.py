"""How work is spread over the cores.

Kernels release the GIL and take a range of rows, so plain threads run them. Unlike numba's own
parallel loops, that compiles quickly, never spins while idle, and is safe from any thread.
"""

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Past a few threads the kernels wait for memory, and a robot has other work.
MAX_THREADS = 4
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, MAX_THREADS)
# Work is cut the same way on every machine, so that results do not depend on the cores.
PIECES = 8
# Fewer rows than this take less time than starting a thread.
MIN_ROWS = 1024


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all cores. The threads are daemons, so a process can exit in mid-solve."""
    items = list(items)
    waiting = iter(range(len(items)))
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            for index in waiting:
                if not failures:
                    results[index] = work(items[index])
        except BaseException as failure:
            failures.append(failure)

    spare = min(THREADS, len(items)) - 1
    threads = [threading.Thread(target=drain, daemon=True) for _ in range(spare)]
    for thread in threads:
        thread.start()
    drain()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def spans(count: int, pieces: int = PIECES) -> list[tuple[int, int]]:
    """Cut range(count) into nearly equal (start, stop) pieces."""
    pieces = max(min(pieces, count), 1)
    return [(count * k // pieces, count * (k + 1) // pieces) for k in range(pieces)]


def over_rows(compiled: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `compiled(start, stop, *arguments)` until it has covered `count` rows."""
    pieces = spans(count, PIECES if count >= MIN_ROWS else 1)
    each(lambda span: compiled(*span, *arguments), pieces)
