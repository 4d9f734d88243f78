"""`jigsaw export`: hand a calibration to other tools."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..formats import FORMATS
from ..model.files import replacing
from .options import add_baseline, add_calibration, add_camera, check_writable


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a calibration for ROS, OpenCV, Kalibr or COLMAP, remap tables or CSV",
        description="Write a map in another tool's format, in the full frame's coordinates.",
        epilog="example:\n  jigsaw export map.npz --format ros --out camera.yaml",
    )
    add_calibration(parser)
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=True,
        type=Path,
        help="for ros, a rig's later cameras go beside it, with _cam1, _cam2, ... in their names",
    )
    add_camera(parser)
    parser.add_argument(
        "--model",
        type=str.lower,
        choices=("pinhole", "fisheye"),
        help="the lens model (default: the simplest that fits)",
    )
    parser.add_argument("--name", help="ROS's camera_name (default: from the input's name)")
    add_baseline(parser.add_argument)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..formats import read_calibration
    from ..formats.export import export

    check_writable(args.out)
    pixel_map = read_calibration(args.map)
    if args.baseline is not None:
        pixel_map = pixel_map.with_baseline(args.baseline)
    files, lines = export(pixel_map, args.format, args.out.name, args.camera, args.model, args.name)
    paths = [args.out.with_name(name) for name in files]
    for path in paths:
        check_writable(path, [args.map])
    for path, content in zip(paths, files.values(), strict=True):
        with replacing(path) as partial:
            partial.write_bytes(content)

    lines.append(f"Wrote {', '.join(map(str, paths))} from a {pixel_map.state} map.")
    # With --out /dev/stdout, the summary must not end up in the export.
    print("\n".join(lines), file=sys.stdout if args.out.is_file() else sys.stderr)
    return 0
