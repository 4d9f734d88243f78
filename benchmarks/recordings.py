"""The whole `jigsaw replay` on real footage: its time, and its error against a known calibration.

    python -m benchmarks recordings VIDEO CALIBRATION [VIDEO CALIBRATION ...] [--colmap]

A calibration is any file that `jigsaw check` takes, for one camera.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jigsaw_node import InputError
from jigsaw_node.calibrator import warm_up
from jigsaw_node.formats import read_calibration

from .accuracy import rays_of, report, video_rows
from .peers import installed


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", metavar="VIDEO CALIBRATION", type=Path, nargs="+")
    parser.add_argument("--colmap", action="store_true", help="also run pycolmap, for minutes")
    parser.add_argument("--scrambles", type=int, default=0, help="also run so many scrambled")
    args = parser.parse_args(arguments)
    if len(args.files) % 2:
        parser.error("each video needs its calibration file after it")
    if args.colmap and not installed("pycolmap"):
        parser.error("--colmap needs pycolmap")
    if missing := [path for path in args.files if not path.exists()]:
        parser.error(f"there is no {missing[0]}")
    try:
        lenses = [read_calibration(path).lens() for path in args.files[1::2]]
    except InputError as error:
        parser.error(str(error))
    warm_up()
    report(
        row
        for video, lens in zip(args.files[::2], lenses, strict=True)
        for row in video_rows(f"`{video.name}`", video, rays_of(lens), args.scrambles, args.colmap)
    )


if __name__ == "__main__":
    main(sys.argv[1:])
