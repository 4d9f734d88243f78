"""The one pool of threads.

Kernels release the GIL and take a range of rows, so plain threads run them. Unlike numba's own
parallel loops, that compiles quickly, never spins while idle, and is safe from any thread.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# The caller's included. Past a few the kernels wait for memory, and a robot has other work.
THREADS = min(
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4
)
# Work is cut the same way on every machine, so that results do not depend on the cores.
PIECES = 8
# Fewer rows than this take less time than waking a thread.
MIN_ROWS = 1024


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, by the caller and by whichever threads of the pool are idle. So calls may nest."""
    tasks = [(item, Future[Result]()) for item in items]
    waiting = iter(tasks)

    def drain() -> None:
        for item, future in waiting:
            try:
                future.set_result(work(item))
            except Exception as failure:
                future.set_exception(failure)

    for _ in range(min(THREADS, len(tasks)) - 1):
        _pool(os.getpid()).put(drain)
    drain()
    return [future.result() for _, future in tasks]


def spans(count: int, pieces: int = PIECES) -> list[tuple[int, int]]:
    """Cut range(count) into nearly equal (start, stop) pieces."""
    pieces = max(min(pieces, count), 1)
    return [(count * k // pieces, count * (k + 1) // pieces) for k in range(pieces)]


def over_rows(compiled: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `compiled(start, stop, *arguments)` until it has covered `count` rows."""
    pieces = spans(count, PIECES if count >= MIN_ROWS else 1)
    each(lambda span: compiled(*span, *arguments), pieces)


@cache
def _pool(process: int) -> SimpleQueue[Callable[[], None]]:
    """Its queue of jobs. A forked `process` inherits no threads, so it gets its own. They are
    daemons, unlike those of `concurrent.futures`, so that a program can exit in mid-solve."""
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get()()

    for _ in range(THREADS - 1):
        threading.Thread(target=serve, name="pool", daemon=True).start()
    return jobs
