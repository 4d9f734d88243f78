"""Results as Markdown, padded so that it also reads well in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap

from .comparison import ELASTIC_NET, Experiment
from .measures import Measure
from .paper import CASES, CLASSES, MEASURES


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """The first `text_columns` are set to the left, and the rest to the right."""
    cells = [
        [" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in (header, *rows)
    ]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    ends = ["-" if index < text_columns else ":" for index in range(len(widths))]
    cells.insert(1, [end.rjust(width, "-") for end, width in zip(ends, widths, strict=True)])

    def padded(index: int, cell: str) -> str:
        return cell.ljust(widths[index]) if index < text_columns else cell.rjust(widths[index])

    return "\n".join(f"| {' | '.join(starmap(padded, enumerate(row)))} |" for row in cells)


def number(cost: float) -> str:
    """More digits than the paper prints, for a cost of any size."""
    return f"{cost:.3f}".removesuffix(".000") if 1e3 <= abs(cost) < 1e9 else f"{cost:.6g}"


def cost_table(
    measures: Sequence[Measure], columns: Mapping[str, Iterable[float]], rough: bool = False
) -> str:
    """One row a measure, and one column a map. `rough` costs get few digits."""
    labels = [measure.label + " (maximised)" * measure.maximise for measure in measures]
    figures = (map("{:.4g}".format if rough else number, costs) for costs in columns.values())
    return table(["Measure", *columns], zip(labels, *figures, strict=True))


def summary(experiment: Experiment) -> str:
    """Printed against found costs, and where the two differ."""
    rows = [
        (case.panel, case.measure.label, case.printed, number(found.cost), case.verdict(found.cost))
        for case, found in zip(CASES, experiment.solutions, strict=True)
    ]
    return "\n\n".join(
        [
            table(["Figure", "Measure", "Printed", "Found", "Verdict"], rows, text_columns=2),
            "\n".join(f"- {finding}" for finding in findings(experiment)),
        ]
    )


def findings(experiment: Experiment) -> list[str]:
    """What this run confirms of the paper, and what it does not."""
    verdicts: dict[str, list[str]] = {"better": [], "equal": [], "worse": []}
    for case, found in zip(CASES, experiment.solutions, strict=True):
        verdicts[case.verdict(found.cost)].append(case.measure.label)
    phrases = {"better": "Better than", "equal": "Equal to", "worse": "Worse than"}
    said = [
        f"{phrases[verdict]} the printed cost on {len(names)} of {len(CASES)}: {', '.join(names)}."
        for verdict, names in verdicts.items()
        if names
    ]
    mds = next(case for case in CASES if case.measure.name == "mds")
    said.append(
        f"The printed mds cost has +sum(FG) where its formula has -2 sum(FG). By the formula it is"
        f" {mds.expected:.1f}, and the verdict uses that."
    )
    shortfalls = zip(MEASURES, experiment.shortfalls[ELASTIC_NET], strict=True)
    unbeaten = [measure.label for measure, shortfall in shortfalls if shortfall < 1e-9]
    said.append(
        f"Against the paper's claim, the elastic net is no worse on: {', '.join(unbeaten)}."
        if unbeaten
        else "As the paper says, the elastic net is worse on every measure than its annealed map."
    )
    net = zip(CASES, experiment.costs[ELASTIC_NET], strict=True)
    if ahead := [case.measure.label for case, cost in net if case.verdict(cost) == "better"]:
        said.append(f"The elastic net beats the paper's printed cost on: {', '.join(ahead)}.")
    return [*said, *_class_findings(experiment), *experiment.remarks]


def _class_findings(experiment: Experiment) -> list[str]:
    class_of = {case.measure.label: case.paper_class for case in CASES if case.paper_class}
    nearest = {name: experiment.nearest(name) for name in experiment.orders}
    strays = [name for name in class_of if class_of[nearest[name]] != class_of[name]]
    said = [
        f"Its own measure apart, {len(class_of) - len(strays)} of the paper's {len(class_of)}"
        " classed maps fall least short under another measure of their class."
    ]
    for name, other in nearest.items():
        if name in strays or name not in class_of:
            own = f"class {class_of[name]}" if name in class_of else "no class"
            said.append(
                f"The {name} map ({own}) falls least short under {other} (class {class_of[other]})."
            )
    return said


def report(experiment: Experiment) -> str:
    """The whole comparison, with the figures that lie beside it."""
    members = [(group, name) for group, names in experiment.groups.items() for name in names]
    header = ["Group", "Map", *(measure.label for measure in MEASURES)]
    costs = [[group, name, *map(number, experiment.costs[name])] for group, name in members]
    parts = [
        "# The 10x10 square on a line, against Goodhill and Sejnowski",
        summary(experiment),
        "## The maps",
        *(f"![Figure {figure}](figure{figure}.png)" for figure in "2345"),
        "## Every map under every measure",
        "\n".join(f"- Class {index}: {form}." for index, form in CLASSES.items()),
        "![The maps by class](classes.png)",
        table(header, costs, text_columns=2),
        "![Each cost, from the best at 0 to chance at 100](scores.png)",
    ]
    return "\n\n".join(parts) + "\n"
