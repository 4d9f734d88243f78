"""`jigsaw get`: save a running node's map."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..view.terminal import printable
from .options import add_connect, add_timeout, check_writable


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "get",
        help="save a running node's map",
        description="Save a running node's latest map, whatever its state, and say which that is.",
        epilog="example:\n  jigsaw get --out map.npz",
    )
    parser.add_argument("--out", metavar="MAP", type=Path, required=True, help="the .npz to write")
    add_connect(parser)
    add_timeout(parser)
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    check_writable(args.out)
    from ..wire.subscriber import Subscriber

    with Subscriber(args.connect, args.keys) as subscriber:
        try:
            pixel_map = subscriber.latest(args.timeout)
        except TimeoutError as silence:
            try:
                advice = subscriber.status(1)["advice"]
            except TimeoutError:
                raise silence from None
            raise TimeoutError(f"the node has no map yet: {advice}") from None
    pixel_map.save(args.out)
    summary: dict[str, Any] = {
        "state": pixel_map.state,
        "frames": pixel_map.frames,
        "epoch": pixel_map.epoch,
        "signals": len(pixel_map.valid),
        "valid": int(pixel_map.valid.sum()),
        "out": str(args.out),
    }
    if pixel_map.error_deg is not None:
        summary["error_deg"] = pixel_map.error_deg
    line = "{state}: {valid} of {signals} signals placed after {frames} frames; wrote {out}"
    print(json.dumps(summary) if args.json else printable(line.format(**summary)))
    return 0
