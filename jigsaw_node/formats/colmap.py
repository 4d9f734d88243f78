"""COLMAP's `cameras.txt` and `cameras.bin`. It puts the first pixel's centre at (0.5, 0.5)."""

import re
import struct
from collections.abc import Sequence
from functools import partial

from ..errors import InputError
from ..model.files import errors_in
from ..model.lens import LensModel
from .documents import comments
from .entries import CameraEntry, make_lens, numbers
from .selection import Selection
from .wide_models import field_of_view

# In the order of their ids: the model, and how many focal lengths and coefficients it has.
_MODELS: dict[str, tuple[LensModel, int, int]] = {
    "SIMPLE_PINHOLE": ("pinhole", 1, 0),
    "PINHOLE": ("pinhole", 2, 0),
    "SIMPLE_RADIAL": ("pinhole", 1, 1),
    "RADIAL": ("pinhole", 1, 2),
    "OPENCV": ("pinhole", 2, 4),
    "OPENCV_FISHEYE": ("fisheye", 2, 4),
    "FULL_OPENCV": ("pinhole", 2, 8),
    "FOV": ("pinhole", 2, 1),
    "SIMPLE_RADIAL_FISHEYE": ("fisheye", 1, 1),
    "RADIAL_FISHEYE": ("fisheye", 1, 2),
}
CAMERA_LINE = re.compile(r"^[ \t]*\d+[ \t]+[A-Z][A-Z_]+[ \t]+\d+[ \t]+\d+[ \t]", re.MULTILINE)


def read_text(text: str) -> list[CameraEntry]:
    """The cameras, in the order of their ids."""
    entries = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        with errors_in(f"line {number}"):
            if not CAMERA_LINE.match(" ".join(words)):
                raise InputError("it is not CAMERA_ID MODEL WIDTH HEIGHT PARAMS")
            if int(words[0]) in entries:
                raise InputError(f"camera {words[0]} is there twice")
            entries[int(words[0])] = _camera(words[1], words[2:])
    return [entries[key] for key in sorted(entries)]


def read_binary(content: bytes) -> list[CameraEntry]:
    """The same, from what COLMAP writes by default."""
    entries, offset, models = {}, 8, dict(enumerate(_MODELS))
    try:
        for _ in range(struct.unpack_from("<Q", content)[0]):
            key, model_id = struct.unpack_from("<Ii", content, offset)
            _, focals, terms = _describe(name := models.get(model_id, f"number {model_id}"))
            layout = struct.Struct(f"<QQ{focals + 2 + terms}d")
            entries[key] = _camera(name, layout.unpack_from(content, offset + 8))
            offset += 8 + layout.size
    except struct.error:
        raise InputError("it is not a whole cameras.bin of COLMAP") from None
    return [entries[key] for key in sorted(entries)]


def _describe(name: str) -> tuple[LensModel, int, int]:
    if name not in _MODELS:
        raise InputError(f"COLMAP's model {name} is not supported")
    return _MODELS[name]


def _camera(name: str, values: Sequence[str | float]) -> CameraEntry:
    model, focals, count = _describe(name)
    params = numbers({name: values[2:]}, name, focals + 2 + count)
    intrinsics = params[[0, focals - 1, focals, focals + 1]] - [0, 0, 0.5, 0.5]
    terms = params[focals + 2 :].tolist()
    lift = partial(field_of_view, terms.pop()) if name == "FOV" else None
    size = [float(side) for side in values[:2]]
    return CameraEntry(make_lens(model, size, intrinsics, terms), lift)


def write(selection: Selection) -> bytes:
    """`cameras.txt`, which holds lenses only."""
    lines = comments([*selection.lens_notes(), "CAMERA_ID, MODEL, WIDTH, HEIGHT, PARAMS[]"])
    for number, lens in enumerate(selection.lenses.values(), 1):
        name = "FULL_OPENCV" if lens.distortion[4:].any() else "OPENCV"
        name = "OPENCV_FISHEYE" if lens.model == "fisheye" else name
        terms = [*lens.distortion.tolist(), 0.0, 0.0, 0.0][: _MODELS[name][2]]
        params = [*lens.focal.tolist(), *(lens.centre + 0.5).tolist(), *terms]
        lines += " ".join(map(str, [number, name, *lens.size, *params])) + "\n"
    return lines.encode()
