"""`jigsaw demo`: see it work, with no camera."""

import argparse
import os
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..view import DEFAULT_PORT
from ..view.terminal import COMPILING, StatusDisplay
from .options import check_writable, whole

TARGETS = 100
FAILED = 1  # The input is ours, so a demo that does not learn is no fault of the user's.


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        help="see it calibrate simulated cameras",
        description="Watch a node calibrate three simulated cameras with no target: a wide lens on"
        "\na walk, a fisheye on a car, and one whose pixels are scrambled."
        "\nWith `motor`, a simulated head learns its own motors and looks at targets.",
        epilog="examples:\n  jigsaw demo\n  jigsaw demo unscramble --stay\n  jigsaw demo motor",
    )
    parser.add_argument(
        "which", nargs="?", choices=("walk", "drive", "unscramble", "motor"), help="only this one"
    )
    parser.add_argument(
        "--out",
        metavar="PNG",
        type=Path,
        help="the picture to write (default: jigsaw-demo.png, or jigsaw-motor.png)",
    )
    parser.add_argument("--seed", type=whole(0), default=0, help="another scene and motion")
    parser.add_argument("--no-browser", action="store_true", help="do not open the live page")
    parser.add_argument("--stay", action="store_true", help="serve the page until Ctrl-C")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    is_motor = args.which == "motor"
    args.out = args.out or Path("jigsaw-motor.png" if is_motor else "jigsaw-demo.png")
    if args.out.suffix.lower() != ".png":
        raise InputError(f"--out must end in .png, not {args.out.name}")
    check_writable(args.out)
    return _motor(args) if is_motor else _cameras(args)


def _cameras(args: argparse.Namespace) -> int:
    from ..demo.camera import ACTS, perform
    from ..demo.sheet import save_sheet
    from ..view import server

    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="jigsaw-"))
        endpoint = f"ipc://{folder}/node"
        try:
            page = server.start(endpoint, port=DEFAULT_PORT)
        except InputError:
            page = server.start(endpoint, port=0)
        cleanup.callback(page.close)
        print(f"Simulated cameras, no target. Watch at {page.url}", flush=True)
        if not args.no_browser:
            _open_browser(page.url)
        nodes, befores, afters, states = cleanup.enter_context(ExitStack()), [], [], []
        for act in [ACTS[args.which]] if args.which else ACTS.values():
            nodes.close()  # Only now, so that the last one stays on the page.
            with StatusDisplay() as display:
                outcome = nodes.enter_context(perform(act, args.seed, endpoint, display.show))
            pixel_map = outcome.pixel_map
            print(f"{act.title}: {pixel_map.state} after {pixel_map.frames:,} frames.", flush=True)
            caption = pixel_map.state.capitalize()
            if (error_deg := outcome.true_error_deg) is not None:
                claimed = f"it expected {pixel_map.error_deg:.2g}"
                print(f"  Its rays are {error_deg:.2g} degrees from the truth; {claimed}.")
                caption += f", {error_deg:.2g}° from the truth"
            befores.append((outcome.before, act.title))
            afters.append((outcome.after, caption))
            states.append(pixel_map.state)
        save_sheet(args.out, [befores + afters] if args.which else [befores, afters])
        print(f"Wrote {args.out}", flush=True)
        if args.stay:
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
    return FAILED if "learning" in states else 0


def _motor(args: argparse.Namespace) -> int:
    import numpy as np

    from ..calibrator import is_compiled
    from ..demo import motor
    from ..demo.sheet import save_sheet

    head = motor.Head(args.seed)
    print(f"A head tries its {head.commands} unknown commands at random.", flush=True)
    if not is_compiled():
        print(f"First {COMPILING}.", flush=True)
    with StatusDisplay() as display:
        pixel_map = head.babble(lambda now: display.show(asdict(now) | {"total": motor.BABBLES}))
    placed = 0 if pixel_map.motor_ids is None else len(pixel_map.motor_ids)
    print(f"The map is {pixel_map.state}, with {placed} of {head.commands} commands placed.")
    if not placed:
        return FAILED
    looks = [head.look_at_a_target(pixel_map) for _ in range(TARGETS)]
    misses_deg = np.array([look.misses_deg for look in looks])
    pixel_deg = motor.FOV_DEG / motor.SIDE
    print(f"It looks at {TARGETS} targets. Its miss in degrees (a pixel is about {pixel_deg:.1f}):")
    for moves, misses in enumerate(misses_deg.T):
        when = f"after move {moves}" if moves else "at first"
        print(f"  {when:<13} median {np.median(misses):4.1f}, worst {misses.max():4.1f}")
    save_sheet(args.out, [motor.panels(looks[misses_deg[:, 0].argmax()])])
    print(f"Wrote {args.out}")
    return 0


def _open_browser(url: str) -> None:
    """Only for a person with a screen: a text browser would take over the terminal."""
    import webbrowser

    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if has_screen and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
