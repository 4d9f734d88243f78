"""Motors, and sensors that are no camera."""

from dataclasses import replace

import numpy as np
import pytest
from films import TINY, learn, touches, watch
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator
from jigsaw_node.scoring import neighbours_percent, shape_percent
from jigsaw_node.simulate import Scene, lens_rays


def test_motor_commands_land_on_the_pixels_that_they_look_at():
    rng, scene, rays = np.random.default_rng(0), Scene(0), lens_rays(TINY, 60)
    moves = Rotation.from_euler(
        "YX", [(p, t) for p in (-16, 0, 16) for t in (-12, 0, 12)], degrees=True
    )
    fovea, pose = TINY[0] * TINY[1] // 2 + TINY[0] // 2, Rotation.identity()
    calibrator = Calibrator(fovea=fovea, scramble=3)
    for command in rng.integers(9, size=500):
        pose = pose * moves[command]
        calibrator.update(scene.photograph(rays, pose), 10 * command)
    calibrator.finish()
    found, rays = calibrator.pixel_map(), rays.reshape(-1, 3)
    assert list(found.motor_ids) == list(range(0, 90, 10))
    targets = (moves.apply(rays[fovea]) @ rays.T).argmax(1)
    assert [found.command_for(int(target)) for target in targets] == list(found.motor_ids)
    spacing = np.linalg.norm(found.positions[fovea] - found.positions[fovea + 1])
    assert found.state == "mapped"  # Corners cannot be followed through such jumps.
    assert (
        np.linalg.norm(found.motor_positions - found.positions[targets], axis=1).max()
        < 1.5 * spacing
    )


@pytest.mark.parametrize(
    ("shape", "limit"), [((40,), 1), ((4, 3), 6), ((14, 9), 3), ((7, 6, 5), 4)]
)
def test_lines_sheets_and_solids_are_recovered(shape, limit):
    rng = np.random.default_rng(len(shape))
    points = rng.permutation(np.indices(shape).reshape(len(shape), -1).T.astype(float))
    found = learn(touches(points, 6000, 2.0, rng), dims=len(shape)).pixel_map()
    assert (found.state, found.rays) == ("mapped", None)
    assert found.valid.all()
    assert shape_percent(found.positions, points) < limit


def test_two_sparse_binary_patches_become_one_skin():
    rng = np.random.default_rng(0)
    points = np.indices((16, 10)).reshape(2, -1).T + rng.normal(0, 0.1, (160, 2))
    touched = touches(points, 6000, 2.0, rng) > 0.4
    found = learn(touched[:, :80], touched[:, 80:]).pixel_map()
    assert found.state == "mapped"
    assert found.camera_related.all()
    assert neighbours_percent(found.positions, points) > 95


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["fast", "paper"])
def test_unrelated_signals_are_never_called_a_map(seed, method):
    rng = np.random.default_rng(seed)
    noise = rng.normal(
        size=(int(rng.integers(20, 900)), int(rng.choice([1, 3, 6, 12, 16, 30, 200])))
    )
    calibrator = learn(noise.cumsum(0) if seed % 2 else noise, dims=1 + seed % 3, method=method)
    assert calibrator.pixel_map().state == "learning"


SKIN = np.indices((10, 8)).reshape(2, -1).T.astype(float)


def test_swapped_channels_are_named_and_then_placed_again():
    signals = touches(SKIN, 9000, 2.0, np.random.default_rng(0))
    order = np.arange(len(SKIN))
    order[[11, 66]] = 66, 11
    calibrator = Calibrator(signal_names=[f"taxel{k}" for k in range(len(SKIN))])
    before = watch(calibrator, signals[:3000])
    assert before[-1].state == "mapped" and not any("taxel" in x.advice for x in before)
    named = {x.advice for x in watch(calibrator, signals[3000:, order]) if "taxel" in x.advice}
    assert named and all(advice.endswith(": taxel11, taxel66") for advice in named)
    calibrator.finish()
    found = calibrator.pixel_map()
    assert found.state == "mapped" and found.valid.all()
    assert shape_percent(found.positions, SKIN[order]) < 3


def test_a_resumed_array_goes_on_improving():
    rng = np.random.default_rng(0)
    first = learn(touches(SKIN, 2000, 2.0, rng)).pixel_map()
    bent = first.positions + first.positions[:, ::-1] ** 2
    assert first.state == "mapped" and shape_percent(bent, SKIN) > 4
    resume = replace(first, positions=bent)
    found = learn(touches(SKIN, 6000, 2.0, rng), resume=resume).pixel_map()
    assert (found.state, found.epoch) == ("mapped", first.epoch)
    assert shape_percent(found.positions, SKIN) < 3


@pytest.mark.parametrize("method", ["fast", "paper"])
@pytest.mark.parametrize("reading", [np.nan, 3.0])
def test_signals_that_never_vary_are_not_placed(reading, method):
    found = learn(np.full((300, 20), reading), method=method).pixel_map()
    assert found.state == "learning"
    assert not found.valid.any()
