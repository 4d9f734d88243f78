"""`jigsaw diff`: check a layout, or another map, against a map."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from ..model.layout_diff import Difference

SHOWN = 40  # Of each kind; a screenful.


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "diff",
        help="name the swapped, misplaced and dead channels of a layout",
        description="Align a map with a known layout or another map, and say where they differ.",
        epilog="examples:\n  jigsaw diff map.npz taxels.csv\n  jigsaw diff today.npz monday.npz",
    )
    parser.add_argument("map", metavar="MAP", type=Path, help="a learned map")
    parser.add_argument(
        "other",
        metavar="OTHER",
        type=Path,
        help="a map, an array of shape (signal, dimension), or a CSV with columns x, y, z and name",
    )
    parser.add_argument("--json", action="store_true", help="print every finding, for scripts")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..model.layout_diff import compare
    from ..pixel_map import PixelMap
    from ..scoring import ray_error_deg
    from ..sources.layout_file import in_order_of, read_layout

    pixel_map, other = PixelMap.load(args.map), None
    with suppress(InputError):
        other = PixelMap.load(args.other)
    for path, learned in ((args.map, pixel_map), (args.other, other)):
        if learned and learned.state == "learning":
            raise InputError(f"{path} is still learning, so it cannot be compared yet")
    layout = read_layout(args.other)
    names = pixel_map.signal_names or layout[1]
    difference = compare(pixel_map.positions, in_order_of(layout, pixel_map.signal_names))
    rays_deg = None
    if other and other.rays is not None and pixel_map.rays is not None:
        rays = in_order_of((other.rays, other.signal_names), pixel_map.signal_names)
        rays_deg = ray_error_deg(pixel_map.rays, rays)
    if args.json:
        print(json.dumps(asdict(difference) | {"rays_deg": rays_deg, "names": names}))
    else:
        label = (lambda row: f"{names[row]!r}") if names else str
        print("\n".join(_describe(difference, rays_deg, label)))
    return 0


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
