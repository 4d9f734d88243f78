"""The options that `run` and `replay` share, and what they mean to a `Calibrator`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..sources import Recording
from .options import positive, size, whole

_PASSED_ON = ("dims", "size", "half_life", "scramble", "method", "fovea", "seed")


def add_engine_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """All default to None, so that a settings file can tell what was given."""
    add = parser.add_argument_group("learning").add_argument
    return [
        add("--dims", metavar="D", type=whole(1), help="of the map (default: 2)"),
        add(
            "--size",
            metavar="WxH|native",
            type=_working_size,
            help="working resolution (default: binned to at most 640x480)",
        ),
        add("--half-life", metavar="FRAMES", type=positive, help="how fast old evidence fades"),
        add(
            "--scramble",
            metavar="SEED",
            type=whole(0),
            help="shuffle the pixels on the way in, to show that the signals are enough",
        ),
        add(
            "--start-from",
            metavar="grid|FILE",
            type=_layout_choice,
            help="a layout that you believe: the image's grid, a map, a .npy or a CSV",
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
    if isinstance(args.start_from, Path):
        from ..sources.layout_file import in_order_of, read_layout

        layout = in_order_of(read_layout(args.start_from), options.get("signal_names"))
        if layout.shape[1] != (dims := options.get("dims", 2)):
            raise InputError(
                f"{args.start_from} has {layout.shape[1]} dimensions, but --dims is {dims}"
            )
        options["start_from"] = layout
    elif args.start_from:
        options["start_from"] = args.start_from
    return options


def motor_commands(args: argparse.Namespace, first: object) -> list[int | None]:
    """The commands that go with the first input's frames."""
    if args.motor is None:
        return []
    if args.fovea is None:
        raise InputError("--motor needs --fovea, the index of the signal that the moves aim")
    if not isinstance(first, Recording):
        raise InputError("--motor is for recordings: live, send `command` with each ZeroMQ frame")
    from ..sources.motor_file import read_commands

    return read_commands(args.motor, first)


def _working_size(text: str) -> tuple[int, int] | str:
    return "native" if text.lower() == "native" else size(text)


def _layout_choice(text: str) -> Path | str:
    return "grid" if text.lower() == "grid" else Path(text)
