"""A gyroscope beside a camera, through `Calibrator`."""

import numpy as np
import pytest
from films import apart_deg, assert_true, feed, film
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator

CAMERA_FROM_IMU = Rotation.from_euler("XYZ", (90, -20, 130), degrees=True).as_matrix()
BIAS = np.array([0.02, -0.01, 0.03])


def learn_with_gyroscope(truth, delay_s=0.03, gain=1, felt=None):
    """The first 200 frames, each after the samples up to a little beyond it."""
    calibrator, gyro = Calibrator(), (felt or truth).gyro
    rates = gyro[:, 1:] @ CAMERA_FROM_IMU + np.random.default_rng(0).normal(
        BIAS, 0.003, (len(gyro), 3)
    )
    batches = np.split(np.arange(len(gyro)), np.searchsorted(gyro[:, 0], truth.stamps + 0.05))
    for frame, stamp, batch in zip(truth.cameras[0][:200], truth.stamps, batches, strict=False):
        for sample in batch:
            calibrator.update_imu(gyro[sample, 0] + delay_s, gain * rates[sample])
        calibrator.update(frame, stamp=stamp)
    calibrator.finish()
    return calibrator


def test_its_rotation_delay_and_bias_are_found():
    found = learn_with_gyroscope(film()).pixel_map()
    assert_true(found, film().rays, 0.1)
    assert apart_deg(found.imu_rotation, CAMERA_FROM_IMU) < 0.3
    assert found.imu_delay_s == pytest.approx(0.03, abs=0.001)
    assert found.imu_bias == pytest.approx(BIAS, abs=0.004)


def test_samples_that_all_come_before_the_first_frame_are_used():
    calibrator, truth = Calibrator(), film()
    for time, *rates in truth.gyro:
        calibrator.update_imu(time, rates @ CAMERA_FROM_IMU)
    feed(calibrator, truth.cameras[0][:100], stamps=truth.stamps).finish()
    assert apart_deg(calibrator.pixel_map().imu_rotation, CAMERA_FROM_IMU) < 0.3


@pytest.mark.parametrize(
    ("fault", "saying"),
    [({"gain": 180 / np.pi}, "degrees a second"), ({"delay_s": 1000}, "does not overlap")],
)
def test_a_fault_is_named_and_the_camera_is_calibrated_without_it(fault, saying):
    calibrator = learn_with_gyroscope(film(), **fault)
    assert saying in calibrator.report().advice and calibrator.pixel_map().imu_rotation is None
    assert_true(calibrator.pixel_map(), film().rays, 0.1)


def test_another_robots_gyroscope_is_not_believed():
    calibrator = learn_with_gyroscope(film(), felt=film(lens="barrel", seed=1))
    assert "does not turn as" in calibrator.report().advice
    assert calibrator.pixel_map().imu_rotation is None
