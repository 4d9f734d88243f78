"""The link to the node: JIGSAW's own line through the square, and rating a saved pixel map.

No other module imports `jigsaw_node`, and this one is imported only when it is needed.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

import jigsaw_node
from jigsaw_node.sources.layout_file import in_order_of, read_layout

from .errors import InputError
from .files import regular_space
from .spaces import as_points, distinct_points, spacing

FRAMES = 2_000  # Sampling error in a correlation is then about 2%.
BLUR = 2.0  # In cells: the correlation is 0.88 between neighbours, and gone by half the side.


class Placed(NamedTuple):
    """The signals that have a place in both the layout and the map, in units of one spacing."""

    layout: np.ndarray
    positions: np.ndarray
    signals: int
    state: str


def jigsaw_line(source: np.ndarray, seed: int = 0) -> tuple[np.ndarray, str]:
    """The order in which JIGSAW, with `dims=1`, puts sensors that sit at the `source` points.

    They watch a smooth random field, and reach the engine as a shuffled list. The second value
    says what the engine itself makes of its map.
    """
    rng = np.random.default_rng(seed)
    shuffle = rng.permutation(len(source))
    correlation = np.exp(-cdist(source[shuffle], source[shuffle], "sqeuclidean") / (2 * BLUR**2))
    frames = rng.multivariate_normal(np.zeros(len(source)), correlation, FRAMES, method="eigh")
    with closing(jigsaw_node.Calibrator(dims=1, seed=seed)) as calibrator:
        for frame in frames.astype(np.float32):
            calibrator.update(frame)
        calibrator.finish()
        learned = calibrator.pixel_map()
    placed = f"{learned.valid.sum()} of {len(source)} signals"
    remark = f"JIGSAW placed {placed}, and gives its map the state `{learned.state}`."
    return shuffle[np.argsort(learned.positions[:, 0], kind="stable")], remark


def read_pixel_map(path: Path, layout: str | None) -> Placed:
    """A pixel map beside its known layout, which by default is the grid of its one camera.

    A map has no scale of its own, so it is given the layout's spread. A one-dimensional map of a
    wider layout keeps only its order, as on the paper's line.
    """
    with _errors_as_ours():
        pixel_map = jigsaw_node.PixelMap.load(path)
        if layout is not None:
            known = regular_space(layout)
            if known is None:
                known = in_order_of(read_layout(layout), pixel_map.signal_names)
        elif len(pixel_map.cameras) == 1 and pixel_map.cameras[0].working_size:
            known = pixel_map.cameras[0].source_pixels()
        else:
            raise InputError(f"{path} is not of one image, so give its known layout as --source")
    signals = len(pixel_map.valid)
    if len(known) != signals:
        raise InputError(f"{path} has {signals:,} signals but the layout has {len(known):,}")
    shared = pixel_map.valid & np.isfinite(known).all(axis=1)
    if not shared.any():
        raise InputError(f"{path} has placed none of the layout's signals: it is {pixel_map.state}")
    known = distinct_points(known[shared], "the layout")
    known = known / spacing(known)
    positions = as_points(pixel_map.positions[shared], str(path))
    if positions.shape[1] == 1 < np.count_nonzero(np.ptp(known, axis=0)):
        positions = np.argsort(np.argsort(positions, axis=0, kind="stable"), axis=0).astype(float)
    else:
        positions = positions * np.sqrt(known.var(axis=0).sum() / positions.var(axis=0).sum())
    return Placed(known, positions, signals, pixel_map.state)


@contextmanager
def _errors_as_ours() -> Iterator[None]:
    try:
        yield
    except jigsaw_node.InputError as error:
        raise InputError(str(error)) from error
