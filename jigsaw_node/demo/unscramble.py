"""A real node watches a generated scene through scrambled pixels, and a real subscriber listens."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from ..node import Node
from ..pixel_map import PixelMap
from ..scoring import ray_error_deg
from ..simulate import Scene, lens_rays, trajectory
from ..sources import Recording
from ..sources.playback import Playback
from ..view import pictures
from ..wire.subscriber import Subscriber

SIZE = (256, 256)  # The paper's 65,536 signals.
FPS = 60  # Twice a webcam's rate, and still slow enough to watch.
MIN_FRAMES = 600  # Filming goes on after this until the map is calibrated,
MAX_FRAMES = 1500  # but not so long that, with a first compile, the demo passes a minute.
PORTRAIT = Rotation.from_euler("X", 6, degrees=True)  # The pose of the picture that is kept.


class Demo:
    """Entering starts the node, at a private `endpoint` and with no checkpoints.

    `seed` chooses the scene, the motion and the scrambling.
    """

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._rays = lens_rays(SIZE)
        self._is_calibrated = threading.Event()
        self._stages: dict[str, PixelMap] = {}

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="jigsaw-"))
            self.endpoint = f"ipc://{folder}/node"
            camera = Playback(Recording.unstamped("the generated scene", self._film, fps=FPS))
            node = Node([camera], bind=self.endpoint, engine={"scramble": self._seed + 1})
            self._running = cleanup.enter_context(ThreadPoolExecutor(1, "node")).submit(node.run)
            cleanup.callback(node.stop)
            self._subscriber = cleanup.enter_context(Subscriber(self.endpoint))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def watch(self, on_status: Callable[[dict[str, Any]], None]) -> PixelMap:
        """Follow the node until the film has ended, and return its last map."""
        while True:
            if self._running.done():
                self._running.result()  # Raises whatever stopped it.
            with suppress(TimeoutError):
                on_status(status := self._subscriber.status(1))
                pixel_map = self._subscriber.latest(0)
                self._keep(pixel_map)
                if (
                    status["source"] == "ended"
                    and self._subscriber.envelope["seq"] == status["seq"]
                ):
                    return pixel_map

    def true_error_deg(self, pixel_map: PixelMap) -> float | None:
        """How far the map's rays are from the simulated lens, which the node never saw."""
        if pixel_map.rays is None:
            return None
        return ray_error_deg(pixel_map.rays, self._rays.reshape(-1, 3))

    def panels(self) -> list[tuple[np.ndarray, str]]:
        """The last frame as the engine got it, and as drawn through the map at each stage."""
        preview = self._subscriber.preview(10)
        panels = [
            (
                pictures.as_given(preview.seen),
                f"The input\n{self._rays[..., 0].size:,} scrambled pixels",
            )
        ]
        for pixel_map in self._stages.values():
            caption = f"After {pixel_map.frames:,} frames\n{pixel_map.state}"
            if (error_deg := self.true_error_deg(pixel_map)) is not None:
                caption += f", {error_deg:.2g}° from the truth"
            panels.append((pictures.through_map(pixel_map, preview.frames), caption))
        return panels

    def _keep(self, pixel_map: PixelMap) -> None:
        """The last map that was still learning, the first mapped one, and the newest."""
        if pixel_map.state == "calibrated":
            self._is_calibrated.set()
        if not pixel_map.valid.any() or pixel_map in self._stages.values():
            return
        is_first = pixel_map.state != "calibrated" and "mapped" not in self._stages
        self._stages[pixel_map.state if is_first else "newest"] = pixel_map

    def _film(self) -> Iterator[np.ndarray]:
        scene = Scene(self._seed)
        for count, frame in enumerate(
            scene.film(self._rays, trajectory(MAX_FRAMES, seed=self._seed))
        ):
            if count >= MIN_FRAMES and self._is_calibrated.is_set():
                break
            yield frame
        yield scene.photograph(self._rays, PORTRAIT)
