"""A map, with what it was learned from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..model.files import errors_in
from ..model.map_format import read_archive, write_archive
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
        devices = np.array([each or "" for each in self.devices], str)
        write_archive(path, self.pixel_map.to_arrays() | {"devices": devices})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        arrays = read_archive(path)
        devices = tuple(str(each) or None for each in np.ravel(arrays.pop("devices", ())))
        with errors_in(path):
            return cls(PixelMap.from_arrays(arrays), devices)


def could_be_same(one: Devices, other: Devices) -> bool:
    """False only if the system has told that some camera is another one."""
    return all(a == b or None in (a, b) for a, b in zip(one, other, strict=False))
