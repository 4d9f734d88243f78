"""Reading files within a limit, naming them in errors, and writing them whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


def read_limited(path: Path, max_bytes: int) -> bytes:
    """The content of a file or a pipe, cut one byte past the limit so that the caller can tell."""
    try:
        with path.open("rb") as file:
            return file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def errors_in(place: object) -> Iterator[None]:
    """Put a file, a line or a key in front of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write, `.partial-*` beside `path`, and then move it there durably.

    It keeps the suffix, since some writers choose their format by it. If the block raises or the
    power fails, whatever was at `path` is still there.
    """
    path = Path(path)
    if path.exists() and not path.is_file():
        yield path  # A pipe or a device is written to, never replaced.
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        _sync(partial, os.O_RDWR)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        _sync(target.parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
