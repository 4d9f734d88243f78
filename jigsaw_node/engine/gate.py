"""Which frames are worth learning from."""

import numpy as np

from ..layout.history import ENOUGH_FRAMES
from ..numerics.statistics import POLLED

# A frame must differ from the last one taken by this share of the signals' usual variance.
# On a camera that is a shift of about half a pixel.
MIN_CHANGE = 0.02
# Before an 8-bit camera has moved, this share of its picture's contrast stands in for that.
CONTRAST_SHARE = 0.4
# A true change shows at both ends of a dyad; noise does not.
MIN_COHERENCE = 0.2
# More change than this is not a camera's noise.
GREAT_CHANGE = 0.15


class Gate:
    """Watches a sample of the signals. On a `dense` sensor it looks past changes of exposure."""

    def __init__(self, signals: int, dense: bool, rng: np.random.Generator) -> None:
        self.probes = np.sort(rng.permutation(signals)[:POLLED])
        self._followed: np.ndarray | None = None
        self._partners: np.ndarray | None = None
        self._last_beside: np.ndarray | None = None
        self._dense = dense
        self._last: np.ndarray | None = None
        self._mean = np.zeros(len(self.probes))
        self._variance = np.zeros(len(self.probes))
        self._previous = self._mean
        self._taken = 0

    def follow(self, partners: np.ndarray | None) -> None:
        """Use each signal's best partner, if known, to tell change from noise."""
        if partners is not self._followed:
            self._followed, self._last_beside = partners, None
            self._partners = None if partners is None or not self._dense else partners[self.probes]

    def admits(self, signals: np.ndarray) -> bool:
        """Whether this (signals, channels) frame says something new. If so it is remembered."""
        now = _brightness(signals, self.probes)
        previous, self._previous = self._previous, now
        if self._last is not None and not self._differs(signals, now, self._last, previous):
            return False
        self._last = now
        self._last_beside = None if self._partners is None else _brightness(signals, self._partners)
        self._taken += 1
        rate = 1 / min(self._taken, ENOUGH_FRAMES)
        step = _finite(now - self._mean)
        self._mean += rate * step
        self._variance = (1 - rate) * (self._variance + rate * step**2)
        return True

    def _differs(
        self, signals: np.ndarray, now: np.ndarray, last: np.ndarray, previous: np.ndarray
    ) -> bool:
        if not self._dense:
            change = _finite(now - np.where(np.isfinite(last), last, self._mean))
            usual = np.maximum(self._variance, 1e-3 * change**2) + 1e-300
            return bool((change**2 / usual).mean() > MIN_CHANGE)
        change, contrast = _unexplained(now, last)
        usual = max(self._variance.sum(), CONTRAST_SHARE * contrast * (signals.dtype == np.uint8))
        power = change @ change
        if power <= MIN_CHANGE * usual:
            return False
        if self._partners is None or self._last_beside is None:
            return True
        beside = _unexplained(_brightness(signals, self._partners), self._last_beside)[0]
        if change @ beside > MIN_COHERENCE * power:
            return True
        # Either noise, or the dyads are wrong now. Noise is small, or else all there is to see.
        sudden = _unexplained(now, previous)[0]
        return bool(power > GREAT_CHANGE * usual and sudden @ sudden < 0.9 * contrast)


def _unexplained(now: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, float]:
    """What no change of exposure to `earlier` accounts for in `now`, and the power of `now`."""
    if not np.isfinite(now @ earlier):
        known = np.isfinite(now + earlier)
        now, earlier = (
            np.where(known, x, x[known].sum() / max(known.sum(), 1)) for x in (now, earlier)
        )
    now, earlier = now - now.sum() / len(now), earlier - earlier.sum() / len(now)
    return now - earlier * ((now @ earlier) / (earlier @ earlier + 1e-300)), float(now @ now)


def _brightness(signals: np.ndarray, which: np.ndarray) -> np.ndarray:
    return np.take(signals, which, 0) @ np.full(signals.shape[1], 1 / signals.shape[1])


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
