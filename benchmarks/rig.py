"""What a rig costs: a ring of cameras calibrated together, against each of them alone."""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jigsaw_node import Calibrator, PixelMap
from jigsaw_node.calibrator import warm_up
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import record

from .harness import Size, label, load, show

RADIUS_M = 0.1


def film(path: Path, size: Size, frames: int, yaw_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """The frames, kept in `path`, and the true rays of a camera that looks out of the ring."""
    offset = RADIUS_M * np.sin(np.radians(yaw_deg)), 0, RADIUS_M * np.cos(np.radians(yaw_deg))
    footage = record(size, frames, mounts=[(yaw_deg, 0, 0)], offsets=[offset], handheld=True)
    np.save(path, footage.cameras[0])
    return load(path), footage.rays


def learn(films: Sequence[np.ndarray]) -> tuple[PixelMap, float]:
    """The map, and the CPU seconds that it took."""
    calibrator, start = Calibrator(), time.process_time()
    for frames in zip(*films, strict=True):
        calibrator.update(list(frames))
    calibrator.finish()
    return calibrator.pixel_map(), time.process_time() - start


def error_deg(found: PixelMap, truth: np.ndarray) -> float:
    return ray_error_deg(found.rays, truth) if found.state == "calibrated" else np.nan


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=6)
    parser.add_argument("--size", type=size_option, default=(640, 480), help="at most 640x480")
    parser.add_argument("--frames", type=int, default=300)
    args = parser.parse_args(arguments)
    if args.cameras < 2 or args.size[0] * args.size[1] > 640 * 480:
        parser.error("a rig has at least two cameras, and here of at most 640x480")
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        filmed = [
            film(Path(folder, f"{k}.npy"), args.size, args.frames, 360 * k / args.cameras)
            for k in range(args.cameras)
        ]
        films, truths = zip(*filmed, strict=True)
        learn([own[:100] for own in films[:2]])  # So that no timing includes a compilation.
        singles, seconds = zip(*(learn([own]) for own in films), strict=True)
        rig, rig_s = learn(films)
    alone_deg = np.mean([error_deg(*pair) for pair in zip(singles, truths, strict=True)])
    results = {
        "each alone": ([found.state for found in singles], alone_deg, sum(seconds)),
        "as a rig": (rig.camera_states or [], error_deg(rig, np.vstack(truths)), rig_s),
    }
    show(
        f"{args.cameras} cameras of {label(args.size)} in a ring, waved by hand for {args.frames}"
        " frames. The rig's error is after one rotation for all, so it includes the extrinsics.",
        ["Cameras", "Calibrated", "Ray error, degrees", "CPU seconds", "Ratio"],
        [
            [
                *(name, f"{states.count('calibrated')} of {args.cameras}", f"{error:.3f}"),
                *(f"{cpu_s:.1f}", f"{cpu_s / sum(seconds):.2f}"),
            ]
            for name, (states, error, cpu_s) in results.items()
        ],
    )


if __name__ == "__main__":
    main(sys.argv[1:])
