"""The engine's speed and memory, against its peers, NumPy and the memory's bandwidth."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jigsaw_node import Calibrator
from jigsaw_node.layout.dyads import DYADS
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.sources.layout_file import read_layout

from . import correlation, inputs, peers
from .harness import (
    SCORE_COLUMNS,
    Films,
    Scores,
    Size,
    best_s,
    feed,
    in_child,
    label,
    load,
    new_parser,
    open_films,
    show,
    timed,
    to_and_fro,
    true_layout,
    warm_scrambled,
)

PARTS = ("race", "engine", "kernel", "inputs")
UNPLACED_PERCENT = 1.0  # Scores leave unplaced signals out, so a map may not lack many more.
WARMING_SIGNALS = 5000  # Enough for pynndescent to compile all that it uses on more.
MAX_LAPS = 3  # Of the film, before giving up on `calibrated`.


class Plan(NamedTuple):
    sizes: tuple[Size, ...] = ((256, 256), (640, 480))
    race_frames: int = 300
    scenes: int = 5
    film_frames: int = 1000
    steady_frames: int = 1536  # Four audits.
    copy_bytes: int = 1 << 29


QUICK = Plan(((32, 32), (40, 30)), 140, 1, 140, 64, 1 << 22)


def published(frames: np.ndarray) -> Iterator[tuple[float, int, np.ndarray]]:
    """Seconds, frames and positions at each new map and at the end. The clock stops in between."""
    calibrator, seconds, revision = Calibrator(), 0.0, 0
    for count, frame in enumerate(frames, 1):
        seconds += timed(calibrator.update, frame)[1]
        if calibrator.revision != revision:
            revision = calibrator.revision
            yield seconds, count, calibrator.pixel_map().positions
    seconds += timed(calibrator.finish)[1]
    yield seconds, len(frames), calibrator.pixel_map().positions


def is_as_good(ours: Scores, theirs: Scores) -> bool:
    return (
        ours.shape <= theirs.shape
        and ours.neighbours >= theirs.neighbours
        and ours.placed >= theirs.placed - UNPLACED_PERCENT
    )


def race(name: str, frames: np.ndarray, truth: np.ndarray) -> tuple[list[list[str]], float]:
    """The table's rows, and how many times as soon as the peer jigsaw has as good a map."""
    frames, truth = peers.scrambled(frames, truth)
    maps = [(seconds, n, Scores.of(found, truth)) for seconds, n, found in published(frames)]
    results, ratio = {"jigsaw, at the end": maps[-1]}, np.nan
    if peers.installed("pynndescent", "s_gd2"):
        peers.graph_layout(frames[:, :WARMING_SIGNALS])
        found, peer_s = timed(peers.graph_layout, frames)
        theirs = Scores.of(found, truth)
        first = next((each for each in maps if is_as_good(each[2], theirs)), None)
        matched = {"jigsaw, first map as good": first} if first else {}
        results = {"pynndescent + s_gd2": (peer_s, len(frames), theirs)} | matched | results
        ratio = peer_s / first[0] if first else 0
    rows = [
        [name, method, str(n), *scores.cells(), f"{seconds:.2f}"]
        for method, (seconds, n, scores) in results.items()
    ]
    return rows, ratio


def races(scenes: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> None:
    tables, ratios = zip(*itertools.starmap(race, scenes), strict=True)
    show(
        "Scrambled signals to a map, warm. As good means in shape and in neighbours, with at most"
        f" {UNPLACED_PERCENT:g}% more of the signals unplaced. Times as fast (0 if never):"
        f" {', '.join(f'{ratio:.1f}' for ratio in ratios)}; median {np.median(ratios):.1f}.",
        ["Scene", "Method", "Frames", *SCORE_COLUMNS, "Seconds"],
        itertools.chain(*tables),
        text=2,
    )


def recorded(path: Path, layout: Path | None) -> tuple[str, np.ndarray, np.ndarray]:
    frames = load(path)
    if layout:
        return path.stem, frames, read_layout(layout)[0]
    if frames.ndim < 3 or frames.shape[2] <= 4:
        sys.exit(f"{path} holds no images, so it needs --truth")
    return path.stem, frames, pixel_grid(frames.shape[2:0:-1]).reshape(-1, 2)


def numpy_fps(signals: int) -> float:
    rng, k = np.random.default_rng(0), np.float32(0.01)
    x, pairs = (
        rng.standard_normal(signals, np.float32),
        rng.integers(signals, size=(signals, DYADS)),
    )
    c = np.zeros(pairs.shape, np.float32)

    def update(c: np.ndarray = c) -> None:
        c += k * (x[:, None] * x[pairs] - c)

    return 1 / best_s(update, 20)


def whole_engine(film: Path, steady_frames: int) -> list[tuple[str, str, int, float]]:
    """For each stage: its name, the state that it ends in, its frames and its seconds."""
    frames, calibrator = load(film), Calibrator(scramble=1)
    played, count = to_and_fro(frames), len(frames)
    seconds = feed(calibrator, played, count)
    stages = [("from scratch", calibrator.report().state, count, seconds)]
    seconds += timed(calibrator.finish)[1]
    stages.append(("from scratch, with `finish`", calibrator.report().state, count, seconds))
    for _ in range(MAX_LAPS - 1):
        if calibrator.report().state != "calibrated":
            feed(calibrator, played, count)
    name = "once calibrated" if calibrator.report().state == "calibrated" else "never calibrated"
    seconds = feed(calibrator, played, steady_frames)
    return [*stages, (name, calibrator.report().state, steady_frames, seconds)]


def engine(films: Films, plan: Plan) -> None:
    rates, peaks = [], {}
    for size in plan.sizes:
        film, theirs = films.path(size, plan.film_frames), numpy_fps(size[0] * size[1])
        stages, peaks[size] = in_child(warm_scrambled, whole_engine, film, plan.steady_frames)
        for name, state, count, seconds in stages:
            figures = f"{count / seconds:,.0f}", f"{theirs:,.0f}", f"{count / seconds / theirs:.2f}"
            rates.append([label(size), name, state, f"{count:,}", *figures])
    show(
        "The whole engine, scrambled and in colour, against NumPy's decayed products alone on"
        f" {DYADS} random dyads a signal and one channel.",
        ["Size", "Stage", "Ends", "Frames", "Frames a second", "NumPy's", "Ratio"],
        rates,
        text=3,
    )
    each = {size: (m.peak - m.warm) / (size[0] * size[1]) for size, m in peaks.items()}
    show(
        "Anonymous memory of the process in those runs.",
        ["Size", "Warm, MB", "Peak, MB", "Added bytes a signal", "Ratio"],
        [
            [
                label(size),
                *(f"{figure:,.0f}" for figure in (m.warm / 1e6, m.peak / 1e6, each[size])),
                f"{each[size] / max(each[plan.sizes[0]], 1):.2f}",
            ]
            for size, m in peaks.items()
        ],
    )


def main(arguments: Sequence[str] = ()) -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--frames", metavar="FILE.npy", type=Path, nargs="+", help="race on these films")
    add("--truth", metavar="FILE", type=Path, help="their layout (default: the images' grid)")
    args = parser.parse_args(arguments)
    plan = QUICK if args.quick else Plan()
    warm_scrambled()
    with open_films(args.cache) as films:
        if "race" in args.only and args.frames:
            races(recorded(path, args.truth) for path in args.frames)
        elif "race" in args.only:
            size, seeds = plan.sizes[0], range(plan.scenes)
            paths = (films.path(size, plan.race_frames, seed=seed) for seed in seeds)
            races((f"Seed {k}", load(path), true_layout(size)) for k, path in enumerate(paths))
        if "engine" in args.only:
            engine(films, plan)
        if "kernel" in args.only:
            paths = [films.path(size, plan.film_frames) for size in plan.sizes]
            correlation.report([load(path) for path in paths], plan.copy_bytes)
    if "inputs" in args.only:
        inputs.report(args.quick)


if __name__ == "__main__":
    main(sys.argv[1:])
