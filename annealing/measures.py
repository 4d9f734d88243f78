"""The seven measures of topography, each as the F and G of one quadratic assignment problem."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform

from .errors import InputError
from .pairs import Pairs, all_pairs
from .spaces import real_array

Similarity = Callable[[Pairs], np.ndarray]


@dataclass(frozen=True)
class Measure:
    """The best map has the least sum, over pairs, of F in the source times G in the target.

    Attributes:
        name: What tables call it.
        f: Gives one number for each pair of source points.
        g: Gives one number for each pair of target places.
        sigma: Its length scale, if it has one.
        maximise: Whether the greatest sum is the best instead.
        formula: The cost to report, if it differs from the sum by a constant.
    """

    name: str
    f: Similarity
    g: Similarity
    sigma: float | None = None
    maximise: bool = False
    formula: Callable[[Pairs, Pairs], float] | None = None

    @property
    def label(self) -> str:
        return self.name if self.sigma is None else f"{self.name} {self.sigma:g}"

    def cost(self, source: Pairs, target: Pairs) -> float:
        """The cost of the map that takes each pair of `source` to the same pair of `target`."""
        if self.formula:
            return self.formula(source, target)
        return source.total(self._values("F", self.f, source) * self._values("G", self.g, target))

    def matrices(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F and G between all points, signed so that the least sum is the best."""
        f = squareform(self._values("F", self.f, all_pairs(source)))
        g = squareform(self._values("G", self.g, all_pairs(target)))
        for matrix, space in ((f, "source"), (g, "target")):
            if self.sigma is not None and not matrix.any():
                raise InputError(
                    f"sigma {self.sigma:g} is so far below the spacing of the {space}"
                    " that every map costs 0"
                )
        return -f if self.maximise else f, g

    def _values(self, letter: str, similarity: Similarity, pairs: Pairs) -> np.ndarray:
        name = f"{letter} of {self.label}"
        values = real_array(similarity(pairs), name)
        if values.shape != pairs.first.shape:
            raise InputError(f"{name} must give one number for each pair")
        return values


def _distance(pairs: Pairs) -> np.ndarray:
    return pairs.distance


def _squared(pairs: Pairs) -> np.ndarray:
    return pairs.distance**2


def _neighbours(pairs: Pairs) -> np.ndarray:
    return pairs.neighbours


def _gaussian(sigma: float) -> Similarity:
    return lambda pairs: np.exp(-((pairs.distance / sigma) ** 2))


def _sammon_weight(pairs: Pairs) -> np.ndarray:
    return 1 / (pairs.distance * pairs.total(pairs.distance))


def _mds(source: Pairs, target: Pairs) -> float:
    return source.total((source.distance - target.distance) ** 2)


def _sammon(source: Pairs, target: Pairs) -> float:
    misfit = (source.distance - target.distance) ** 2 / source.distance
    return source.total(misfit) / source.total(source.distance)


# With the square multiplied out, only -2FG of mds and only G²/F of sammon depend on the map.
_PLAIN = {
    "path": Measure("path", _distance, _neighbours),
    "wiring": Measure("wiring", _neighbours, _distance),
    "mds": Measure("mds", _distance, lambda pairs: -2 * pairs.distance, formula=_mds),
    "sammon": Measure("sammon", _sammon_weight, _squared, formula=_sammon),
    "spearman": Measure("spearman", lambda p: p.rank, lambda p: p.rank, maximise=True),
}
_SCALED = {
    "distortion": lambda sigma: Measure("distortion", _squared, _gaussian(sigma), sigma),
    "inverted": lambda sigma: Measure("inverted", _gaussian(sigma), _squared, sigma),
}
NAMES = (*_PLAIN, *_SCALED)
MIN_SIGMA = 1e-100  # The square of a distance over sigma stays finite.


def measure(name: str, sigma: float | None = None) -> Measure:
    """One of the paper's measures. `distortion` and `inverted` need a `sigma`."""
    if name in _PLAIN:
        if sigma is not None:
            raise InputError(f"{name} has no sigma: only {' and '.join(_SCALED)} do")
        return _PLAIN[name]
    if name not in _SCALED:
        raise InputError(f"unknown measure {name!r}: choose from {', '.join(NAMES)}")
    if sigma is None:
        raise InputError(f"{name} needs a sigma")
    if not MIN_SIGMA <= sigma < np.inf:
        raise InputError(f"sigma must be a finite number above zero, not {sigma:g}")
    return _SCALED[name](float(sigma))
