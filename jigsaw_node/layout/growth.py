"""From the layout of a sample to a sheet of all the signals."""

import numpy as np

from . import selection
from .discovery import Discovery
from .dyads import Dyads
from .embedding import LARGE, Embedding
from .history import Window
from .quality import soundness
from .samples import gather

# A first map less sound than this gains from a second pass.
POLISHED = 0.96


def grow(window: Window, found: Discovery, rng: np.random.Generator, polish: bool) -> Embedding:
    """Attach each signal that has no place to those that it resembles most, and let all settle."""
    count, dims = found.positions.shape
    order, large = selection.curve_order(found.positions), len(found.signals) > LARGE
    signals = np.append(found.signals[order], found.signals[count:])
    anchors = found.dyads.take(order)
    samples = gather(window, signals, found.recipe)
    positions = np.full((len(signals), dims), np.nan, np.float32)
    sheet = Embedding(
        signals, positions, Dyads.empty(samples, dims), found.recipe, rng, len(window)
    )
    sheet.positions[:count] = found.positions[order]
    sheet.dyads.partner[:count], sheet.dyads.r[:count] = anchors.partner, anchors.r
    spacing = sheet.spacing()
    selection.seek(sheet.dyads, samples, np.flatnonzero(~sheet.placed), sheet.placed, rng)
    if count == len(signals):
        sheet.attach(spacing)
        return sheet
    sheet.attach(spacing, layers=1)
    sheet.sort(samples)
    selection.search_nearby(sheet.dyads, samples, np.arange(len(signals)), sweeps=3 + large)
    del samples
    sheet.drop_silent()
    sheet.mend(spacing)
    # Attached locators crowd around the sample's, and the thinner that is the further they must go.
    sheet.descend(smoothing=8, steps=max(20, 2 * len(signals) // count))
    if polish and soundness(sheet.positions, sheet.dyads.partner) < POLISHED:
        sheet.review(window, afresh=True)
        sheet.descend()
    return sheet
