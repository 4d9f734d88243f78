"""Recordings whose truth is known, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..numerics.alignment import project
from .optics import Lens, Motion, lens_rays, trajectory
from .scene import Scene

__all__ = ["Recording", "Scene", "lens_rays", "record", "trajectory"]


@dataclass(frozen=True, eq=False)
class Recording:
    """One (T, H, W, 3) uint8 BGR array a camera, and the (N, 3) true rays of them all."""

    cameras: list[np.ndarray]
    rays: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        """(N, 2) true layout: the rays' equidistant projection about their mean."""
        return project(self.rays)


def record(
    size: tuple[int, int] = (128, 96),
    frames: int = 300,
    seed: int = 0,
    fov_deg: float = 70,
    lens: Lens = "pinhole",
    mounts: tuple[tuple[float, float, float], ...] = ((0, 0, 0),),
    motion: Motion = "wave",
    handheld: bool = False,
) -> Recording:
    """Film a generated scene with one camera for each (yaw, pitch, roll) in `mounts`, in degrees.

    `seed` chooses the scene, the motion and the noise. See `Scene.film` for `handheld`.
    """
    scene, poses = Scene(seed), trajectory(frames, motion, seed)
    straight = lens_rays(size, fov_deg, lens)
    rays = [straight @ Rotation.from_euler("YXZ", m, degrees=True).as_matrix().T for m in mounts]
    cameras = [np.stack(list(scene.film(own, poses, handheld))) for own in rays]
    return Recording(cameras, np.reshape(rays, (-1, 3)))
