"""Ray error and CPU time against a checkerboard calibration and against COLMAP.

The error is the mean angle over the whole frame, after the best rotation and with no scale fitted.
COLMAP's rows need `pip install pycolmap`.
"""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jigsaw_node import InputError, PixelMap
from jigsaw_node.calibrator import warm_up
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.model.lens import Lens
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import Scene, trajectory
from jigsaw_node.simulate.scene import NOISE_LEVELS
from jigsaw_node.sources import open_recording
from jigsaw_node.sources.recording import Recording

from .harness import JIGSAW, command_s, show, timed
from .peers import installed

CORNERS = (9, 6)  # The board that OpenCV ships.
VIEWS = 20
COLMAP_EVERY, COLMAP_FRAMES, COLMAP_HALVES_FROM = 5, (70, 145), 720
Result = tuple[np.ndarray | None, str]  # (N, 3) rays of the frame's pixels, and a remark.


class Measured(NamedTuple):
    error: str
    seconds: float
    cpu_s: float
    remark: str

    def cells(self, peer: "Measured | None") -> list[str]:
        ratio = f" ({self.cpu_s / peer.cpu_s:.2f}x)" if peer else ""
        return [self.error, f"{self.seconds:.1f}", f"{self.cpu_s:.1f}{ratio}", self.remark]


def webcam(size: tuple[int, int]) -> Lens:
    """About 70 degrees, off centre, with the barrel distortion of a cheap lens."""
    focal, centre = np.array([0.75, 0.752]) * size[0], np.array([0.49, 0.52]) * size
    return Lens("pinhole", size, focal, centre, np.array([-0.15, 0.05, 1e-3, -1e-3, 0]), np.eye(3))


def rays_of(lens: Lens) -> np.ndarray:
    return lens.unproject(pixel_grid(lens.size))


def checkerboards(lens: Lens, seed: int) -> list[np.ndarray]:
    """A perfectly flat board, held still and sharp, tilted up to 35 degrees, all over the frame."""
    rng, fine = np.random.default_rng(seed), 4
    rays = lens.unproject(
        (pixel_grid((fine * lens.size[0], fine * lens.size[1])) + 0.5) / fine - 0.5
    )
    half = (np.array(CORNERS) + 1) / 2
    outline = np.array([[x, y, 0] for x in (-1, 1) for y in (-1, 1)]) * [*half, 0]
    images: list[np.ndarray] = []
    while len(images) < VIEWS:
        turn = Rotation.from_euler("XYZ", rng.uniform(-35, 35, 3), degrees=True).as_matrix()
        middle = lens.unproject(rng.random(2) * lens.size) * rng.uniform(11, 22)
        edges = lens.project(outline @ turn.T + middle)
        if edges.min() < 3 or np.any(edges > np.array(lens.size) - 4):
            continue
        hits = rays @ np.linalg.inv(np.c_[turn[:, :2], middle]).T
        places = hits[..., :2] / hits[..., 2:]
        dark = (abs(places) < half).all(-1) & (np.floor(places + half).sum(-1) % 2 == 0)
        light = cv2.GaussianBlur(np.where(dark, 35.0, 215.0), None, 0.5 * fine)
        light = cv2.resize(light, lens.size, interpolation=cv2.INTER_AREA)
        images.append(np.rint(rng.normal(light, NOISE_LEVELS)).astype(np.uint8))
    return images


def opencv(images: Sequence[np.ndarray]) -> Result:
    size = images[0].shape[::-1]
    # On these boards this is several times as accurate as `findChessboardCornersSB`.
    window, stop = (size[0] // 80,) * 2, (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)
    found = []
    for image in images:
        is_found, corners = cv2.findChessboardCorners(image, CORNERS)
        if is_found:
            found.append(cv2.cornerSubPix(image, corners, window, (-1, -1), stop))
    if len(found) < 3:
        return None, "too few boards found"
    board = np.pad(pixel_grid(CORNERS).reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32)
    _, matrix, distortion, *_ = cv2.calibrateCamera([board] * len(found), found, size, None, None)
    lens = Lens(
        "pinhole", size, matrix.diagonal()[:2], matrix[:2, 2], distortion.ravel(), np.eye(3)
    )
    return rays_of(lens), f"{len(found)} of {len(images)} boards found"


def exported(pixel_map: PixelMap) -> Result:
    """The exported lens, which is what the other two give."""
    try:
        return rays_of(pixel_map.lens()), f"expects {pixel_map.error_deg:.2g}"
    except InputError:
        return None, f"{pixel_map.state}, with no lens"


def replay(path: Path, *options: object) -> Result:
    """The whole command: its start and its decoding count too."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "map.npz")
        command_s(*JIGSAW, "replay", path, "--out", out, *options)
        return exported(PixelMap.load(out))


def colmap(frames: Recording) -> Result:
    """One shared RADIAL camera, sequential matching and incremental mapping; the largest piece.

    It gets about every fifth frame, but from 70 to 145 of them, and halved from 720 rows up.
    """
    import pycolmap

    pycolmap.logging.minloglevel = 3
    total, (fewest, most) = frames.count_hint or 1, COLMAP_FRAMES
    every = max(min(COLMAP_EVERY, total // fewest), math.ceil(total / most))
    with tempfile.TemporaryDirectory() as name:
        database, images = Path(name, "features.db"), Path(name, "images")
        images.mkdir()
        for count, frame in enumerate(islice(frames, 0, None, every), 1):
            scale = 2 if len(frame) >= COLMAP_HALVES_FROM else 1
            small = cv2.resize(
                frame, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA
            )
            cv2.imwrite(str(images / f"{count:06}.png"), small)
        pycolmap.extract_features(
            database,
            images,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options={"camera_model": "RADIAL"},
            extraction_options={"num_threads": 1},
        )
        pycolmap.match_sequential(database, {"num_threads": 1})
        pieces = pycolmap.incremental_mapping(database, images, name, {"num_threads": 1})
    if not pieces:
        return None, "no reconstruction"
    largest = max(pieces.values(), key=lambda piece: piece.num_reg_images())
    (camera,) = largest.cameras.values()
    focal, cx, cy, k1, k2 = camera.params
    centre = scale * np.array([cx, cy]) - 0.5  # COLMAP puts the first pixel's centre at (0.5, 0.5).
    size, distortion = frame.shape[1::-1], np.array([k1, k2, 0, 0, 0])
    lens = Lens("pinhole", size, np.full(2, scale * focal), centre, distortion, np.eye(3))
    return rays_of(lens), f"{largest.num_reg_images()} of {count} images registered"


def measured(truth: np.ndarray, calibrate: Callable[..., Result], *arguments: object) -> Measured:
    before = sum(os.times()[:4])
    (rays, remark), seconds = timed(calibrate, *arguments)
    error = "none"
    if rays is not None:
        error = f"{ray_error_deg(rays.reshape(-1, 3), truth.reshape(-1, 3)):.3f}"
    return Measured(error, seconds, sum(os.times()[:4]) - before, remark)


def video_rows(
    given: str, path: Path, truth: np.ndarray, seeds: int, with_colmap: bool
) -> Iterator[list[str]]:
    results = {"jigsaw": measured(truth, replay, path)}
    for seed in range(1, seeds + 1):
        results[f"jigsaw, scramble {seed}"] = measured(truth, replay, path, "--scramble", seed)
    peer = None
    if with_colmap:
        peer = measured(truth, colmap, open_recording(path))
        results["pycolmap"] = peer
    for method, result in results.items():
        yield [given, method, *result.cells(peer)]


def simulated_rows(size: tuple[int, int], count: int, seed: int) -> Iterator[list[str]]:
    truth, boards = rays_of(webcam(size)), checkerboards(webcam(size), seed)
    result = measured(truth, opencv, boards)
    yield [f"{VIEWS} ideal checkerboards", "`cv2.calibrateCamera`", *result.cells(None)]
    for handheld, given in [(False, "turning on the spot"), (True, "hand-held in a room")]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "film.npy")
            np.save(path, list(Scene(seed).film(truth, trajectory(count, seed=seed), handheld)))
            yield from video_rows(f"{count} frames, {given}", path, truth, 1, installed("pycolmap"))


def report(rows: Iterable[list[str]]) -> None:
    header = ["Input", "Method", "Ray error, degrees", "Seconds", "CPU seconds", "Remark"]
    show("The error is the exported lens's. Any ratio is to pycolmap's CPU time.", header, rows, 2)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=size_option, default=(320, 240))
    parser.add_argument("--frames", type=int, default=900)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    warm_up()
    report(simulated_rows(args.size, args.frames, args.seed))


if __name__ == "__main__":
    main(sys.argv[1:])
