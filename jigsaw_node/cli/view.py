"""`jigsaw view`: watch a node in a browser."""

import argparse
import signal
import threading
from contextlib import closing, suppress
from typing import Any

from ..view import DEFAULT_PORT
from ..wire.endpoints import LOOPBACK
from .options import add_connect, whole


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "view",
        help="serve a live page of a node",
        description="Serve one page that shows a node's pictures, state, advice and exports.",
        epilog="examples:\n  jigsaw view\n  jigsaw view --host 0.0.0.0    # for a phone",
    )
    add_connect(parser)
    parser.add_argument(
        "--host",
        default=LOOPBACK,
        help="where to listen; whoever reaches it sees what the camera sees (default: %(default)s)",
    )
    parser.add_argument(
        "--port",
        type=whole(0, 65535),
        default=DEFAULT_PORT,
        help="0 for any free port (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..view.server import start

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    page = start(args.connect, args.host, args.port, args.keys)
    with closing(page), suppress(KeyboardInterrupt):
        print(f"Showing {args.connect} at {page.url} (Ctrl-C to stop)", flush=True)
        threading.Event().wait()
    return 0
