"""The picture that a demo leaves behind."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ..model.files import replacing

Captioned = tuple[np.ndarray, str]


def save_sheet(path: str | os.PathLike[str], rows: Sequence[Sequence[Captioned]]) -> None:
    """Write rows of BGR pictures of one shape, each under its caption."""
    (height, width, _), lines = rows[0][0][0].shape, rows[0][0][1].count("\n") + 1
    size = 3 * len(rows[0]), (3 * height / width + 0.2 * lines + 0.05) * len(rows)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for axes, (picture, caption) in zip(grid.flat, (x for row in rows for x in row), strict=True):
        axes.imshow(picture[..., ::-1])
        axes.set_title(caption, fontsize="medium")
        axes.set_axis_off()
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
