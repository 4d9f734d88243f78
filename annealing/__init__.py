"""Goodhill and Sejnowski's comparison of topographic objectives."""

from .annealer import Search, anneal
from .elastic_net import elastic_net
from .errors import InputError
from .maps import Solution, score, score_positions, solve
from .measures import Measure, measure
from .spaces import grid, line

__all__ = [
    "InputError",
    "Measure",
    "Search",
    "Solution",
    "anneal",
    "elastic_net",
    "grid",
    "line",
    "measure",
    "score",
    "score_positions",
    "solve",
]
