"""Write a calibration as other tools read it. docs/exports.md describes each file."""

from contextlib import suppress
from pathlib import PurePath

from ..errors import InputError
from ..model.lens import Lens, LensModel
from ..model.lens_fit import CANDIDATES, fit_lens
from ..pixel_map import PixelMap
from . import FORMATS, colmap, kalibr, opencv, ros
from .selection import Selection
from .tables import write_csv, write_remap


def export(
    pixel_map: PixelMap,
    form: str,
    name: str,
    camera: int | None = None,
    model: LensModel | None = None,
    camera_name: str | None = None,
) -> tuple[dict[str, bytes], list[str]]:
    """The content of the file `name` and of any that go beside it, and lines that sum them up.

    `camera` chooses one camera of a rig, `model` the lens model, and `camera_name` is ROS's.
    Raises `InputError` if the map cannot give that format.
    """
    if form not in FORMATS:
        raise InputError(f"unknown format {form!r}: choose from {', '.join(FORMATS)}")
    if camera_name is not None and form != "ros":
        raise InputError(f"only the ros format has a camera's name, and {form} has none")
    chosen = list(range(len(pixel_map.cameras))) if camera is None else [camera]
    if form in ("csv", "remap"):
        if model is not None:
            raise InputError(f"the {form} format has no lens model to choose")
        return {name: (write_csv if form == "csv" else write_remap)(pixel_map, chosen)}, []

    lenses = {index: _lens(pixel_map, index, model, form != "kalibr") for index in chosen}
    selection = Selection(pixel_map, lenses)
    if form == "colmap":
        return {name: colmap.write(selection)}, selection.lens_notes()
    if form == "ros":
        return ros.write(selection, name, camera_name), selection.notes()
    for index in chosen:
        if len(chosen) > 1 and not pixel_map.is_related(index):
            raise InputError(
                f"camera {index}, {pixel_map.cameras[index].name}, cannot be related to the others"
                " yet: export one camera at a time"
            )
    if form == "opencv":
        return {name: opencv.write(selection, PurePath(name).suffix.lower())}, selection.notes()
    content, notes = kalibr.write(selection, allow_wide=model is None)
    return {name: content}, selection.notes() + notes


def _lens(pixel_map: PixelMap, index: int, model: LensModel | None, has_k3: bool) -> Lens:
    """The map's lens if it will do, or else a new fit: dropping a k3 would bend the corners."""
    lens = pixel_map.lens(index)
    if model in (None, lens.model) and (has_k3 or not lens.distortion[4:].any()):
        return lens

    def refit(wanted: LensModel) -> Lens:
        candidates = tuple(c for c in CANDIDATES if c[0] == wanted and (has_k3 or 4 not in c[1]))
        rays, error_deg = pixel_map.camera_rays(index), pixel_map.camera_error_deg(index)
        return fit_lens(pixel_map.cameras[index], rays, error_deg or 0.0, candidates)

    if model is None:
        with suppress(InputError):
            return refit("pinhole")
    return refit(model or "fisheye")
