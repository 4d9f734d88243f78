"""What an incoming ZeroMQ message holds, in our form or imagezmq's. All raise `InputError`."""

import json
import math
from typing import Any

import numpy as np

from ..errors import InputError
from ..wire import messages
from .arrays import checked_frame
from .imu import ImuSample
from .motor_file import MAX_COMMAND

MessageFields = dict[str, Any]

MAX_HEADER_BYTES = 1 << 16
MAX_STAMP_S = 1e11  # The year 5138. A larger stamp is in milliseconds or nanoseconds.


def read_fields(parts: list[bytes]) -> MessageFields:
    """Our one part, or imagezmq's two, whose `msg` may be a map with our further keys."""
    if len(parts) == 1:
        return messages.unpack(parts[0])
    if len(parts) != 2:
        raise InputError(f"a message has {len(parts)} parts, not one or two")
    try:
        header = json.loads(parts[0][:MAX_HEADER_BYTES])
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict):
        raise InputError("the first of two parts is not imagezmq's JSON header")
    extras = header["msg"] if isinstance(header.get("msg"), dict) else {}
    form = header if "dtype" in header else {"encoding": "jpeg"}
    return extras | form | {"data": parts[1]}


def read_frame(fields: MessageFields) -> tuple[np.ndarray, float | None, int | None]:
    """The frame, its capture time and its command."""
    command = fields.get("command")
    if command is not None and not (type(command) is int and 0 <= command < MAX_COMMAND):
        raise InputError("`command` is not a whole number from 0")
    frame = _array(fields) if fields.get("encoding") is None else _decoded(fields)
    return checked_frame(frame), _stamp(fields), command


def read_imu_sample(fields: MessageFields) -> ImuSample:
    if (stamp := _stamp(fields)) is None:
        raise InputError("an IMU sample has no `stamp`")
    accel = None if fields.get("accel") is None else _vector(fields, "accel")
    return ImuSample(stamp, _vector(fields, "gyro"), accel)


def _array(fields: MessageFields) -> np.ndarray:
    return messages.to_array(fields.get("dtype"), fields.get("shape"), fields.get("data"))


def _decoded(fields: MessageFields) -> np.ndarray:
    from . import encodings

    encoding, data = fields["encoding"], fields.get("data")
    if not isinstance(encoding, str) or not isinstance(data, bytes):
        raise InputError("`encoding` is not text, or `data` is not bytes")
    if encodings.is_compressed(encoding):
        return encodings.from_compressed(encoding, data)
    if "shape" in fields:
        return encodings.from_array(encoding, _array(fields))
    sizes = [fields.get(key, 0) for key in ("width", "height", "step", "is_bigendian")]
    if not all(isinstance(size, int) for size in sizes):
        raise InputError("`width`, `height`, `step` or `is_bigendian` is not a whole number")
    width, height, step, is_bigendian = sizes
    return encodings.from_rows(encoding, data, width, height, step, bool(is_bigendian))


def _stamp(fields: MessageFields) -> float | None:
    stamp = fields.get("stamp")
    if stamp is not None and not (isinstance(stamp, int | float) and abs(stamp) < MAX_STAMP_S):
        raise InputError("`stamp` is not a time in seconds")
    return None if stamp is None else float(stamp)


def _vector(fields: MessageFields, key: str) -> tuple[float, ...]:
    given = fields[key]
    values = given.tolist() if isinstance(given, np.ndarray) else given
    is_triple = isinstance(values, list) and len(values) == 3
    if not (is_triple and all(isinstance(x, int | float) and math.isfinite(x) for x in values)):
        raise InputError(f"`{key}` is not three numbers")
    return tuple(map(float, values))
