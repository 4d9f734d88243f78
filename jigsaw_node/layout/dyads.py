"""Processes 1 and 3: keep each dyad's decayed correlation, and trade weak dyads for better ones."""

from dataclasses import dataclass

import numpy as np

from ..numerics.kernels import helper, kernel
from ..numerics.products import products
from ..numerics.rows import Samples
from ..numerics.threads import over_rows
from .history import DENSE_SIGNALS

# A small array can afford more dyads, and its map gains from them.
DYADS, SPARSE_DYADS, MAX_DYADS = 24, 32, 50
# The correlation of an empty place in a row, which points at the row's own locator.
EMPTY = -2.0
# The dyads that speak for a locator.
STRONGEST = 4
# Following fewer finds than this leaves gaps in the rows.
FOLLOWED = 6
# Steps in which a search counts r: as fine as a float32 near 1.
KEY_STEPS = np.float32(2**24)


@dataclass
class Dyads:
    """Each locator's partners, strongest first after a search.

    Attributes:
        partner: (N, K) int32.
        r: (N, K) float32 exponentially decayed Pearson correlation, or EMPTY.
        mean, power, weight: The decayed moments behind `r`, as in `Samples`.
        chance_r: The usual correlation of two signals picked at random.
    """

    partner: np.ndarray
    r: np.ndarray
    mean: np.ndarray
    power: np.ndarray
    weight: np.ndarray
    chance_r: float

    @classmethod
    def empty(cls, samples: Samples, dyads: int) -> "Dyads":
        count = len(samples.scale)
        partner = np.repeat(np.arange(count, dtype=np.int32)[:, None], dyads, 1)
        r = np.full(partner.shape, EMPTY, np.float32)
        return cls(partner, r, samples.mean, samples.power, samples.weight, _chance_r(samples))

    def restart(self, samples: Samples) -> None:
        """Keep the partners, but forget all that came before `samples`."""
        self.mean, self.power, self.weight = samples.mean, samples.power, samples.weight
        self.chance_r = _chance_r(samples)

    def sort(self) -> None:
        over_rows(_sort, len(self.r), self.partner, self.r)

    def fold(self, block: Samples, decay: float) -> np.ndarray:
        """Add a block of frames, after `decay` has faded the past. Returns the block's own r.

        The merged covariance is the past's, plus the block's, plus that between their means.
        """
        past = self.weight * decay
        self.weight = past + block.weight
        share = (block.weight / np.maximum(self.weight, 1e-30)).astype(np.float32)
        shift = block.mean - self.mean
        self.mean = self.mean + shift * share
        shift *= np.sqrt(past * share).astype(np.float32)
        parts = np.column_stack(
            [np.sqrt(self.power * np.float32(decay)), np.sqrt(block.power), shift]
        )
        self.power = np.einsum("ij,ij->i", parts, parts)
        parts /= np.sqrt(np.maximum(self.power, 1e-30))[:, None]
        latest = correlate(block, self.partner)
        over_rows(_merge, len(parts), self.partner, latest, parts, self.r)
        return latest

    def search(
        self,
        samples: Samples,
        who: np.ndarray,
        seeds: np.ndarray,
        follow: int = FOLLOWED,
        again: bool = False,
    ) -> None:
        """Give each locator in `who` the best partners that a walk along the dyads finds.

        The walk sets out from its present partners and from `seeds`: one row of locators for each
        of `who`, or a single row for all. It ends once it has tried the partners of
        its `follow` best finds. Correlations of `who` become those of `samples`; `again` says
        that they are already.
        """
        before = self.partner.copy()
        seeds = np.ascontiguousarray(np.atleast_2d(seeds), np.int32)
        rows, found = (samples.rows, samples.scale), (self.partner, self.r)
        over_rows(_search, len(who), *rows, before, who, seeds, follow, again, *found)

    def misfit(self, who: np.ndarray) -> np.ndarray:
        """How many times weaker, in b, each locator's middling dyad is than its partners' own.

        The strongest would not tell: a few neighbours may have found each other, but not the rest.
        """
        b = np.maximum(1 - self.r[:, self.r.shape[1] // 2], 1e-6)
        return b[who] / b.take(self.partner[who, ::4].T).min(0)

    def take(self, index: np.ndarray) -> "Dyads":
        """The same dyads with the locators in a new order."""
        place = np.empty(len(index), np.int32)
        place[index] = np.arange(len(index))
        partner = place.take(self.partner.take(index, 0))
        return Dyads(
            partner,
            self.r.take(index, 0),
            self.mean[index],
            self.power[index],
            self.weight,
            self.chance_r,
        )


def dyads_for(signals: int, dims: int) -> int:
    """How many each locator gets."""
    return min(max(DYADS if signals >= DENSE_SIGNALS else SPARSE_DYADS, 10 * dims), MAX_DYADS)


def _chance_r(samples: Samples) -> float:
    active = np.flatnonzero(samples.scale)
    if len(active) < 2:
        return 0.0
    one, other = np.random.default_rng(0).choice(active, (2, 2000))
    return float(np.median(correlate(samples, other[:, None], who=one)))


def correlate(
    samples: Samples,
    partner: np.ndarray,
    others: Samples | None = None,
    who: np.ndarray | None = None,
) -> np.ndarray:
    """Correlation of row who[n] of `samples` with each row partner[n] of `others`, as `partner`.

    By default that is every row, against other rows of the same samples. A single row of
    `partner` serves all of `who`.
    """
    others = others or samples
    who = np.arange(len(partner)) if who is None else who
    r = np.empty((len(who), partner.shape[1]), np.float32)
    rows = (samples.rows, samples.scale, others.rows, others.scale)
    over_rows(_correlate, len(r), *rows, who, np.ascontiguousarray(partner, np.int32), r)
    return r


@kernel
def _correlate(
    start: int,
    stop: int,
    rows: np.ndarray,
    scale: np.ndarray,
    others: np.ndarray,
    other_scale: np.ndarray,
    who: np.ndarray,
    partner: np.ndarray,
    r: np.ndarray,
) -> None:
    """Write r[n, k] (float32) from the int8 rows[who[n]] and others[partner[n, k]]."""
    for n in range(start, stop):
        i, line = who[n], n % len(partner)
        products(rows, i, others, partner[line], partner.shape[1], r[n])
        for k in range(partner.shape[1]):
            r[n, k] *= scale[i] * other_scale[np.uint32(partner[line, k])]


@kernel
def _merge(
    start: int, stop: int, partner: np.ndarray, latest: np.ndarray, parts: np.ndarray, r: np.ndarray
) -> None:
    """Update r in place. Row i of `parts` is a unit vector: past, block, shifts of the means."""
    for i in range(start, stop):
        for k in range(partner.shape[1]):
            j = np.uint32(partner[i, k])
            total = r[i, k] * parts[i, 0] * parts[j, 0] + latest[i, k] * parts[i, 1] * parts[j, 1]
            for c in range(2, parts.shape[1]):
                total += parts[i, c] * parts[j, c]
            r[i, k] = total if j != i else EMPTY


@kernel
def _sort(start: int, stop: int, partner: np.ndarray, r: np.ndarray) -> None:
    """Put each row's strongest first, in place. They are nearly in order already."""
    for i in range(start, stop):
        for last in range(1, r.shape[1]):
            k, j, value = last, partner[i, last], r[i, last]
            while k > 0 and value > r[i, k - 1]:
                partner[i, k], r[i, k] = partner[i, k - 1], r[i, k - 1]
                k -= 1
            partner[i, k], r[i, k] = j, value


@kernel
def _search(
    start: int,
    stop: int,
    rows: np.ndarray,
    scale: np.ndarray,
    before: np.ndarray,
    who: np.ndarray,
    seeds: np.ndarray,
    follow: int,
    again: bool,
    partner: np.ndarray,
    r: np.ndarray,
) -> None:
    """Best-first walk over the graph `before`. Writes rows who[start:stop] of partner and r."""
    width = partner.shape[1]
    # A locator is marked with the walk that last tried it, and with the last that followed it.
    tried = np.zeros(len(rows), np.int32)
    followed = np.zeros(len(rows), np.int32)
    offers = np.empty(width + max(width, seeds.shape[1]), np.uint32)
    dots, keys = np.empty(len(offers), np.float32), np.empty(len(offers), np.int64)
    best = np.empty(-(-width // 32) * 32, np.int64)
    for n in range(start, stop):
        i, mark = np.uint32(who[n]), np.int32(n + 1)
        tried[i] = followed[i] = mark
        for k in range(len(best)):
            best[k] = _key(np.float32(EMPTY), i)
        count = _offer(before[i], tried, mark, offers, 0)
        if again:
            for k in range(width):
                best[k], count = _key(r[i, k], np.uint32(before[i, k])), 0
        count = _offer(seeds[n % len(seeds)], tried, mark, offers, count) if scale[i] > 0 else -1
        while count >= 0:
            products(rows, i, rows, offers, count, dots)
            kept, weakest = np.uint32(0), best[width - 1]
            for c in range(count):
                j = offers[c]
                key = keys[kept] = _key(dots[c] * scale[i] * scale[j], j)
                kept = np.uint32(kept + ((key > weakest) & (scale[j] > 0)))
            for c in range(kept):
                _insert(keys[c], best)
            count = -1
            for k in range(min(follow, width)):
                j = np.uint32(best[k])
                if followed[j] != mark:
                    followed[j] = mark
                    count = _offer(before[j], tried, mark, offers, max(count, 0))
                    break
        for k in range(width):
            partner[i, k], r[i, k] = np.int32(best[k]), np.float32(best[k] >> 32) / KEY_STEPS


@helper
def _key(r: np.float32, locator: np.uint32) -> np.int64:
    """One number for a dyad, which sorts as its r does."""
    return np.int64(np.int32(r * KEY_STEPS)) << 32 | np.int64(locator)


@helper
def _offer(row: np.ndarray, tried: np.ndarray, mark: int, offers: np.ndarray, count: int) -> int:
    """Add the untried locators of `row` to the `count` offers, without a branch."""
    for c in range(len(row)):
        j = offers[np.uint64(count)] = np.uint32(row[c])
        count += tried[j] != mark
        tried[j] = mark
    return count


@helper
def _insert(key: int, best: np.ndarray) -> None:
    """Put `key` into the descending `best`, and drop the last, without a branch."""
    above = key
    for k in range(len(best)):
        here = best[k]
        best[k], above = max(here, min(above, key)), here
