"""Films and shortcuts for the tests of the whole engine."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from jigsaw_node import Calibrator
from jigsaw_node.simulate import record

SIZE = (64, 48)


@cache
def film(frames=400, size=SIZE, **options):
    return record(size, frames, **options)


def feed(calibrator, *cameras):
    for frames in zip(*cameras, strict=True):
        calibrator.update(list(frames))
    return calibrator


def learn(*cameras, **options):
    calibrator = feed(Calibrator(**options), *cameras)
    calibrator.finish()
    return calibrator


@cache
def calibrated_map():
    return learn(film(1200).cameras[0][:400], scramble=1).pixel_map()


def touches(points, frames, reach, rng):
    """Signals at `points` under bumps that come and go at random."""
    centres = rng.uniform(points.min(0) - reach, points.max(0) + reach, (frames, points.shape[1]))
    return np.exp(-((cdist(centres, points) / reach) ** 2)) + rng.normal(
        0, 0.01, (frames, len(points))
    )
