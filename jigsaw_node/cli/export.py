"""`jigsaw export`: hand a calibration to other tools."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..formats import FORMATS
from ..model.atomic import replacing
from .options import check_writable, whole


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a calibration for ROS, OpenCV or Kalibr, remap tables or CSV",
        description="Write a map in another tool's format, in the full frame's coordinates.",
        epilog="example:\n  jigsaw export map.npz --format ros --out camera.yaml",
    )
    parser.add_argument("map", metavar="MAP", type=Path, help="a map from `replay` or `get`")
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=True,
        type=Path,
        help="for ros, a rig's later cameras go beside it, with _cam1, _cam2, ... in their names",
    )
    parser.add_argument(
        "--camera", metavar="INDEX", type=whole(0), help="only this camera of a rig, from 0"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from scipy.spatial.transform import Rotation

    from ..formats.export import NO_TRANSLATION, export
    from ..pixel_map import PixelMap

    check_writable(args.out)
    pixel_map = PixelMap.load(args.map)
    files, lenses = export(pixel_map, args.format, args.out.name, args.camera)
    paths = [args.out.with_name(name) for name in files]
    for path in paths:
        check_writable(path, [args.map])
    for path, content in zip(paths, files.values(), strict=True):
        with replacing(path) as partial:
            partial.write_bytes(content)

    lines = []
    for index, lens in lenses.items():
        lines.append(
            f"camera {index}: {lens.model}, {lens.size[0]}x{lens.size[1]},"
            f" {lens.fov_deg[0]:.1f} x {lens.fov_deg[1]:.1f} degrees;"
            f" residual {lens.residual_deg:.2g}, expected error {pixel_map.error_deg:.2g} degrees"
        )
        if len(pixel_map.cameras) > 1:
            turn = Rotation.from_matrix(pixel_map.camera_rotations[index])
            yaw, pitch, roll = turn.as_euler("YXZ", degrees=True).round(2) + 0.0
            lines.append(f"  in the rig: yaw {yaw:g}, pitch {pitch:g}, roll {roll:g} degrees")
    if len(lenses) > 1:
        lines.append(NO_TRANSLATION)
    lines.append(f"Wrote {', '.join(map(str, paths))} from a {pixel_map.state} map.")
    # With --out /dev/stdout, the summary must not end up in the export.
    print("\n".join(lines), file=sys.stdout if args.out.is_file() else sys.stderr)
    return 0
