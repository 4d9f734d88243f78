"""The way out: what the sensors know becomes one map, in the frame of the maps before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.lens_keys import with_lenses
from ..model.signal_map import SignalMap, State
from ..numerics.alignment import align, alike, facing, plane_rotation, project, shared_rows
from ..numerics.geometry import procrustes
from .calibration import Calibration, CameraRays
from .estimate import Estimate
from .intake import Intake


class Assembly:
    """`earlier` is a map whose frame is to be kept, and `believed` a layout whose frame is."""

    def __init__(
        self,
        intake: Intake,
        dims: int,
        epoch: int,
        earlier: SignalMap | None,
        believed: np.ndarray | None,
    ) -> None:
        self._intake, self._dims, self._epoch, self._lead = intake, dims, epoch, 0
        usable = earlier is not None and earlier.state != "learning"
        self._published = usable
        self._positions = earlier.positions if earlier and usable else believed
        self._draft: np.ndarray | None = None
        self._rays = earlier.rays if earlier else None

    def assemble(
        self,
        estimates: Sequence[Estimate],
        calibration: Calibration,
        fused: Sequence[np.ndarray] | None,
    ) -> SignalMap:
        """`fused` has every sensor's positions in one flat map, if they are known."""
        intake, sensors = self._intake, range(len(estimates))
        states: list[State] = [
            "calibrated" if own else estimate.state
            for own, estimate in zip(calibration.cameras, estimates, strict=True)
        ]
        if calibration.related:
            result, shown = self._calibrated(calibration), list(sensors)
        else:
            self._lead = max(
                sensors, key=lambda k: (estimates[k].state == "mapped", k == self._lead)
            )
            lead, shown = estimates[self._lead], list(sensors) if fused else [self._lead]
            positions = intake.to_map({k: fused[k] if fused else lead.positions for k in shown})
            positions = self._orient_positions(positions, self._lead, lead.state == "mapped")
            result = SignalMap(lead.state, np.isfinite(positions[:, 0]), positions, intake.cameras)
        doubts = {k: doubt for k in shown if (doubt := estimates[k].doubt) is not None}
        sensor_of = [k for k in sensors for _ in intake.members[k]]
        result = replace(
            result,
            epoch=self._epoch,
            doubt=np.where(result.valid, intake.to_map(doubts), np.float32(np.nan))
            if doubts
            else None,
            camera_related=np.isin(sensor_of, shown),
            camera_states=tuple(states[k] for k in sensor_of),
        )
        if any(calibration.cameras):
            result = self._with_lenses(result, calibration)
        if result.state != "learning":
            self._positions, self._published = result.positions, True
            self._rays = self._rays if result.rays is None else result.rays
        return result

    def _calibrated(self, calibration: Calibration) -> SignalMap:
        intake, cameras = self._intake, dict(enumerate(filter(None, calibration.cameras)))
        rays = intake.to_map({k: own.rays for k, own in cameras.items()})
        errors = intake.to_map({k: own.errors_deg for k, own in cameras.items()})
        axes, gyroscope = self._axes(rays), calibration.gyroscope
        rays = rays @ axes.T.astype(np.float32)
        handedness = np.sign(np.linalg.det(axes))  # A rate of turn keeps its sense in a mirror.
        positions, sigmas = calibration.positions, calibration.position_sigmas
        return SignalMap(
            "calibrated",
            np.isfinite(rays[:, 0]),
            project(rays),
            intake.cameras,
            rays=rays,
            error_deg=float(np.nanmean(errors)),
            ray_errors_deg=errors,
            camera_positions=None if positions is None else positions @ axes.T,
            camera_position_sigmas=None if sigmas is None else sigmas[:, np.abs(axes).argmax(1)],
            metric=None if positions is None else False,
            camera_delays_s=calibration.delays_s,
            imu_rotation=handedness * axes @ gyroscope.rotation if gyroscope else None,
            imu_delay_s=gyroscope.delay_s if gyroscope else None,
            imu_bias=gyroscope.bias if gyroscope else None,
        )

    def _with_lenses(self, result: SignalMap, calibration: Calibration) -> SignalMap:
        cameras = calibration.cameras
        rays = [self._camera_rays(result, k, own) if own else None for k, own in enumerate(cameras)]
        errors = [own.error_deg if own else None for own in cameras]
        related = result.camera_related if calibration.related else np.zeros(len(cameras), bool)
        fitted = with_lenses(
            replace(result, camera_related=related),
            rays,
            errors,
            [own.sigmas if own else None for own in cameras],
        )
        readouts = np.array([own.readout_s if own else np.nan for own in cameras])
        fitted = replace(fitted, camera_related=result.camera_related, readouts_s=readouts)
        if fitted.lens_intrinsics is None:
            return fitted
        return replace(
            fitted, lens_sigmas=fitted.lens_sigmas * fitted.lens_intrinsics[:, [0, 1, 0, 1]]
        )

    def _camera_rays(self, result: SignalMap, sensor: int, own: CameraRays) -> np.ndarray:
        if result.rays is not None:
            return result.rays[result.rows(sensor)]
        rays = self._intake.to_map({sensor: own.rays})[result.rows(sensor)]
        if self._intake.cameras[sensor].working_size is None:
            return rays
        return rays @ plane_rotation(project(rays), self._intake.cameras[sensor].source_pixels()).T

    def _image(self, sensor: int, positions: np.ndarray) -> np.ndarray | None:
        """The sensor's pixel grid as rows of the map, if `positions` resemble it."""
        if self._dims != 2 or (grid := self._intake.grid(sensor)) is None:
            return None
        image = self._intake.to_map({sensor: grid})
        return image if alike(positions, image) else None

    def _reference(self, positions: np.ndarray, sensor: int, usable: bool) -> np.ndarray | None:
        """The last map, or else the image. A usable map that is unlike the last opens an epoch."""
        if self._positions is not None and alike(positions, self._positions):
            return self._positions
        self._epoch += usable and self._published
        image = self._image(sensor, positions)
        return None if image is None else align(image)

    def _orient_positions(self, positions: np.ndarray, sensor: int, usable: bool) -> np.ndarray:
        reference = self._reference(positions, sensor, usable)
        if reference is None and self._draft is not None and alike(positions, self._draft):
            reference = self._draft
        self._draft = align(positions, reference)
        return self._draft

    def _axes(self, rays: np.ndarray) -> np.ndarray:
        """What takes `rays` to the last ones, or else puts the first camera's image upright."""
        rows = self._intake.rows[0]
        if self._rays is not None and alike(rays[rows], self._rays[rows]):
            both = rows[shared_rows(rays[rows], self._rays[rows])]
            return procrustes(rays[both].astype(float), self._rays[both], mirror=True)
        flat, self._lead = self._intake.to_map({0: project(rays[rows])}), self._lead
        reference = self._reference(flat, 0, self._lead == 0)
        reference = reference if (image := self._image(0, flat)) is None else image
        return (np.eye(3) if reference is None else plane_rotation(flat, reference)) @ facing(
            rays[rows]
        )
