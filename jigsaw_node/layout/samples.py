"""Choose and weigh the samples of a window of frames on which signals are correlated."""

from dataclasses import dataclass

import numpy as np

from ..numerics.rows import Samples, gather_rows
from ..numerics.statistics import POLLED
from .history import Window

# Samples of brightness for each signal of a large camera.
CAMERA_SAMPLES = 340
# Smaller sensors can afford more.
TOTAL_SAMPLES = 42_000_000
# Shares of the usual variance. With less than the first a pixel is dead or masked: what little it
# shows is a codec's echo. With less than the second, a signal has seen nothing lately but noise.
FAINT, QUIET = 0.004, 0.15


@dataclass(frozen=True)
class Recipe:
    """How frames become samples.

    Attributes:
        gains: The weight of brightness and of each tint.
        ranked: Whether each value gives way to its rank within its frame (8-bit frames only).
            That cancels exposure and lets dull regions count, but needs signals of equal gain.
        half_life: Frames in which a sample's weight halves.
    """

    gains: np.ndarray
    ranked: bool
    half_life: float


def gather(window: Window, signals: np.ndarray, recipe: Recipe) -> Samples:
    """Rows for `signals`, in that order."""
    history = window.history
    channels = window.channels(max(CAMERA_SAMPLES, TOTAL_SAMPLES // len(signals)))
    stands_for = len(window) / len(channels[0][1])
    weights = [0.5 ** (ages / recipe.half_life) * stands_for for *_, ages in channels]
    slots = np.concatenate([slots for _, slots, _ in channels])
    tables = None
    if recipe.ranked:
        tables = np.vstack([_rank_tables(ring, slots) for ring, slots, _ in channels])
    samples = gather_rows(
        history.brightness, history.tint, slots, tables, weights, recipe.gains, signals
    )
    if history.dense and history.dtype == np.uint8:
        samples.scale[samples.power < FAINT * np.percentile(samples.power[::8], 75)] = 0
    return samples


def _rank_tables(ring: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(slots, 256) float32: each level's rank within each frame."""
    polled = np.linspace(0, ring.shape[1] - 1, POLLED).astype(int)
    counts = np.array(
        [np.bincount(ring[slot].take(polled), minlength=256) for slot in slots]
    ).reshape(-1, 256)
    return ((counts.cumsum(1) - counts / 2) * (255 / POLLED)).astype(np.float32)


def channel_gains(window: Window, ranked: bool, rng: np.random.Generator) -> np.ndarray:
    """Weigh each channel by how closely signals that agree in brightness agree in it too."""
    history = window.history
    if not history.tints:
        return np.ones(1)
    signals = np.sort(rng.permutation(history.brightness.shape[1])[:POLLED])
    channels = []
    for ring, slots, _ in window.channels(CAMERA_SAMPLES):
        values = ring[np.ix_(slots, signals)]
        if ranked:
            values = np.take_along_axis(_rank_tables(ring, slots), values, 1)
        values = np.nan_to_num(values.astype(np.float32), False, 0, 0, 0)
        channels.append(values - values.sum(0) / max(len(values), 1))
    unit = channels[0] / (np.linalg.norm(channels[0], axis=0) + 1e-30)
    asked = np.arange(0, len(signals), max(len(signals) // 256, 1))
    r = unit[:, asked].T @ unit
    r[np.arange(len(asked)), asked] = -1
    partner = r.argmax(1)
    residual = np.array([np.median(((c[:, asked] - c[:, partner]) ** 2).mean(0)) for c in channels])
    variance = np.array([(c**2).mean() for c in channels])
    gains = np.sqrt((residual[0] + 1e-30) / (residual + 1e-30))
    # Compressed video holds a tint constant over whole blocks, so none may outweigh brightness.
    return np.minimum(gains, np.sqrt((variance[0] + 1e-30) / (variance + 1e-30)))
