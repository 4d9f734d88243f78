"""A small array whose connectors are swapped."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jigsaw_node.layout.discovery import Scout
from jigsaw_node.layout.growth import grow
from jigsaw_node.layout.history import History
from jigsaw_node.layout.rewiring import swapped
from jigsaw_node.numerics.geometry import pixel_grid

POINTS = pixel_grid((12, 10)).reshape(-1, 2)
CHANGE = 3200


def strokes(frames, rng):
    """A finger that wanders over the skin."""
    steps = np.repeat(rng.normal(0, 0.3, (frames // 8, 2)), 8, 0).cumsum(0)
    centres = np.abs(steps % (2 * POINTS.max(0)) - POINTS.max(0))
    return np.exp(-((cdist(centres, POINTS) / 2) ** 2)) + rng.normal(0, 0.01, (frames, len(POINTS)))


def watched(values):
    """What is found at the end, by a map of the frames before the change."""
    history, rng = History(values[0, :, None]), np.random.default_rng(0)
    for tick, frame in enumerate(values):
        history.add(frame[:, None], tick)
    early = history.window(0, CHANGE)
    embedding = grow(early, Scout(2, history.length, rng).look(early, True), rng, True)
    return swapped(embedding, history.window())


@pytest.mark.parametrize(
    ("one", "other"),
    [([14], [93]), ([13, 14, 15, 25, 26, 27, 37, 38, 39], [80, 81, 82, 92, 93, 94, 104, 105, 106])],
)
def test_swapped_channels_are_named(one, other):
    values = strokes(2 * CHANGE, np.random.default_rng(1))
    values[CHANGE:, one + other] = values[CHANGE:, other + one]
    found = watched(values)
    assert list(found.signals) == one + other
    assert abs(found.since - CHANGE) < 300


@pytest.mark.parametrize("event", ["nothing", "a long press", "another gain", "rest"])
def test_other_events_raise_no_alarm(event):
    rng = np.random.default_rng(2)
    values = strokes(2 * CHANGE, rng)
    if event == "a long press":
        values[-300:] += np.outer(1 + np.sin(np.arange(300)), cdist([[5, 5]], POINTS)[0] < 1.5)
    elif event == "another gain":
        values[CHANGE:, :30] = 1.5 * values[CHANGE:, :30] + 3
    elif event == "rest":
        values[CHANGE:] = rng.normal(0, 0.01, values[CHANGE:].shape)
    assert watched(values) is None
