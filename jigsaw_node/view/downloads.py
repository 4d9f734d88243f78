"""What the page offers to download, why not, and under which name."""

import io
import zipfile

from ..errors import InputError
from ..formats import FORMATS
from ..formats.export import export
from ..model.map_format import archive_bytes
from ..pixel_map import PixelMap

_OF_LENSES = {"ros": "ROS", "opencv": "OpenCV", "kalibr": "Kalibr", "colmap": "COLMAP"}
_LABELS = _OF_LENSES | {"remap": "Remap", "csv": "CSV", "map": "Map"}


def offers(pixel_map: PixelMap, camera: int | None = None) -> list[dict[str, str]]:
    """The buttons for a map, or for one camera of a rig. One with a `refusal` is disabled."""
    chosen = list(range(len(pixel_map.cameras))) if camera is None else [camera]
    are_images = all(pixel_map.cameras[index].source_size for index in chosen)
    forms = [*_OF_LENSES, "remap"] if are_images else []
    forms = [*forms, "csv", "map"] if camera is None else forms[:-1]
    ending = "" if camera is None else f"/{camera}"
    return [_offer(form, _refusal(pixel_map, form, chosen), ending) for form in forms]


def no_offers(reason: str) -> list[dict[str, str]]:
    return [_offer(form, reason) for form in _LABELS]


def download(pixel_map: PixelMap, path: str) -> tuple[str, bytes]:
    """The name and content of the file at an offer's `path`. Several files are zipped."""
    form, _, number = path.partition("/")
    numbers = {str(index): index for index in range(len(pixel_map.cameras))}
    if form not in _LABELS or (number and (form == "map" or number not in numbers)):
        raise InputError("there is no such download")
    stem = f"{_stem(pixel_map, numbers.get(number))}-{form}"
    if form == "map":
        return f"{stem}.npz", archive_bytes(pixel_map.to_arrays())
    files, _ = export(pixel_map, form, stem + FORMATS[form], numbers.get(number))
    if len(files) == 1:
        return files.popitem()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return f"{stem}.zip", content.getvalue()


def _offer(form: str, refusal: str, ending: str = "") -> dict[str, str]:
    return {"label": _LABELS[form], "path": form + ending, "refusal": refusal}


def _refusal(pixel_map: PixelMap, form: str, chosen: list[int]) -> str:
    """Foreseen, because making every file for every new map would cost too much."""
    if form == "remap" and pixel_map.state == "learning":
        return "the map is still learning"
    if form == "remap" and pixel_map.positions.shape[1] < 2:
        return "the map has one dimension"
    states = pixel_map.camera_states or [pixel_map.state] * len(pixel_map.cameras)
    for index in chosen:
        camera = "the camera" if len(chosen) == 1 else f"camera {index}"
        is_unrelated = not pixel_map.is_related(index)
        if form in _OF_LENSES and pixel_map.lens_or_none(index) is None:
            if states[index] == "calibrated" and not is_unrelated:
                return f"no pinhole or fisheye lens fits {camera}"
            return f"{camera} is not calibrated yet"
        if form in ("opencv", "kalibr", "remap") and len(chosen) > 1 and is_unrelated:
            return f"{camera} is not related to the others yet"
    return ""


def _stem(pixel_map: PixelMap, camera: int | None) -> str:
    stems = [each.slug[:40] for each in pixel_map.cameras]
    if camera is None:
        return "-".join(list(dict.fromkeys(stems))[:3])
    is_shared = stems.count(stems[camera]) > 1
    return f"{stems[camera]}_cam{camera}" if is_shared else stems[camera]
