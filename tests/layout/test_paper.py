"""The printed processes, with no accelerator."""

import numpy as np
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator
from jigsaw_node.layout.history import History
from jigsaw_node.layout.paper import PaperEmbedding
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.scoring import neighbours_percent, shape_percent
from jigsaw_node.simulate import Scene, lens_rays, trajectory


def test_b_is_one_less_pearsons_r_over_all_blocks():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(4000, 3)) @ rng.normal(size=(3, 80))).astype(np.float32)
    history = History(values[0, :, None])
    embedding = PaperEmbedding(rng.normal(size=(80, 2)), 1e9, rng)
    first = embedding.partner.copy()
    for tick, frame in enumerate(values, 1):
        history.add(frame[:, None], tick)
        if tick % 1000 == 0:
            embedding.step(history.window(tick - 1000))
    kept = embedding.partner == first
    expected = 1 - np.take_along_axis(np.corrcoef(values.T), first, 1)
    assert 0.8 < kept.mean() < 1
    assert np.abs(embedding.b - expected)[kept].mean() < 0.02


def test_a_waved_camera_gets_a_usable_map_and_not_before_it_has_one():
    size = 46, 44
    truth = pixel_grid(size).reshape(-1, 2)
    poses = Rotation.from_euler("YXZ", trajectory(5000).as_euler("YXZ") * (1, 2, 3))
    calibrator = Calibrator(method="paper", scramble=1)
    for index, frame in enumerate(Scene().film(lens_rays(size, 45), poses)):
        calibrator.update(frame)
        if index == 600:
            assert calibrator.pixel_map().state == "learning"
    calibrator.finish()
    found = calibrator.pixel_map()
    assert found.state == "mapped"
    assert neighbours_percent(found.positions, truth) > 90
    assert shape_percent(found.positions, truth) < 8
