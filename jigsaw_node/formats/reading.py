"""One reader for every kind of calibration file. docs/checking.md lists them."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..model.camera import SizeChoice
from ..model.files import errors_in, read_limited
from ..pixel_map import PixelMap
from . import colmap, kalibr, opencv, ros
from .documents import parse
from .entries import CameraEntry, Fields, to_map

MAX_TEXT_BYTES = 16 << 20  # OpenCV's sample also saves every corner that it found.
_SUFFIXES = (".yaml", ".yml", ".xml", ".json", ".bin")
# What a folder may hold: EuRoC's mav0, COLMAP's model, or a file for each camera.
_IN_FOLDER = ("cam*/sensor.yaml", "mav0/cam*/sensor.yaml", "cameras.txt", "cameras.bin", "*.y*ml")
_ROS_KEYS = {"projection_matrix", "camera_name", "P", "p"}
_UNKNOWN = "it is not a map, nor a calibration of ROS, OpenCV, Kalibr, EuRoC or COLMAP"


def read_calibration(path: str | os.PathLike[str], size: SizeChoice = None) -> PixelMap:
    """A map as it was saved, or another tool's calibration as a map with no error of its own.

    `path` may be a folder with a file for each camera of a rig. `size` is the working size that
    another tool's calibration gets, as for `Calibrator`.
    """
    path = Path(path)
    if not path.is_dir():
        content = read_limited(path, MAX_TEXT_BYTES)
        if content.startswith(b"PK") or path.suffix.lower() == ".npz":
            return PixelMap.load(path)
        entries = _entries(path, content)
    else:
        files = next(filter(None, (list(path.glob(pattern)) for pattern in _IN_FOLDER)), [])
        by_number = _numbered(files)
        files.sort(key=lambda file: (len(str(file)) if by_number else 0, file))
        each = (_entries(file, read_limited(file, MAX_TEXT_BYTES)) for file in files)
        entries = _as_rig(list(chain.from_iterable(each)))
    with errors_in(path):
        if not entries:
            raise InputError("it holds no camera's calibration")
        return to_map(entries, path.stem.encode(errors="replace").decode(), size)


def from_camera_info(infos: Fields | Sequence[Fields], size: SizeChoice = None) -> PixelMap:
    """The map of a `sensor_msgs/CameraInfo` given as a mapping, or of one for each camera."""
    infos = [infos] if isinstance(infos, Mapping) else infos
    with errors_in("camera_info"):
        return to_map(_as_rig([ros.read(info) for info in infos]), "camera", size)


def is_foreign_calibration(path: str | os.PathLike[str]) -> bool:
    """Whether to take a path for another tool's calibration, and not for a map or a layout."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file() or b"\0" in (content := read_limited(path, MAX_TEXT_BYTES)):
        return False
    text = _text(content)
    opening_or_key = r"^(%YAML|<\?xml|\{|(cam0|intrinsics|camera_matrix|distortion_model):)"
    return bool(colmap.CAMERA_LINE.search(text) or re.search(opening_or_key, text, re.MULTILINE))


def _numbered(files: list[Path]) -> bool:
    """Whether the names differ only in numbers, so that cam10 should follow cam9."""
    return len({"".join(c for c in str(file) if not c.isdigit()) for file in files}) == 1


def _text(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read()


def _entries(path: Path, content: bytes) -> list[CameraEntry]:
    with errors_in(path):
        if path.suffix.lower() == ".bin":
            return colmap.read_binary(content)
        if len(content) > MAX_TEXT_BYTES or b"\0" in content:
            raise InputError(f"{_UNKNOWN}, which are text in UTF-8")
        if colmap.CAMERA_LINE.search(text := _text(content)):
            return colmap.read_text(text)
        if not isinstance(fields := parse(text), dict):
            raise InputError(_UNKNOWN)
        if "cam0" in fields:
            return kalibr.read_chain(fields)
        if "intrinsics" in fields:
            return [kalibr.read_sensor(fields)]
        cameras = opencv.camera_endings(fields)
        if len(cameras) == 1 and "distortion_model" in fields and fields.keys() & _ROS_KEYS:
            return [ros.read(fields)]
        if cameras:
            return opencv.read(fields)
        raise InputError(_UNKNOWN)


def _as_rig(entries: list[CameraEntry]) -> list[CameraEntry]:
    """Cameras that were calibrated apart all claim the same pose, which relates none of them."""
    poses = [
        np.append(entry.rotation, np.zeros(3) if entry.position is None else entry.position)
        for entry in entries
        if entry.rotation is not None
    ]
    if len(poses) > 1 and all(np.array_equal(pose, poses[0]) for pose in poses):
        return [replace(entry, rotation=None, position=None) for entry in entries]
    return entries
