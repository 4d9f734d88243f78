"""Is the error that a map claims as large as the error that it has? Many simulations say."""

import argparse
import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from jigsaw_node import Calibrator
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import record
from jigsaw_node.simulate.movement import LAP_FRAMES

from .harness import label, show

LENSES = (("pinhole", 70), ("barrel", 80), ("fisheye", 140), ("pinhole", 45))
ROBOT = "wheeled robot, a whole lap at 128x96"
MOTIONS: dict[str, dict[str, Any]] = {
    "turning on the spot": {"motion": "wave"},
    "waving by hand": {"motion": "wave", "handheld": True, "tremor": 1},
    "walking": {"motion": "walk", "handheld": True, "tremor": 1},
    "circling": {"motion": "circle", "handheld": True},
    "driving": {"motion": "drive", "wobble_deg": 1},
    ROBOT: {"motion": "drive", "wobble_deg": 2, "size": (128, 96), "frames": LAP_FRAMES},
}
QUANTITIES = ("fx", "cx", "Rays")


def trial(**filming: Any) -> np.ndarray:
    """(3, 2) error and claim of each quantity, NaN where the map gives none."""
    truth, calibrator = record(**filming), Calibrator()
    for frame, stamp in zip(truth.cameras[0], truth.stamps, strict=True):
        calibrator.update(frame, stamp=stamp)
    calibrator.finish()
    found, result = calibrator.pixel_map(), np.full((3, 2), np.nan)
    if found.state == "calibrated":
        result[2] = ray_error_deg(found.rays, truth.rays), found.error_deg
        if found.lens_intrinsics is not None:
            errors = abs(found.lens_intrinsics[0] - truth.intrinsics[0])
            # As shares of the focal length, so that all lenses count alike.
            result[:2] = np.c_[errors, found.lens_sigmas[0]][[0, 2]] / truth.intrinsics[0, 0]
    return result


def cells(results: np.ndarray) -> list[str]:
    """Of (trials, 3, 2) results."""
    within, ratios = [], []
    for pairs in results.swapaxes(0, 1):
        errors, claims = pairs[np.isfinite(pairs).all(1)].T
        within.append(f"{100 * np.mean(errors <= 2 * claims):.0f}" if len(errors) else "")
        ratios.append(f"{np.median(claims) / np.median(errors):.1f}" if len(errors) else "")
    errors_deg = results[np.isfinite(results[:, 2, 0]), 2, 0]
    median = f"{np.median(errors_deg):.3f}" if len(errors_deg) else ""
    return [f"{len(errors_deg)} of {len(results)}", median, *within, *ratios]


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=48, help="each has a scene of its own")
    parser.add_argument("--size", type=size_option, default=(160, 120))
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    args = parser.parse_args(arguments)
    if min(args.runs, args.frames) < 1:
        parser.error("--runs and --frames must be at least 1")
    results: dict[str, list[np.ndarray]] = {}
    cases = itertools.islice(itertools.cycle(itertools.product(LENSES, MOTIONS)), args.runs)
    for seed, ((lens, fov_deg), name) in enumerate(cases, args.seed):
        filming = {"size": args.size, "frames": args.frames} | MOTIONS[name]
        results.setdefault(name, []).append(trial(seed=seed, lens=lens, fov_deg=fov_deg, **filming))
    results["all"] = list(itertools.chain(*results.values()))
    show(
        f"{args.frames} frames at {label(args.size)}, through pinhole, barrel and fisheye lenses."
        " The claims are `lens_sigmas` and `error_deg`. Within is the share of errors that are at"
        " most twice their claim, and the ratio is the median claim over the median error.",
        [
            *("Motion", "Calibrated", "Median ray error, degrees"),
            *(f"{name} within, %" for name in QUANTITIES),
            *(f"{name} ratio" for name in QUANTITIES),
        ],
        [[name, *cells(np.array(own))] for name, own in results.items()],
    )


if __name__ == "__main__":
    main(sys.argv[1:])
