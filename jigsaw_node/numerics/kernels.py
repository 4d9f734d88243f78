"""How kernels are compiled, and kept on disk."""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numba.extending
import numpy as np

# Everything that lets sums vectorise, and nothing that would hide a NaN.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
OPTIONS = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
# The kernels that were not on disk when this process began.
UNCACHED: list[str] = []


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is somewhere to keep it."""
    # Numba watches only the kernel's own file, so all else that it depends on goes into its name.
    stamp = zlib.crc32(b"".join([_target(), *_dependencies(function.__globals__)]))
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


@cache
def _target() -> bytes:
    """What the machine code is for, and what makes it."""
    processor = (
        numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten(),
    )
    options = OPTIONS | {"fastmath": sorted(FAST_MATH)}
    return repr((processor, options, numba.__version__, sys.version_info[:2])).encode()


def _dependencies(names: dict[str, Any]) -> Iterator[bytes]:
    """A module's constants, and the files and constants of the helpers that it imports."""
    modules = {}
    for name, value in names.items():
        if name.isupper() and isinstance(value, np.ndarray):
            yield value.tobytes()
        elif name.isupper() and isinstance(value, int | float | tuple):
            yield repr(value).encode()
        elif numba.extending.is_jitted(value) and value.py_func.__globals__ is not names:
            modules[value.__code__.co_filename] = value.py_func.__globals__
    for file, theirs in modules.items():
        yield Path(file).read_bytes()
        yield from _dependencies(theirs)
