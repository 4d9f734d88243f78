"""`jigsaw keys`: CURVE keys for a node and its clients."""

import argparse
from pathlib import Path
from typing import Any


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "keys",
        help="make keys, so that only your machines can subscribe",
        description="Make a folder of keys for the node, and one for each client that it admits.\n"
        "Run it again to add clients; existing keys are kept.",
        epilog="example:\n"
        "  jigsaw keys keys laptop\n"
        "  jigsaw run 0 --bind 'tcp://*:5570' --keys keys/node\n"
        "  jigsaw status --connect tcp://robot:5570 --keys keys/laptop",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="where the folders go")
    parser.add_argument("clients", metavar="CLIENT", nargs="+", help="a name for each client")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..wire.keys import NODE, create

    create(args.folder, args.clients)
    print(f"start the node with --keys {args.folder / NODE}")
    for name in args.clients:
        print(f"move {args.folder / name} to {name}, and give it as --keys there")
    return 0
