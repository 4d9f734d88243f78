"""`jigsaw replay`: the engine offline, on every frame of a recording."""

import argparse
import itertools
import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..sources import Recording, open_recording
from ..view.terminal import COMPILING, FINISHING, StatusDisplay, as_line, printable
from .engine_options import add_engine_options, calibrator_options, motor_commands
from .options import check_writable

if TYPE_CHECKING:
    from ..calibrator import Calibrator

SHOW_INTERVAL_S = 0.1
PICTURES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
EXAMPLES = """examples:
  jigsaw replay waving.mp4 --out map.npz
  jigsaw replay left.mp4 right.mp4 --out rig.npz --report rig.png
  jigsaw replay skin.csv --dims 3 --out skin.npz"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "replay",
        help="learn a map from a recording",
        description="Learn a map from every frame of a recording, as fast as possible.",
        epilog=EXAMPLES,
    )
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a video, a folder of images, a .npy or a CSV; several make a rig",
    )
    parser.add_argument("--out", metavar="MAP", type=Path, required=True, help="the .npz to write")
    parser.add_argument("--report", metavar="PICTURE", type=Path, help="also draw how it went")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    add_engine_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    inputs = [*args.inputs, args.motor]
    check_writable(args.out, inputs)
    if args.report is not None:
        check_writable(args.report, [*inputs, args.out])
        if args.report.suffix.lower() not in PICTURES:
            raise InputError(f"--report writes {', '.join(PICTURES)}, not {args.report.name}")
    recordings = [open_recording(text) for text in args.inputs]
    commands = motor_commands(args, recordings[0])
    options = calibrator_options(args, recordings)
    figure = None
    if args.report is not None:
        from ..view.figure import ReplayFigure

        figure = ReplayFigure()
    start = time.monotonic()
    calibrator = _learn(recordings, commands, options, figure.observe if figure else None)
    pixel_map = calibrator.pixel_map()
    pixel_map.save(args.out)
    if figure is not None:
        figure.save(args.report, calibrator)
    summary = asdict(calibrator.report()) | {
        "signals": len(pixel_map.valid),
        "valid": int(pixel_map.valid.sum()),
        "seconds": round(time.monotonic() - start, 2),
        "out": str(args.out),
    }
    del summary["moving"]
    if args.json:
        print(json.dumps({key: value for key, value in summary.items() if value is not None}))
    else:
        print(as_line(summary))
        placed = "{valid} of {signals} signals placed in {seconds:.1f} s; wrote {out}"
        print(printable(placed.format(**summary) + (f" and {args.report}" if figure else "")))
    return 0


def _learn(
    recordings: Sequence[Recording],
    commands: list[int | None],
    options: dict[str, Any],
    observe: Callable[["Calibrator", Any], None] | None,
) -> "Calibrator":
    from .. import calibrator as engine
    from ..sources.lockstep import read_together

    calibrator = engine.Calibrator(**options, names=[each.name for each in recordings])
    total = max(each.count_hint or 0 for each in recordings)
    with StatusDisplay() as display, closing(read_together(recordings)) as moments:

        def show(**changes: Any) -> None:
            display.show(asdict(calibrator.report()) | {"total": total} | changes)

        if not engine.is_compiled():
            show(advice=COMPILING)
            engine.warm_up()
        start = shown_at = time.monotonic()
        moves = itertools.chain(commands, itertools.repeat(None))
        for count, (frames, command) in enumerate(zip(moments, moves, strict=False), 1):
            calibrator.update(frames, command)
            if observe is not None:
                observe(calibrator, frames)
            if (now := time.monotonic()) - shown_at > SHOW_INTERVAL_S:
                shown_at = now
                show(fps=count / (now - start))
        show(advice=FINISHING)
        calibrator.finish()
    return calibrator
