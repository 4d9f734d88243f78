"""`jigsaw diff`: check a layout, or another map, against a map."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .options import add_calibration

if TYPE_CHECKING:
    from ..model.layout_diff import Difference
    from ..pixel_map import PixelMap

SHOWN = 40  # Of each kind; a screenful.


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "diff",
        help="name the swapped, misplaced and dead channels of a layout",
        description="Align a map with a known layout or another map, and say where they differ.",
        epilog="examples:\n  jigsaw diff map.npz taxels.csv\n  jigsaw diff today.npz monday.npz",
    )
    add_calibration(parser)
    parser.add_argument(
        "other",
        metavar="OTHER",
        type=Path,
        help="the same, an array of shape (signal, dimension), or a CSV of x, y, z and name",
    )
    parser.add_argument("--json", action="store_true", help="print every finding, for scripts")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..model import comparison, layout_diff
    from ..scoring import ray_error_deg
    from ..sources.layout_file import in_order_of, read_layout

    pixel_map, other = _read(args.map, args.other)
    for path, learned in ((args.map, pixel_map), (args.other, other)):
        if learned and learned.state == "learning":
            raise InputError(f"{path} is still learning, so it cannot be compared yet")
    layout = (other.positions, other.signal_names) if other else read_layout(args.other)
    names = pixel_map.signal_names or layout[1]
    believed = in_order_of(layout, pixel_map.signal_names)
    difference = layout_diff.compare(pixel_map.positions, believed)
    rays_deg = None
    moved: tuple[str, ...] = ()
    if other and other.rays is not None and pixel_map.rays is not None:
        rays = in_order_of((other.rays, other.signal_names), pixel_map.signal_names)
        rays_deg = ray_error_deg(pixel_map.rays, rays)
        with suppress(InputError):  # Two maps may hold the same signals as different cameras.
            moved = comparison.compare(other, pixel_map).moved
    if args.json:
        extra = {"rays_deg": rays_deg, "moved": moved, "names": names}
        print(json.dumps(asdict(difference) | extra))
    else:
        label = (lambda row: f"{names[row]!r}") if names else str
        first, *rest = _describe(difference, rays_deg, label)
        print("\n".join([first, *(f"moved: {part}" for part in moved), *rest]))
    return 0


def _read(first: Path, second: Path) -> tuple["PixelMap", "PixelMap | None"]:
    """Both as maps, unless the second is a layout."""
    from ..formats import is_foreign_calibration, read_calibration
    from ..sources.layout_file import is_map

    if is_foreign_calibration(second):
        pixel_map = read_calibration(first)
        return pixel_map, _read_like(second, pixel_map)
    if not is_map(second):
        return read_calibration(first), None
    other = read_calibration(second)
    if is_foreign_calibration(first):
        return _read_like(first, other), other
    return read_calibration(first), other


def _read_like(path: Path, pixel_map: "PixelMap") -> "PixelMap":
    """Another tool's calibration, with the working pixels of this map."""
    from ..formats import read_calibration
    from ..model.comparison import check_cameras

    found = read_calibration(path)
    check_cameras(found, pixel_map.cameras)
    size = pixel_map.cameras[0].working_size
    return found if size == found.cameras[0].working_size else read_calibration(path, size)


def _describe(
    found: "Difference", rays_deg: float | None, label: Callable[[int], str]
) -> list[str]:
    lines = [
        f"Compared {found.compared:,} signals. Overall the shapes differ by"
        f" {found.shape_percent:.2g}% of the diagonal"
        + ("." if rays_deg is None else f", and the rays by {rays_deg:.2g} degrees.")
    ]
    findings = {
        "swapped": [f"{label(a)} and {label(b)}" for a, b in found.swapped],
        "misplaced": [
            f"{label(wrong.signal)} is {wrong.spacings:.1f} spacings away,"
            f" near the place of {label(wrong.nearest)}"
            for wrong in found.misplaced
        ],
        "dead": [label(row) for row in found.dead],
        "not in the layout": [label(row) for row in found.unlisted],
    }
    for kind, items in findings.items():
        lines += [f"{kind}: {item}" for item in items[:SHOWN]]
        if len(items) > SHOWN:
            lines.append(f"{kind}: {len(items) - SHOWN:,} more (--json lists them all)")
    if len(lines) == 1:
        lines.append("No channel is swapped, misplaced or dead.")
    limit = f"{found.resolution:.1f} spacings"
    return [*lines, f"Moves under {limit} would not show, nor larger ones where the map is rough."]
