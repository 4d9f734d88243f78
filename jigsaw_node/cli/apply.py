"""`jigsaw apply`: unscramble, undistort or stitch an image or a video."""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from itertools import chain, dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..drawing import VIEWS
from ..errors import InputError
from .engine_options import split_of
from .options import add_calibration, add_camera, add_split, add_topic, check_writable, size

if TYPE_CHECKING:
    import numpy as np

    from ..sources import Recording


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "apply",
        help="unscramble, undistort or stitch an image or a video",
        description="Draw an image or a video through a map.",
        epilog="examples:\n  jigsaw apply map.npz waving.mp4 --out undistorted.mp4\n"
        "  jigsaw apply rig.npz left.png right.png --view equirectangular --out both.png\n"
        "  jigsaw apply camchain.yaml left.mp4 right.mp4 --view rectified --out pair.mp4",
    )
    add_calibration(parser)
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", help="what `replay` reads, one for each camera"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        required=True,
        type=Path,
        help="a video (.mp4, .mkv, ...), a .npy, or an image (.png, .jpg, ...) of the first frame",
    )
    parser.add_argument(
        "--view",
        choices=VIEWS,
        help="default: flat until calibrated, then pinhole unless a rig is too wide for it",
    )
    parser.add_argument(
        "--size",
        metavar="WxH",
        type=size,
        help="of the picture (default: as fine as the input)",
    )
    add_camera(parser)
    add_topic(parser.add_argument)
    add_split(parser.add_argument)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from rich.console import Console
    from rich.progress import Progress

    from ..drawing.renderer import Renderer
    from ..drawing.video_tags import VideoTags
    from ..drawing.writer import keeps_type, to_bytes, value_range, write_pictures
    from ..formats import read_calibration
    from ..sources import open_recordings
    from ..sources.lockstep import read_moments

    check_writable(args.out, [args.map, *args.inputs])
    pixel_map, split = read_calibration(args.map), split_of(args)
    recordings = open_recordings(args.inputs, args.topic or ()).cameras
    given, chosen = len(recordings) * split.parts, slice(None)
    if given != len(pixel_map.cameras) and (args.camera is None or given > 1):
        raise InputError(
            f"give one input for each camera: the map has {len(pixel_map.cameras)},"
            f" and there are {given}"
        )
    if args.camera is not None:
        pixel_map = pixel_map.camera_map(args.camera)
        chosen = slice(args.camera, args.camera + 1) if given > 1 else chosen
    firsts, started = zip(*map(_peek, recordings), strict=True)
    dtype = np.result_type(*firsts)
    stretch = None if keeps_type(args.out, dtype) else value_range(chain(*recordings))
    renderer = Renderer(pixel_map, args.view, args.size)
    source = Path(args.inputs[0])
    tags = VideoTags.read(source) if source.is_file() else VideoTags()
    if not renderer.keeps_pixel_aspect:
        tags = replace(tags, pixel_aspect=None)

    def draw(frames: list[np.ndarray | None]) -> np.ndarray:
        if stretch:
            frames = [None if frame is None else to_bytes(frame, *stretch) for frame in frames]
        return renderer.draw(frames)

    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with progress, closing(read_moments(started)) as moments:
        tracked = progress.track(moments, recordings[0].count_hint, description="Drawing")
        instants = (split.apply(moment).frames[chosen] for moment in tracked)
        # The picture starts when every camera has, and goes on while any has frames.
        instants_drawn = dropwhile(lambda frames: any(x is None for x in frames), instants)
        pictures = (draw(frames) for frames in instants_drawn if any(x is not None for x in frames))
        if (first := next(pictures, None)) is None:
            raise InputError("the inputs' stamps never bring a frame from every camera together")
        count = write_pictures(args.out, chain([first], pictures), recordings[0].fps, tags)
    if pixel_map.state == "learning":
        print("jigsaw: the map is still learning, so the picture is not right", file=sys.stderr)
    if left_out := [k for k in range(len(pixel_map.cameras)) if not pixel_map.is_related(k)]:
        print(
            f"jigsaw: camera {left_out[0]} is not related to the others, so it is not drawn;"
            " --camera draws one alone",
            file=sys.stderr,
        )
    frames = f"{count:,} frames" if count > 1 else "1 frame"
    view = args.view or renderer.viewport.view
    print(f"Wrote {frames} to {args.out}: {view} view of a {pixel_map.state} map.")
    return 0


def _peek(recording: "Recording") -> tuple["np.ndarray", "Recording"]:
    """Its first frame, and all of it to be read once more: a pipe cannot start again."""
    frames = recording.read()
    first = next(frames)
    return first[0], replace(recording, read=lambda: chain([first], frames))
