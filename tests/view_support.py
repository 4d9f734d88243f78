"""Maps of each kind that the page shows, and a node that publishes whatever a test sets."""

import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import true_maps
from scipy.spatial.transform import Rotation

from jigsaw_node.simulate import Scene, lens_rays
from jigsaw_node.wire.publisher import Publisher


def with_errors(pixel_map):
    """Its expected error grows from nothing on the left to 2 degrees on the right."""
    shares = [(each.source_pixels()[:, 0] + 1) / each.source_size[0] for each in pixel_map.cameras]
    return replace(pixel_map, ray_errors_deg=np.float32(2 * np.concatenate(shares)))


def webcam():
    return with_errors(true_maps.with_stored_lenses(true_maps.simulated()))


def stereo(**options):
    return with_errors(true_maps.stereo(**options))


def unrelated_pair():
    """The left camera is calibrated, and the right one is not."""
    pair = true_maps.stereo()
    positions = pair.positions.copy()
    positions[pair.rows(1)] = np.nan
    lenses = {key: value for key, value in vars(pair).items() if key.startswith("lens_")}
    return true_maps.mapped(
        positions,
        pair.cameras,
        camera_related=np.array([True, False]),
        camera_states=("calibrated", "mapped"),
        **lenses | {"lens_models": ("pinhole", "")},
    )


def uncalibrated(state="mapped"):
    return true_maps.mapped(webcam().positions, webcam().cameras, state)


def skin(signals=200, dims=2, state="mapped"):
    rng = np.random.default_rng(0)
    positions = rng.random((signals, dims))
    positions[0] = np.nan
    return true_maps.mapped(positions, state=state, doubt=rng.random(signals))


def frames_for(pixel_map):
    return [
        Scene().photograph(lens_rays(each.working_size), Rotation.identity())
        if each.working_size
        else np.random.default_rng(0).normal(size=each.signals)
        for each in pixel_map.cameras
    ]


def status_for(pixel_map, **changes):
    states = pixel_map.camera_states or [pixel_map.state] * len(pixel_map.cameras)
    error = {"error_deg": pixel_map.error_deg} if pixel_map.error_deg else {}
    cameras = [
        {"name": each.name, "source": "moving", "dropped": 7 * index, "state": state, **error}
        for index, (each, state) in enumerate(zip(pixel_map.cameras, states, strict=True))
    ]
    status = {"state": pixel_map.state, "source": "moving", "advice": "keep going", "fps": 30.0}
    return status | {"frames": 1234, "progress": 0.8, "cameras": cameras} | error | changes


class ScriptedNode:
    """Each `start` is a new run on the same address."""

    def __init__(self, endpoint):
        self.endpoint, self.is_watched, self._thread = endpoint, False, None

    def start(self, pixel_map, **status):
        """With no map, its camera is silent."""
        self.stop()
        self.pixel_map = self.preview = None
        self.status = status_for(uncalibrated("learning"), source="absent")
        if pixel_map is not None:
            self.show(pixel_map, **status)
        self._is_running = True
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def show(self, pixel_map, **status):
        self.preview = {"frames": frames_for(pixel_map)}
        self.pixel_map, self.status = pixel_map, status_for(pixel_map, **status)

    def stop(self):
        self._is_running = False
        if self._thread is not None:
            self._thread.join()

    def _run(self):
        offered = None
        with closing(Publisher(self.endpoint)) as publisher:
            while self._is_running:
                if offered is not self.pixel_map:
                    publisher.offer_map(offered := self.pixel_map, 0.0)
                publisher.serve(0.1, hurry=True)
                publisher.send_status(self.status)
                if self.preview is not None:
                    publisher.send_preview(self.preview)
                self.is_watched = publisher.is_watched("preview")
