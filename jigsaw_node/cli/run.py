"""`jigsaw run`: the always-on node."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..sources import open_recordings, open_source
from ..sources.address import kind_of
from ..view import DEFAULT_PORT
from ..view.terminal import StatusDisplay
from ..wire.endpoints import DEFAULT_ENDPOINT
from .engine_options import add_engine_options, calibrator_options, motor_commands, split_of
from .options import add_tolerance, positive, size, whole

if TYPE_CHECKING:
    from ..node.loop import Node
    from ..sources.feed import Source

log = logging.getLogger(__name__)


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="learn from live sources, and publish the map",
        description="Learn from cameras, streams or files, and publish the map until stopped.",
        epilog="examples:\n"
        "  jigsaw run 0 --view\n"
        "  jigsaw run rtsp://camera.local/stream --size 320x240\n"
        "  rpicam-vid -t 0 -o - | jigsaw run -\n"
        "  jigsaw run 0 --reference camera.yaml\n"
        "  jigsaw run --config launch/rig.toml",
    )
    add = parser.add_argument
    flag = partial(add, action="store_true", default=None)
    add("--config", metavar="FILE", type=Path, help="these options in TOML; any given here win")
    settable = [
        add(
            "sources",
            metavar="SOURCE",
            nargs="*",
            help="a camera's index or path, a URL, a ZeroMQ endpoint, a recording, or - for"
            " standard input; several make a rig",
        ),
        add("--bind", metavar="ENDPOINT", help=f"where maps go out (default: {DEFAULT_ENDPOINT})"),
        add("--keys", metavar="DIR", type=Path, help="the `node` folder from `jigsaw keys`"),
        flag("--share-previews", help="let pictures of the room leave this machine"),
        add("--state-dir", metavar="DIR", type=Path, help="for checkpoints (default: the user's)"),
        flag("--fresh", help="start anew; the checkpoint is kept, but not resumed"),
        add("--capture-size", metavar="WxH", type=size, help="the mode to ask webcams for"),
        add("--fps", type=positive, help="the rate of recordings and pipes (default: their own)"),
        add("--reference", metavar="FILE", type=Path, help="a calibration to check all the time"),
        add_tolerance(add),
        flag("--view", help="serve the live page as well"),
        add("--view-port", metavar="PORT", type=whole(0, 65535), help=f"(default: {DEFAULT_PORT})"),
        flag("--json", help="print each status as a line of JSON"),
        *add_engine_options(parser),
    ]
    parser.set_defaults(run=partial(run, settable=settable))


def run(args: argparse.Namespace, settable: list[argparse.Action]) -> int:
    _on_stop(sys.exit)
    if args.config is not None:
        from .settings import read_settings

        for name, value in read_settings(args.config, settable).items():
            if getattr(args, name) in (None, []):
                setattr(args, name, value)
    node = _build(args)
    _on_stop(node.stop)
    with ExitStack() as cleanup:
        if args.view:
            from ..view import server

            port = DEFAULT_PORT if args.view_port is None else args.view_port
            page = server.start(node.local_endpoint, port=port, keys=args.keys)
            cleanup.callback(page.close)
            log.info("watch at %s", page.url)
        node.run(cleanup.enter_context(StatusDisplay(bool(args.json))).show)
    # All is saved. A solver may still be deep in native code, which an orderly exit could crash.
    sys.stdout.flush()
    os._exit(0)


def _on_stop(action: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _build(args: argparse.Namespace) -> "Node":
    if not args.sources:
        raise InputError("name a source, such as `jigsaw run 0`, or set `sources` in --config")
    from ..node.loop import Node
    from ..node.store import CheckpointStore

    sources = _open(args)
    imu = open_source(args.imu) if isinstance(args.imu, str) else None
    reference = None
    if args.reference is not None:
        from ..formats import read_calibration
        from ..model.comparison import check_cameras

        reference = read_calibration(args.reference)
        check_cameras(reference, reference.cameras)
    return Node(
        sources,
        bind=args.bind or DEFAULT_ENDPOINT,
        engine=calibrator_options(args, sources),
        checkpoints=CheckpointStore(args.sources, args.state_dir, args.topic or ()),
        fresh=bool(args.fresh),
        keys=args.keys,
        share_previews=bool(args.share_previews),
        split=split_of(args),
        imu=imu,
        reference=reference,
        tolerance_deg=args.tolerance,
    )


def _open(args: argparse.Namespace) -> list["Source"]:
    """In the order given."""
    from ..sources.playback import play_together

    recorded = [text for text in args.sources if kind_of(text) == "recording"]
    imu_file = args.imu if isinstance(args.imu, Path) else None
    if not recorded and (imu_file or args.topic):
        raise InputError(
            "--topic and --imu FILE are for recordings: live, send frames and samples over ZeroMQ"
        )
    if kind_of(args.sources[0]) != "recording":
        motor_commands(args, None)
    played: list[Source] = []
    if recorded:
        recordings = open_recordings(recorded, args.topic or (), imu_file)
        played += play_together(recordings, args.fps, motor_commands(args, recordings.cameras[0]))
    if len(recorded) == len(args.sources):
        return played
    if len(played) > len(recorded):
        raise InputError("a recording of several cameras cannot join live sources")
    return [
        played.pop(0) if text in recorded else open_source(text, args.capture_size, args.fps)
        for text in args.sources
    ]
