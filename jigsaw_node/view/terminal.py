"""Status in a terminal: one calm display if a person is there, and plain lines if not."""

import json
import math
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

StatusMessage = Mapping[str, Any]

QUIET_S = 10.0  # Between log lines, unless the state changes or the source fails.
TROUBLED_QUIET_S = 1.0  # The reason for a failure is wanted soon, and seldom changes.
BAR_WIDTH = 24
COMPILING = "compiling, which only a first run has to do"
FINISHING = "solving the last frames"

TROUBLES = ("absent", "stalled")  # What a source may be when no frames come, the worse first.
_COLOURS = {"learning": "yellow", "mapped": "cyan", "calibrated": "green"}


class StatusDisplay:
    """Shows each status on standard error, or with `as_json` as one line on standard output.

    A status may also hold `total`, the frames in a recording, which the bar then follows.
    """

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._live: Live | None = None
        self._headline: object = None
        self._detail: object = None
        self._logged_at = -math.inf

    def __enter__(self) -> Self:
        if not self._as_json and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True)
            if console.is_interactive:
                self._live = Live(
                    console=console,
                    auto_refresh=False,
                    transient=True,
                    redirect_stdout=sys.stdout.isatty(),
                )
                self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live is not None:
            self._live.stop()

    def show(self, status: StatusMessage) -> None:
        if self._as_json:
            print(json.dumps(status), flush=True)
        elif self._live is not None:
            self._live.update(_panel(status), refresh=True)
        elif self._is_worth_a_line(status):
            print(as_line(status), file=sys.stderr, flush=True)

    def _is_worth_a_line(self, status: StatusMessage) -> bool:
        source = status.get("source")
        trouble = None if source in ("moving", "still") else source
        headline = status["state"], trouble, COMPILING in status["advice"], _verdict(status)
        detail = status["advice"], status["frames"] if "total" in status else None
        now = time.monotonic()
        is_early = now - self._logged_at < (TROUBLED_QUIET_S if trouble else QUIET_S)
        if headline == self._headline and (detail == self._detail or is_early):
            return False
        self._headline, self._detail, self._logged_at = headline, detail, now
        return True


def as_line(status: StatusMessage) -> str:
    """The whole of a status in one line of plain text."""
    heading = f"{status['state']}: "
    advice = status["advice"].removeprefix(heading)
    return printable(f"{heading}{advice} ({', '.join(_figures(status))})")


def printable(text: str) -> str:
    """One line that cannot steer a terminal, whatever a file's name or a peer put into it."""
    return "".join(character if character.isprintable() else " " for character in text)


def _figures(status: StatusMessage) -> list[str]:
    total = f" of {status['total']}" if status.get("total") else ""
    figures = [status.get("source"), f"{status['frames']}{total} frames"]
    if status.get("fps"):
        figures.append(f"{status['fps']:.0f} a second")
    if status.get("dropped"):
        figures.append(f"{status['dropped']} dropped")
    if status.get("error_deg") is not None:
        figures.append(f"error {status['error_deg']:.2f} deg")
    if status.get("fov_deg"):
        figures.append("field of view {:.1f} x {:.1f} deg".format(*status["fov_deg"]))
    if verdict := _verdict(status):
        deviation_deg = status["reference"].get("deviation_deg")
        off = "" if deviation_deg is None else f", {deviation_deg:.2f} deg off"
        figures.append(f"reference {verdict}{off}")
    return [figure for figure in figures if figure]


def _verdict(status: StatusMessage) -> str | None:
    return status.get("reference", {}).get("verdict")


def _panel(status: StatusMessage) -> "RenderableType":
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    colour = _COLOURS.get(status["state"], "white")
    done = status["frames"] / status["total"] if status.get("total") else status.get("progress", 0)
    headline = Table.grid(padding=(0, 2))
    headline.add_row(
        Text(printable(f"{status['state']:<10}"), f"bold {colour}"),
        ProgressBar(1.0, done, BAR_WIDTH, complete_style=colour, finished_style=colour),
        Text(f"{min(done, 1):.0%}"),
    )
    is_troubled = status.get("source") in TROUBLES or _verdict(status) == "drifted"
    lines = [
        Text(printable(status["advice"]), "bold red" if is_troubled else ""),
        Text(printable(", ".join(_figures(status))), "dim"),
    ]
    if status.get("warning"):
        lines.append(Text(printable(status["warning"]), "red"))
    return Group(headline, *lines)
