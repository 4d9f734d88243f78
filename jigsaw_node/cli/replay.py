"""`jigsaw replay`: the engine offline, on every frame of a recording."""

import argparse
import json
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..view.terminal import printable
from .learning import add_input_options, learn
from .options import check_writable

if TYPE_CHECKING:
    from ..calibrator import Calibrator

log = logging.getLogger(__name__)

REPORT_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "replay",
        help="learn a map from a recording",
        description="Learn a map from every frame of a recording, as fast as possible.",
        epilog="examples:\n"
        "  jigsaw replay waving.mp4 --out map.npz\n"
        "  jigsaw replay left.mp4 right.mp4 --out rig.npz --report rig.png\n"
        "  jigsaw replay drive.bag --topic /camera/image_raw --imu /imu --out map.npz\n"
        "  jigsaw replay skin.csv --dims 3 --out skin.npz",
    )
    parser.add_argument("--out", metavar="MAP", type=Path, required=True, help="the .npz to write")
    parser.add_argument("--report", metavar="PICTURE", type=Path, help="also draw how it went")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    add_input_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..sources.layout_file import is_map

    inputs = [*args.inputs, *(args.mask or ()), args.motor, args.imu]
    # A map may be refined in place. Any other start would be replaced by another kind of file.
    if isinstance(args.start_from, Path) and not is_map(args.start_from):
        inputs.append(args.start_from)
    check_writable(args.out, inputs)
    figure = None
    if args.report is not None:
        check_writable(args.report, [*inputs, args.out])
        if args.report.suffix.lower() not in REPORT_SUFFIXES:
            known = ", ".join(REPORT_SUFFIXES)
            raise InputError(f"--report writes {known}, not {args.report.name}")
        from ..view.report import ReplayFigure

        figure = ReplayFigure()

    def keep(retired: "Calibrator") -> None:
        """As a node keeps the map that a change of resolution ends."""
        nonlocal figure
        figure = figure and ReplayFigure()
        earlier = retired.pixel_map()
        if earlier.state != "learning":
            path = args.out.with_name(f"{args.out.stem}-epoch-{earlier.epoch}-{earlier.state}.npz")
            earlier.save(path)
            log.info("the earlier map is kept as %s", path)

    start = time.monotonic()
    calibrator = learn(args, lambda *seen: figure.observe(*seen) if figure else None, keep)
    pixel_map = calibrator.pixel_map()
    pixel_map.save(args.out)
    if figure is not None:
        figure.save(args.report, calibrator)

    from .summary import as_lines, summarise

    summary = summarise(pixel_map, calibrator.report())
    summary |= {"seconds": round(time.monotonic() - start, 2), "out": str(args.out)}
    if args.json:
        print(json.dumps(summary))
        return 0
    placed = "{valid} of {signals} signals placed in {seconds:.1f} s; wrote {out}".format(**summary)
    for line in (*as_lines(summary), placed + (f" and {args.report}" if figure else "")):
        print(printable(line))
    return 0
