"""Ray error and CPU time against a checkerboard calibration and against COLMAP.

    python -m benchmarks accuracy
    python -m benchmarks accuracy --video FILE --intrinsics FX FY CX CY --distortion K1 K2 P1 P2 K3

The error is the mean angle over the whole frame, after the best rotation and with no scale fitted.
COLMAP's rows need `pip install pycolmap`.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator, InputError
from jigsaw_node.calibrator import warm_up
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.export.lens import Lens
from jigsaw_node.geometry import pixel_grid
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import Scene, trajectory
from jigsaw_node.simulate.scene import NOISE_LEVELS
from jigsaw_node.sources import open_recording

CORNERS = (9, 6)  # The board that OpenCV ships.
VIEWS = 20
COLMAP_EVERY = 5
Result = tuple[np.ndarray | None, str]  # (N, 3) rays of the frame's pixels, and a remark.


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


def jigsaw(frames: Iterable[np.ndarray], scramble: int | None = None) -> Result:
    """The exported lens, which is what the other two give."""
    calibrator = Calibrator(scramble=scramble)
    for frame in frames:
        calibrator.update(frame)
    calibrator.finish()
    pixel_map = calibrator.pixel_map()
    try:
        return rays_of(pixel_map.lens()), f"expects {pixel_map.error_deg:.2g}"
    except InputError:
        return None, f"{pixel_map.state}, with no lens"


def colmap(frames: Iterable[np.ndarray]) -> Result:
    """One shared RADIAL camera, sequential matching and incremental mapping; the largest piece."""
    import pycolmap

    pycolmap.logging.minloglevel = 3
    with tempfile.TemporaryDirectory() as name:
        database, images = Path(name, "features.db"), Path(name, "images")
        images.mkdir()
        for count, frame in enumerate(islice(frames, 0, None, COLMAP_EVERY), 1):
            cv2.imwrite(str(images / f"{count:06}.png"), frame)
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
    centre = np.array([cx, cy]) - 0.5  # COLMAP puts the first pixel's centre at (0.5, 0.5).
    size, distortion = (camera.width, camera.height), np.array([k1, k2, 0, 0, 0])
    lens = Lens("pinhole", size, np.full(2, focal), centre, distortion, np.eye(3))
    return rays_of(lens), f"{largest.num_reg_images()} of {count} images registered"


def row(given: str, method: str, truth: np.ndarray, calibrate: Callable[[], Result]) -> str:
    start = time.process_time()
    rays, remark = calibrate()
    cpu_s = time.process_time() - start
    error = "none"
    if rays is not None:
        error = f"{ray_error_deg(rays.reshape(-1, 3), truth.reshape(-1, 3)):.3f}"
    return f"| {given} | {method} | {error} | {cpu_s:.1f} | {remark} |"


def video_rows(given: str, frames: Iterable[np.ndarray], truth: np.ndarray) -> Iterator[str]:
    yield row(given, "jigsaw", truth, lambda: jigsaw(frames))
    yield row(given, "jigsaw, scrambled", truth, lambda: jigsaw(frames, scramble=1))
    if find_spec("pycolmap"):
        yield row(given, f"pycolmap, every {COLMAP_EVERY}th frame", truth, lambda: colmap(frames))


def simulated_rows(size: tuple[int, int], count: int, seed: int) -> Iterator[str]:
    truth, boards = rays_of(webcam(size)), checkerboards(webcam(size), seed)
    yield row(
        f"{VIEWS} ideal checkerboards", "`cv2.calibrateCamera`", truth, lambda: opencv(boards)
    )
    for handheld, given in [(False, "turning on the spot"), (True, "hand-held in a room")]:
        frames = list(Scene(seed).film(truth, trajectory(count, seed=seed), handheld))
        yield from video_rows(f"{count} frames, {given}", frames, truth)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=size_option, default=(320, 240))
    parser.add_argument("--frames", type=int, default=900)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--video", type=Path, help="score this, and nothing simulated")
    parser.add_argument("--intrinsics", type=float, nargs=4, metavar=("FX", "FY", "CX", "CY"))
    parser.add_argument("--distortion", type=float, nargs=5, default=[0.0] * 5)
    args = parser.parse_args(arguments)
    if bool(args.video) != bool(args.intrinsics):
        parser.error("--video and its published --intrinsics go together")
    rows = simulated_rows(args.size, args.frames, args.seed)
    if args.video:
        recording = open_recording(args.video)
        size, (focal, centre) = (
            next(iter(recording)).shape[1::-1],
            np.reshape(args.intrinsics, (2, 2)),
        )
        published = Lens("pinhole", size, focal, centre, np.array(args.distortion), np.eye(3))
        rows = video_rows(f"`{args.video.name}`", recording, rays_of(published))
    warm_up()
    print("| Input | Method | Ray error, degrees | CPU seconds | Remark |\n|---|---|---:|---:|---|")
    for line in rows:
        print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
