"""Compile the kernels that every camera needs, or load them from disk, before its first frame."""

import cv2
import numpy as np

from ..bundle import fitting
from ..bundle.camera_model import CameraModel
from ..bundle.observations import observe
from ..bundle.solver import Rig
from ..layout.grid import GridTest
from ..numerics import kernels
from ..numerics.tracks import Tracks
from ..tracking.canvas import look_up
from ..tracking.tracker import Tracker

# About the smallest film that can be tracked.
SIDE, FRAMES = 64, 8


def is_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return "normal_equations" not in kernels.UNCACHED


def warm_up() -> None:
    """Run them once, on a tiny film of a drifting texture. Those that lay out scrambled signals
    are compiled when they are first needed."""
    texture = np.random.default_rng(0).integers(256, size=(24, 24), dtype=np.uint8)
    texture, model = cv2.resize(texture, None, fx=4, fy=4), CameraModel((SIDE, SIDE))
    tracker, grid, frames = Tracker(np.ones((SIDE, SIDE), np.uint8)), GridTest((SIDE, SIDE)), []
    for t in range(FRAMES):
        frame = texture[t : t + SIDE, 2 * t : 2 * t + SIDE].copy()
        frames.append((float(t), *tracker.track(frame)))
        grid.add(frame)
    grid.verdict()
    times, rig = np.arange(1.0, FRAMES - 1), Rig.single(model, model.plain(40, 0))
    fitting.fit_through(times, observe([Tracks.of(frames)], [model], times, rig.delays), rig)
    model.project(rig.parameters[0], np.eye(3))
    look_up(np.zeros((2, 2, 1)), np.zeros((1, 2)))
    kernels.UNCACHED.clear()
