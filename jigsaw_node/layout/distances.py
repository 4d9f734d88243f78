"""From correlation to distance: the ab curve (equations 3 and 4), fitted to the dyads."""

from dataclasses import dataclass
from math import gamma, pi

import numpy as np

from ..numerics.kernels import kernel
from ..numerics.statistics import POLLED
from ..numerics.threads import over_rows
from .dyads import EMPTY, Dyads


@dataclass(frozen=True)
class AbCurve:
    """a = (-ln((mu - b) / (mu - v)) / lambda) ** exponent, with b = 1 - r.

    With an exponent of 1 this is equation 4. Over a few pixels b grows like distance squared, and
    the exponent comes out nearer a half. Lambda follows the scene, so each locator has its own.
    """

    mu: float
    v: float
    exponent: float

    @classmethod
    def fit(cls, r: np.ndarray, chance_r: float, dims: int) -> "AbCurve":
        """Fit to (N, K) correlations, given that the k-th nearest lies k ** (1 / dims) away."""
        b = np.sort(1 - r[:: max(len(r) // POLLED, 1)], 1)
        b = np.array([np.median(column[column < 1 - EMPTY]) for column in b.T if column.min() < 2])
        b = np.maximum(b, 0)
        mu = float(max(1 - chance_r, 1.05 * b.max(), 1e-6))
        expected = np.log(rank_distance(np.arange(len(b)), dims))
        best = (np.inf, cls(mu, 0, 0.5))
        for v in np.linspace(0, 0.6, 4) * b[0]:
            measured = np.log(cls(mu, v, 1).unscaled(b))
            slope = np.cov(measured, expected, bias=True)[0, 1] / (measured.var() + 1e-12)
            exponent = float(np.clip(slope, 0.3, 1.5))
            residual = np.var(expected - exponent * measured)
            best = min(best, (residual, cls(mu, float(v), exponent)), key=lambda pair: pair[0])
        return best[1]

    def unscaled(self, b: np.ndarray) -> np.ndarray:
        """Equation 4 for lambda = 1, kept finite at the noise floor and at the asymptote."""
        rise = np.maximum(b - self.v, 0.25 * np.abs(b) + 1e-6) / (self.mu - self.v)
        return (-np.log1p(-np.minimum(rise, 0.99))) ** self.exponent


def rank_distance(rank: np.ndarray, dims: int) -> np.ndarray:
    """How many spacings away the neighbour of a given rank (from 0) lies, among even signals."""
    return ((rank + 1.5) * gamma(dims / 2 + 1) / pi ** (dims / 2)) ** (1 / dims)


# A locator's own say in its lambda, beside the whole sensor's. Lambda follows the scene, but a
# locator's partners may also be far because it is on the rim.
OWN_SHARE = 0.4


def distances(dyads: Dyads, dims: int) -> tuple[np.ndarray, np.ndarray]:
    """Each dyad's distance a, in signal spacings, and its rank in its partner's row (K if absent).

    Rows must be sorted. The curve's answer is averaged with that of the ranks at both ends, which
    know nothing of small gaps but are not misled by one signal's noise.
    """
    width = dyads.r.shape[1]
    back: np.ndarray = np.empty(dyads.r.shape, np.uint8)
    over_rows(_rank_back, len(back), dyads.partner, back)
    by_rank = rank_distance(np.arange(2 * width) / 2, dims).astype(np.float32)
    a = AbCurve.fit(dyads.r, dyads.chance_r, dims).unscaled(1 - dyads.r).astype(np.float32)
    near = min(3 * dims, width)
    unit = a[:, :near].mean(1) / by_rank[: 2 * near : 2].mean()
    unit = unit**OWN_SHARE * np.median(unit) ** (1 - OWN_SHARE)
    a /= np.sqrt(unit[:, None] * unit[dyads.partner])
    return np.sqrt(a * by_rank[back + np.arange(width, dtype=np.uint8)]), back


@kernel
def _rank_back(start: int, stop: int, partner: np.ndarray, back: np.ndarray) -> None:
    """Write back[i, k] (uint8): where i stands in the row of partner[i, k], or K."""
    width = partner.shape[1]
    for i in range(start, stop):
        for k in range(width):
            j, ahead = np.uint32(partner[i, k]), np.int32(0)
            for place in range(width):
                ahead = max(ahead, np.int32((width - place) * (partner[j, place] == np.int32(i))))
            back[i, k] = width - ahead * (j != i)
