"""A real node calibrates a simulated camera, and a real subscriber listens."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..node.loop import Node
from ..pixel_map import PixelMap
from ..scoring import ray_error_deg
from ..simulate import Movement, Scene, lens_rays
from ..simulate.movement import MotionKind
from ..simulate.optics import LensKind
from ..simulate.scene import HALL_M
from ..sources import Recording
from ..sources.playback import Playback
from ..view import pictures
from ..wire.subscriber import Preview, Subscriber

SPEED = 2  # Times faster than life, and still slow enough to watch.
MAX_FRAMES = 1500


@dataclass(frozen=True)
class Act:
    """One camera and its motion. Filming goes on after `frames` until it is calibrated."""

    title: str
    lens: LensKind
    fov_deg: float
    motion: MotionKind
    size: tuple[int, int] = (320, 240)
    frames: int = 400
    is_scrambled: bool = False

    @property
    def rays(self) -> np.ndarray:
        return lens_rays(self.size, self.fov_deg, self.lens)


ACTS = {
    "walk": Act("A wide lens on a walk", "barrel", 90, "walk"),
    "drive": Act("A fisheye on a car", "fisheye", 130, "drive"),
    "unscramble": Act(
        "Scrambled pixels in a waving hand", "pinhole", 70, "wave", (256, 192), 600, True
    ),
}


@dataclass(frozen=True)
class Outcome:
    """`true_error_deg` is against the simulated lens, which the node never saw."""

    pixel_map: PixelMap
    true_error_deg: float | None
    before: np.ndarray
    after: np.ndarray


@contextmanager
def perform(
    act: Act, seed: int, endpoint: str, on_status: Callable[[dict[str, Any]], None]
) -> Iterator[Outcome]:
    """Entering runs a node to the film's end, with no checkpoints. It serves until the exit.

    `seed` chooses the scene, the motion and the scrambling.
    """
    is_calibrated = threading.Event()
    name = f"the film of {act.title.lower()}"
    film = Recording.unstamped(name, lambda: _film(act, seed, is_calibrated))
    engine = {"scramble": seed + 1} if act.is_scrambled else {}
    node = Node([Playback(film, SPEED)], bind=endpoint, engine=engine)
    with ThreadPoolExecutor(1, "node") as pool:
        try:
            with Subscriber(endpoint) as subscriber:
                for status in _statuses(subscriber, pool.submit(node.run)):
                    on_status(status)
                    if status["state"] == "calibrated":
                        is_calibrated.set()
                    else:
                        is_calibrated.clear()
                outcome = _outcome(act, subscriber.latest(0), subscriber.preview(10))
            yield outcome
        finally:
            node.stop()


def _outcome(act: Act, pixel_map: PixelMap, preview: Preview) -> Outcome:
    rays, corners = pixel_map.rays, () if act.is_scrambled else preview.corners
    return Outcome(
        pixel_map,
        None if rays is None else ray_error_deg(rays, act.rays.reshape(-1, 3)),
        pictures.as_given(preview.seen, pixel_map.cameras, corners),
        pictures.through_map(pixel_map, preview.frames),
    )


def _statuses(subscriber: Subscriber, running: Future[None]) -> Iterator[dict[str, Any]]:
    """Until the film has ended, and its last map has arrived."""
    while True:
        if running.done():
            running.result()  # Raises whatever stopped it.
        with suppress(TimeoutError):
            yield (status := subscriber.status(1))
            subscriber.latest(0)
            if status["source"] == "ended" and subscriber.envelope["seq"] == status["seq"]:
                return


def _film(act: Act, seed: int, is_calibrated: threading.Event) -> Iterator[np.ndarray]:
    movement, times = Movement(act.motion, seed), np.arange(MAX_FRAMES)
    positions = movement.positions(times) if movement.travels else None
    poses = movement.rotations(times)
    film = Scene(seed).film(act.rays, poses, positions=positions, walls_m=HALL_M)
    # The last frame is the one that is kept, so it should be about level.
    level = np.flatnonzero(poses.as_matrix()[:, 1, 1] > np.cos(np.radians(8)))
    for count, frame in enumerate(film):
        yield frame
        is_enough = count >= act.frames and is_calibrated.is_set()
        if count in (level if is_enough else level[-1:]):
            return
