"""The commands `compare`, `solve` and `score`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

from . import files, tables
from .annealer import SCHEDULES, Search
from .comparison import ELASTIC_NET, JIGSAW, Experiment, anneal_cases
from .elastic_net import elastic_net
from .errors import InputError
from .maps import score, score_positions, solve
from .measures import NAMES, Measure, measure
from .paper import MEASURES, SQUARE
from .spaces import MAX_SOLVED, line

PROGRAM = "python -m annealing"
SPACE = "WxH for a grid, N for a line, or a CSV or .npy file of points"
FIGURE_TYPES = (".png", ".svg", ".pdf")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input gets one line and exit status 2."""
    try:
        args = _parser().parse_args(argv)
        args.run(args)
    except InputError as error:
        print(f"annealing: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"annealing: {error.filename or 'output'}: {error.strerror}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _compare(args: argparse.Namespace) -> None:
    from . import figures

    search = _search(args)
    args.out.mkdir(parents=True, exist_ok=True)
    _check_writable(args.out / "results.json")
    with _progress(len(MEASURES)) as show:
        solutions = anneal_cases(search, lambda i, done: show(MEASURES[i].label, i + done))
        files.write_records(args.out / "results.json", [files.to_record(s) for s in solutions])
        others = {ELASTIC_NET: elastic_net(SQUARE, args.seed)}
        remarks = []
        if args.jigsaw:
            from .link import jigsaw_line

            show(f"{JIGSAW} (its first run compiles)", len(MEASURES))
            others[JIGSAW], remark = jigsaw_line(SQUARE, args.seed)
            remarks.append(remark)
        show("figures", len(MEASURES))
        experiment = Experiment(solutions, others, tuple(remarks))
        records = [{"name": name, "order": order.tolist()} for name, order in others.items()]
        files.write_records(args.out / "others.json", records)
        (args.out / "report.md").write_text(tables.report(experiment), encoding="utf-8")
        figures.save_experiment(args.out, experiment)
    columns = {"annealed": np.array([found.cost for found in solutions])}
    columns |= {name: experiment.costs[name] for name in others}
    print(tables.cost_table(MEASURES, columns), tables.summary(experiment), sep="\n\n")
    print(f"\nThe figures, and every map under every measure: {args.out / 'report.md'}")


def _solve(args: argparse.Namespace) -> None:
    chosen, search = measure(args.measure, args.sigma), _search(args)
    source = files.read_space(args.source)
    target = line(len(source)) if args.target is None else files.read_space(args.target)
    for path, suffixes in ((args.out, (".json",)), (args.figure, FIGURE_TYPES)):
        if path:
            if path.suffix.lower() not in suffixes:
                raise InputError(f"the name of {path} must end in {' or '.join(suffixes)}")
            _check_writable(path)
    with _progress(1) as show:
        found = solve(chosen, source, target, search, lambda done: show(chosen.label, done))
    print(f"{chosen.label}: {tables.number(found.cost)}")
    if args.out:
        files.write_map(args.out, found, source, target)
    else:
        print("order:", *found.order)
    if args.figure:
        from . import figures

        figures.save_solution(args.figure, found, source, target)


def _score(args: argparse.Namespace) -> None:
    if args.measure is None and args.sigma is not None:
        raise InputError("--sigma needs --measure")
    measures = MEASURES if args.measure is None else (measure(args.measure, args.sigma),)
    scorer = _score_pixel_map if args.map.suffix.lower() == ".npz" else _score_orders
    columns, count = scorer(args, measures)
    sampled = count > MAX_SOLVED
    print(tables.cost_table(measures, columns, rough=sampled))
    if sampled:
        print(
            f"\nEstimated from a sample of the pairs, since there are over {MAX_SOLVED:,} points."
        )


def _score_orders(
    args: argparse.Namespace, measures: Sequence[Measure]
) -> tuple[dict[str, list[float]], int]:
    """Each map's costs by name, and the most points in any."""
    given = [
        None if text is None else files.read_space(text) for text in (args.source, args.target)
    ]
    columns: dict[str, list[float]] = {}
    count = 0
    for index, saved in enumerate(files.read_maps(args.map), 1):
        source = next(space for space in (given[0], saved.source, SQUARE) if space is not None)
        target = saved.target if given[1] is None else given[1]
        label = f"{saved.label} ({index})" if saved.label in columns else saved.label
        columns[label] = score(measures, saved.order, source, target)
        count = max(count, len(source))
    return columns, count


def _score_pixel_map(
    args: argparse.Namespace, measures: Sequence[Measure]
) -> tuple[dict[str, list[float]], int]:
    from .link import read_pixel_map

    if args.target is not None:
        raise InputError("a pixel map holds its own places, so it takes no --target")
    placed = read_pixel_map(args.map, args.source)
    maps = {args.map.name: placed.positions}
    if placed.positions.shape[1] >= placed.layout.shape[1]:
        maps["the layout itself"] = placed.layout
    columns = {name: score_positions(measures, placed.layout, at) for name, at in maps.items()}
    count = len(placed.layout)
    print(f"The map is {placed.state}. Scored {count:,} of its {placed.signals:,} signals.\n")
    return columns, count


def _search(args: argparse.Namespace) -> Search:
    return Search(args.schedule, args.seed, args.restarts, args.threads)


def _check_writable(path: Path) -> None:
    """Refuse now what could not be saved after the work."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


@contextmanager
def _progress(total: float) -> Iterator[Callable[[str, float], None]]:
    """Show a stage and how much is done: a bar on a terminal, or else one line a stage."""
    console = Console(stderr=True)
    parts = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*parts, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=total)

        def show(stage: str, done: float) -> None:
            if not console.is_terminal and stage != bar.tasks[0].description:
                print(f"{done / total:4.0%} {stage}", file=sys.stderr)
            bar.update(task, description=stage, completed=done)

        yield show


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _RaisingParser(PROGRAM, description="Find and score topographic maps by annealing.")
    commands = parser.add_subparsers(required=True, dest="command")

    def command(name: str, run: Callable, job: str, example: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=job, description=job, epilog=f"example: {PROGRAM} {name} {example}"
        )
        added.set_defaults(run=run)
        return added

    comparing = command("compare", _compare, "redo Goodhill and Sejnowski's 13 maps", "--out run")
    comparing.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    comparing.add_argument(
        "--jigsaw",
        action="store_true",
        help="also let the node's engine learn a line from signals on the square",
    )

    solving = command("solve", _solve, "anneal one map", "distortion --sigma 2 --source 12x8")
    solving.add_argument("measure", choices=NAMES)
    solving.add_argument("--source", default="10x10", help=f"{SPACE} (default: 10x10)")
    solving.add_argument("--target", help="likewise (default: a line)")
    solving.add_argument("--out", type=Path, metavar="FILE", help="save the map as .json")
    solving.add_argument("--figure", type=Path, metavar="FILE", help="draw it: .png, .svg or .pdf")

    scoring = command("score", _score, "rate a map under every measure", "map.npz --source 32x24")
    scoring.add_argument(
        "map", type=Path, help="a .json from solve or compare, a bare order, or a pixel map"
    )
    scoring.add_argument(
        "--source", help=f"the known layout: {SPACE} (default: the map's own, or else 10x10)"
    )
    scoring.add_argument("--target", help="likewise (default: the map's own, or else a line)")
    scoring.add_argument("--measure", choices=NAMES, help="just this one (default: the paper's 13)")

    for added in (solving, scoring):
        added.add_argument("--sigma", type=float, help="the scale of distortion and inverted")
    for added in (comparing, solving):
        added.add_argument(
            "--schedule", choices=SCHEDULES, default="fast", help="fast (default), or as printed"
        )
        added.add_argument("--seed", type=int, default=0, help="the same seed gives the same maps")
        added.add_argument("--restarts", type=int, help="runs for each map (default: up to 128)")
        added.add_argument("--threads", type=int, help="runs at a time (default: one a core)")
    return parser
