"""Recordings and options in, a finished `Calibrator` out: what `replay` and `check` share."""

import argparse
import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..errors import InputError, ShapeChangedError
from ..sources import open_recordings
from ..view.terminal import COMPILING, FINISHING, StatusDisplay
from .engine_options import add_engine_options, calibrator_options, motor_commands, split_of

if TYPE_CHECKING:
    from ..calibrator import Calibrator

log = logging.getLogger(__name__)

SHOW_INTERVAL_S = 0.1


def add_input_options(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    """Add `inputs`, and every option that `learn` reads."""
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs=nargs,
        help="a video, a folder of images, a bag, an array, a CSV, or - for standard input;"
        " several make a rig",
    )
    add_engine_options(parser)


def learn(
    args: argparse.Namespace,
    observe: Callable[["Calibrator", Any], None] | None = None,
    on_retired: Callable[["Calibrator"], None] | None = None,
) -> "Calibrator":
    """Run the engine over every frame of `args.inputs`, showing progress on standard error.

    Args:
        args: As parsed with `add_input_options`.
        observe: Called after each update, with the calibrator and the frames.
        on_retired: Called with a finished calibrator when the resolution changes midway.
    """
    if isinstance(args.imu, str):
        raise InputError(f"--imu {args.imu} is a live source: use `jigsaw run`")
    recordings = open_recordings(args.inputs, args.topic or (), args.imu)
    cameras, split = recordings.cameras, split_of(args)
    commands = motor_commands(args, cameras[0])
    options = calibrator_options(args, cameras)

    from .. import calibrator as engine
    from ..node.epochs import Epochs
    from ..sources.imu import ImuCursor
    from ..sources.lockstep import read_moments

    def retire(finished: "Calibrator") -> None:
        finished.finish()
        if on_retired is not None:
            on_retired(finished)

    names = split.names([each.name for each in cameras])
    epochs = Epochs(options | {"names": names}, on_retired=retire)
    calibrator, imu = epochs.start(), ImuCursor(recordings.imu)
    total = max(each.count_hint or 0 for each in cameras)
    with StatusDisplay() as display, closing(read_moments(cameras, commands)) as moments:

        def show(**changes: Any) -> None:
            display.show(asdict(calibrator.report()) | {"total": total} | changes)

        if not engine.is_compiled():
            show(advice=COMPILING)
            engine.warm_up()
        start = shown_at = time.monotonic()
        strays = 0
        for count, moment in enumerate(map(split.apply, moments), 1):
            for sample in imu.due(moment.stamp or 0.0):
                calibrator.update_imu(*sample)
            try:
                is_taken = epochs.update(moment)
            except ShapeChangedError:
                is_taken, strays = False, strays + 1
            calibrator = epochs.calibrator or calibrator
            if is_taken and observe is not None:
                observe(calibrator, moment.frames)
            if (now := time.monotonic()) - shown_at > SHOW_INTERVAL_S:
                shown_at = now
                show(fps=count / (now - start))
        if strays:
            log.warning("%d frames of another size or type were passed over", strays)
        show(advice=FINISHING)
        calibrator.finish()
    return calibrator
