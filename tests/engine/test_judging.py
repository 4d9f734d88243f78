"""What one block may do to a ledger."""

from dataclasses import replace

import numpy as np
import pytest
from true_tracks import RIG, true_segment

from jigsaw_node.bundle import fitting
from jigsaw_node.bundle.camera_model import FOCAL
from jigsaw_node.bundle.priors import Prior
from jigsaw_node.bundle.steadiness import zooms
from jigsaw_node.engine.judging import entry_of, judge_afresh
from jigsaw_node.engine.ledger import Ledger, Standing


def block(motion, seed=0, rig=RIG):
    segment = true_segment(motion, seed, rig)
    return fitting.fit_through(segment.times, segment.seen, rig)


@pytest.mark.parametrize(("motion", "standing"), [("walk", "REFUTED"), ("slide", "CONFIRMED")])
def test_a_longer_lens_refutes_only_if_the_block_turns_through_the_known_one(
    monkeypatch, motion, standing
):
    probes = np.random.default_rng(0).uniform(-0.5, 0.5, (100, 2))
    ledger = Ledger(RIG, Prior.single(RIG.parameters[0]), [probes])
    for stamp in range(3):
        ledger = ledger.add(entry_of(RIG, block("walk", stamp))._replace(stamp=stamp - 3.0))
    longer = replace(RIG, parameters=RIG.parameters + 0.3 * np.eye(RIG.parameters.size)[FOCAL])
    own, given = block("walk", rig=longer), true_segment(motion, rig=longer)
    monkeypatch.setattr(fitting, "fit_afresh", lambda *_: (longer, own))
    assert judge_afresh(ledger, given.times, given.seen)[1].standing is Standing[standing]


@pytest.mark.parametrize("depth", [0, 0.02])
def test_a_zoom_is_told_even_through_a_wrong_lens(depth):
    given = true_segment("pan")
    rows = given.seen.rows.copy()
    rows[:, :2] *= 1 + depth * np.sin(given.seen.keyframes[:, None])
    fit = fitting.fit_through(given.times, given.seen._replace(rows=rows), RIG)
    wrong = replace(RIG, parameters=RIG.parameters - 0.4 * np.eye(RIG.parameters.size)[FOCAL])
    assert zooms(fit, wrong, Prior.single(RIG.parameters[0])) == (depth > 0)
