"""Compile the kernels, or load them from disk, before the first frame needs them."""

import cv2
import numpy as np

from .core import kernels
from .core.history import History
from .core.samples import Recipe, gather
from .core.sheet import Sheet
from .motion.survey import Round, try_survey

SIDE, FRAMES = 40, 56


def is_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return not kernels.UNCACHED


def warm_up() -> None:
    """Run every kernel once, on a tiny film of a drifting texture."""
    rng = np.random.default_rng(0)
    texture = cv2.resize(rng.integers(256, size=(40, 40), dtype=np.uint8), None, fx=4, fy=4)
    frames = [texture[t : t + SIDE, 2 * t : 2 * t + SIDE].reshape(-1, 1) for t in range(FRAMES)]
    signals = np.arange(SIDE * SIDE)
    grid = np.column_stack([signals % SIDE, signals // SIDE]).astype(np.float32)
    recipe = Recipe(np.ones(1), False, FRAMES)

    def remember(dtype: type) -> History:
        history = History(frames[0].astype(dtype), FRAMES)
        for tick, frame in enumerate(frames):
            history.add(frame.astype(dtype), tick)
        return history

    def lay_out() -> None:
        gather(remember(np.float32).window(), signals, recipe)
        window = remember(np.uint8).window()
        sheet = Sheet.believe(window, grid, FRAMES, rng)
        sheet.review(window, afresh=True)
        sheet.dyads.fold(gather(window, sheet.signals, recipe), 1)
        sheet.descend(steps=1)

    lay_out()
    try_survey(
        remember(np.uint8).window(), signals, grid, None, Round(SIDE * SIDE, 2, FRAMES, False), rng
    )
    kernels.UNCACHED.clear()
