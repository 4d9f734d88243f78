"""Films, and what the engine learns from them. Each is made once, for all the tests."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import record

SIZE = (96, 72)  # A run costs in proportion to its corners, and so to its pixels.
TINY = (64, 48)  # For layouts that are learned from nothing, which cost far more.
PAIR_SIZE, BASELINE_M, DELAY_S = (160, 120), 0.2, 0.045


@cache
def film(frames=256, size=SIZE, **options):
    return record(size, frames, **options)


def tiny_film():
    return film(1200, TINY)


def pair_film(yaw_deg=2, start=0):
    """A stereo pair that is carried about. Its second camera stamps late."""
    mounts, offsets = ((0, 0, 0), (yaw_deg, -1, 1)), ((0, 0, 0), (BASELINE_M, 0, 0))
    options = {"mounts": mounts, "offsets": offsets, "delays_s": (0, DELAY_S)}
    return film(256, PAIR_SIZE, motion="walk", start=start, **options)


def zoomed_film():
    """What follows `film()`, through a lens that is 8% longer."""
    return film(384, start=256, zoom=1.08)


def bumped_films():
    """Cameras back to back, before and after the second is tilted by 8 degrees."""
    return (
        film(320, TINY, mounts=((0, 0, 0), (170, 0, 0))),
        film(512, TINY, mounts=((0, 0, 0), (170, 8, 0)), start=320),
    )


def feed(calibrator, *cameras, stamps=None):
    for index, frames in enumerate(zip(*cameras, strict=True)):
        calibrator.update(list(frames), stamp=None if stamps is None else stamps[index])
    return calibrator


def watch(calibrator, *cameras, stamps=None):
    """The report after each frame."""
    reports = []
    for index, frames in enumerate(zip(*cameras, strict=True)):
        calibrator.update(list(frames), stamp=None if stamps is None else stamps[index])
        reports.append(calibrator.report())
    return reports


def states(reports):
    return {report.state for report in reports}


def learn(*cameras, stamps=None, **options):
    calibrator = feed(Calibrator(**options), *cameras, stamps=stamps)
    calibrator.finish()
    return calibrator


@cache
def waved():
    """The finished calibrator of `film()`, to be read and not fed."""
    return learn(*film().cameras, stamps=film().stamps)


@cache
def pair_map():
    truth = pair_film()
    return learn(*truth.cameras, stamps=truth.stamps, baseline=BASELINE_M).pixel_map()


@cache
def unscrambled_map():
    return learn(tiny_film().cameras[0][:400], scramble=1).pixel_map()


def assert_true(found, rays, limit_deg):
    """Calibrated, within the limit, and within twice what it claims."""
    assert found.state == "calibrated", found.advice
    error_deg = ray_error_deg(found.rays, rays)
    assert error_deg < min(limit_deg, 2 * found.error_deg), f"{error_deg=}, {found.error_deg=}"


def apart_deg(one, other):
    """The angle between two rotation matrices."""
    return np.degrees(Rotation.from_matrix(one.T @ other).magnitude())


def touches(points, frames, reach, rng):
    """Signals at `points` under bumps that come and go at random."""
    centres = rng.uniform(points.min(0) - reach, points.max(0) + reach, (frames, points.shape[1]))
    bumps = np.exp(-((cdist(centres, points) / reach) ** 2))
    return bumps + rng.normal(0, 0.01, bumps.shape)
