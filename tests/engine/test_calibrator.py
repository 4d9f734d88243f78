"""What `Calibrator` refuses, and its background solver."""

import threading

import numpy as np
import pytest
from films import feed, film, tiny_film
from node_support import PATIENCE_S, until

from jigsaw_node import Calibrator, InputError
from jigsaw_node.engine.unordered import UnorderedSensor
from jigsaw_node.layout.history import History
from jigsaw_node.scoring import ray_error_deg


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dims": 0}, "dims"),
        ({"half_life": float("nan")}, "half-life"),
        ({"method": "slow"}, "method"),
        ({"fovea": 20}, "fovea"),
        ({"start_from": "grid"}, "not an image"),
        ({"start_from": np.zeros((5, 2))}, "shape"),
        ({"start_from": np.zeros((20, 2))}, "distinct"),
        ({"signal_names": ["one"]}, "names"),
        ({"baseline": -1}, "baseline"),
        ({"baseline": 0.1}, "two cameras"),
        ({"mask": np.ones((4, 5))}, "mask"),
        ({"size": (4, 4)}, "list of signals"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Calibrator(**options).update(np.zeros(20))


@pytest.mark.parametrize(
    ("seconds", "gyro"), [(0, [1, 2]), (np.nan, [0, 0, 0]), (0, [0, np.inf, 0])]
)
def test_a_bad_imu_sample_is_refused(seconds, gyro):
    with pytest.raises(InputError, match="three rates"):
        Calibrator().update_imu(seconds, gyro)


@pytest.mark.parametrize("scramble", [None, 1])
def test_the_background_solver_works_while_frames_go_on(scramble):
    truth = tiny_film() if scramble else film()
    calibrator = feed(Calibrator(background=True, scramble=scramble), truth.cameras[0][:400])
    until(lambda: calibrator.report().state != "learning")
    calibrator.finish()
    calibrator.close()
    assert calibrator.pixel_map().state == "calibrated"
    assert ray_error_deg(calibrator.pixel_map().rays, truth.rays) < 0.2


def test_the_frames_that_a_slow_solve_reads_are_not_overwritten(monkeypatch):
    histories, reading, done = [], threading.Event(), threading.Event()
    add = History.add

    def noted(history, *arguments):
        histories.append(history)
        add(history, *arguments)

    def slow(*_):
        reading.set()
        done.wait(PATIENCE_S)

    monkeypatch.setattr(History, "add", noted)
    monkeypatch.setattr(UnorderedSensor, "work", slow)
    frames, calibrator = (
        tiny_film().cameras[0],
        Calibrator(background=True, scramble=1, half_life=32),
    )
    feed(calibrator, frames[:300])
    assert reading.wait(PATIENCE_S)
    history, window = histories[0], histories[0].window()
    before = history.brightness[window.slots].copy()
    feed(calibrator, frames[300:])
    after = history.brightness[window.slots].copy()
    done.set()
    calibrator.close()
    assert len(window) > 100 and history.slots < 900
    assert np.array_equal(before, after)
