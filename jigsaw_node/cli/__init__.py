"""The `jigsaw` command. Each subcommand's module imports what is slow only when it runs."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from ..errors import InputError
from ..sources.address import redact
from ..view.terminal import printable

COMMANDS = (
    "demo",
    "run",
    "replay",
    "check",
    "status",
    "get",
    "view",
    "export",
    "apply",
    "diff",
    "keys",
)
# The commands that run the engine.
LEARNERS = ("demo", "run", "replay", "check")
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    """Keeps the lines of an example as written, and reports bad usage in one line."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(**options)

    def error(self, message: str) -> NoReturn:
        reason = printable(redact(message))
        self.exit(BAD_INPUT, f"{self.prog}: {reason} (see {self.prog} --help)\n")


class _Notes(logging.Handler):
    """Writes to whatever standard error is now, so that notes appear above a live display."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print(f"jigsaw: {printable(redact(record.getMessage()))}", file=sys.stderr, flush=True)


_NOTES = _Notes()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    parser = _Parser(
        prog="jigsaw",
        description="Learn where every signal of a sensor points, from the signals alone.",
        epilog="examples:\n  jigsaw demo\n  jigsaw run 0 --view\n"
        "  jigsaw replay waving.mp4 --out map.npz",
    )
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, dest="command"
    )
    for name in COMMANDS:
        import_module(f"{__name__}.{name}").add_parser(commands)
    args = parser.parse_args(arguments)
    if args.command in LEARNERS:
        # The engine has its own threads. Those of these libraries would only spin beside them.
        for setting in ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(setting, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.
    log = logging.getLogger("jigsaw_node")
    log.setLevel(logging.INFO)
    log.addHandler(_NOTES)
    try:
        return args.run(args)
    except BrokenPipeError:
        # As under `| head`. Python flushes once more on its way out, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError) as error:
        log.error("%s", _describe(error))
        return BAD_INPUT
    except _memory_errors() as error:
        if hasattr(error, "code") and error.code != sys.modules["cv2"].Error.StsNoMem:
            raise
        log.error("out of memory: work at a smaller --size, or with fewer cameras")
        return BAD_INPUT
    except KeyboardInterrupt:
        log.error("interrupted")
        return INTERRUPTED


def _memory_errors() -> tuple[type[Exception], ...]:
    """OpenCV reports a lack of memory by its own exception. It is not loaded just to ask."""
    return (MemoryError, sys.modules["cv2"].error) if "cv2" in sys.modules else (MemoryError,)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
