"""`jigsaw check`: does a calibration that the user already has still suit this footage?"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..view.terminal import printable
from .learning import add_input_options, learn
from .options import add_tolerance

if TYPE_CHECKING:
    from ..calibrator import Calibrator
    from ..model.comparison import Comparison
    from ..pixel_map import PixelMap

EXIT_STATUS = {"ok": 0, "drifted": 1, "unknown": 3}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="test a calibration that you already have against a recording",
        description="Does a calibration still suit this footage?",
        epilog="examples:\n"
        "  jigsaw check camera.yaml clip.mp4\n"
        "  jigsaw check camchain.yaml left.mp4 right.mp4 --json\n"
        "  jigsaw check drive.bag\n"
        "\n"
        "exit status: 0 it does, 1 it has drifted, 3 the footage cannot tell, 2 bad input",
    )
    parser.add_argument(
        "reference",
        metavar="REFERENCE",
        type=Path,
        help="a map, or a ROS, OpenCV, Kalibr, EuRoC or COLMAP calibration;"
        " or a bag alone, to test its own camera_info",
    )
    add_tolerance(parser.add_argument)
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    add_input_options(parser, nargs="*")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..model.comparison import TOLERANCE_DEG, check_cameras, compare
    from ..model.report import without_none

    reference, checked = _reference(args), None
    args.inputs = args.inputs or [str(args.reference)]

    def refuse_other_sizes(calibrator: "Calibrator", _: Any) -> None:
        """On the first frames, and again on any whose new size starts another calibrator."""
        nonlocal checked
        if calibrator is not checked:
            check_cameras(reference, calibrator.pixel_map().cameras)
            checked = calibrator

    pixel_map = learn(args, refuse_other_sizes).pixel_map()
    tolerance_deg = args.tolerance or TOLERANCE_DEG
    found = compare(reference, pixel_map, tolerance_deg)  # These very frames verify the map.
    if args.json:
        fields = asdict(found) | {"error_deg": pixel_map.error_deg, "tolerance_deg": tolerance_deg}
        print(json.dumps(without_none(fields)))
    else:
        print("\n".join(map(printable, _describe(found, pixel_map.error_deg))))
    return EXIT_STATUS[found.verdict]


def _reference(args: argparse.Namespace) -> "PixelMap":
    from ..formats import from_camera_info, is_foreign_calibration, read_calibration
    from ..sources import read_camera_infos
    from ..sources.layout_file import is_map

    path = args.reference
    if args.inputs:
        return read_calibration(path)
    if path.is_file() and (is_map(path) or is_foreign_calibration(path)):
        raise InputError(f"name the footage to check after {path}")
    return from_camera_info(read_camera_infos([path], args.topic or ()))


def _describe(found: "Comparison", error_deg: float | None) -> list[str]:
    lines = [f"{found.verdict}: {found.reason}"]
    if found.deviation_deg is not None:
        pixels = "" if found.deviation_px is None else f", or {found.deviation_px:.1f} pixels"
        lines.append(
            f"deviation: {found.deviation_deg:.2f} degrees{pixels};"
            f" the footage gives the rays to {error_deg:.2g} degrees"
        )
    return lines + [f"moved: {part}" for part in found.moved]
