"""The pairs of points that a measure sums over: all of them, or a weighted sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from .errors import InputError
from .spaces import MAX_SOLVED

ANCHORS = 4_096  # Points whose pairs stand for all: the error of a sum falls as the root of this.
PARTNERS = 128  # An anchor's pairs of each kind: near in the source, near in the target, and far.
TIE_DIGITS = 10  # Distances that agree to this many digits differ by rounding alone.


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pair k joins `points[first[k]]` to `points[second[k]]` and stands for `weight[k]` pairs."""

    points: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray

    @cached_property
    def distance(self) -> np.ndarray:
        """The Euclidean distance of each pair."""
        return self._between(self.first, self.second)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """1 for a pair with no third point nearer to both than they are to each other, else 0.

        On a line or a grid these are the pairs one step apart, as in the paper.
        """
        count = len(self.points)
        depth = count if count <= MAX_SOLVED else PARTNERS
        anchors, row = np.unique(self.first, return_inverse=True)
        gaps, nearest = KDTree(self.points).query(self.points[anchors], depth)
        length = self.distance * (1 - 10.0**-TIE_DIGITS)
        found = np.zeros(len(length))
        undecided = np.flatnonzero(length <= gaps[row, -1])
        for rank in range(depth):
            unopposed = gaps[row[undecided], rank] >= length[undecided]
            found[undecided[unopposed]] = 1
            undecided = undecided[~unopposed]
            third = nearest[row[undecided], rank]
            undecided = undecided[self._between(third, self.second[undecided]) >= length[undecided]]
        return found

    @cached_property
    def rank(self) -> np.ndarray:
        """Each distance's rank, ties averaged, scaled to a sum of 0 and a sum of squares of 1."""
        rounded = np.round(self.distance / self.distance.max(), TIE_DIGITS)
        levels, level = np.unique(rounded, return_inverse=True)
        if len(levels) == 1:
            raise InputError("spearman is undefined when all distances are equal")
        tied = np.bincount(level, self.weight)
        centred = (np.cumsum(tied) - tied / 2 - tied.sum() / 2)[level]
        return centred / np.sqrt(self.total(centred**2))

    def total(self, values: np.ndarray) -> float:
        """The sum over all pairs j < i, given one value for each of these pairs."""
        return float(np.sum(self.weight * values))

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in self.points.T))


def all_pairs(points: np.ndarray) -> Pairs:
    """Every pair, in the order that `scipy.spatial.distance.squareform` takes."""
    first, second = np.triu_indices(len(points), 1)
    return Pairs(points, first, second, np.ones(len(first)))


def matched_pairs(source: np.ndarray, target: np.ndarray, seed: int = 0) -> tuple[Pairs, Pairs]:
    """The same pairs in two spaces whose rows correspond. Sampled above `MAX_SOLVED` points."""
    if len(source) <= MAX_SOLVED:
        return all_pairs(source), all_pairs(target)
    sample = _sample(source, target, np.random.default_rng(seed))
    return Pairs(source, *sample), Pairs(target, *sample)


def _sample(
    source: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs and weights whose totals are unbiased.

    Local measures rest on the few pairs that are near in one space, which a uniform sample would
    miss. So each anchor takes all of those, and a random draw stands for the rest of its pairs.
    """
    count = len(source)
    anchors = rng.choice(count, min(ANCHORS, count), replace=False)
    near = [KDTree(points).query(points[anchors], PARTNERS)[1] for points in (source, target)]
    starts = anchors[:, None] * count
    near_keys = np.unique(starts + np.hstack(near))
    far_keys = (starts + rng.integers(count, size=(len(anchors), PARTNERS))).ravel()
    far_keys = far_keys[~np.isin(far_keys, near_keys)]
    first, second = np.divmod(np.concatenate([near_keys, far_keys]), count)
    weight = np.repeat([1, count / PARTNERS], [len(near_keys), len(far_keys)])
    weight *= count / len(anchors) / 2
    proper = first != second
    return first[proper], second[proper], weight[proper]
