"""The paper's figures 2 to 5 redrawn, and the pictures that it lacks."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from scipy.spatial.distance import squareform

from .comparison import ELASTIC_NET, Experiment
from .maps import Solution
from .pairs import all_pairs
from .paper import CASES, LINE, MEASURES, SQUARE
from .tables import number

DPI = 110
PANEL_INCHES = 3.0
COLOURS = colormaps["viridis"]
LAST_COLOUR = 0.92  # Beyond it, yellow fades into the page.
BOW = 0.05  # Of a step's length. Straight steps along one row would hide each other.


def draw_map(axes: Axes, source: np.ndarray, target: np.ndarray, order: np.ndarray) -> None:
    """Join the source points whose places are neighbours, coloured by how far along they lie."""
    if source.shape[1] == 1 < target.shape[1]:  # A line is best seen winding through the target.
        source, target, order = target, source, np.argsort(order)
    placed, pairs = _flatten(source)[order], all_pairs(target)
    first, second = (ends[pairs.neighbours > 0] for ends in (pairs.first, pairs.second))
    along = _flatten(target)[:, 0]
    colours = COLOURS(LAST_COLOUR * (along - along.min()) / (np.ptp(along) or 1))
    step = placed[second] - placed[first]
    length = np.linalg.norm(step, axis=1, keepdims=True)
    direct = squareform(all_pairs(source).neighbours)[order[first], order[second], None]
    sideways = BOW * step[:, ::-1] * [1, -1] * (length > 1.5 * length.min()) * (1 - direct)
    t = np.linspace(0, 1, 13)[:, None, None]
    curves = placed[first] + t * step + 4 * t * (1 - t) * sideways
    thickness = min(1.0, 12 / np.sqrt(len(placed)))
    axes.add_collection(
        LineCollection(list(curves.swapaxes(0, 1)), colors=colours[first], lw=1.4 * thickness)
    )
    axes.scatter(placed[:, 0], placed[:, 1], s=12 * thickness**2, c=colours, zorder=2)
    axes.set_aspect("equal")
    axes.set_axis_off()


def save_solution(path: Path, found: Solution, source: np.ndarray, target: np.ndarray) -> None:
    figure = Figure(figsize=(2 * PANEL_INCHES, 2 * PANEL_INCHES), layout="constrained")
    axes = figure.subplots()
    draw_map(axes, source, target, found.order)
    axes.set_title(f"{found.measure.label}: {number(found.cost)}")
    figure.savefig(path, dpi=DPI)


def save_experiment(folder: Path, experiment: Experiment) -> None:
    """Write figure2.png to figure5.png, classes.png and scores.png."""
    panels = {"3d": ("elastic net\n", experiment.others[ELASTIC_NET])}
    for case, found in zip(CASES, experiment.solutions, strict=True):
        printed = case.printed if case.expected == float(case.printed) else f"{case.expected:.1f}*"
        title = f"{case.measure.label}\n{number(found.cost)} (paper: {printed})"
        panels[case.panel] = (title, found.order)
    for index in "2345":
        row = {
            f"({key[1]}) {panels[key][0]}": panels[key][1]
            for key in sorted(panels)
            if key[0] == index
        }
        figure = _gallery({f"Figure {index}": row}, columns=1, inches=PANEL_INCHES)
        if any("*" in title for title in row):
            figure.supxlabel("* with the misprint undone", fontsize="small", x=0.01, ha="left")
        figure.savefig(folder / f"figure{index}.png", dpi=DPI)
    groups = {
        group: {name: experiment.orders[name] for name in names}
        for group, names in experiment.groups.items()
    }
    _gallery(groups, columns=2, inches=0.7 * PANEL_INCHES).savefig(folder / "classes.png", dpi=DPI)
    _score_chart(experiment).savefig(folder / "scores.png", dpi=DPI)


def _gallery(groups: dict[str, dict[str, np.ndarray]], columns: int, inches: float) -> Figure:
    """Titled rows of titled maps of the square."""
    rows, widest = -(-len(groups) // columns), max(map(len, groups.values()))
    size = (columns * widest * inches, rows * (inches + 0.7))
    figure = Figure(figsize=size, layout="constrained")
    parts = figure.subfigures(rows, columns, squeeze=False, wspace=0.06)
    for part, (group, maps) in zip(parts.flat, groups.items(), strict=True):
        part.suptitle(group, fontweight="bold", x=0.01, ha="left")
        cells = part.subplots(1, widest, squeeze=False)[0]
        for axes in cells:
            axes.set_axis_off()
        for axes, (title, order) in zip(cells, maps.items(), strict=False):
            draw_map(axes, _turned_square(order), LINE, order)
            axes.set(xlim=(-5.1, 5.1), ylim=(-5.1, 5.1))
            axes.set_title(title, fontsize="medium")
    return figure


def _turned_square(order: np.ndarray) -> np.ndarray:
    """The square, centred and turned so that the line runs rightward and like maps look alike."""
    centred = SQUARE - SQUARE.mean(axis=0)
    trend = LINE[:, 0] @ centred[order]
    return (centred * np.where(trend < 0, -1, 1))[:, np.argsort(-np.abs(trend), kind="stable")]


def _score_chart(experiment: Experiment) -> Figure:
    """A heat map of the shortfalls, with each measure's column in the place of its map's row."""
    names = [name for group in experiment.groups.values() for name in group]
    labels = [measure.label for measure in MEASURES]
    columns = [name for name in names if name in labels]
    values = np.array([experiment.shortfalls[name] for name in names])
    values = values[:, [labels.index(name) for name in columns]]
    figure = Figure(figsize=(9.5, 7), layout="constrained")
    axes = figure.subplots()
    axes.imshow(values, cmap="Blues", norm=PowerNorm(0.6, 0, 100, clip=True), aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = f"{value:z.1f}" if value < 9.95 else f"{value:.0f}"
        axes.text(column, row, text, ha="center", va="center", c="w" if value > 45 else "k")
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Scored under", ylabel="Map")
    axes.set_title("Shortfall: 0 is the measure's own map, 100 an average random one")
    top = -0.5
    for group, members in experiment.groups.items():
        axes.text(len(columns) - 0.35, top + len(members) / 2, group, va="center")
        top += len(members)
        axes.axhline(top, c="k", lw=0.8)
        axes.axvline(min(top, len(columns) - 0.5), c="k", lw=0.8)
    return figure


def _flatten(points: np.ndarray) -> np.ndarray:
    """(N, 2): the points themselves, or their two principal components if they have more axes."""
    if points.shape[1] <= 2:
        return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
