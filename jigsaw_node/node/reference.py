"""Whether a calibration that the user already has still suits the camera."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..errors import InputError
from ..model.comparison import TOLERANCE_DEG, Comparison, check_cameras, compare
from ..pixel_map import PixelMap
from ..sources.feed import Source


class ReferenceCheck:
    """Judges a reference by the node's map, again whenever either changes.

    Args:
        sources: Without `reference`, the camera_info that they all send is the reference.
        reference: The calibration to judge.
        tolerance_deg: How far it may be off.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        reference: PixelMap | None = None,
        tolerance_deg: float | None = None,
    ) -> None:
        self._sources, self._given = sources, reference
        self._tolerance_deg = tolerance_deg or TOLERANCE_DEG
        self._reference: PixelMap | str | None = reference  # Text says why there is none.
        self._infos: list[Any] = []
        self._judged: tuple[object, ...] = ()
        self._verdict: dict[str, Any] | None = None

    def check_suits(self, pixel_map: PixelMap) -> None:
        """Refuse a given reference that is for other frames than this map's."""
        if self._given is not None:
            check_cameras(self._given, pixel_map.cameras)

    def verdict(self, pixel_map: PixelMap | None, is_verified: bool) -> dict[str, Any] | None:
        """The status's `reference`, or None while there is no reference."""
        self._follow_camera_info()
        judged = self._reference, pixel_map, is_verified
        if self._reference is not None and judged != self._judged:
            self._judged = judged
            fields = asdict(self._compare(self._reference, pixel_map, is_verified))
            self._verdict = {key: value for key, value in fields.items() if value not in (None, ())}
        return self._verdict

    def _compare(
        self, reference: PixelMap | str, pixel_map: PixelMap | None, is_verified: bool
    ) -> Comparison:
        if isinstance(reference, str):
            return Comparison("unknown", reference)
        if pixel_map is None:
            return Comparison("unknown", "there is no map yet")
        try:
            return compare(reference, pixel_map, self._tolerance_deg, is_verified)
        except InputError as error:
            return Comparison("unknown", str(error))

    def _follow_camera_info(self) -> None:
        infos: list[Any] = [source.camera_info for source in self._sources]
        if self._given is None and all(infos) and infos != self._infos:
            from ..formats import from_camera_info

            self._infos = infos
            try:
                self._reference = from_camera_info(infos)
            except InputError as error:
                self._reference = str(error)
