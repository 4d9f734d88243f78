"""How kernels are compiled, and kept on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numba.extending

# Everything that lets sums vectorise, and nothing that would hide a NaN.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
OPTIONS = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
# The kernels that were not on disk when this process began.
UNCACHED: list[str] = []


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is somewhere to keep it."""
    # Numba would keep a kernel whose helpers in other files have changed, unless its name does.
    stamp = 0
    for value in function.__globals__.values():
        if numba.extending.is_jitted(value) and value.__module__ != function.__module__:
            stamp = zlib.crc32(Path(value.__code__.co_filename).read_bytes(), stamp)
    function.__qualname__ += f"-{stamp:x}"
    try:
        compiled = numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:
        UNCACHED.append(function.__name__)
        return numba.njit(**OPTIONS)(function)
    folder, source = Path(compiled.stats.cache_path), Path(function.__code__.co_filename)
    stored = list(folder.glob(f"{source.stem}.{function.__qualname__}-*.nb[ic]"))
    with suppress(OSError):
        # A power cut can leave an empty file, which numba would trip over for ever.
        if any(file.stat().st_size == 0 for file in stored):
            for file in stored:
                file.unlink()
        elif any(file.stat().st_mtime >= source.stat().st_mtime for file in stored):
            return compiled
    UNCACHED.append(function.__name__)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """A part of a kernel that makes no arrays. It is inlined, and counts no references."""
    return numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, **OPTIONS)(function)
