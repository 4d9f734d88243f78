"""What the paper prints: its problem, its 13 annealed maps and their four classes."""

from dataclasses import dataclass

from .measures import Measure, measure
from .pairs import all_pairs
from .spaces import grid, line

SQUARE = grid(10, 10)
LINE = line(100)

CLASSES = {
    1: "global order, locally broken",
    2: "a meander, folded at the scale of sigma",
    3: "a horseshoe",
    4: "long stretches, zigzags at the edges",
}


@dataclass(frozen=True)
class Case:
    """One panel, such as `3a`. The paper gives figure 2's maps no class."""

    panel: str
    measure: Measure
    printed: str
    paper_class: int | None

    @property
    def expected(self) -> float:
        """The printed cost, on the scale of the printed formula.

        The figure for mds is ΣF² + ΣG² + ΣFG, where its formula has -2ΣFG.
        """
        if self.measure.name != "mds":
            return float(self.printed)
        squares = sum(float((all_pairs(space).distance ** 2).sum()) for space in (SQUARE, LINE))
        return squares - 2 * (float(self.printed) - squares)

    def verdict(self, cost: float) -> str:
        """Whether `cost` is `better`, `equal` or `worse`, to one unit of the last printed digit."""
        gain = cost - self.expected if self.measure.maximise else self.expected - cost
        if abs(gain) <= 10.0 ** -len(self.printed.partition(".")[2]):
            return "equal"
        return "better" if gain > 0 else "worse"


CASES = (
    Case("2a", measure("path"), "100.243", None),
    Case("2b", measure("wiring"), "917.0", None),
    Case("3a", measure("mds"), "9570087.8", 1),
    Case("3b", measure("sammon"), "38.5", 1),
    Case("3c", measure("spearman"), "0.698", 3),
    Case("4a", measure("distortion", 1), "43.3", 2),
    Case("4b", measure("distortion", 2), "214.7", 2),
    Case("4c", measure("distortion", 4), "833.2", 2),
    Case("4d", measure("distortion", 20), "18467.1", 3),
    Case("5a", measure("inverted", 1), "6250.2", 4),
    Case("5b", measure("inverted", 2), "86469.1", 4),
    Case("5c", measure("inverted", 3), "349926.5", 4),
    Case("5d", measure("inverted", 4), "851763.4", 1),
)
MEASURES = tuple(case.measure for case in CASES)
