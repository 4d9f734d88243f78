"""The options that `run`, `replay` and `check` share, and what they mean to a `Calibrator`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..sources import Recording
from ..sources.address import kind_of
from .options import add_baseline, add_split, add_topic, positive, size, whole

if TYPE_CHECKING:
    import numpy as np

    from ..pixel_map import PixelMap
    from ..sources.split import Split

_PASSED_ON = ("dims", "size", "half_life", "scramble", "method", "fovea", "seed", "baseline")


def add_engine_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """All default to None, so that a settings file can tell what was given."""
    describe = parser.add_argument_group("the rig").add_argument
    add = parser.add_argument_group("learning").add_argument
    return [
        add_topic(describe),
        add_split(describe),
        describe(
            "--mask",
            metavar="IMAGE",
            type=Path,
            action="append",
            help="black where the picture must be ignored; once, or once for each camera",
        ),
        add_baseline(describe),
        describe(
            "--imu",
            metavar="FILE|TOPIC",
            type=_imu_choice,
            help="a CSV of time and gyro_x, gyro_y, gyro_z; a bag's topic; or a ZeroMQ endpoint",
        ),
        add("--dims", metavar="D", type=whole(1), help="of the map (default: 2)"),
        add(
            "--size",
            metavar="WxH|native",
            type=_working_size,
            help="working resolution (default: binned to at most 640x480)",
        ),
        add("--half-life", metavar="FRAMES", type=positive, help="of a layout's correlations"),
        add(
            "--scramble",
            metavar="SEED",
            type=whole(0),
            help="shuffle the pixels on the way in, to show that the signals are enough",
        ),
        add(
            "--start-from",
            metavar="nothing|grid|FILE",
            type=_layout_choice,
            help="a calibration or a layout that you believe; `nothing` learns the layout even of"
            " images (default: their grid, if the signals confirm it)",
        ),
        add("--method", choices=("fast", "paper"), help="`paper` turns every accelerator off"),
        add(
            "--motor",
            metavar="FILE",
            type=Path,
            help="a CSV whose column `command` has the move made just before each frame",
        ),
        add("--fovea", metavar="INDEX", type=whole(0), help="the signal that motor commands aim"),
        add("--seed", metavar="N", type=whole(0), help="of the random choices (default: 0)"),
    ]


def calibrator_options(args: argparse.Namespace, inputs: Sequence[Any]) -> dict[str, Any]:
    """`Calibrator`'s arguments for these recordings or sources, less their own names."""
    options = {name: value for name in _PASSED_ON if (value := getattr(args, name)) is not None}
    if all(each.signal_names for each in inputs):
        options["signal_names"] = tuple(name for each in inputs for name in each.signal_names)
    split = split_of(args)
    if args.baseline is not None and len(inputs) * split.parts < 2:
        raise InputError("--baseline needs two cameras: give two inputs, or --split")
    if args.mask:
        from ..sources.masks import read_masks

        options["mask"] = read_masks(args.mask, len(inputs), split)
    if isinstance(args.start_from, Path):
        options["start_from"] = _start(args.start_from, options)
    elif args.start_from:
        options["start_from"] = args.start_from
    return options


def _start(path: Path, options: dict[str, Any]) -> "PixelMap | np.ndarray":
    """A calibration, or else a layout with its rows in the signals' order."""
    from ..formats import is_foreign_calibration, read_calibration
    from ..sources.layout_file import in_order_of, is_map, read_layout

    dims, names = options.get("dims", 2), options.get("signal_names")
    if is_foreign_calibration(path) or is_map(path):
        start = read_calibration(path, options.get("size"))
        if start.rays is not None and dims == 2 and start.signal_names in (None, names):
            return start
        layout = in_order_of((start.positions, start.signal_names), names)
    else:
        layout = in_order_of(read_layout(path), names)
    if layout.shape[1] != dims:
        raise InputError(f"{path} has {layout.shape[1]} dimensions, but --dims is {dims}")
    return layout


def split_of(args: argparse.Namespace) -> "Split":
    from ..sources.split import Split

    return Split(*args.split or ())


def motor_commands(args: argparse.Namespace, first: Recording | None) -> list[int | None]:
    """The commands that go with the first input's frames."""
    if args.motor is None:
        return []
    if args.fovea is None:
        raise InputError("--motor needs --fovea, the index of the signal that the moves aim")
    if first is None:
        raise InputError("--motor is for recordings: live, send `command` with each ZeroMQ frame")
    from ..sources.motor_file import read_commands

    return read_commands(args.motor, first)


def _working_size(text: str) -> tuple[int, int] | str:
    return "native" if text.lower() == "native" else size(text)


def _layout_choice(text: str) -> Path | str:
    return text.lower() if text.lower() in ("grid", "nothing") else Path(text)


def _imu_choice(text: str) -> Path | str:
    return text if "://" in text and kind_of(text) == "zeromq" else Path(text)
