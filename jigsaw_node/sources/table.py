"""The one CSV reader, for tables as people and spreadsheets really save them."""

import csv
import io
import itertools
import logging
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..model.files import read_limited

log = logging.getLogger(__name__)

MAX_CSV_BYTES = 256 << 20  # Reading takes ten times a file's size; more belongs in .npy.
SAMPLE_ROWS = 40  # Enough to outvote any title.
SEPARATORS = "\t;|, "  # The earlier wins: commas may be decimal, and spaces padding.

_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "nan", "null", "none"))
_NUMBER = re.compile(r"(?i)[-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class Table:
    """Rows of stripped cells, all of one width. Empty rows and `#` comments are left out.

    Attributes:
        path: The file, for messages.
        header: The columns' names, if it has any.
        rows: The cells below the header.
        lines: The line on which each row ends, from 1.
        blank_lines: The empty lines below the header.
    """

    path: Path
    header: list[str] | None
    rows: list[list[str]]
    lines: list[int]
    blank_lines: list[int]

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0])

    def column(self, *names: str) -> int | None:
        """The first column with one of these lower-case names, in any case and with any unit."""
        bare = (re.sub(r"\s*[(\[].*", "", name).lower() for name in self.header or ())
        found = [re.sub(r"(?<=\w)[ .-](?=\w)", "_", name) for name in bare]  # `Gyro X` is `gyro_x`.
        return next((found.index(name) for name in names if name in found), None)

    def is_text(self, column: int) -> bool:
        """Whether a column has words, and not one number."""
        has_number = any(_NUMBER.fullmatch(row[column]) for row in self.rows)
        return not has_number and not all(_is_value(row[column]) for row in self.rows)

    def numbers(self, columns: Iterable[int]) -> np.ndarray:
        """(rows, columns) float64, with NaN for a missing value."""
        columns = list(columns)
        values = np.empty((len(self.rows), len(columns)))
        for index, row in enumerate(self.rows):
            try:
                values[index] = [float(row[column] or "nan") for column in columns]
            except ValueError:
                values[index] = [self._number(index, column) for column in columns]
        return values

    def _number(self, index: int, column: int) -> float:
        cell = self.rows[index][column]
        if cell.lower() in _MISSING:
            return math.nan
        problem = "is not a number"
        if "," in cell and _NUMBER.fullmatch(cell) and not self._has_decimal_commas:
            problem = "is ambiguous: use one decimal mark, and no thousands separator"
        else:
            with suppress(ValueError):
                return float(cell.replace(",", ".").replace("\u2212", "-"))
        name = self.header[column] if self.header else column + 1
        raise InputError(
            f"{self.path}, line {self.lines[index]}, column {name}: {cell[:40]!r} {problem}"
        )

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """True if no number has a point, and some comma cannot be a thousands separator."""
        proven = False
        for cell in filter(_NUMBER.fullmatch, itertools.chain.from_iterable(self.rows)):
            if "." in cell:
                return False
            proven = proven or ("," in cell and not _THOUSANDS.fullmatch(cell))
        return proven


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read UTF-8 text with any common separator, passing over titles above and totals below."""
    path = Path(path)
    text = _read_text(path)
    try:
        numbered = [(line, _trimmed(row)) for line, row in _split(text, _separator(text))]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error
    filled = [(line, row) for line, row in numbered if row]
    header_at, start = _find_header([row for _, row in filled[: 2 * SAMPLE_ROWS]])
    header_line, header = (0, None) if header_at is None else filled[header_at]
    body = [(line, row) for line, row in filled[start:] if not _is_comment(row)]
    while body and _SUMMARY.fullmatch(next(filter(None, body[-1][1]))):
        log.info("%s: line %d sums up the others, and is passed over", path.name, body.pop()[0])
    if not body:
        raise InputError(f"{path} holds no rows of data")
    width = max(len(row) for _, row in body)
    if header:
        if header[0] == "#" and len(header) > width:  # numpy.savetxt puts "# " before it.
            del header[0]
        header[0] = header[0].removeprefix("# ")
        width = len(header)
    if width * len(body) > MAX_CSV_BYTES:
        raise InputError(f"{path} has more than the limit of {MAX_CSV_BYTES:,} cells")
    for line, row in body:
        if len(row) > width:
            raise InputError(f"{path}, line {line}: {len(row)} cells under {width} column names")
        row += [""] * (width - len(row))
    blank_lines = [line for line, row in numbered if not row and line > header_line]
    return Table(path, header, [row for _, row in body], [line for line, _ in body], blank_lines)


def _read_text(path: Path) -> str:
    data = read_limited(path, MAX_CSV_BYTES)
    if len(data) > MAX_CSV_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_CSV_BYTES >> 20} MB for a CSV")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from error


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row


def _separator(text: str) -> str:
    """The first that splits most of the opening rows."""
    for separator in SEPARATORS:
        rows = (row for _, row in _split(text, separator) if any(row) and not _is_comment(row))
        with suppress(csv.Error):  # Under the wrong separator, a row is one overlong cell.
            # Only rows that hold a number get a vote, so that titles have none.
            sample = list(itertools.islice(rows, SAMPLE_ROWS))
            votes = Counter(len(row) > 1 for row in sample if any(map(_NUMBER.fullmatch, row)))
            if votes[True] > votes[False]:
                return separator
    return ","


def _find_header(rows: list[list[str]]) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first row of data."""
    later = rows[len(rows) // 2 :]
    width = max(map(len, later), default=0)
    numeric = [c for c in range(width) if _is_numeric(row[c] for row in later if c < len(row))]

    def has_words(row: list[str]) -> bool:
        """Where numbers belong."""
        return not all(_is_value(row[c]) for c in numeric or range(width) if c < len(row))

    def numbers_in(row: list[str]) -> int:
        cells = (row[c] for c in numeric if c < len(row))
        return 0 if has_words(row) else sum(cell.lower() not in _MISSING for cell in cells)

    def fitness(index: int) -> tuple[int, int, int]:
        """Titles are short, units repeat, and a faulty row of data is mostly numbers."""
        names = set(rows[index]) - {""}
        return len(names), sum(not _NUMBER.fullmatch(name) for name in names), index

    data = [index for index, row in enumerate(rows) if numbers_in(row)]
    first_full = next((i for i in data if 2 * numbers_in(rows[i]) > len(numeric)), len(rows))
    if first_full < len(rows) and _counts_columns(rows[first_full]):
        return first_full, first_full + 1
    above = [i for i in range(first_full) if 2 * len(rows[i]) > width and has_words(rows[i])]
    if not above:
        return None, data[0] if data else 0
    header = max(above, key=fitness) if numeric else above[0]
    below = rows[header + 1] if header + 1 < len(rows) else []
    is_dashes = len(below) > 1 and set(below) <= {"", "-"}
    is_units = bool(numeric) and has_words(below) and not any(map(_NUMBER.fullmatch, below))
    return header, header + 1 + (is_units or is_dashes)


def _counts_columns(row: list[str]) -> bool:
    """Whether this is the 0, 1, 2, ... that a data frame writes for unnamed columns."""
    cells = row if row[0] else row[1:]
    return len(cells) > 4 and cells == [str(index) for index in range(len(cells))]


def _is_value(cell: str) -> bool:
    return cell.lower() in _MISSING or bool(_NUMBER.fullmatch(cell))


def _is_numeric(cells: Iterable[str]) -> bool:
    filled = (cell for cell in cells if cell.lower() not in _MISSING)
    votes = [bool(_NUMBER.fullmatch(cell)) for cell in itertools.islice(filled, SAMPLE_ROWS)]
    return bool(votes) and 2 * sum(votes) >= len(votes)


def _is_comment(row: list[str]) -> bool:
    is_marked = row[0].startswith(("#", "```")) and not _SPREADSHEET_ERROR.fullmatch(row[0])
    return is_marked and not any(map(_is_value, filter(None, row)))
