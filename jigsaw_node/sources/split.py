"""Frames that hold several cameras' pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..model.camera import with_channels
from .moments import Moment

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """Cuts each input into equal parts, which become cameras row by row."""

    columns: int = 1
    rows: int = 1

    @property
    def parts(self) -> int:
        return self.columns * self.rows

    def names(self, inputs: Sequence[str]) -> list[str]:
        if self.parts == 1:
            return list(inputs)
        return [f"{name} part {part}" for name in inputs for part in range(self.parts)]

    def repeat(self, values: Sequence[T]) -> list[T]:
        """What holds for an input, once for each of its cameras."""
        return [value for value in values for _ in range(self.parts)]

    def cut(self, frame: np.ndarray | None) -> list[np.ndarray | None]:
        if frame is None or self.parts == 1:
            return [frame] * self.parts
        if with_channels(frame).ndim != 3:
            raise InputError("--split is for images, and these frames are lists of signals")
        height, width = frame.shape[:2]
        if width % self.columns or height % self.rows:
            raise InputError(
                f"--split {self.columns}x{self.rows} does not divide {width}x{height} pixels evenly"
            )
        return [
            np.ascontiguousarray(part)
            for band in np.vsplit(frame, self.rows)
            for part in np.hsplit(band, self.columns)
        ]

    def apply(self, moment: Moment) -> Moment:
        frames = [part for frame in moment.frames for part in self.cut(frame)]
        return Moment(frames, self.repeat(moment.stamps), moment.command)
