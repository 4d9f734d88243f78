"""Reading points and maps, and writing maps."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .maps import Solution
from .spaces import as_points, grid, line

FORMAT = 1
MAX_TEXT_BYTES = 64 << 20  # A million points; more belong in a .npy file.


class SavedMap(NamedTuple):
    """An order from a file, with its spaces if the file has them."""

    label: str
    order: Any
    source: Any = None
    target: Any = None


def regular_space(text: str) -> np.ndarray | None:
    """A grid for `WxH`, a line for `N`, and otherwise None."""
    if match := re.fullmatch(r"(\d{1,18})(?:[xX](\d{1,18}))?", text):
        width, height = match.groups()
        return line(int(width)) if height is None else grid(int(width), int(height))
    return None


def read_space(text: str) -> np.ndarray:
    """A regular space, or else the points in the file of that name."""
    points = regular_space(text)
    if points is not None:
        return points
    points = as_points(read_numbers(Path(text)), text)
    count, dims = points.shape
    # Only three points in space are commonly square, and they are seldom symmetric.
    if count == dims and (count > 3 or np.allclose(points, points.T)):
        raise InputError(
            f"{text} is a {count}x{count} matrix, not a list of points: give similarities to"
            " annealing.anneal in Python, or if these are coordinates, add a column of zeros"
        )
    return points


def read_maps(path: Path) -> list[SavedMap]:
    """The maps that `solve` or `compare` wrote, or a bare order as JSON, text or `.npy`."""
    if path.suffix.lower() != ".json":
        return [SavedMap(path.stem, np.squeeze(read_numbers(path)))]
    text = _read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    records = content if isinstance(content, list) and content else [content]
    if not any(isinstance(record, dict) for record in records):
        return [SavedMap(path.stem, content)]
    return [_saved_map(record, path) for record in records]


def to_record(solution: Solution) -> dict[str, Any]:
    return {
        "measure": solution.measure.name,
        "sigma": solution.measure.sigma,
        "cost": solution.cost,
        "order": solution.order.tolist(),
    }


def write_map(path: Path, solution: Solution, source: np.ndarray, target: np.ndarray) -> None:
    spaces = {"source": source.tolist(), "target": target.tolist()}
    record = {"format": FORMAT, **to_record(solution), **spaces}
    path.write_text(json.dumps(record) + "\n", encoding="utf-8")


def write_records(path: Path, records: list[dict[str, Any]]) -> None:
    """A JSON list, one record a line."""
    path.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n", encoding="utf-8")


def read_numbers(path: Path) -> np.ndarray:
    """A `.npy` array, or a table: its columns x, y and z, or all of them if it has no header."""
    if path.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError:
            raise InputError(f"{path} is not a .npy array of numbers") from None
    rows = _read_rows(path)
    start = next((i for i, (_, row) in enumerate(rows) if "x" in row or _is_number(row[0])), None)
    if start is None or (start == len(rows) - 1 and "x" in rows[start][1]):
        raise InputError(f"{path} has no rows of numbers, with or without a header such as x,y")
    first = rows[start][1]
    if "x" in first:
        columns = [first.index(axis) for axis in "xyz" if axis in first]
        start += 1
    elif start and len(rows[start - 1][1]) == len(first) > 1:
        raise InputError(f"{path}: name the coordinate columns x, y and z, or remove the header")
    else:
        columns = list(range(len(first)))
    for number, row in rows[start:]:
        if len(row) != len(first) or not all(_is_number(row[column]) for column in columns):
            raise InputError(
                f"{path}, line {number}: expected {len(first)} cells, with numbers as coordinates"
            )
    return np.array([[float(row[column]) for column in columns] for _, row in rows[start:]])


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each filled row's line number and lower-case cells. The last row decides the separator."""
    text = re.sub(r"(?m)^# *(?=x\b)", "", _read_text(path).lower())  # numpy.savetxt's header
    lines = ["" if row.startswith("#") else row for row in text.splitlines()]
    last = next((row for row in reversed(lines) if row.strip()), "")
    separator = next((mark for mark in "\t;," if mark in last), " ")
    try:
        rows = list(csv.reader(map(str.rstrip, lines), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None
    cleaned = ([cell.strip().replace(",", ".") for cell in row] for row in rows)
    return [(number, row) for number, row in enumerate(cleaned, 1) if any(row)]


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MB for text")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", cell))


def _saved_map(record: Any, path: Path) -> SavedMap:
    if not isinstance(record, dict) or "order" not in record:
        raise InputError(f'{path} holds a map with no "order"')
    if record.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} is not in format {FORMAT}: a newer release may read it")
    label = str(record.get("name") or record.get("measure") or path.stem)
    if isinstance(sigma := record.get("sigma"), float):
        label += f" {sigma:g}"
    return SavedMap(label, record["order"], record.get("source"), record.get("target"))
