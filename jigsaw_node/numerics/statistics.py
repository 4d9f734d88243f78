"""How much evidence counts as enough, for the whole engine; and quick order statistics."""

import numpy as np

# A chi-square beyond chance, or twice a log-likelihood ratio, at which an alternative is as likely
# as not, and at which it is believed.
SUSPECT, SIGNIFICANT = 8.0, 18.0
# A richer model soaks up noise even where it is wrong, so it must leave this many times less.
CLEARLY = 1.4
# A sample that gives a share to within a percent; and, where each item is costly, within three.
POLLED, SPOT_CHECKS = 4096, 256
# With fewer frames, corners or steps than this, nothing is estimated.
MIN_SAMPLES = 10
# A search is worth repeating on this many times the evidence.
GROWN = 1.5


def median(values: np.ndarray) -> float:
    """Of a short list, several times as fast as NumPy's. The upper one if there are two."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def quantile_where(values: np.ndarray, kept: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Each row's quantile among those `kept`, or infinity."""
    ordered = np.sort(np.where(kept, values, np.inf), 1)
    return ordered[np.arange(len(values)), (kept.sum(1) * share).astype(int)]
