"""A map, with what it was learned from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.atomic import replacing
from ..model.map_format import read_archive
from ..pixel_map import PixelMap

Devices = tuple[str | None, ...]


@dataclass(frozen=True)
class Checkpoint:
    """Its file is an ordinary map with one more key, `devices`.

    Attributes:
        devices: Each source's camera, or None where the system did not tell.
        formats: Each camera's shape and type of frame, if they are known. They are not saved.
    """

    pixel_map: PixelMap
    devices: Devices = ()
    formats: tuple[object, ...] | None = None

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = self.pixel_map.to_arrays()
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays, devices=np.array([each or "" for each in self.devices], str))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        arrays = read_archive(path)
        devices = tuple(str(each) or None for each in np.ravel(arrays.pop("devices", ())))
        try:
            return cls(PixelMap.from_arrays(arrays), devices)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def could_be_same(one: Devices, other: Devices) -> bool:
    """False only if the system has told that some camera is another one."""
    return all(a == b or None in (a, b) for a, b in zip(one, other, strict=False))
