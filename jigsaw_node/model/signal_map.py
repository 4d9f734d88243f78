"""The result: where every signal is."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from ..errors import InputError
from ..numerics.alignment import project
from . import map_format
from .camera import Camera
from .files import errors_in
from .lens import Lens, LensModel
from .lens_fit import fit_lens
from .map_format import State


@dataclass(frozen=True, eq=False)
class SignalMap:
    """Row i of each array belongs to signal i, one camera after another, pixels row by row.

    Attributes:
        state: `learning` (do not use it yet), `mapped` (neighbours are right, the shape may be
            warped) or `calibrated` (`rays` are true directions, within `error_deg`).
        valid: (N,) bool, false for a signal that cannot be placed. Its other rows are NaN.
        positions: (N, D) float32. With `rays`, their equidistant projection about the mean ray,
            in radians; otherwise at an arbitrary scale.
        cameras: The sensors, in the order of their rows.
        frames: Frames seen.
        epoch: Rises when the coordinate frame could not be kept.
        rays: (N, 3) float32 unit vectors, x right, y down, z forward. Only when calibrated.
        error_deg: Expected mean error of `rays`. Only when calibrated.
        doubt: (N,) float32 from 0 (its dyads agree with its place) to 1 (they do not).
        camera_related: (K,) bool, false for a camera that cannot be related to the others yet.
            Its signals are then not valid.
        motor_ids: (M,) int64 ids of the placed motor commands.
        motor_positions: (M, D) float32 place that each command brings to the fovea.
        signal_names: One name a signal, for inputs that have names.
        advice: Why it is not calibrated, if it is not.
        ray_errors_deg: (N,) float32 expected error of each ray. `error_deg` is their mean.
        camera_states, camera_errors_deg: (K,) each camera's own. NaN unless it is calibrated.
        lens_models: (K,) `pinhole`, `fisheye`, or empty for a camera that has no lens.
        lens_intrinsics, lens_sigmas: (K, 4) fx, fy, cx and cy, and their standard errors.
        lens_distortions: (K, 5) in OpenCV's order for the model, padded with zeros.
        lens_rotations: (K, 3, 3) from each camera's axes to the map's.
        lens_residuals_deg: (K,) mean angle between each lens and its camera's rays.
        readouts_s: (K,) how long the rolling shutter takes over a frame.
        camera_positions: (K, 3) each camera's centre. In metres if `metric`; otherwise the
            first two are 1 apart. Left out if the motion has shown no baseline.
        camera_position_sigmas: (K, 3) their standard errors, infinite along an axis that the
            motion leaves open.
        camera_delays_s: (K,) how much later each camera stamps an instant than the first does.
        imu_rotation: (3, 3) from the IMU's axes to the map's.
        imu_delay_s: How much later the IMU stamps an instant than the first camera does.
        imu_bias: (3,) of the gyroscope, in radians a second.
    """

    state: State
    valid: np.ndarray
    positions: np.ndarray
    cameras: tuple[Camera, ...]
    frames: int = 0
    epoch: int = 0
    rays: np.ndarray | None = None
    error_deg: float | None = None
    doubt: np.ndarray | None = None
    camera_related: np.ndarray | None = None
    motor_ids: np.ndarray | None = None
    motor_positions: np.ndarray | None = None
    signal_names: tuple[str, ...] | None = None
    advice: str | None = None
    ray_errors_deg: np.ndarray | None = None
    camera_states: tuple[State, ...] | None = None
    camera_errors_deg: np.ndarray | None = None
    lens_models: tuple[str, ...] | None = None
    lens_intrinsics: np.ndarray | None = None
    lens_sigmas: np.ndarray | None = None
    lens_distortions: np.ndarray | None = None
    lens_rotations: np.ndarray | None = None
    lens_residuals_deg: np.ndarray | None = None
    readouts_s: np.ndarray | None = None
    camera_positions: np.ndarray | None = None
    camera_position_sigmas: np.ndarray | None = None
    metric: bool | None = None
    camera_delays_s: np.ndarray | None = None
    imu_rotation: np.ndarray | None = None
    imu_delay_s: float | None = None
    imu_bias: np.ndarray | None = None

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The keys of the file and of the message. Single values have no axes."""
        fields = dict(vars(self))
        if len(self.cameras) > 1 and self.rays is not None:
            fields["camera_rotations"] = self.camera_rotations
        return map_format.encode(fields)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The reverse of `to_arrays`, which also takes plain numbers, text and lists."""
        return cls(**map_format.decode(arrays))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` at exactly `path`, whole or not at all."""
        map_format.write_archive(path, self.to_arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. Anything else raises `InputError`."""
        arrays = map_format.read_archive(path)
        with errors_in(path):
            return cls.from_arrays(arrays)

    def rows(self, camera: int) -> slice:
        """The rows that belong to one camera."""
        self._check_index(camera)
        start = sum(earlier.signals for earlier in self.cameras[:camera])
        return slice(start, start + self.cameras[camera].signals)

    def is_related(self, camera: int) -> bool:
        """Whether a camera's orientation in the map's axes is known."""
        self._check_index(camera)
        return self.camera_related is None or bool(self.camera_related[camera])

    def camera_error_deg(self, camera: int) -> float | None:
        """A camera's own expected error, or else the map's."""
        self._check_index(camera)
        if self.camera_errors_deg is not None and np.isfinite(self.camera_errors_deg[camera]):
            return float(self.camera_errors_deg[camera])
        return self.error_deg

    def lens(self, camera: int = 0) -> Lens:
        """The simplest OpenCV lens that fits a camera's rays, or `InputError` with the reason."""
        if camera not in self._lenses:
            try:
                self._lenses[camera] = self._find_lens(camera)
            except InputError as error:
                self._lenses[camera] = str(error)
        lens = self._lenses[camera]
        if isinstance(lens, str):
            raise InputError(lens)
        return lens

    def lens_or_none(self, camera: int = 0) -> Lens | None:
        """`lens`, for a caller that does not need the reason."""
        try:
            return self.lens(camera)
        except InputError:
            return None

    def intrinsics_sigmas(self, camera: int) -> np.ndarray:
        """(4,) standard errors of a camera's fx, fy, cx and cy. NaN if they are not known."""
        self._check_index(camera)
        return np.full(4, np.nan) if self.lens_sigmas is None else self.lens_sigmas[camera]

    def camera_rays(self, camera: int) -> np.ndarray:
        """One camera's (signals, 3) rays: its rows of `rays`, or else those of its lens."""
        rows = self.rows(camera)
        if self.rays is not None and self.is_related(camera):
            return self.rays[rows]
        lens = self.lens(camera)
        return lens.unproject(self.cameras[camera].source_pixels()) @ lens.rotation.T

    def camera_map(self, camera: int) -> Self:
        """The calibrated map of one camera alone, even if the rest of its rig is not finished."""
        rays = self.camera_rays(camera).astype(np.float32)
        own: dict[str, Any] = {
            key: value[camera : camera + 1]
            for key, value in vars(self).items()
            if key.startswith(("lens_", "readouts_")) and value is not None
        }
        valid, cameras = np.isfinite(rays[:, 0]), (self.cameras[camera],)
        own |= {"rays": rays, "error_deg": self.camera_error_deg(camera) or 0.0}
        return type(self)("calibrated", valid, project(rays), cameras, self.frames, **own)

    def known_positions(self) -> np.ndarray | None:
        """`camera_positions`, with NaN along every axis that the motion left open."""
        if self.camera_positions is None or len(self.cameras) < 2:
            return None
        known = np.array([[self.is_related(camera)] * 3 for camera in range(len(self.cameras))])
        if self.camera_position_sigmas is not None:
            known &= ~np.isinf(self.camera_position_sigmas)
        return np.where(known, self.camera_positions, np.nan)

    def with_baseline(self, metres: float) -> Self:
        """The same rig, scaled so that its first two cameras are this far apart."""
        positions, sigmas = self.known_positions(), self.camera_position_sigmas
        if positions is None or self.camera_positions is None:
            raise InputError("the map has no translations between cameras for a baseline to scale")
        distance = np.linalg.norm(positions[1] - positions[0])
        if not distance > 0:
            raise InputError(
                "the motion left open where the second camera is, so its distance sets no scale"
            )
        return replace(
            self,
            camera_positions=self.camera_positions * (metres / distance),
            camera_position_sigmas=None if sigmas is None else sigmas * (metres / distance),
            metric=True,
        )

    @cached_property
    def fov_deg(self) -> tuple[float, float] | None:
        """The first camera's field of view, across and down. None until it is calibrated."""
        if lens := self.lens_or_none():
            return lens.fov_deg
        rows = self.rows(0)
        if self.rays is None or not self.valid[rows].any():
            return None
        # Quantiles pass over stray rays, and the division restores what they cut from the rest.
        low, high = np.quantile(project(self.rays[rows][self.valid[rows]]), [0.005, 0.995], axis=0)
        across, down = np.degrees((high - low) / 0.99).tolist()
        return across, down

    @cached_property
    def camera_rotations(self) -> np.ndarray:
        """(K, 3, 3): each takes a ray from its camera's axes to the rig's.

        The rig's axes are those of the first camera that has a `lens`. A camera that has none, or
        that is not related to the others, is NaN.
        """
        rotations = np.full((len(self.cameras), 3, 3), np.nan)
        for camera in filter(self.is_related, range(len(self.cameras))):
            if lens := self.lens_or_none(camera):
                rotations[camera] = lens.rotation
        return rotations[np.isfinite(rotations[:, 0, 0]).argmax()].T @ rotations

    def command_for(self, pixel: int | tuple[float, float], camera: int = 0) -> int:
        """The id of the motor command that brings `pixel` nearest to the fovea.

        `pixel` is (x, y) in the camera's full frame, or the index of one of its signals.
        """
        if self.motor_ids is None or self.motor_positions is None or not len(self.motor_ids):
            raise InputError("the map has no motor commands placed")
        positions, sensor = self.positions[self.rows(camera)], self.cameras[camera]
        if isinstance(pixel, int | np.integer):
            signal = int(pixel)
        elif sensor.source_size and sensor.working_size:
            cell = np.floor(np.add(pixel, 0.5) / sensor.source_size * sensor.working_size)
            inside = np.all((cell >= 0) & (cell < sensor.working_size))
            signal = int(cell[1] * sensor.working_size[0] + cell[0]) if inside else -1
        else:
            raise InputError(f"{sensor.name} is a list of signals: give an index, not (x, y)")
        if not 0 <= signal < sensor.signals:
            raise InputError(f"{sensor.name} has no pixel {pixel}")
        if np.isnan(positions[signal]).any():
            raise InputError(f"pixel {pixel} of {sensor.name} has no place on the map")
        distances = np.linalg.norm(self.motor_positions - positions[signal], axis=1)
        return int(self.motor_ids[distances.argmin()])

    def _check_index(self, camera: int) -> None:
        if not 0 <= camera < len(self.cameras):
            raise InputError(f"no camera {camera}: the map has 0 to {len(self.cameras) - 1}")

    @cached_property
    def _lenses(self) -> dict[int, Lens | str]:
        """Each camera's lens, or why it has none."""
        return {}

    def _find_lens(self, index: int) -> Lens:
        rows, camera = self.rows(index), self.cameras[index]
        if self.lens_models and (model := self.lens_models[index]):
            assert self.lens_intrinsics is not None and self.lens_distortions is not None
            assert self.lens_rotations is not None and self.lens_residuals_deg is not None
            assert camera.source_size
            return Lens(
                cast(LensModel, model),
                camera.source_size,
                self.lens_intrinsics[index, :2],
                self.lens_intrinsics[index, 2:],
                self.lens_distortions[index, : 4 if model == "fisheye" else 5],
                self.lens_rotations[index],
                float(self.lens_residuals_deg[index]),
            )
        if self.rays is None:
            which = "the map" if len(self.cameras) == 1 else f"the map of {camera.name}'s rig"
            advice = self.advice or "move the camera for longer, turning it about every axis"
            raise InputError(
                f"{which} is {self.state}, not calibrated, so its field of view is unknown:"
                f" {advice}"
            )
        if not self.is_related(index):
            raise InputError(f"camera {index}, {camera.name}, cannot be related to the others yet")
        return fit_lens(camera, self.rays[rows], self.camera_error_deg(index) or 0.0)
