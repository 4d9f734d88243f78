"""Figures to keep: how a replay went, and a row of captioned pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.atomic import replacing
from ..model.signal_map import State
from ..pixel_map import PixelMap
from ..scoring import shape_percent
from . import pictures

if TYPE_CHECKING:
    from ..calibrator import Calibrator

FOLLOWED = 1000  # Signals whose places are kept from each map.
MAX_STAGES = 256  # Beyond this every second stage is forgotten, so memory stays bounded.
LOOK_EVERY = 16  # Frames between candidates for the picture.
_SHADES = {"learning": "#fbeccd", "mapped": "#d8e8fb", "calibrated": "#d5f0de"}


@dataclass(frozen=True)
class _Stage:
    frames: int
    state: State
    error_deg: float | None
    positions: np.ndarray


class ReplayFigure:
    """Watches a `Calibrator`, and then draws the recovered image, the map and the convergence."""

    def __init__(self) -> None:
        self._stages: list[_Stage] = []
        self._revision: int | None = None
        self._count = 0
        self._frames: list[np.ndarray] = []
        self._contrast = -1.0

    def observe(self, calibrator: "Calibrator", frames: np.ndarray | pictures.Frames) -> None:
        """Call after every update, with the same frames. The most contrasted ones are kept."""
        each = [frames] if isinstance(frames, np.ndarray) else frames
        given = [frame for frame in each if frame is not None]
        if self._count % LOOK_EVERY == 0 and len(given) == len(each):
            values = given[0].ravel()[:: given[0].size // 5000 + 1].astype(float)
            contrast = float(np.std(np.nan_to_num(values, posinf=0, neginf=0)))
            if contrast > self._contrast:
                self._contrast, self._frames = contrast, [np.array(frame) for frame in given]
        self._count += 1
        if calibrator.revision != self._revision:
            self._revision = calibrator.revision
            self._note(calibrator.pixel_map())

    def save(self, path: str | os.PathLike[str], calibrator: "Calibrator") -> None:
        """Write the figure, in the format of the path's suffix."""
        pixel_map, report = calibrator.pixel_map(), calibrator.report()
        self._note(pixel_map)
        figure = Figure(figsize=(12, 6.6), layout="constrained")
        axes = figure.subplot_mosaic("abcd;eeee", height_ratios=[1.25, 1])
        _show(axes["a"], pictures.as_given(calibrator.as_seen(self._frames)), "Input")
        _show(axes["b"], pictures.through_map(pixel_map, self._frames), "Through the map")
        _show(axes["c"], pictures.coloured_grid(pixel_map), "The map")
        _show(axes["d"], pictures.uncertainty(pixel_map), "Uncertainty (yellow is unsure)")
        self._plot(axes["e"])
        facts = [f"{pixel_map.valid.sum():,} of {len(pixel_map.valid):,} signals placed"]
        if report.error_deg is not None:
            facts.append(f"expected error {report.error_deg:.2g}°")
        if report.fov_deg:
            facts.append("field of view {:.1f}° by {:.1f}°".format(*report.fov_deg))
        headline = f"{pixel_map.state.capitalize()} after {pixel_map.frames:,} frames"
        figure.suptitle(f"{headline}: {', '.join(facts)}\n{report.advice}", parse_math=False)
        _save(figure, path)

    def _note(self, pixel_map: PixelMap) -> None:
        signals = len(pixel_map.valid)
        followed = np.random.default_rng(0).choice(signals, min(FOLLOWED, signals), replace=False)
        positions = pixel_map.positions[followed]
        if len(self._stages) >= MAX_STAGES:
            del self._stages[1::2]
        self._stages.append(
            _Stage(pixel_map.frames, pixel_map.state, pixel_map.error_deg, positions)
        )

    def _plot(self, axes: Axes) -> None:
        stages, final = self._stages, self._stages[-1].positions
        frames = [stage.frames for stage in stages]
        for state, shade in _SHADES.items():
            ends = zip(stages, [*frames[1:], 1.02 * frames[-1]], strict=True)
            spans = [(s.frames, end - s.frames) for s, end in ends if s.state == state]
            style = {"transform": axes.get_xaxis_transform(), "color": shade, "label": state}
            if spans:
                axes.broken_barh(spans, (0, 1), **style)  # type: ignore[arg-type]
        earlier = [stage for stage in stages if stage.frames < frames[-1]]
        misses = [_distance(stage.positions, final) for stage in earlier]
        axes.plot(
            frames[: len(earlier)],
            misses,
            ".-",
            label="distance from the last map, % of the diagonal",
        )
        if any(stage.error_deg for stage in stages):
            errors = [stage.error_deg or np.nan for stage in stages]
            axes.plot(frames, errors, ".-", color="#c2402a", label="expected error, degrees")
        axes.set_yscale("symlog", linthresh=0.01, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="frames", xlim=(0, 1.02 * max(frames[-1], 1)), ylim=(0, 40))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, ncols=5)


def save_strip(path: str | os.PathLike[str], panels: Sequence[tuple[np.ndarray, str]]) -> None:
    """Write BGR pictures in a row, each under its caption."""
    figure = Figure(figsize=(2.6 * len(panels), 3.1))
    figure.subplots_adjust(left=0.002, right=0.998, bottom=0.005, top=0.84, wspace=0.016)
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _show(axes, *panel)
    _save(figure, path)


def _distance(positions: np.ndarray, final: np.ndarray) -> float:
    shared = np.isfinite(positions[:, 0] + final[:, 0])
    return shape_percent(positions, final) if shared.sum() > 2 and final[shared].std() else np.nan


def _show(axes: Axes, picture: np.ndarray, caption: str) -> None:
    axes.imshow(picture[..., ::-1])
    axes.set_title(caption, fontsize="medium")
    axes.set_axis_off()


def _save(figure: Figure, path: str | os.PathLike[str]) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
