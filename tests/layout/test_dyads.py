"""Processes 1 and 3 against plain NumPy."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from scipy.ndimage import gaussian_filter1d
from scipy.stats import rankdata

from jigsaw_node.layout import selection
from jigsaw_node.layout.dyads import DYADS, Dyads, correlate
from jigsaw_node.layout.history import History
from jigsaw_node.layout.samples import Recipe, channel_gains, gather

ROUNDING = 0.006  # Samples are held in eight bits.


def remembered(frames, **options):
    frames = frames.reshape(*frames.shape[:2], -1)
    history = History(frames[0], **options)
    for tick, frame in enumerate(frames):
        history.add(frame, tick)
    return history


def plain(half_life=1e9):
    return Recipe(np.ones(1), False, half_life)


def all_pairs(samples):
    return correlate(
        samples, np.arange(len(samples.scale))[None], who=np.arange(len(samples.scale))
    )


def decayed_pearson(frames, half_life):
    weights = 0.5 ** (np.arange(len(frames))[::-1] / half_life)
    covariance = np.cov(frames.T.astype(float), aweights=weights)
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def ring_of_signals(rng, frames, signals, width=2.0):
    return gaussian_filter1d(rng.normal(size=(frames, signals)), width, axis=1, mode="wrap")


@pytest.mark.parametrize("seed", range(6))
def test_rows_give_the_decayed_pearson_correlation(seed):
    rng = np.random.default_rng(seed)
    count, half_life = int(rng.integers(70, 300)), rng.uniform(40, 200)
    frames = ring_of_signals(rng, count, int(rng.integers(12, 600)))
    frames = frames * rng.uniform(0.1, 9, frames.shape[1]) + rng.normal(0, 30, frames.shape[1])
    if seed % 2:
        frames = (frames * 2 + 128).clip(0, 255).astype(np.uint8)
    order = rng.permutation(np.flatnonzero(frames.std(0) > 0))
    samples = gather(remembered(frames).window(), order, plain(half_life))
    assert (
        np.abs(all_pairs(samples) - decayed_pearson(frames[:, order], half_life)).max() < ROUNDING
    )


@pytest.mark.parametrize("seed", range(4))
def test_folding_blocks_equals_one_pass_over_all_frames(seed):
    rng = np.random.default_rng(seed)
    drift = np.linspace(0, 1, 400)[:, None] * rng.normal(size=50)
    frames, half_life = ring_of_signals(rng, 400, 50) + drift, rng.uniform(50, 300)
    history, everyone = remembered(frames), np.arange(50)
    first = gather(history.window(0, 80), everyone, plain(half_life))
    dyads = Dyads.empty(first, DYADS)
    dyads.partner[:] = (everyone[:, None] + rng.integers(1, 50, dyads.partner.shape)) % 50
    dyads.r = correlate(first, dyads.partner)
    for start in range(80, 400, 64):
        block = gather(history.window(start, start + 64), everyone, plain(half_life))
        dyads.fold(block, 0.5 ** (64 / half_life))
    expected = np.take_along_axis(decayed_pearson(frames, half_life), dyads.partner, 1)
    assert np.abs(dyads.r - expected).max() < ROUNDING


@pytest.mark.parametrize("seed", range(3))
def test_reordered_samples_are_those_of_the_new_order(seed):
    rng = np.random.default_rng(seed)
    window, order = remembered(ring_of_signals(rng, 70, 300)).window(), rng.permutation(300)
    samples, expected = (gather(window, signals, plain()) for signals in (np.arange(300), order))
    samples.reorder(order)
    for part in ("rows", "scale", "mean", "power"):
        assert np.array_equal(getattr(samples, part), getattr(expected, part))


def test_neighbours_that_found_only_each_other_are_led_to_the_rest():
    rng, group = np.random.default_rng(0), np.arange(500, 506)
    samples = gather(
        remembered(ring_of_signals(rng, 300, 2500, 25)).window(), np.arange(2500), plain()
    )
    dyads, everyone = Dyads.empty(samples, DYADS), np.arange(2500)
    visible = (abs(everyone - 503) > 60) | np.isin(everyone, group)
    selection.search_nearby(dyads, samples, everyone, sweeps=3)
    dyads.partner[group] = group[:, None]
    dyads.search(replace(samples, scale=samples.scale * visible), group, np.r_[group, 560:580])
    lost = everyone[dyads.misfit(everyone) > selection.MISFIT]
    assert set(group) <= set(lost)
    selection.seek(dyads, samples, lost, np.ones(2500, bool), rng)
    assert np.abs(dyads.partner[group] - group[:, None]).max() < 20


def test_ranked_samples_ignore_exposure():
    rng = np.random.default_rng(0)
    light = (ring_of_signals(rng, 120, 500) * 60 + 110).clip(20, 200)
    exposed = (light * rng.uniform(0.5, 1.25, (120, 1))).astype(np.uint8)
    samples = gather(remembered(exposed).window(), np.arange(500), Recipe(np.ones(1), True, 1e9))
    assert np.abs(all_pairs(samples) - np.corrcoef(rankdata(light, axis=1).T)).max() < 0.03


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_missing_value_spoils_only_its_own_sample(bad):
    frames = ring_of_signals(np.random.default_rng(0), 300, 20)
    expected = np.corrcoef(frames.T)
    frames[[0, 17], 3], frames[:, 5], frames[:, 6] = bad, bad, 0.1
    samples = gather(remembered(frames).window(), np.arange(20), plain())
    assert list(np.flatnonzero(samples.scale == 0)) == [5, 6]
    assert np.abs(all_pairs(samples) - expected)[np.ix_(*[samples.scale > 0] * 2)].max() < 0.04


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_unit_of_the_signals_does_not_matter(scale):
    frames = ring_of_signals(np.random.default_rng(0), 100, 20)
    samples = gather(remembered(frames * scale).window(), np.arange(20), plain())
    assert np.abs(all_pairs(samples) - np.corrcoef(frames.T)).max() < ROUNDING


def test_a_noisy_tint_counts_for_less_than_a_clean_one():
    rng = np.random.default_rng(0)
    green, tint = (ring_of_signals(rng, 200, 400, 6) for _ in range(2))
    frames = np.stack([green + tint, green, green + rng.normal(0, 0.3, green.shape)], -1)
    gains = channel_gains(remembered(frames).window(), False, rng)
    assert gains[1] > 3 * gains[2]


def test_the_history_keeps_the_latest_frames_only():
    frames = np.arange(250, dtype=np.uint8)[:, None].repeat(8, 1)
    window = remembered(frames, max_frames=100).window()
    assert (
        list(window.history.brightness[window.slots, 0])
        == list(window.ticks)
        == list(range(150, 250))
    )


def test_a_window_outlives_the_frames_that_overtake_it():
    history = remembered(np.zeros((100, 8)), max_frames=100)
    window = history.window()
    for tick in range(100, 140):
        history.add(np.zeros((8, 1)), tick)
    assert list(window.ticks) == list(range(100))
    assert list(history.window().ticks) == list(range(40, 140))


@pytest.mark.parametrize("seed", range(2))
def test_the_search_finds_nearly_every_best_partner(seed):
    rng = np.random.default_rng(seed)
    frames = ring_of_signals(rng, 200, 2500, 25)
    samples = gather(remembered(frames).window(), rng.permutation(2500), plain())
    dyads = selection.discover(samples, 2, rng)
    exact = all_pairs(samples) - 3 * np.eye(2500)
    best = np.argsort(-exact, 1)[:, :10]
    assert (dyads.partner[:, :12, None] == best[:, None]).any(1).mean() > 0.98
    assert np.allclose(dyads.r, np.take_along_axis(exact, dyads.partner, 1), atol=1e-5)
    assert (np.diff(dyads.r, axis=1) <= 0).all()
    assert (np.diff(np.sort(dyads.partner, 1), axis=1) > 0).all()


PRODUCTS = """
import numpy as np
from jigsaw_node.layout.dyads import correlate
from jigsaw_node.numerics.products import empty_rows
from jigsaw_node.numerics.rows import Samples

rng = np.random.default_rng(0)
for length, partners in [(64, 1), (192, 9), (512, 24), (1024, 7)]:
    rows, partner = empty_rows(40, length), rng.integers(40, size=(40, partners))
    rows[:] = rng.integers(-127, 128, rows.shape)
    rows[:2] = [[127], [-127]]
    found = correlate(Samples(rows, np.ones(40, np.float32), None, None, None), partner)
    assert np.array_equal(found, np.einsum("is,iks->ik", rows.astype(int), rows[partner]))
"""


@pytest.mark.parametrize("without", [(), ("avx512",), ("avx512", "avxvnni")])
def test_products_are_exact_whatever_the_processor_lacks(without, tmp_path):
    features = get_host_cpu_features().items()
    kept = ",".join("-+"[on and not name.startswith(without)] + name for name, on in features)
    settings = {"NUMBA_CPU_FEATURES": kept, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", PRODUCTS], env=os.environ | settings, check=True)
