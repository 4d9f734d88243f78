"""Options and checks that several subcommands share."""

import argparse
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from ..errors import InputError
from ..wire.endpoints import DEFAULT_ENDPOINT

AddArgument = Callable[..., argparse.Action]  # The `add_argument` of a parser or of a group.


def add_connect(parser: argparse.ArgumentParser) -> None:
    """Add `--connect` and `--keys`, the two arguments of a `Subscriber`."""
    parser.add_argument(
        "--connect",
        metavar="ENDPOINT",
        default=DEFAULT_ENDPOINT,
        help="the node's address (default: %(default)s)",
    )
    parser.add_argument(
        "--keys", metavar="DIR", type=Path, help="this client's folder from `jigsaw keys`"
    )


def add_calibration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "map", metavar="MAP", type=Path, help="a map, or another tool's calibration"
    )


def add_camera(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera", metavar="INDEX", type=whole(0), help="only this camera of a rig, from 0"
    )


def add_topic(add: AddArgument) -> argparse.Action:
    text = "a bag's images; once for each camera"
    return add("--topic", metavar="NAME", action="append", help=text)


def add_split(add: AddArgument) -> argparse.Action:
    text = "each frame holds several cameras' pictures: 2x1 is side by side"
    return add("--split", metavar="COLUMNSxROWS", type=_columns_and_rows, help=text)


def add_baseline(add: AddArgument) -> argparse.Action:
    text = "the distance between a rig's first two cameras, which gives it a scale"
    return add("--baseline", metavar="METRES", type=positive, help=text)


def add_tolerance(add: AddArgument) -> argparse.Action:
    text = "the mean deviation from the reference that is still ok (default: 0.25)"
    return add("--tolerance", metavar="DEG", type=positive, help=text)


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=positive,
        default=5.0,
        help="how long to wait for the node (default: %(default)g)",
    )


def check_writable(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = ()
) -> None:
    """Refuse, before any work is done, an output that cannot be written or is one of `inputs`."""
    path = Path(path)
    for other in filter(None, inputs):
        both_exist = path.exists() and os.path.exists(other)
        if path.samefile(other) if both_exist else os.path.abspath(path) == os.path.abspath(other):
            raise InputError(f"{path} is named twice, and would be overwritten")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    if path.exists() and not path.is_file():
        return
    try:
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def whole(least: int, most: int = 2**32 - 1) -> Callable[[str], int]:
    """The argument type of a whole number in a range."""

    def convert(text: str) -> int:
        if not (re.fullmatch(r"-?[0-9]{1,18}", text) and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {most}"
            )
        return int(text)

    return convert


def size(text: str) -> tuple[int, int]:
    """The argument type of WxH."""
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4}) *[xX] *([1-9][0-9]{0,4})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 640x480")
    return int(match[1]), int(match[2])


def _columns_and_rows(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]) *[xX] *([1-9])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not columns and rows, such as 2x1")
    return int(match[1]), int(match[2])


def positive(text: str) -> float:
    """The argument type of a finite number above zero."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
