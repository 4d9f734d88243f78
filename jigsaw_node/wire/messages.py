"""One message is one msgpack map, in which an array is `{dtype, shape, data}`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from ..errors import InputError
from ..model.camera import MAX_SIGNALS

MAX_MESSAGE_BYTES = 256 << 20  # The largest calibrated map takes 105 MB.
MAX_CONTAINERS = 10_000  # Maps and lists in one message; each costs far more than its one byte.
MAX_ITEMS = MAX_SIGNALS + 100_000  # In all of them: a name for every signal, and the other keys.

_DTYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f[248])|bool|u?int(8|16|32|64)|float(16|32|64)")


def pack(message: Mapping[str, Any]) -> bytes:
    """NumPy's single values and text become msgpack's own; other arrays go as bytes."""
    return msgpack.packb(message, default=_from_numpy)


def unpack(data: bytes | memoryview) -> dict[str, Any]:
    """The reverse of `pack`, for data from outside. Arrays come back read-only."""
    containers = items = 0

    def counted(container: Any) -> Any:
        nonlocal containers, items
        containers, items = containers + 1, items + len(container)
        if containers > MAX_CONTAINERS or items > MAX_ITEMS:
            raise InputError("the message has too many parts")
        return container

    try:
        message = msgpack.unpackb(
            data, object_hook=counted, list_hook=counted, max_array_len=MAX_ITEMS, max_map_len=256
        )
    except InputError:
        raise
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise InputError("the message is not msgpack, or is past a limit") from error
    if not isinstance(message, dict):
        raise InputError("the message is not a msgpack map")
    return {key: _with_arrays(value) for key, value in message.items()}


def to_array(dtype: object, shape: object, data: object) -> np.ndarray:
    """A view of `data`, if the three agree and describe real numbers."""
    if not (isinstance(dtype, str) and _DTYPE.fullmatch(dtype)):
        raise InputError("an array's `dtype` is not a type of real number, such as '<f4'")
    if not (isinstance(shape, list) and len(shape) <= 3 and all(map(_is_length, shape))):
        raise InputError("an array's `shape` is not a list of up to three sizes")
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not isinstance(data, bytes | memoryview) or len(data) != size:
        raise InputError(f"an array's `data` is not the {size} bytes of a {shape} of {dtype}")
    return np.frombuffer(data, dtype).reshape(shape)


def _with_arrays(value: Any) -> Any:
    """Turn an array's map, or a list of them, into arrays."""

    def convert(item: Any) -> Any:
        is_array = isinstance(item, dict) and "dtype" in item
        return to_array(item["dtype"], item.get("shape"), item.get("data")) if is_array else item

    return [convert(item) for item in value] if isinstance(value, list) else convert(value)


def _is_length(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_MESSAGE_BYTES


def _from_numpy(value: object) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"cannot pack {type(value).__name__}")
    if value.ndim == 0 or value.dtype.kind == "U":
        return value.tolist()
    return {"dtype": value.dtype.str, "shape": list(value.shape), "data": value.tobytes()}
