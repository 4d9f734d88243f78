"""What the engine's benchmarks share: films, clocks, child processes and tables."""

import argparse
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from annealing.tables import table
from jigsaw_node import Calibrator
from jigsaw_node.calibrator import warm_up
from jigsaw_node.numerics.alignment import project
from jigsaw_node.scoring import neighbours_percent, shape_percent
from jigsaw_node.simulate import Scene, lens_rays, trajectory
from jigsaw_node.simulate.movement import MotionKind

Size = tuple[int, int]
JIGSAW = (sys.executable, "-m", "jigsaw_node")
MEMORY_POLL_S = 0.01
SCORE_COLUMNS = ("Shape error, %", "Neighbours, %", "Placed, %")


def new_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--cache", metavar="DIR", type=Path, help="keep the generated films here")
    return parser


def show(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> None:
    """Print a table whose first `text` columns are words."""
    print(f"{caption}\n\n{table(header, rows, text)}\n", flush=True)


def label(size: Size) -> str:
    return "{}x{}".format(*size)


@dataclass(frozen=True)
class Films:
    """Generated colour films, each made once and kept in `folder`."""

    folder: Path

    def path(self, size: Size, count: int, motion: MotionKind = "wave", seed: int = 0) -> Path:
        path = self.folder / f"{motion}-{label(size)}-{count}-{seed}.npy"
        if not path.exists():
            partial, shape = path.with_suffix(".partial"), (count, *size[::-1], 3)
            frames = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)
            film = Scene(seed).film(lens_rays(size), trajectory(count, motion, seed))
            for index, frame in enumerate(film):
                frames[index] = frame
            frames.flush()  # Or the disk would be busy during a timing.
            partial.replace(path)
        return path


@contextmanager
def open_films(cache: Path | None) -> Iterator[Films]:
    with tempfile.TemporaryDirectory() as name:
        folder = cache or Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        yield Films(folder)


def load(path: Path) -> np.ndarray:
    """A film that is paged in, so that it costs neither time nor anonymous memory to play."""
    frames = np.asarray(np.load(path, mmap_mode="r"))
    frames.max()
    return frames


def to_and_fro(frames: np.ndarray) -> Iterator[np.ndarray]:
    """Forwards and backwards for ever, with no jump and no frame twice in a row."""
    return itertools.cycle([*frames, *frames[-2:0:-1]])


def true_layout(size: Size) -> np.ndarray:
    return project(lens_rays(size).reshape(-1, 3))


class Scores(NamedTuple):
    """In percent. The first two count only the signals that are placed."""

    shape: float
    neighbours: float
    placed: float

    @classmethod
    def of(cls, positions: np.ndarray, truth: np.ndarray) -> "Scores":
        placed = np.isfinite(positions).all(1)
        if placed.sum() < 10:
            return cls(np.nan, np.nan, 100 * placed.mean())
        shape, near = shape_percent(positions, truth), neighbours_percent(positions, truth)
        return cls(shape, near, 100 * placed.mean())

    def cells(self) -> list[str]:
        return [f"{self.shape:.2f}", f"{self.neighbours:.1f}", f"{self.placed:.1f}"]


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the seconds that it took by the wall clock."""
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def best_s(work: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def command_s(*command: object) -> float:
    words = [str(word) for word in command]
    done, seconds = timed(lambda: subprocess.run(words, capture_output=True, text=True))
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed: {done.stderr}")
    return seconds


def feed(calibrator: Calibrator, frames: Iterable[np.ndarray], count: int) -> float:
    """The seconds that the next `count` frames take."""
    start = time.perf_counter()
    for frame in itertools.islice(frames, count):
        calibrator.update(frame)
    return time.perf_counter() - start


def warm_scrambled() -> None:
    """`warm_up` leaves out the kernels that lay out and refine scrambled pixels, so run them."""
    warm_up()
    calibrator, count = Calibrator(scramble=1), 256
    feed(calibrator, Scene().film(lens_rays((64, 48)), trajectory(count)), count)
    calibrator.finish()


class Memory(NamedTuple):
    """Anonymous bytes of a process, which leaves out its code and its memory-mapped film."""

    warm: int
    peak: int


def in_child(
    warm: Callable[[], object], work: Callable[..., Any], *arguments: Any
) -> tuple[Any, Memory]:
    """Call `warm()` and then `work(*arguments)` in a new process, and watch its memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid = pool.submit(os.getpid).result()
        pool.submit(warm).result()
        samples = [anonymous_bytes(pid)]
        future = pool.submit(work, *arguments)
        while not wait([future], MEMORY_POLL_S).done:
            samples.append(anonymous_bytes(pid))
        return future.result(), Memory(samples[0], max(*samples, anonymous_bytes(pid)))


def anonymous_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))
