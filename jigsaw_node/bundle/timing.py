"""How long passed between frames. Stamps may be missing or wrong, but motion is smooth."""

import numpy as np

# An interval is as stamped, or else one of these multiples of the usual.
MULTIPLES = np.arange(1, 6)
# What it costs to doubt a stamp, beside the log-likelihood of the motion's changes.
DOUBT = 1.5


def frame_intervals(stamps: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The (T - 1,) intervals, by Viterbi's algorithm, under which the corners' (T - 1, n, 2)
    `steps` change speed least."""
    stamped = np.diff(stamps)
    if len(stamped) < 2:
        return stamped
    options = np.column_stack([stamped, np.tile(np.median(stamped) * MULTIPLES, (len(stamped), 1))])
    some = steps[:, :: max(steps.shape[1] // 40, 1)]
    both = np.isfinite(some[1:, :, 0] + some[:-1, :, 0])
    before, after = (np.where(both[..., None], x, 0) for x in (some[:-1], some[1:]))
    aa, ab, bb = (
        np.einsum("tni,tni->t", one, other)[:, None, None] / np.maximum(both.sum(1), 1)[:, None, None]
        for one, other in ((before, before), (before, after), (after, after))
    )
    ratio = options[1:, None, :] / options[:-1, :, None]
    # The change of velocity over the velocity. Under a pixel a frame it is mostly noise.
    change = (aa * ratio - 2 * ab + bb / ratio) / (np.sqrt(aa * bb) + 1) + np.log(ratio) ** 2 / (aa + 1)
    usual = np.quantile(change[:, 0, 0], 0.3) + 0.01
    costs = 2 * np.log1p(change / (2 * usual))
    prior = DOUBT * np.append(0, np.sqrt(MULTIPLES))
    total, back = prior, np.empty((len(costs), len(prior)), int)
    for t, cost in enumerate(costs):
        through = total[:, None] + cost
        back[t], total = through.argmin(0), through.min(0) + prior
    chosen = [int(total.argmin())]
    for row in back[::-1]:
        chosen.append(row[chosen[-1]])
    return options[np.arange(len(options)), chosen[::-1]]


def median_where(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each row's median among those `kept`, or infinity."""
    ordered = np.sort(np.where(kept, values, np.inf), 1)
    return ordered[np.arange(len(values)), kept.sum(1) // 2]
