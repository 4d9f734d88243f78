"""Time what is done with a map, small and large: python -m benchmarks outputs [WxH ...]

The maps are built from a simulated lens, so no engine runs. Each figure is the best of a few
repeats, and each is also given against a plain library call on data of the same size.
"""

import argparse
import json
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from jigsaw_node import PixelMap
from jigsaw_node.cli.options import size as size_option
from jigsaw_node.formats import FORMATS
from jigsaw_node.formats.export import export
from jigsaw_node.model.camera import Camera
from jigsaw_node.model.layout_diff import compare
from jigsaw_node.numerics.geometry import pixel_grid, to_equidistant, unit
from jigsaw_node.simulate import Scene, lens_rays
from jigsaw_node.view import server
from jigsaw_node.wire.publisher import Publisher

from .harness import best_s

PATIENCE_S = 30
SIZES = ((128, 96), (640, 480), (1280, 720))
Row = tuple[str, float, str, float]  # The work and its seconds, then the yardstick and its own.


def calibrated(rays: np.ndarray, *cameras: Camera) -> PixelMap:
    rays = unit(rays.reshape(-1, 3) + np.random.default_rng(0).normal(0, 2e-4, (rays.size // 3, 3)))
    rays = rays.astype(np.float32)
    valid = np.ones(len(rays), bool)
    return PixelMap("calibrated", valid, to_equidistant(rays), cameras, rays=rays, error_deg=0.03)


def drawing(pixel_map: PixelMap, frame: np.ndarray) -> Iterator[Row]:
    (camera,), rays = pixel_map.cameras, pixel_map.rays
    assert rays is not None
    order = np.random.default_rng(0).permutation(camera.signals)
    signals = frame.reshape(-1, 3)[order]
    pair = np.array([rays @ r for r in Rotation.from_euler("Y", [[0.4], [-0.4]]).as_matrix()])
    cases = {
        "undistort": (pixel_map, frame),
        "unscramble an image": (calibrated(rays[order], camera), signals.reshape(frame.shape)),
        "unscramble a grey image": (
            calibrated(rays[order], camera),
            signals[:, 1].reshape(frame.shape[:2]).copy(),
        ),
        "draw a list": (calibrated(rays[order], Camera("list", camera.signals)), signals),
        "stitch two": (calibrated(pair, camera, camera), [frame, frame]),
    }
    for name, (own, frames) in cases.items():
        first_s = best_s(lambda own=own, frames=frames: replace(own).apply(frames), 1)
        picture = own.apply(frames)
        x, y = cv2.split((0.97 * pixel_grid(picture.shape[1::-1]) + 0.3).astype(np.float32))
        remap_s = best_s(partial(cv2.remap, picture, x, y, cv2.INTER_LINEAR), 50)
        yield f"`apply`, {name}: first call", first_s, "`cv2.remap`", remap_s
        yield f"`apply`, {name}", best_s(partial(own.apply, frames), 50), "`cv2.remap`", remap_s


def files(pixel_map: PixelMap, folder: Path) -> Iterator[Row]:
    arrays, path = pixel_map.to_arrays(), folder / "map.npz"
    write_s = best_s(lambda: np.savez(path, **arrays))
    yield "`save`, with fsync", best_s(lambda: pixel_map.save(path)), "`numpy.savez`", write_s
    read_s = best_s(lambda: dict(np.load(path)))
    yield "`load`, with checks", best_s(lambda: PixelMap.load(path)), "`numpy.load`", read_s
    for form in FORMATS:
        export_s = best_s(lambda form=form: export(replace(pixel_map), form, "out"), 1)
        yield f"`export`, {form}", export_s, "`numpy.savez`", write_s


def checking(pixel_map: PixelMap) -> Iterator[Row]:
    positions, layout = pixel_map.positions, pixel_map.cameras[0].source_pixels()
    layout[[5, -5]] = layout[[-5, 5]]
    search_s = best_s(lambda: KDTree(positions).query(positions, 13, workers=-1), 1)
    yield "`diff`", best_s(lambda: compare(positions, layout), 1), "a KD-tree search", search_s


def page(pixel_map: PixelMap, frame: np.ndarray, folder: Path) -> Iterator[Row]:
    endpoint = f"ipc://{folder}/node"
    with publishing(endpoint, pixel_map, frame), closing(server.start(endpoint, port=0)) as served:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def fetch_s(path: str, repeats: int) -> float:
            return best_s(lambda: opener.open(served.url + path).read(), repeats)

        yardstick = "a static file", fetch_s("page.css", 20)
        deadline = time.monotonic() + PATIENCE_S
        while not json.load(opener.open(served.url + "status")).get("map"):
            if time.monotonic() > deadline:
                raise TimeoutError("the page got no map")
            time.sleep(0.02)
        yield "page: status", fetch_s("status", 20), *yardstick
        yield "page: pictures of a new map", fetch_s("map", 1), *yardstick
        yield "page: a frame and its picture", fetch_s("frames", 10), *yardstick


@contextmanager
def publishing(endpoint: str, pixel_map: PixelMap, frame: np.ndarray) -> Iterator[None]:
    done = threading.Event()
    status = {"state": "calibrated", "source": "moving", "advice": "", "frames": 1, "fps": 0.0}

    def publish() -> None:
        with closing(Publisher(endpoint)) as publisher:
            publisher.offer_map(pixel_map, 0.0)
            while not done.is_set():
                publisher.serve(0.02)
                publisher.send_status(status)
                if publisher.is_watched("preview"):
                    publisher.send_preview({"frames": [frame]})

    (thread := threading.Thread(target=publish)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def measure(size: tuple[int, int]) -> list[Row]:
    rays = lens_rays(size)
    frame = Scene().photograph(rays, Rotation.identity())
    pixel_map = calibrated(rays, Camera("camera", size[0] * size[1], size, size))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *drawing(pixel_map, frame),
            *files(pixel_map, folder),
            *checking(pixel_map),
            *page(pixel_map, frame, folder),
        ]


def main(sizes: Sequence[tuple[int, int]] = SIZES) -> None:
    measure((32, 24))  # Pays for the imports.
    columns = [measure(size) for size in sizes]
    print("| Work | Against |", " | ".join(f"{w}x{h}" for w, h in sizes), "|")
    print("|---|---|" + "---:|" * len(sizes))
    for rows in zip(*columns, strict=True):
        cells = (f"{1e3 * ours:,.2f} ms ({ours / theirs:,.1f}x)" for _, ours, _, theirs in rows)
        print(f"| {rows[0][0]} | {rows[0][2]} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", metavar="WxH", nargs="*", type=size_option, default=SIZES)
    main(parser.parse_args().sizes)
