"""The page's pictures and figures for a replay, as one file to keep."""

import os
import textwrap
import warnings
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, SubFigure

from ..model.files import replacing
from ..model.signal_map import State
from ..pixel_map import PixelMap
from ..scoring import shape_percent
from ..wire.subscriber import Preview
from . import facts
from .panels import Panel, Panels, is_ordered
from .pictures import RigFrames
from .terminal import printable
from .thinned_log import ThinnedLog

if TYPE_CHECKING:
    from ..calibrator import Calibrator

PICTURES_IN, TEXT_IN, LINE_IN, PLOT_IN = 8.2, 3.8, 0.24, 2.4  # Two widths and two heights.
_SHADES = {"learning": "#fbeccd", "mapped": "#d8e8fb", "calibrated": "#d5f0de"}


@dataclass(frozen=True)
class _Stage:
    """`positions` are those of a sample of the signals."""

    frames: int
    state: State
    error_deg: float | None
    positions: np.ndarray


class ReplayFigure:
    """Watches a `Calibrator`, and then draws what it learned and how that went."""

    def __init__(self) -> None:
        self._stages: ThinnedLog[_Stage] = ThinnedLog()
        self._revision: int | None = None
        self._count = 0
        self._frames: list[np.ndarray | None] = []
        self._corners: list[np.ndarray | None] = []
        self._merit = -1, False, -1.0

    def observe(self, calibrator: "Calibrator", frames: np.ndarray | RigFrames) -> None:
        """Call after every update, with the same frames. The most telling ones are kept."""
        each = [frames] if isinstance(frames, np.ndarray) else frames
        given = [frame for frame in each if frame is not None]
        if given and (self._count % 16 == 0 or len(given) > self._merit[0]):
            values = given[0].ravel()[:: given[0].size // 5000 + 1].astype(float)
            contrast = float(np.std(np.nan_to_num(values, posinf=0, neginf=0)))
            corners = calibrator.corners()
            is_tracked = any(points is not None and len(points) for points in corners)
            if (merit := (len(given), is_tracked, contrast)) > self._merit:
                self._merit, self._corners = merit, corners
                self._frames = [None if frame is None else np.array(frame) for frame in each]
        self._count += 1
        if calibrator.revision != self._revision:
            self._revision = calibrator.revision
            self._note(calibrator.pixel_map())

    def save(self, path: str | os.PathLike[str], calibrator: "Calibrator") -> None:
        """Write the figure, in the format of the path's suffix."""
        pixel_map, report = calibrator.pixel_map(), calibrator.report()
        self._note(pixel_map)
        named = zip(pixel_map.cameras, report.cameras, strict=True)
        status = asdict(report) | {"cameras": [asdict(b) | {"name": a.name} for a, b in named]}
        panels = Panels(pixel_map, is_ordered(pixel_map, status))
        preview = Preview(calibrator.as_seen(self._frames), self._frames, self._corners)
        rows = _in_rows([*panels.of_frames(preview), *panels.of_map])
        heights = [_height_in(row) for row in rows]
        lines = _lines(status, pixel_map)
        is_done = report.state == "calibrated" or report.final
        title = f"{report.state.capitalize()} after {report.frames:,} frames"
        advice = [] if is_done else textwrap.wrap(printable(report.advice), 110)

        # A name is no formula, and may hold letters that the font lacks.
        with rc_context({"text.parse_math": False}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            body_in = max(sum(heights), LINE_IN * len(lines))
            size = PICTURES_IN + TEXT_IN, body_in + PLOT_IN + 0.6
            figure = Figure(figsize=size, layout="constrained")
            figure.suptitle("\n".join([title, *advice]), fontsize="large")
            grid = figure.add_gridspec(
                2, 2, width_ratios=[PICTURES_IN, TEXT_IN], height_ratios=[body_in, PLOT_IN]
            )
            strips = figure.add_subfigure(grid[0, 0]).subfigures(
                len(rows), squeeze=False, height_ratios=heights
            )
            for strip, row in zip(strips[:, 0], rows, strict=True):
                _show(strip, row)
            _tabulate(figure.add_subfigure(grid[0, 1]).subplots(), lines, body_in)
            self._plot(figure.add_subfigure(grid[1, :]).subplots(), not panels.ordered)
            with replacing(path) as partial:
                figure.savefig(partial, dpi=100)

    def _note(self, pixel_map: PixelMap) -> None:
        positions = pixel_map.positions[:: len(pixel_map.valid) // 1000 + 1].copy()
        self._stages.add(_Stage(pixel_map.frames, pixel_map.state, pixel_map.error_deg, positions))

    def _plot(self, axes: Axes, with_layout: bool) -> None:
        stages = self._stages.entries
        frames = [stage.frames for stage in stages]
        for state, shade in _SHADES.items():
            ends = zip(stages, [*frames[1:], 1.02 * frames[-1]], strict=True)
            spans = [(s.frames, end - s.frames) for s, end in ends if s.state == state]
            style = {"transform": axes.get_xaxis_transform(), "color": shade, "label": state}
            if spans:
                axes.broken_barh(spans, (0, 1), **style)  # type: ignore[arg-type]
        if any(stage.error_deg for stage in stages):
            errors = [stage.error_deg or np.nan for stage in stages]
            axes.plot(frames, errors, ".-", color="#c2402a", label="expected error, degrees")
        if with_layout:
            distances = [_distance(stage.positions, stages[-1].positions) for stage in stages]
            label = "distance from the last map, % of the diagonal"
            axes.plot(frames, distances, ".-", label=label)
            axes.set_yscale("symlog", linthresh=0.01, linscale=0.3)
            axes.yaxis.set_major_formatter("{x:g}")
        if not axes.lines:
            axes.set_yticks([])
        axes.set(xlabel="frames", xlim=(0, 1.02 * max(frames[-1], 1)))
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, ncols=5)


def _in_rows(panels: list[Panel]) -> list[list[Panel]]:
    """As on the page: a wide picture alone, and the others in twos."""
    rows: list[list[Panel]] = []
    for panel in panels:
        if rows and len(rows[-1]) == 1 and not (panel.is_wide or rows[-1][0].is_wide):
            rows[-1].append(panel)
        else:
            rows.append([panel])
    return rows


def _height_in(row: list[Panel]) -> float:
    height, width = row[0].picture.shape[:2]
    return PICTURES_IN * (height / width if row[0].is_wide else 3 / 8) + 2 * LINE_IN


def _show(strip: SubFigure, row: list[Panel]) -> None:
    for axes, panel in zip(strip.subplots(1, len(row), squeeze=False)[0], row, strict=True):
        axes.imshow(panel.picture[..., ::-1])
        axes.set_title(": ".join(filter(None, [panel.title, panel.note])), fontsize="medium")
        axes.set_axis_off()
        if panel.scale:
            bar = strip.colorbar(ScalarMappable(cmap="viridis"), ax=axes, shrink=0.7, pad=0.02)
            bar.set_ticks([0, 1], labels=panel.scale)


def _lines(status: dict[str, Any], pixel_map: PixelMap) -> list[tuple[str, str | None]]:
    """Names with their values, and headings with None."""
    lines: list[tuple[str, str | None]] = []
    for camera in facts.cameras(status, pixel_map):
        lines += [(part, None) for part in textwrap.wrap(printable(camera["name"]), 36)]
        lines += [("State", camera["state"]), *camera["facts"], ("", None)]
    return [*lines, *facts.overall(status, pixel_map)]


def _tabulate(axes: Axes, lines: list[tuple[str, str | None]], height_in: float) -> None:
    axes.set(ylim=(height_in / LINE_IN, 0))
    axes.set_axis_off()
    for row, (name, value) in enumerate(lines):
        axes.text(0.03, row, name, va="top", weight="bold" if value is None else "normal")
        axes.text(0.97, row, value or "", va="top", ha="right")


def _distance(positions: np.ndarray, final: np.ndarray) -> float:
    shared = np.isfinite(positions[:, 0] + final[:, 0])
    return shape_percent(positions, final) if shared.sum() > 2 and final[shared].std() else np.nan
