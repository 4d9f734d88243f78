"""Simulated lenses, and the ways in which a hand turns them."""

from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ..numerics.geometry import from_equidistant, pixel_grid, unit

Lens = Literal["pinhole", "fisheye", "foveated"]
Motion = Literal["wave", "pan", "still"]

SWING_DEG = (55, 15, 14)  # RMS yaw, pitch and roll of someone who looks about a room.
SWING_FRAMES = ((90, 400), (40, 160), (40, 160))  # The range of each swing's periods.
DRIFT_DEG = 0.9  # Steady yaw in each frame, so that the whole scene comes by.


def lens_rays(size: tuple[int, int], fov_deg: float = 70, lens: Lens = "pinhole") -> np.ndarray:
    """(height, width, 3) unit rays. `fov_deg` spans the image from its left edge to its right."""
    plane = (pixel_grid(size) - (np.array(size) - 1) / 2) / (size[0] / 2)
    half = np.radians(fov_deg / 2)
    if lens == "pinhole":
        return unit(np.dstack([plane * np.tan(half), np.ones(size[::-1])]))
    if lens == "foveated":  # Pixels three times as far apart at the side as in the middle.
        plane *= 0.6 + 0.4 * (plane**2).sum(-1, keepdims=True)
    return from_equidistant(plane * half)


def trajectory(frames: int, motion: Motion = "wave", seed: int = 0) -> Rotation:
    """One pose a frame, from camera to world. Waving turns by about 3 degrees a frame."""
    rng = np.random.default_rng([seed, 1])
    angles = np.stack([wander(frames, periods, rng) for periods in SWING_FRAMES], 1) * SWING_DEG
    angles[:, 0] += DRIFT_DEG * np.arange(frames)
    axes = {"wave": (1, 1, 1), "pan": (1, 0, 0), "still": (0, 0, 0)}[motion]
    return Rotation.from_euler("YXZ", angles * axes, degrees=True)


def wander(frames: int, periods: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """(frames,) smooth noise of unit variance. A longer one starts with the shorter."""
    waves = 6
    period = np.geomspace(*periods, waves) * rng.uniform(0.9, 1.1, waves)
    turns = np.arange(frames)[:, None] / period + rng.random(waves)
    return np.sin(2 * np.pi * turns).sum(1) * np.sqrt(2 / waves)
