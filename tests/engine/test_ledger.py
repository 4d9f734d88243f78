"""The rule by which a calibration is believed, on evidence that is made up."""

from dataclasses import replace

import numpy as np
import pytest

from jigsaw_node.bundle.camera_model import FOCAL, CameraModel
from jigsaw_node.bundle.priors import Prior
from jigsaw_node.bundle.solver import Gaussian, Rig
from jigsaw_node.engine.ledger import MAX_ENTRIES, Entry, Ledger, Standing

MODEL = CameraModel((160, 120))
LENS = MODEL.plain(42, 0.2)


def ledger_after(zooms, sigma=1e-3, ledger=None, start=0):
    """One entry a second, each of which knows every parameter to `sigma`."""
    rng = np.random.default_rng(start)
    probes = rng.uniform(-1, 1, (100, 2)) * MODEL.grid[:2]
    ledger = ledger or Ledger(Rig.single(MODEL, LENS), Prior.single(LENS), [probes])
    for stamp, zoom in enumerate(zooms, start):
        seen = LENS + rng.normal(0, sigma, MODEL.count)
        seen[FOCAL] += np.log(zoom)
        evidence = Gaussian(np.eye(MODEL.count), seen).scaled(sigma**-2)
        ledger = ledger.add(Entry(evidence, float(stamp), 0.01))
    return ledger


def zoom_of(ledger):
    return np.exp(ledger.rig.parameters[0, FOCAL] - LENS[FOCAL])


def test_a_lens_is_confirmed_only_by_footage_that_it_was_not_fitted_to():
    first = ledger_after([1.1])
    second = ledger_after([1.1], ledger=first, start=1)
    assert (first.standing, first.verified_at, len(first.entries)) == (Standing.CANDIDATE, None, 1)
    assert (second.standing, second.verified_at) == (Standing.CONFIRMED, 1)
    assert zoom_of(second) == pytest.approx(1.1, abs=0.003)


def test_footage_that_could_not_have_refuted_confirms_nothing():
    assert ledger_after([1, 1, 1], sigma=0.5).standing is Standing.CANDIDATE
    ledger = ledger_after([1.05] * 3, 0.5, ledger_after([1, 1]), start=2)
    assert (ledger.standing, ledger.verified_at) == (Standing.CONFIRMED, 1)
    assert zoom_of(ledger) == pytest.approx(1, abs=0.003)


def test_another_lens_refutes_and_is_then_confirmed_with_nothing_left_of_the_old():
    refuted = ledger_after([1] * 5 + [1.04])
    assert (refuted.standing, refuted.verified_at) == (Standing.REFUTED, None)
    mended = ledger_after([1.04] * 2, ledger=refuted, start=6)
    assert (mended.standing, mended.verified_at) == (Standing.CONFIRMED, 7)
    assert zoom_of(mended) == pytest.approx(1.04, abs=0.003)


def test_the_claim_widens_while_a_change_is_likely_but_not_yet_proved():
    steady = ledger_after([1] * 9)
    assert steady.suspected_at is None
    before = ledger_after([1] * 8)
    ledgers = [ledger_after([x], ledger=before, start=8) for x in np.arange(1.001, 1.03, 0.001)]
    doubted = [ledger for ledger in ledgers if ledger.standing is Standing.CONFIRMED][-1]
    assert ledgers[-1].standing is Standing.REFUTED
    assert doubted.suspected_at == 7 and doubted.error_deg > 2 * steady.error_deg


def test_an_entry_can_be_tried_or_taken_back():
    ledger = ledger_after([1] * 5)
    same, other = (ledger_after([zoom], start=5).entries[0] for zoom in (1, 1.04))
    assert ledger.is_doubted_by(other) and not ledger.is_doubted_by(same)
    assert not ledger.without(-1).is_doubted_by(other)
    assert [entry.stamp for entry in ledger.without(2).entries] == [0, 1, 2]


def test_the_evidence_is_taken_up_again_after_one_stray_entry():
    ledger = ledger_after([1] * 5 + [1.04, 1])
    assert (ledger.standing, ledger.verified_at) == (Standing.CONFIRMED, 6)
    assert [entry.stamp for entry in ledger.entries] == [0, 1, 2, 3, 4, 6]


def test_evidence_accumulates_in_bounded_memory_with_no_false_alarm():
    short, long = (ledger_after([1] * count, 3e-3) for count in (4, 5 * MAX_ENTRIES))
    assert (long.standing, long.restarts, len(long.entries)) == (Standing.CONFIRMED, 0, MAX_ENTRIES)
    assert long.bias_deg < long.error_deg < 0.7 * short.error_deg
    information = sum(entry.evidence.information[FOCAL, FOCAL] for entry in long.entries)
    assert information == pytest.approx(5 * MAX_ENTRIES / 3e-3**2)


def test_a_revised_entry_takes_the_place_of_those_on_its_footage():
    ledger = ledger_after([1] * 6)
    revised = ledger.revised(ledger_after([1], start=3).entries[0], start=1)
    assert [entry.stamp for entry in revised.entries] == [0, 1, 3, 4, 5]


def test_the_claim_covers_a_spread_that_the_dispersion_has_not_seen():
    ledger = ledger_after([1] * 4)
    for stamp, zoom in enumerate([1.004, 0.996] * 2):
        ledger = ledger.revised(ledger_after([zoom], start=stamp).entries[0], stamp - 1)
    spread_deg = 0.004 * ledger.sensitivity.spread_deg
    assert ledger.dispersion == ledger_after([1] * 4).dispersion
    assert spread_deg / 3 < ledger.error_deg < 2 * spread_deg


def test_short_tracks_claim_less():
    ledger = ledger_after([1] * 4)
    short = replace(ledger, entries=tuple(x._replace(track_length=3) for x in ledger.entries))
    assert short.error_deg > 2 * ledger.error_deg and short.standing is Standing.CONFIRMED


def test_entries_that_disagree_more_than_they_claim_widen_the_error():
    steady, wavering = (ledger_after([1 + x, 1 - x] * 5) for x in (0, 0.003))
    assert wavering.restarts == 0 and wavering.dispersion > 1.5 * steady.dispersion
    assert wavering.error_deg > steady.error_deg
