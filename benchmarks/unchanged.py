"""A camera that never changes, in mixed motion for a long time: its false alarms and its memory."""

import argparse
import itertools
import os
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from jigsaw_node import Calibrator
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import lens_rays, record

from .harness import Size, anonymous_bytes, label, show

MOTIONS = ("wave", "drive", "still", "walk", "slide", "pan", "circle")
LENS = {"fov_deg": 80, "lens": "barrel"}
STINT_FRAMES, SCENES, ROWS = 500, 3, 10


def footage(size: Size, seed: int) -> Iterator[np.ndarray]:
    """For ever, and never the same twice. Each stint cuts to another motion and scene."""
    for stint, motion in enumerate(itertools.cycle(MOTIONS)):
        filming = {"motion": motion, "handheld": True, "start": stint * STINT_FRAMES}
        yield from record(size, STINT_FRAMES, seed + stint % SCENES, **LENS, **filming).cameras[0]


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--size", type=size_option, default=(160, 120))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    if args.frames < ROWS:
        parser.error(f"--frames must be at least {ROWS}")
    calibrator, frames = Calibrator(), footage(args.size, args.seed)
    truth = lens_rays(args.size, **LENS).reshape(-1, 3)
    rows, alarms, was_calibrated, count = [], 0, False, args.frames // ROWS
    for _ in range(ROWS):
        calibrated = 0
        for frame in itertools.islice(frames, count):
            calibrator.update(frame)
            is_calibrated = calibrator.report().state == "calibrated"
            alarms += was_calibrated and not is_calibrated
            calibrated, was_calibrated = calibrated + is_calibrated, is_calibrated
        found, errors = calibrator.pixel_map(), ["", ""]
        if was_calibrated:
            errors = [f"{x:.3f}" for x in (ray_error_deg(found.rays, truth), found.error_deg)]
        counts = f"{found.frames:,}", f"{100 * calibrated / count:.1f}", str(alarms)
        rows.append(
            [*counts, str(found.epoch), *errors, f"{anonymous_bytes(os.getpid()) / 1e6:.0f}"]
        )
    show(
        f"One {label(args.size)} camera with a rolling shutter. Its motion ({', '.join(MOTIONS)})"
        f" and its scene change every {STINT_FRAMES} frames. A false alarm is any fall from"
        " `calibrated`. The memory is anonymous, and includes the simulator's.",
        [
            *("Frames", "Calibrated, % of frames", "False alarms so far", "Epoch"),
            *("Ray error, degrees", "Claimed", "MB"),
        ],
        rows,
        text=0,
    )


if __name__ == "__main__":
    main(sys.argv[1:])
