"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
