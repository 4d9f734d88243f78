"""The motor commands that go with a recording."""

import logging
from pathlib import Path

import numpy as np

from ..errors import InputError
from .recording import Recording
from .table import read_table

log = logging.getLogger(__name__)

MAX_COMMAND = 2**53  # Above this, ids read as floats would merge.


def read_commands(path: Path, recording: Recording) -> list[int | None]:
    """The id of the move made just before each frame, or None, from the column `command`."""
    table = read_table(path)
    column = table.column("command")
    if column is None:
        raise InputError(f"{path} has no column named `command`")
    by_line: dict[int, int | None] = {}
    for line, value in zip(table.lines, table.numbers([column])[:, 0], strict=True):
        if not (np.isnan(value) or (value.is_integer() and 0 <= value < MAX_COMMAND)):
            raise InputError(
                f"{path}, line {line}: command {value:g} is not a whole number from 0;"
                " leave the cell empty for no move"
            )
        by_line[line] = None if np.isnan(value) else int(value)
    if all(command is None for command in by_line.values()):
        raise InputError(f"{path} holds no commands")
    frames = recording.count_hint
    if len(by_line) != frames:
        # With nothing else in its row, an empty cell is an empty line.
        by_line |= dict.fromkeys(table.blank_lines)
    commands = [by_line[line] for line in sorted(by_line)]
    if frames is None:
        return commands
    while len(commands) > frames and commands[-1] is None:
        commands.pop()
    mismatch = f"{path} has {len(commands)} rows, but {recording.name} has {frames} frames"
    if len(commands) != frames and recording.count_is_exact:
        raise InputError(f"{mismatch}: it needs one row a frame")
    if len(commands) != frames:
        log.warning("%s by its own count; rows are matched from the first", mismatch)
    return commands
