"""Film a whole rig, and keep the truth beside the frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, repeat

import numpy as np
from scipy.spatial.transform import Rotation

from ..numerics.alignment import project
from .movement import FPS, MotionKind, Movement
from .optics import LensKind, lens_intrinsics, lens_rays
from .scene import HALL_M, ROOM_M, Scene

GYRO_HZ = 200
Triple = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Footage:
    """What a rig recorded, and the truth as it stood at the last frame."""

    cameras: list[np.ndarray]  # (T, H, W, 3) uint8 BGR for each camera.
    rays: np.ndarray  # (N, 3) for all cameras' pixels, in the rig's axes.
    stamps: np.ndarray  # (T,) seconds.
    gyro: np.ndarray  # (n, 4): seconds, and radians a second about the rig's axes.
    intrinsics: np.ndarray  # (K, 4): fx, fy, cx, cy.

    @property
    def positions(self) -> np.ndarray:
        """(N, 2) true layout: the rays' equidistant projection about their mean."""
        return project(self.rays)


def record(
    size: tuple[int, int] = (128, 96),
    frames: int = 300,
    seed: int = 0,
    fov_deg: float = 70,
    lens: LensKind = "pinhole",
    mounts: Sequence[Triple] = ((0, 0, 0),),
    motion: MotionKind = "wave",
    handheld: bool = False,
    *,
    wobble_deg: float = 2,
    tremor: float = 0,
    dropped: float = 0,
    offsets: Sequence[Triple] | None = None,
    delays_s: Sequence[float] | None = None,
    zoom: float | Sequence[float] | np.ndarray = 1,
    start: int = 0,
) -> Footage:
    """Film a generated scene with one camera for each (yaw, pitch, roll) in `mounts`, in degrees.

    `seed` chooses the scene, the motion and the noise. See `Scene.film` for `handheld`, and
    `Movement` for `wobble_deg` and `tremor`. `dropped` is the share of the `frames` that every
    camera loses. `offsets` are the cameras' positions in the rig, in metres, and `delays_s` says
    how much later than the gyroscope each stamps an instant. `zoom` multiplies the focal length,
    throughout or frame by frame. Filming begins at frame `start` of the movement, 30 to a second.
    """
    scene, movement = Scene(seed), Movement(motion, seed, wobble_deg, tremor)
    times, zooms = start + np.arange(frames), np.broadcast_to(zoom, frames)
    kept = np.random.default_rng([seed, 7]).permutation(frames) >= round(dropped * frames)
    rig_from_cameras = Rotation.from_euler("YXZ", mounts, degrees=True).as_matrix()
    parallax = handheld or movement.travels or offsets is not None

    def rays_by_frame(rig_from_camera: np.ndarray) -> Iterator[np.ndarray]:
        for factor, run in groupby(zooms):
            rays = lens_rays(size, fov_deg, lens, factor) @ rig_from_camera.T
            yield from repeat(rays.astype(np.float32), len(list(run)))

    cameras = []
    for rig_from_camera, offset, delay_s in zip(
        rig_from_cameras,
        np.zeros((len(mounts), 3)) if offsets is None else np.array(offsets, float),
        np.zeros(len(mounts)) if delays_s is None else delays_s,
        strict=True,
    ):
        exposed = times - delay_s * FPS
        poses = movement.rotations(exposed)
        positions = movement.positions(exposed, handheld) + poses.apply(offset)
        film = scene.film(
            rays_by_frame(rig_from_camera),
            poses,
            handheld,
            positions if parallax else None,
            HALL_M if movement.travels else ROOM_M,
        )
        cameras.append(np.stack(list(compress(film, kept))))

    last_rays = lens_rays(size, fov_deg, lens, zooms[-1]).reshape(-1, 3)
    ticks = np.arange(times[0] - 1, times[-1] + 1, FPS / GYRO_HZ)
    return Footage(
        cameras,
        np.concatenate(last_rays @ rig_from_cameras.transpose(0, 2, 1)),
        times[kept] / FPS,
        np.column_stack([ticks / FPS, movement.body_rates(ticks)]),
        np.tile(lens_intrinsics(size, fov_deg, lens, zooms[-1]), (len(mounts), 1)),
    )
