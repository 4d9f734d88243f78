"""The way out: the sensors' estimates become one map, in the frame of the maps before it."""

import numpy as np

from .. import advice
from ..layout.history import Window
from ..model.report import Report
from ..numerics.alignment import align, alike, facing, plane_rotation, project, shared_rows
from ..numerics.geometry import procrustes
from ..pixel_map import PixelMap
from .estimate import Estimate
from .intake import Intake
from .rig import Rig

RANK = {"learning": 0, "mapped": 1, "calibrated": 2}


class Assembly:
    """`earlier` is a map whose frame is to be kept, and `believed` a layout whose frame is."""

    def __init__(
        self,
        intake: Intake,
        dims: int,
        epoch: int,
        earlier: PixelMap | None,
        believed: np.ndarray | None,
    ) -> None:
        self._intake, self._epoch, self._lead = intake, epoch, 0
        self._grids = [intake.grid(k) if dims == 2 else None for k in range(len(intake.rows))]
        usable = earlier is not None and earlier.state != "learning"
        self._published = usable
        self._positions = earlier.positions if earlier and usable else believed
        self._draft: np.ndarray | None = None
        self._rays = earlier.rays if earlier else None
        self._rig = Rig(
            [
                self._rays is not None and bool(np.isfinite(self._rays[rows]).any())
                for rows in intake.rows
            ]
        )

    def assemble(
        self, estimates: list[Estimate], windows: list[Window | None]
    ) -> tuple[PixelMap, Report]:
        shown, intake = self._shown(estimates, windows), self._intake
        lead = estimates[self._lead]
        rays = error_deg = None
        if lead.rays is None:
            positions = intake.to_map({self._lead: lead.positions})
            positions = self._orient_positions(positions, self._lead, lead.state == "mapped")
        else:
            mounts = self._rig.mounts
            rays = intake.to_map(
                {k: np.asarray(estimates[k].rays) @ np.asarray(mounts[k].turn).T for k in shown}
            )
            rays = self._orient_rays(rays, self._lead)
            positions = project(rays)
            error_deg = max((estimates[k].error_deg or 0.0) + mounts[k].error_deg for k in shown)
        if lead.state != "learning":
            self._positions, self._rays, self._published = positions, rays, True
        valid = np.isfinite(positions[:, 0])
        doubts = {k: doubt for k in shown if (doubt := estimates[k].doubt) is not None}
        result = PixelMap(
            lead.state,
            valid,
            positions,
            intake.cameras,
            epoch=self._epoch,
            rays=rays,
            error_deg=error_deg,
            doubt=np.where(valid, intake.to_map(doubts), np.float32(np.nan)) if doubts else None,
            camera_related=np.isin(range(len(intake.cameras)), [intake.members[k] for k in shown]),
        )
        return result, self._report(result, estimates, shown)

    def _shown(self, estimates: list[Estimate], windows: list[Window | None]) -> list[int]:
        """The sensors that can share a map: those with mounts, or else the furthest along."""
        sensors = range(len(estimates))
        handed = [self._handedness(k, estimates[k]) if len(sensors) > 1 else 0 for k in sensors]
        furthest = max(sensors, key=lambda k: (RANK[estimates[k].state], k == self._lead))
        shown = self._rig.update(estimates, windows, handed) or [furthest]
        self._lead = shown[0]
        return shown

    def _report(self, result: PixelMap, estimates: list[Estimate], shown: list[int]) -> Report:
        lead, fov_deg = estimates[self._lead], None
        told = advice.Advice(lead.advice, lead.progress, lead.needs)
        if result.rays is not None:
            ends = np.percentile(result.positions[result.valid], [0.02, 99.98], axis=0)
            across, down = np.degrees(ends[1] - ends[0]).tolist()
            fov_deg = across, down
        elif lead.trails:
            # Only now is it known which way is up, and so which turn is a pan.
            turn = plane_rotation(lead.positions, result.positions[self._intake.rows[self._lead]])
            told = advice.on_motion([trail.in_axes(turn) for trail in lead.trails])
        if waiting := [k for k in range(len(estimates)) if k not in shown]:
            k = min(waiting, key=lambda k: estimates[k].progress)
            todo = estimates[k].advice if estimates[k].rays is None else advice.UNRELATED
            words = f"{result.cameras[k].name} is not related to the others yet: {todo}"
            told = advice.Advice(
                words, min(told.progress, estimates[k].progress, 0.95), estimates[k].needs
            )
        return Report(result.state, error_deg=result.error_deg, fov_deg=fov_deg, **told._asdict())

    def _image(self, sensor: int, positions: np.ndarray) -> np.ndarray | None:
        """The sensor's pixel grid as rows of the map, if `positions` resemble it."""
        grid = self._grids[sensor]
        if grid is None:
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

    def _orient_rays(self, rays: np.ndarray, leader: int) -> np.ndarray:
        rows = self._intake.rows[leader]
        if self._rays is not None and alike(rays[rows], self._rays[rows]):
            both = rows[shared_rows(rays[rows], self._rays[rows])]
            return rays @ procrustes(
                rays[both].astype(float), self._rays[both], mirror=True
            ).T.astype(np.float32)
        turn = facing(rays[rows])
        flat = self._intake.to_map({leader: project(rays[rows])})
        reference = self._reference(flat, leader, True)
        image = self._image(leader, flat)
        reference = reference if image is None else image
        if reference is not None:
            turn = plane_rotation(flat, reference) @ turn
        return rays @ turn.T.astype(np.float32)

    def _handedness(self, sensor: int, estimate: Estimate) -> int:
        grid = self._grids[sensor]
        if estimate.rays is None or grid is None or not alike(estimate.positions, grid):
            return 0
        return int(np.sign(np.linalg.det(plane_rotation(estimate.positions, grid))))
