"""Both experiments of the JIGSAW paper, by its own method, on footage that never repeats."""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator
from jigsaw_node.cli.options import check_writable
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.simulate import Scene, lens_rays, trajectory

from .harness import SCORE_COLUMNS, Scores, new_parser, show

FOV_DEG = 45
CARELESS = (1, 2, 3)  # Times the usual yaw, pitch and roll of a waved camera.
HALF_LIFE = 3000  # The paper's map follows a change "after a few minutes".


class Snapshot(NamedTuple):
    frames: int
    state: str
    positions: np.ndarray


def discs(side: int) -> Iterator[np.ndarray]:
    """Experiment 1: "simple input images generated on the fly"."""
    rng = np.random.default_rng(0)
    while True:
        image = np.full((side, side), rng.integers(256), np.uint8)
        for x, y, radius, shade in rng.uniform((-0.4, -0.4, 0.05, 0), (1.4, 1.4, 0.4, 1), (12, 4)):
            centre = round(x * side), round(y * side)
            cv2.circle(image, centre, round(radius * side), int(256 * shade), -1)
        yield image


def outdoors(side: int, count: int) -> Iterator[np.ndarray]:
    """Experiment 2: "carelessly filmed outdoor scenes"."""
    poses = Rotation.from_euler("YXZ", trajectory(count).as_euler("YXZ") * CARELESS)
    for frame in Scene().film(lens_rays((side, side), FOV_DEG), poses):
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def learn(frames: Iterator[np.ndarray], marks: Sequence[int]) -> Iterator[Snapshot]:
    calibrator = Calibrator(method="paper", scramble=1, half_life=HALF_LIFE)
    for before, mark in zip((0, *marks), marks, strict=False):
        for frame in islice(frames, mark - before):
            calibrator.update(frame)
        calibrator.finish()
        yield Snapshot(mark, calibrator.pixel_map().state, calibrator.pixel_map().positions)


def through(positions: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Each pixel of the test image as one dot at its locator, on black, as the paper draws it."""
    placed = np.isfinite(positions[:, 0])
    points = positions[placed] - np.median(positions[placed], axis=0)
    side = len(image)
    cells = np.rint(points * (0.46 * side / np.percentile(abs(points), 99.5)) + side / 2)
    x, y = cells.astype(int).clip(0, side - 1).T
    picture = np.zeros_like(image)
    picture[y, x] = image.reshape(-1, 3)[placed]
    return picture


def draw(experiments: dict[str, list[Snapshot]], side: int) -> Figure:
    image = Scene().photograph(lens_rays((side, side), FOV_DEG), Rotation.identity())[..., ::-1]
    shuffled = np.random.default_rng(0).permutation(pixel_grid((side, side)).reshape(-1, 2))
    firsts = [("Test image", image), ("Before any frame", through(shuffled, image))]
    figure = Figure((9.6, 5.4), layout="constrained")
    for row, first, name in zip(figure.subplots(2, 4), firsts, experiments, strict=True):
        panels = [
            (f"{name}, {shot.frames:,} frames", through(shot.positions, image))
            for shot in experiments[name]
        ]
        for axes, (title, picture) in zip(row, [first, *panels], strict=True):
            axes.imshow(picture)
            axes.set_title(title, size=10)
            axes.axis("off")
    return figure


def main(arguments: Sequence[str] = ()) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--figure", metavar="FILE.png", type=Path, help="also draw the maps")
    args = parser.parse_args(arguments)
    if args.figure:
        check_writable(args.figure)
    side, fewer = (32, 10) if args.quick else (256, 1)
    first, second = np.array([(1000, 3000, 10_000), (7500, 15_000, 22_500)]) // fewer
    experiments = {
        "Discs": list(learn(discs(side), first)),
        "Outdoors": list(learn(outdoors(side, second[-1]), second)),
    }
    truth = pixel_grid((side, side)).reshape(-1, 2)
    show(
        f"The paper's method on {side**2:,} scrambled grey pixels.",
        ["Footage", "State", "Frames", *SCORE_COLUMNS],
        [
            [name, shot.state, f"{shot.frames:,}", *Scores.of(shot.positions, truth).cells()]
            for name, shots in experiments.items()
            for shot in shots
        ],
        text=2,
    )
    if args.figure:
        draw(experiments, side).savefig(args.figure, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1:])
