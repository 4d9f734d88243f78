"""A map's named arrays, as they stand in a file or a message. docs/conventions.md lists them."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np

from ..errors import InputError
from .camera import MAX_SIGNALS, Camera
from .files import replacing
from .lens import LensModel

State = Literal["learning", "mapped", "calibrated"]  # From worst to best.

FORMAT = 1
STATES = get_args(State)
MAX_ARCHIVE_BYTES = 1 << 30  # Unpacked. A calibrated map of MAX_SIGNALS takes a tenth of this.

_KINDS = {"truth values": "b", "whole numbers": "iu", "numbers": "iuf", "text": "U"}
# Optional keys that are plain numbers, and their shapes, for N signals and K cameras.
_NUMBERS: dict[str, tuple[str | int, ...]] = {
    "ray_errors_deg": ("N",),
    "camera_errors_deg": ("K",),
    "lens_intrinsics": ("K", 4),
    "lens_sigmas": ("K", 4),
    "lens_distortions": ("K", 5),
    "lens_rotations": ("K", 3, 3),
    "lens_residuals_deg": ("K",),
    "readouts_s": ("K",),
    "camera_positions": ("K", 3),
    "camera_position_sigmas": ("K", 3),
    "camera_delays_s": ("K",),
    "imu_rotation": (3, 3),
    "imu_delay_s": (),
    "imu_bias": (3,),
}
_TYPES: dict[type, tuple[str, ...]] = {
    np.str_: ("state", "advice", "camera_names", "camera_states", "lens_models", "signal_names"),
    np.bool_: ("valid", "camera_related", "metric"),
    np.int64: (
        *("format", "frames", "epoch", "motor_ids"),
        *("camera_signals", "source_sizes", "working_sizes"),
    ),
    np.float32: ("positions", "rays", "ray_errors_deg", "doubt", "motor_positions"),
    np.float64: ("error_deg", "camera_rotations", *(k for k in _NUMBERS if k != "ray_errors_deg")),
}


def encode(fields: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The arrays of a map's fields. What it lacks is left out, and a list's size is (0, 0)."""
    cameras = fields["cameras"]
    values = {
        **fields,
        "format": FORMAT,
        "camera_names": [camera.name for camera in cameras],
        "camera_signals": [camera.signals for camera in cameras],
        "source_sizes": [camera.source_size or (0, 0) for camera in cameras],
        "working_sizes": [camera.working_size or (0, 0) for camera in cameras],
    }
    return {
        key: np.asarray(values[key], dtype)
        for dtype, keys in _TYPES.items()
        for key in keys
        if values.get(key) is not None
    }


def decode(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Check arrays from outside and return `SignalMap`'s fields. Other keys are passed over."""
    version = _count(arrays, "format")
    if version > FORMAT:
        raise InputError(f"the map has format {version}, and this release reads up to {FORMAT}")
    _require(version > 0, "format", "is not 1 or more")
    state = str(_take(arrays, "state", "text"))
    _require(state in STATES, "state", f"is none of {', '.join(STATES)}")
    valid = _take(arrays, "valid", "truth values", None)
    _require(len(valid) <= MAX_SIGNALS, "valid", f"has more than {MAX_SIGNALS:,} signals")
    fields: dict[str, Any] = {
        "state": state,
        "valid": valid,
        "positions": _rows(arrays, "positions", valid, None),
        "cameras": _cameras(arrays, len(valid)),
        "frames": _count(arrays, "frames"),
        "epoch": _count(arrays, "epoch"),
    }
    if state == "calibrated":
        rays = fields["rays"] = _rows(arrays, "rays", valid, 3)
        squared = np.einsum("ij,ij->i", rays, rays)[valid]
        _require(np.all(abs(squared - 1) < 0.01), "rays", "are not unit vectors")
        fields["error_deg"] = float(_take(arrays, "error_deg", "numbers"))
        _require(0 <= fields["error_deg"] <= 180, "error_deg", "is not an angle")
    if "doubt" in arrays:
        fields["doubt"] = _floats(_take(arrays, "doubt", "numbers", len(valid)))
    if "camera_related" in arrays:
        count = len(fields["cameras"])
        fields["camera_related"] = _take(arrays, "camera_related", "truth values", count)
    if "motor_ids" in arrays or "motor_positions" in arrays:
        ids = _take(arrays, "motor_ids", "whole numbers", None).astype(np.int64)
        placed, dims = np.ones(len(ids), bool), fields["positions"].shape[1]
        fields.update(motor_ids=ids, motor_positions=_rows(arrays, "motor_positions", placed, dims))
    if "signal_names" in arrays:
        fields["signal_names"] = tuple(_take(arrays, "signal_names", "text", len(valid)).tolist())
    fields |= _calibration(arrays, len(valid), len(fields["cameras"]))
    _check_lenses(fields)
    return fields


def _calibration(arrays: Mapping[str, Any], signals: int, cameras: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, shape in _NUMBERS.items():
        if key in arrays:
            sizes = [{"N": signals, "K": cameras}[n] if isinstance(n, str) else n for n in shape]
            value = _take(arrays, key, "numbers", *sizes)
            fields[key] = _floats(value) if "N" in shape else value.astype(float)[()]
            if key.endswith(("_deg", "_sigmas")):
                _require(not np.any(value < 0), key, "is negative")
            if not key.endswith("_sigmas"):
                _require(not np.isinf(value).any(), key, "is infinite")
    if "imu_rotation" in fields:
        _require(is_rotation(fields["imu_rotation"]), "imu_rotation", "is not a rotation")
    for key, allowed in (("camera_states", STATES), ("lens_models", (*get_args(LensModel), ""))):
        if key in arrays:
            fields[key] = tuple(_take(arrays, key, "text", cameras).tolist())
            _require(set(fields[key]) <= set(allowed), key, "holds an unknown name")
    for key, kind in (("advice", "text"), ("metric", "truth values")):
        if key in arrays:
            fields[key] = _take(arrays, key, kind).item()
    return fields


def _check_lenses(fields: Mapping[str, Any]) -> None:
    """A camera that names a model has every number of its lens."""
    for index, model in enumerate(fields.get("lens_models", ())):
        if not model:
            continue
        _require(fields["cameras"][index].source_size, "lens_models", "gives a list a lens")
        for key in ("lens_intrinsics", "lens_distortions", "lens_rotations", "lens_residuals_deg"):
            _require(key in fields, key, "is missing")
            _require(np.all(abs(fields[key][index]) < 1e30), key, "is not finite")
        focal, rotation = fields["lens_intrinsics"][index, :2], fields["lens_rotations"][index]
        _require(focal.min() > 0, "lens_intrinsics", "has a focal length that is not positive")
        _require(is_rotation(rotation), "lens_rotations", "is not a rotation")


def is_rotation(matrix: np.ndarray) -> bool:
    """Whether a (3, 3) matrix is one, to the three decimals that a person may have typed."""
    return bool(
        np.all(abs(matrix) < 2)
        and np.allclose(matrix @ matrix.T, np.eye(3), atol=0.005)
        and np.linalg.det(matrix) > 0
    )


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """A `.npz` at exactly `path`, whole or not at all."""
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def archive_bytes(arrays: Mapping[str, Any]) -> bytes:
    """The content of a `.npz`."""
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def read_archive(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """Every array of a `.npz`, without pickle, unless it would unpack to more than the limit."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_ARCHIVE_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        EOFError,
        MemoryError,
        RuntimeError,
    ) as error:
        raise InputError(f"{path} is not a .npz of plain arrays, or is damaged") from error
    raise InputError(f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 20} MB")


def _cameras(arrays: Mapping[str, Any], signals: int) -> tuple[Camera, ...]:
    names = _take(arrays, "camera_names", "text", None)
    _require(0 < len(names) <= signals, "camera_names", "does not fit the signals")
    counts = _take(arrays, "camera_signals", "whole numbers", len(names)).tolist()
    _require(min(counts) > 0 and sum(counts) == signals, "camera_signals", "does not add up")
    sources, workings = (
        _take(arrays, key, "whole numbers", len(names), 2).tolist()
        for key in ("source_sizes", "working_sizes")
    )
    cameras = []
    for name, count, source, working in zip(names.tolist(), counts, sources, workings, strict=True):
        if source == working == [0, 0]:
            cameras.append(Camera(name, count))
            continue
        inside = all(0 < part <= whole < 2**16 for part, whole in zip(working, source, strict=True))
        _require(inside and working[0] * working[1] == count, "working_sizes", "does not fit")
        cameras.append(Camera(name, count, (source[0], source[1]), (working[0], working[1])))
    return tuple(cameras)


def _rows(arrays: Mapping[str, Any], key: str, valid: np.ndarray, width: int | None) -> np.ndarray:
    """(N, width) float32: finite where valid, NaN elsewhere."""
    rows = _floats(_take(arrays, key, "numbers", len(valid), width))
    _require(rows.shape[1] > 0, key, "has no dimensions")
    rows[~valid] = 0
    _require(np.isfinite(rows).all(), key, "has a valid row that is not finite")
    rows[~valid] = np.nan
    return rows


def _floats(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(np.float32, order="C")


def _count(arrays: Mapping[str, Any], key: str) -> int:
    count = int(_take(arrays, key, "whole numbers"))
    _require(0 <= count < 2**62, key, "is out of range")
    return count


def _take(arrays: Mapping[str, Any], key: str, kind: str, *shape: int | None) -> np.ndarray:
    """The array at `key`, if it is of that kind and shape. None stands for any length."""
    _require(key in arrays, key, "is missing")
    value = arrays[key]
    if isinstance(value, list | tuple):  # One long name would set the width of them all.
        longest = max((len(item) for item in value if isinstance(item, str | bytes)), default=0)
        _require(4 * longest * len(value) <= MAX_ARCHIVE_BYTES, key, "is too large")
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    _require(array.dtype.kind in _KINDS[kind], key, f"does not hold {kind}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    _require(fits, key, f"has the wrong shape, {array.shape}")
    return array


def _require(holds: object, key: str, complaint: str) -> None:
    if not holds:
        raise InputError(f"not a sound pixel map: `{key}` {complaint}")
