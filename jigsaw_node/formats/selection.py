"""The cameras that an export holds: their lenses, their extrinsics, and what to say of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from ..drawing.rectification import Rectification, rectify
from ..errors import InputError
from ..model.lens import INTRINSICS, Lens
from ..model.lens_fit import sample_rays
from ..pixel_map import PixelMap
from .entries import transform_open


def numbered(key: str, place: int) -> str:
    """The key of a later camera ends in _1, _2 and so on."""
    return f"{key}_{place}" if place else key


@dataclass(frozen=True, eq=False)
class Selection:
    """`lenses` are by their cameras' indices in the map. A format may have had them refitted."""

    pixel_map: PixelMap
    lenses: dict[int, Lens]

    @cached_property
    def positions(self) -> np.ndarray | None:
        """(K, 3) in the map's axes, NaN where open. None if they were not estimated."""
        return self.pixel_map.known_positions()

    @property
    def lacks_scale(self) -> bool:
        return self.positions is not None and not self.pixel_map.metric

    @property
    def rectification(self) -> Rectification | None:
        """That of the first two cameras, if they are a stereo pair."""
        return self._rectification if isinstance(self._rectification, Rectification) else None

    def rays(self, index: int) -> np.ndarray:
        """A sample of a camera's rays, in the map's axes."""
        return sample_rays(self.pixel_map.cameras[index], self.pixel_map.camera_rays(index))[1]

    def overlap(self, index: int, other: int) -> bool:
        """Whether either of two cameras sees a fiftieth of what the other does, far away."""
        return any(
            self.lenses[a].shows(self.rays(b) @ self.lenses[a].rotation).mean() > 0.02
            for a, b in ((index, other), (other, index))
        )

    def camera_from_camera(self, target: int, source: int) -> np.ndarray:
        """The (4, 4) transform. Its translation is NaN where open, and 0 if not estimated."""
        transform = np.eye(4)
        if target != source:
            from_map = self.lenses[target].rotation.T
            transform[:3, :3] = from_map @ self.lenses[source].rotation
            if self.positions is not None:
                offset = self.positions[source] - self.positions[target]
                transform[:3, 3] = transform_open(from_map, offset)
        return transform

    def in_rig(self, index: int) -> dict[str, np.ndarray]:
        """A camera's `rotation_in_rig` and `position_in_rig`, as far as they are known."""
        if len(self.pixel_map.cameras) == 1 or not self.pixel_map.is_related(index):
            return {}
        found = {"rotation_in_rig": self._rig_from_map @ self.lenses[index].rotation}
        if self.positions is not None:
            position = transform_open(self._rig_from_map, self.positions[index])
            found["position_in_rig"] = position[:, None]
        return found

    def lens_notes(self) -> list[str]:
        """Lines about the lenses alone."""
        return [line for index in self.lenses for line in self._on_lens(index)]

    def notes(self, indices: Iterable[int] | None = None) -> list[str]:
        """Lines about these cameras, or all, and about the rig. They hold no text of the user's."""
        lines = []
        for index in indices or self.lenses:
            lines += self._on_lens(index) + self._on_extrinsics(index)
        if len(self.lenses) > 1 and self.positions is None:
            lines.append("Translations between cameras are not estimated.")
        elif len(self.lenses) > 1 and not self.rectification:
            lines.append(f"There is no rectification: {self._rectification}.")
        if self.lacks_scale:
            lines.append(
                "Translations have no scale: the first two cameras are 1 apart."
                " Give their baseline to get metres."
            )
        return lines

    def _on_lens(self, index: int) -> list[str]:
        lens, error_deg = self.lenses[index], self.pixel_map.camera_error_deg(index)
        named = zip(
            INTRINSICS, lens.intrinsics, self.pixel_map.intrinsics_sigmas(index), strict=True
        )
        values = [
            f"{name} {value:.2f}" + ("" if np.isnan(sigma) else f" +/- {sigma:.2f}")
            for name, value, sigma in named
        ]
        extent = "{}x{}, {:.1f} x {:.1f} degrees".format(*lens.size, *lens.fov_deg)
        errors = f"residual {lens.residual_deg:.2g}"
        if error_deg:
            errors += f", expected error {error_deg:.2g}"
        return [
            f"camera {index}: {lens.model}, {extent}; {errors} degrees",
            "  " + ", ".join(values),
        ]

    def _on_extrinsics(self, index: int) -> list[str]:
        lines, in_rig = [], self.in_rig(index)
        if in_rig:
            rotation = Rotation.from_matrix(in_rig["rotation_in_rig"])
            yaw, pitch, roll = rotation.as_euler("YXZ", degrees=True).round(2) + 0.0
            lines.append(f"  in the rig: yaw {yaw:g}, pitch {pitch:g}, roll {roll:g} degrees")
        if "position_in_rig" in in_rig:
            position = in_rig["position_in_rig"].ravel().round(4) + 0.0
            values = ", ".join(
                f"{axis} {'open' if np.isnan(value) else f'{value:g}'}"
                for axis, value in zip("xyz", position, strict=True)
            )
            lines.append(f"  position in {'baselines' if self.lacks_scale else 'metres'}: {values}")
            if np.isnan(position).any():
                lines.append("  The motion did not show what is open, so it is written as NaN.")
        return lines

    @cached_property
    def _rig_from_map(self) -> np.ndarray:
        """The rig's axes are those of its first camera that has a lens."""
        for index in filter(self.pixel_map.is_related, range(len(self.pixel_map.cameras))):
            if lens := self.lenses.get(index) or self.pixel_map.lens_or_none(index):
                return lens.rotation.T
        return np.eye(3)

    @cached_property
    def _rectification(self) -> Rectification | str:
        """Or why there is none."""
        try:
            return rectify(self.lenses, self.positions)
        except InputError as error:
            return str(error)
