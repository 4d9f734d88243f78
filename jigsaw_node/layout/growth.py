"""From the layout of a sample to an embedding of all the signals."""

import numpy as np

from . import selection
from .discovery import Discovery
from .dyads import Dyads
from .embedding import LARGE, Embedding
from .history import Window
from .samples import gather


def grow(window: Window, found: Discovery, rng: np.random.Generator, polish: bool) -> Embedding:
    """Attach each unplaced signal to those that it resembles most, and let all settle. To
    `polish` is to search and descend once more."""
    count, dims = found.positions.shape
    order, large = selection.curve_order(found.positions), len(found.signals) > LARGE
    signals = np.append(found.signals[order], found.signals[count:])
    anchors = found.dyads.take(order)
    samples = gather(window, signals, found.recipe)
    positions = np.full((len(signals), dims), np.nan, np.float32)
    embedding = Embedding(
        signals, positions, Dyads.empty(samples, anchors.r.shape[1]), found.recipe, rng, len(window)
    )
    embedding.positions[:count] = found.positions[order]
    embedding.dyads.partner[:count], embedding.dyads.r[:count] = anchors.partner, anchors.r
    spacing = embedding.spacing()
    selection.seek(
        embedding.dyads, samples, np.flatnonzero(~embedding.placed), embedding.placed, rng
    )
    if not found.is_sample:
        embedding.attach(spacing)
        return embedding
    embedding.attach(spacing, layers=1)
    embedding.sort(samples)
    selection.search_nearby(embedding.dyads, samples, np.arange(len(signals)), sweeps=3 + large)
    del samples
    embedding.drop_silent()
    embedding.mend(spacing)
    # Attached locators crowd around the sample's, and the thinner that is the further they must go.
    embedding.descend(smoothing=8, steps=max(20, 2 * len(signals) // count))
    if polish:
        embedding.review(window, afresh=True)
        embedding.descend()
    return embedding
