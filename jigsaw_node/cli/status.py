"""`jigsaw status`: how a running node is doing."""

import argparse
import json
from contextlib import suppress
from typing import Any

from ..view.terminal import StatusDisplay, as_line, printable
from .options import add_connect, add_timeout


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "status",
        help="say how a running node is doing",
        description="Print a running node's state, and what to do next.",
        epilog="examples:\n  jigsaw status\n  jigsaw status --connect tcp://robot:5570 --watch",
    )
    add_connect(parser)
    add_timeout(parser)
    parser.add_argument("--watch", action="store_true", help="keep showing it, until Ctrl-C")
    parser.add_argument("--json", action="store_true", help="print the whole message as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..wire.subscriber import Subscriber

    with Subscriber(args.connect, args.keys) as subscriber:
        status = subscriber.status(args.timeout)
        if not args.watch:
            print(json.dumps(status) if args.json else as_line(status))
            if "reference" in status and not args.json:
                reference = status["reference"]
                print(printable("; ".join([reference["reason"], *reference.get("moved", ())])))
            if "warning" in status and not args.json:
                print(printable(status["warning"]))
            return 0
        with StatusDisplay(args.json) as display, suppress(KeyboardInterrupt):
            while True:
                display.show(status)
                status = subscriber.status(args.timeout)
    return 0
