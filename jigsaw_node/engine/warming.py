"""Compile the kernels, or load them from disk, before the first frame needs them."""

import cv2
import numpy as np

from ..layout.embedding import Embedding
from ..layout.history import History, Window
from ..layout.pivots import pivot_paths
from ..layout.samples import gather
from ..layout.unfold import dyad_graph, without_shortcuts
from ..motion.canvas import Canvas
from ..motion.painter import Painter
from ..motion.placing import Witnesses
from ..motion.survey import Round, try_survey
from ..numerics import kernels
from ..numerics.geometry import pixel_grid

# About the smallest film that can be tracked.
SIDE, FRAMES = 40, 56


def is_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return not kernels.UNCACHED


def warm_up() -> None:
    """Run every kernel once, on a tiny film of a drifting texture."""
    rng, signals = np.random.default_rng(0), np.arange(SIDE * SIDE)
    texture = cv2.resize(rng.integers(256, size=(40, 40), dtype=np.uint8), None, fx=4, fy=4)
    frames = np.array([texture[t : t + SIDE, 2 * t : 2 * t + SIDE] for t in range(FRAMES)])
    window, floats = _remembered(frames), _remembered(frames.astype(np.float32))
    grid = pixel_grid((SIDE, SIDE)).reshape(-1, 2).astype(np.float32)

    sheet = Embedding.believe(window, grid, FRAMES, rng)
    sheet.review(window, afresh=True)
    sheet.sort(gather(window, sheet.signals, sheet.recipe))
    sheet.dyads.fold(gather(floats, sheet.signals, sheet.recipe), 1)
    sheet.dyads.sort()
    sheet.descend(steps=1)
    ring = np.arange(1, 4, dtype=np.int32)[:, None] % 3
    without_shortcuts(ring, ring >= 0, rng)
    pivot_paths(dyad_graph(ring, np.ones(ring.shape), ring >= 0), rng)
    Painter(Canvas(grid, signals, SIDE * SIDE), floats).draw(floats)
    try_survey(window, signals, grid, None, Round(SIDE * SIDE, 2, Witnesses(window, signals)), rng)
    kernels.UNCACHED.clear()


def _remembered(frames: np.ndarray) -> Window:
    history = History(frames[0].reshape(-1, 1), FRAMES)
    for tick, frame in enumerate(frames):
        history.add(frame.reshape(-1, 1), tick)
    return history.window()
