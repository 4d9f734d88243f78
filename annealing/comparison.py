"""The paper's experiment: anneal its 13 maps, then score every map under every measure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .annealer import Search
from .maps import Solution, score, solve
from .paper import CASES, CLASSES, LINE, MEASURES, SQUARE

ELASTIC_NET = "elastic net"
JIGSAW = "JIGSAW"


@dataclass(frozen=True, eq=False)
class Experiment:
    """`solutions` has one map for each of `CASES`; `others` names maps that no measure chose."""

    solutions: list[Solution]
    others: dict[str, np.ndarray]
    remarks: tuple[str, ...] = ()

    @cached_property
    def orders(self) -> dict[str, np.ndarray]:
        """Every map by name, the annealed ones first."""
        return {found.measure.label: found.order for found in self.solutions} | self.others

    @cached_property
    def costs(self) -> dict[str, np.ndarray]:
        """Each map's cost under each of `MEASURES`."""
        return {
            name: np.array(score(MEASURES, order, SQUARE)) for name, order in self.orders.items()
        }

    @cached_property
    def shortfalls(self) -> dict[str, np.ndarray]:
        """`costs` on one scale: 0 for each measure's own map, 100 for an average random one."""
        best = np.array([found.cost for found in self.solutions])
        span = np.array([_span_to_chance(found) for found in self.solutions])
        return {name: 100 * (costs - best) / span for name, costs in self.costs.items()}

    @property
    def groups(self) -> dict[str, list[str]]:
        """The maps' names, by the paper's classes."""
        titles = {number: f"class {number}" for number in CLASSES} | {None: "figure 2"}
        return {
            title: [case.measure.label for case in CASES if case.paper_class == number]
            for number, title in titles.items()
        } | {"not annealed": list(self.others)}

    def nearest(self, name: str) -> str:
        """Of the four classes' measures, its own apart, the one that rates this map best."""
        return min(
            (shortfall, case.measure.label)
            for case, shortfall in zip(CASES, self.shortfalls[name], strict=True)
            if case.paper_class and case.measure.label != name
        )[1]


def anneal_cases(search: Search, progress: Callable[[int, float], None]) -> list[Solution]:
    """Solve each of `CASES`. `progress` gets the case's index and the share of it that is done."""
    return [
        solve(measure, SQUARE, LINE, search, partial(progress, index))
        for index, measure in enumerate(MEASURES)
    ]


def _span_to_chance(found: Solution) -> float:
    """A random map's mean cost less this map's. On average, each G meets the mean F."""
    f, g = found.measure.matrices(SQUARE, LINE)
    mean_f = f.sum() / (f.size - len(f))
    span = float(np.sum((mean_f - f[np.ix_(found.order, found.order)]) * g)) / 2
    return -span if found.measure.maximise else span
