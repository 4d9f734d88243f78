"""The JIGSAW paper's two comparisons: error against frames, and cost against signals."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from jigsaw_node import Calibrator
from jigsaw_node.cli.options import check_writable

from . import peers
from .harness import (
    SCORE_COLUMNS,
    Films,
    Scores,
    feed,
    in_child,
    load,
    new_parser,
    open_films,
    show,
    timed,
    to_and_fro,
    true_layout,
    warm_scrambled,
)

Layout = Callable[[np.ndarray], np.ndarray | tuple[np.ndarray, str]]
OURS = "jigsaw"
PEERS = {"scikit-learn MDS": ("sklearn", peers.mds), "MiniSom": ("minisom", peers.kohonen)}
COLOURS = {OURS: "C0", "scikit-learn MDS": "C1", "MiniSom": "C2"}
COST_COLUMNS = ("Seconds", "µs a signal", "MB", "Bytes a signal")
PEER_GROWTH = 4  # In time, from one of their sizes to the next: twice the signals, squared.


class Plan(NamedTuple):
    side: int = 256  # Of the learning curves, and of the size that the others are compared with.
    film_frames: int = 1000
    marks: tuple[int, ...] = (64, 128, 256, 512, 1024, 2048)
    frames: int = 300
    sides: tuple[int, ...] = (16, 32, 64, 128, 256, 512, 1024)
    peer_sides: tuple[int, ...] = (16, 23, 32, 45, 64, 91, 128)
    peer_limit_s: float = 20


QUICK = Plan(32, 140, (64, 128, 256), 140, (16, 32), (8, 11))


class Point(NamedTuple):
    """A map after so many frames, or of so many signals."""

    count: int
    scores: Scores
    seconds: float
    added_bytes: int = 0
    state: str = ""


def learning(films: Films, plan: Plan) -> Iterator[Point]:
    """The map that a subscriber would hold at each mark. The last is after `finish`."""
    size, calibrator = (plan.side, plan.side), Calibrator(scramble=1)
    played, seconds = to_and_fro(load(films.path(size, plan.film_frames))), 0.0
    for mark in plan.marks:
        seconds += feed(calibrator, played, mark - calibrator.report().frames)
        if mark == plan.marks[-1]:
            seconds += timed(calibrator.finish)[1]
        yield Point(mark, Scores.of(calibrator.pixel_map().positions, true_layout(size)), seconds)


def ours(frames: np.ndarray) -> tuple[np.ndarray, str]:
    calibrator = Calibrator(scramble=1, size="native")
    feed(calibrator, frames, len(frames))
    calibrator.finish()
    return calibrator.pixel_map().positions, calibrator.pixel_map().state


def lay_out(layout: Layout, film: Path) -> tuple[tuple[np.ndarray, str], float]:
    """The peers pay no heed to the order of the signals, so only `ours` scrambles them."""
    frames = load(film)
    if layout is ours:
        return timed(ours, frames)
    return timed(lambda: (layout(frames.reshape(len(frames), -1, 3)), ""))


def cost(films: Films, plan: Plan, side: int, layout: Layout) -> Point:
    size = side, side
    warm = warm_scrambled
    if layout is not ours:
        warm = partial(layout, np.random.default_rng(0).random((20, 16, 1)))
    film = films.path(size, plan.frames)
    ((found, state), seconds), memory = in_child(warm, lay_out, layout, film)
    scores = Scores.of(found, true_layout(size))
    return Point(side**2, scores, seconds, memory.peak - memory.warm, state)


def peer_costs(films: Films, plan: Plan, layout: Layout) -> Iterator[Point]:
    for side in plan.peer_sides:
        yield (point := cost(films, plan, side, layout))
        if PEER_GROWTH * point.seconds > plan.peer_limit_s:
            return


def show_learning(curves: dict[str, list[Point]], plan: Plan) -> None:
    show(
        f"Error against frames at {plan.side**2:,} scrambled signals. A film of"
        f" {plan.film_frames:,} frames plays forwards and backwards.",
        ["Method", "Frames", *SCORE_COLUMNS, "Seconds"],
        [
            [method, f"{point.count:,}", *point.scores.cells(), f"{point.seconds:.1f}"]
            for method, points in curves.items()
            for point in points
        ],
    )


def show_costs(costs: dict[str, list[Point]], plan: Plan) -> None:
    usual = costs[OURS][plan.sides.index(plan.side)]

    def cells(point: Point) -> list[str]:
        count, scores, seconds, added, state = point
        fewer = usual.count / count
        return [
            state,
            f"{count:,}",
            *scores.cells(),
            f"{seconds:.2f}",
            f"{1e6 * seconds / count:,.0f} ({fewer * seconds / usual.seconds:.2f}x)",
            f"{added / 1e6:,.0f}",
            f"{added / count:,.0f} ({fewer * added / max(usual.added_bytes, 1):.2f}x)",
        ]

    show(
        f"{plan.frames} frames to a map, each in a new, warm process. Memory is the anonymous peak"
        f" above what that held before. Ratios are to jigsaw at {usual.count:,} signals.",
        ["Method", "State", "Signals", *SCORE_COLUMNS, *COST_COLUMNS],
        [[method, *cells(point)] for method, points in costs.items() for point in points],
        text=2,
    )


def draw(curves: dict[str, list[Point]], costs: dict[str, list[Point]], plan: Plan) -> Figure:
    figure = Figure((12, 7), layout="constrained")
    top, bottom = figure.subfigures(2)
    top.suptitle(f"Learning {plan.side**2:,} scrambled signals", weight="bold")
    bottom.suptitle(f"From {plan.frames} frames to a map", weight="bold")
    shape = "Shape error, % of the diagonal", "log", lambda point: point.scores.shape
    near = "Right neighbours, %", "linear", lambda point: point.scores.neighbours
    seconds = "Seconds", "log", lambda point: point.seconds
    memory = "Peak memory added, MB", "log", lambda point: point.added_bytes / 1e6 or np.nan
    for part, series, across, panels in (
        (top, curves, "Frames", (shape, near)),
        (bottom, costs, "Signals", (seconds, memory, near)),
    ):
        for axes, (title, scale, value) in zip(part.subplots(1, len(panels)), panels, strict=True):
            for name, points in series.items():
                counts, values = [point.count for point in points], list(map(value, points))
                axes.plot(counts, values, "o-", color=COLOURS[name], label=name)
            axes.set(xlabel=across, ylabel=title, xscale="log", yscale=scale)
            if scale == "linear":
                axes.set_ylim(-3, 103)
            axes.grid(alpha=0.3)
        part.axes[0].legend()
    return figure


def main(arguments: Sequence[str] = ()) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--figure", metavar="FILE.png", type=Path, help="also draw the results")
    parser.add_argument("--side", type=int, help="only the cost of one square camera")
    args = parser.parse_args(arguments)
    if args.figure:
        check_writable(args.figure)
    plan = QUICK if args.quick else Plan()
    warm_scrambled()
    with open_films(args.cache) as films:
        if args.side:
            point = cost(films, plan, args.side, ours)
            return show_costs({OURS: [point]}, plan._replace(side=args.side, sides=(args.side,)))
        curves = {OURS: list(learning(films, plan))}
        show_learning(curves, plan)
        costs = {OURS: [cost(films, plan, side, ours) for side in plan.sides]}
        for name, (module, layout) in PEERS.items():
            if peers.installed(module):
                costs[name] = list(peer_costs(films, plan, layout))
        show_costs(costs, plan)
    if args.figure:
        draw(curves, costs, plan).savefig(args.figure, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1:])
