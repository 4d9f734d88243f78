"""A first layout from nothing."""

import numpy as np

from jigsaw_node.layout import discovery
from jigsaw_node.layout.history import History
from jigsaw_node.scoring import neighbours_percent
from jigsaw_node.simulate import record


def test_a_thin_sample_of_a_large_camera_is_laid_out_without_holes(monkeypatch):
    monkeypatch.setattr(discovery, "ANCHORS", 4000)
    monkeypatch.setattr(discovery, "LARGE", 15_000)
    footage = record((320, 320), 200, fov_deg=40)
    history = History(footage.cameras[0][0].reshape(-1, 3))
    for tick, frame in enumerate(footage.cameras[0]):
        history.add(frame.reshape(-1, 3), tick)
    scout = discovery.Scout(2, history.length, np.random.default_rng(0))
    found = scout.look(history.window(), thorough=True)
    assert neighbours_percent(found.positions, footage.positions[found.signals[:4000]]) > 90
