"""Finding and scoring maps between two point sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .annealer import OnProgress, Search, anneal
from .errors import InputError
from .measures import Measure
from .pairs import matched_pairs
from .spaces import MAX_SCORED, MAX_SOLVED, as_order, as_points, distinct_points, line


@dataclass(frozen=True, eq=False)
class Solution:
    """The best map found for `measure`. `order[p]` is the source point at target place p."""

    measure: Measure
    order: np.ndarray
    cost: float


def solve(
    measure: Measure,
    source: ArrayLike,
    target: ArrayLike | None = None,
    search: Search | None = None,
    progress: OnProgress | None = None,
) -> Solution:
    """Anneal a one-to-one map from the `source` points to `target`, by default a line."""
    source, target = _spaces(source, target, MAX_SOLVED)
    order = anneal(*measure.matrices(source, target), search, progress).order
    return Solution(measure, order, score([measure], order, source, target)[0])


def score(
    measures: Sequence[Measure],
    order: ArrayLike,
    source: ArrayLike,
    target: ArrayLike | None = None,
    seed: int = 0,
) -> list[float]:
    """Each measure's cost for the map that puts `source[order[p]]` at `target[p]`."""
    source, target = _spaces(source, target, MAX_SCORED)
    return score_positions(measures, source, target[np.argsort(as_order(order, len(source)))], seed)


def score_positions(
    measures: Sequence[Measure], source: ArrayLike, positions: ArrayLike, seed: int = 0
) -> list[float]:
    """Each measure's cost for the map that puts `source[i]` at `positions[i]`.

    Exact for up to 2,500 points. Above that it is estimated from pairs drawn with `seed`.
    """
    source, positions = distinct_points(source, "the source"), as_points(positions, "the map")
    _check_sizes(source, positions)
    pairs = matched_pairs(source, positions, seed)
    return [measure.cost(*pairs) for measure in measures]


def _spaces(
    source: ArrayLike, target: ArrayLike | None, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    source = distinct_points(source, "the source", limit)
    target = line(len(source)) if target is None else distinct_points(target, "the target", limit)
    _check_sizes(source, target)
    return source, target


def _check_sizes(source: np.ndarray, target: np.ndarray) -> None:
    if len(source) != len(target):
        raise InputError(
            f"a map is one to one, but the source has {len(source):,} points"
            f" and the target {len(target):,}"
        )
