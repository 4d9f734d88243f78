"""Simulated annealing of a symmetric quadratic assignment problem: schedules and restarts."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .kernels import Landscape, hold, is_long, swap_delta
from .spaces import MAX_SOLVED, check_count, real_array

SCHEDULES = ("fast", "paper")
MAX_RESTARTS = 100_000
NEGLIGIBLE = 1e-8  # Of a typical change in cost, or of the largest G: less counts as nothing.
PROBES = 1_000  # Random swaps that measure a typical change to within a few percent.
LIKE_POINTS = 4  # A cell's neighbours in a square; longer lists mostly add rejected moves.
LIKE_PLACES = 16  # Swaps further along a line than this are seldom accepted once it has a form.
SHORT_REACH = 24  # Up to here a reversal, which costs reach squared, pays as the main move.
QUORUM = 16  # So many runs must have ended before their agreement stops the rest,
AGREEMENT = 0.75  # and this share of them must be at the best cost.

OnProgress = Callable[[float], None]


@dataclass(frozen=True)
class Search:
    """How to anneal. The result depends on everything here but `threads`.

    Attributes:
        schedule: `fast`, or `paper` for the procedure as printed.
        seed: Seeds every run.
        restarts: Runs from a random map. By default the schedule decides.
        threads: Runs at a time. By default one for each core.
    """

    schedule: str = "fast"
    seed: int = 0
    restarts: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.schedule not in SCHEDULES:
            raise InputError(f"the schedule is {' or '.join(SCHEDULES)}, not {self.schedule!r}")
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")
        if self.restarts is not None and not 1 <= self.restarts <= MAX_RESTARTS:
            raise InputError(f"restarts must be from 1 to {MAX_RESTARTS:,}, not {self.restarts}")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads must be 1 or more, not {self.threads}")


class Schedule(NamedTuple):
    start: float  # The first temperature, in typical changes of cost.
    cooling: float  # Multiplies the temperature after `tries` moves or `accepts` accepted ones.
    tries: int
    accepts: int
    restarts: int


PAPER = Schedule(start=3.0, cooling=0.998, tries=10_000, accepts=1_000, restarts=1)


def fast_schedule(count: int) -> Schedule:
    """Many short runs, which find a rare best form more often than a few long ones.

    About one run in twelve finds the 10x10 square's best wiring, so 128 very seldom all miss it.
    A run's work grows as `count` squared, so larger problems get fewer.
    """
    restarts = max(2, min(128, round(128 * (100 / count) ** 2)))
    return Schedule(start=2.0, cooling=0.9, tries=80 * count, accepts=20 * count, restarts=restarts)


class Annealed(NamedTuple):
    order: np.ndarray  # order[p] is the point at place p.
    cost: float
    moves: int  # Tried, in all the runs that counted.


def anneal(
    f: ArrayLike, g: ArrayLike, search: Search | None = None, progress: OnProgress | None = None
) -> Annealed:
    """Find the order with the least sum of `f[order[p], order[q]] * g[p, q]` over p < q.

    `f` and `g` are symmetric matrices of one size, whose diagonals are ignored. `progress` is
    told the share of the runs that have ended.
    """
    search = search or Search()
    f, g = _as_matrix(f, "F"), _as_matrix(g, "G")
    if f.shape != g.shape:
        raise InputError(f"F has {len(f)} rows but G has {len(g)}")
    guided = search.schedule == "fast"
    schedule = fast_schedule(len(f)) if guided else PAPER
    landscape = make_landscape(f, g, guided)
    probe_seed, *seeds = np.random.SeedSequence(search.seed).spawn(
        1 + (search.restarts or schedule.restarts)
    )
    typical = _typical_change(landscape, np.random.default_rng(probe_seed))
    stop = Event()

    def run(seed: np.random.SeedSequence) -> Annealed:
        order, moves = _cool(landscape, schedule, typical, np.random.default_rng(seed), stop)
        return Annealed(order, float(np.sum(f[np.ix_(order, order)] * g)) / 2, moves)

    progress = progress or (lambda done: None)
    progress(0)
    runs: list[Annealed] = []
    pool = ThreadPoolExecutor(min(search.threads or _cores(), _cores()))
    try:
        for result in pool.map(run, seeds):  # In the seeds' order, whichever thread ends first.
            runs.append(result)
            progress(len(runs) / len(seeds))
            if search.restarts is None and _agreed(runs):
                break
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    best = min(runs, key=lambda result: result.cost)
    return best._replace(moves=sum(result.moves for result in runs))


def make_landscape(f: np.ndarray, g: np.ndarray, guided: bool) -> Landscape:
    """Scale both matrices to at most 1, and choose the moves that suit them."""
    f, g = (matrix / (np.abs(matrix).max() or 1) for matrix in (f, g))
    g[np.abs(g) < NEGLIGIBLE] = 0
    rows, columns = np.nonzero(g)
    reach = int(np.max(columns - rows, initial=1))
    even_line = np.allclose(g[1:, 1:], g[:-1, :-1], rtol=0, atol=NEGLIGIBLE / len(g))
    weights: tuple[float, ...]  # Any swap, swap like places, swap like points, reversal.
    if not guided:
        weights = (1, 0, 0, 0)
    elif not even_line:
        weights = (1, 6, 3, 0)
    elif reach <= SHORT_REACH and not is_long(reach, len(g)):
        weights = (0, 1, 1, 6)
    else:  # A few dear reversals still undo a wrong fold, which swaps cannot.
        weights = (1, 6, 3, min(1, SHORT_REACH / reach))
    odds = np.cumsum(weights, dtype=float)
    return Landscape(f, g, reach, _alike(f, LIKE_POINTS), _alike(g, LIKE_PLACES), odds / odds[-1])


def _alike(matrix: np.ndarray, count: int) -> np.ndarray:
    """For each row, the `count` most similar others. Swapping two such changes the cost little."""
    squares = np.sum(matrix**2, axis=1)
    gaps = squares[:, None] + squares - 2 * matrix @ matrix - 2 * matrix**2
    gaps = np.round(gaps, 9)  # So that no BLAS breaks a tie its own way.
    np.fill_diagonal(gaps, np.inf)
    return np.argsort(gaps, axis=1, kind="stable")[:, : min(count, len(matrix) - 1)].copy()


def _typical_change(landscape: Landscape, rng: np.random.Generator) -> float:
    """The mean size of the change in cost that a swap makes to a random map."""
    f, g, reach = landscape[:3]
    changes = []
    for _ in range(PROBES):
        order = rng.permutation(len(f)).astype(np.uint32)
        p, q = sorted(rng.choice(len(f), 2, replace=False))
        changes.append(abs(swap_delta(f, g, reach, order, p, q)))
    return float(np.mean(changes))


def _cool(
    landscape: Landscape, schedule: Schedule, typical: float, rng: np.random.Generator, stop: Event
) -> tuple[np.ndarray, int]:
    """One run, from a random map until nothing is accepted: the best order seen, and the moves."""
    walk = landscape.start(rng)
    temperature, tolerance = schedule.start * typical, NEGLIGIBLE * typical
    moves, accepted = 0, 1
    while accepted and temperature > tolerance and not stop.is_set():
        tried, accepted = hold(
            landscape, walk, temperature, schedule.tries, schedule.accepts, tolerance
        )
        moves += tried
        temperature *= schedule.cooling
    return walk.best.astype(np.intp), moves


def _agreed(runs: list[Annealed]) -> bool:
    costs = np.array([run.cost for run in runs])
    at_best = np.isclose(costs, costs.min(), rtol=1e-12, atol=0)
    return len(runs) >= QUORUM and bool(at_best.mean() >= AGREEMENT)


def _as_matrix(values: ArrayLike, name: str) -> np.ndarray:
    matrix = real_array(values, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be a square matrix, but its shape is {matrix.shape}")
    check_count(len(matrix), MAX_SOLVED)
    matrix = matrix - np.diag(matrix.diagonal())
    if not np.allclose(matrix, matrix.T, rtol=0, atol=NEGLIGIBLE * np.abs(matrix).max()):
        raise InputError(f"{name} must be symmetric")
    return (matrix + matrix.T) / 2


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
