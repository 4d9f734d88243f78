"""A layout that the user believes: one place a signal, from a map, an array or a CSV."""

import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..model.camera import MAX_SIGNALS
from ..pixel_map import PixelMap
from .arrays import named_array
from .table import Table, read_table

NamedPositions = tuple[np.ndarray, tuple[str, ...] | None]

_NAME_COLUMNS = ("name", "label", "channel", "electrode", "taxel", "sensor")
_ROW_NUMBER_COLUMNS = ("signal", "index", "id", "row", "")


def read_layout(path: str | os.PathLike[str]) -> NamedPositions:
    """(N, D) float positions, NaN where unknown, and the signals' names if the file has them."""
    path = Path(path)
    if is_map(path):
        pixel_map = PixelMap.load(path)
        positions, names = pixel_map.positions, pixel_map.signal_names
    elif path.suffix.lower() in (".npy", ".npz"):
        positions, names = named_array(path, "positions", "layout", "truth"), None
    else:
        positions, names = _from_table(read_table(path))
    if positions.ndim not in (1, 2) or positions.dtype.kind not in "iuf" or positions.size == 0:
        raise InputError(
            f"{path} holds {positions.dtype} of shape {positions.shape},"
            " not numbers of shape (signal, dimension)"
        )
    if positions.size > 3 * MAX_SIGNALS:
        raise InputError(f"{path} has more than the limit of {3 * MAX_SIGNALS:,} coordinates")
    positions = np.array(positions, float).reshape(len(positions), -1)
    positions[~np.isfinite(positions).all(axis=1)] = np.nan
    return positions, names


def is_map(path: Path) -> bool:
    """Whether it is a map's file, and not some other archive."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "format.npy" in archive.namelist()
    return False


def in_order_of(layout: NamedPositions, wanted: tuple[str, ...] | None) -> np.ndarray:
    """The positions, matched by name if both sides have names. A signal left out gets NaN."""
    positions, names = layout
    if names is None or wanted is None or names == wanted:
        return positions
    rows = {name.casefold(): row for row, name in enumerate(names)}
    if len(rows) < len(names):
        raise InputError("the layout gives two signals the same name")
    found = np.array([rows.get(name.casefold(), -1) for name in wanted])
    if (found < 0).all():
        raise InputError(f"the layout names none of the signals, such as {wanted[0]!r}")
    return np.where(found[:, None] < 0, np.nan, positions[found])


def _from_table(table: Table) -> NamedPositions:
    """Columns x, y and z if there are such; otherwise every column of numbers."""
    text = [column for column in range(table.width) if table.is_text(column)]
    name_column = table.column(*_NAME_COLUMNS)
    if name_column is None and text:
        name_column = text[0]
    axes = [column for axis in "xyz" if (column := table.column(axis)) is not None]
    if not axes:
        labels = {name_column, *text, *map(table.column, _ROW_NUMBER_COLUMNS)}
        axes = [column for column in range(table.width) if column not in labels]
    if not axes:
        raise InputError(f"{table.path} has no columns of coordinates, such as x and y")
    names = None if name_column is None else tuple(row[name_column] for row in table.rows)
    return table.numbers(axes), names if names and any(names) else None
