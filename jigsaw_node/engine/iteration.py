"""One iteration of refining a layout by motion: draw, track, place each signal, and fit a lens."""

from dataclasses import dataclass

import numpy as np

from ..bundle.camera_model import ALPHA, FOCAL, CameraModel
from ..bundle.footage import STRONG_PARALLAX, FootageFit, fit_footage
from ..bundle.observations import cut, keyframes, observe
from ..bundle.solver import Rig
from ..bundle.uncertainty import deviation_deg
from ..layout.history import Window
from ..numerics.geometry import from_equidistant, pixel_grid, to_equidistant
from ..numerics.threads import each, spans
from ..numerics.tracks import Tracks
from ..tracking.canvas import Canvas, look_up
from ..tracking.compensation import predict
from ..tracking.flow import image_frame
from ..tracking.painter import Painter
from ..tracking.placing import SplitHalves, agreed_shift
from ..tracking.tracker import Tracker

# Frames in a clip. Clips are tracked side by side.
CLIP_FRAMES, MIN_CLIP_FRAMES = 160, 48
# Corners that are followed on a canvas, and keyframes in a segment.
CORNERS, KEYFRAMES = 100, 40
# A signal has no settled place if two halves of the frames leave it this many pixels in doubt.
UNSETTLED_PX = 2.0
# Radians to the half-diagonal of a map that has no field of view yet: a camera 60 degrees wide.
USUAL_INVERSE_FOCAL = 0.7


@dataclass(frozen=True)
class Plan:
    """How much work an iteration does.

    Attributes:
        pixels: Of the canvas.
        cells: Of the lens's spline, along each side.
        bold: Whether signals may be far from their places.
        fine: Whether they are placed one by one, or only moved along with those around them.
    """

    pixels: int
    cells: int
    bold: bool
    fine: bool


@dataclass(frozen=True)
class Iteration:
    """What one found.

    Attributes:
        positions: (N, 2) equidistant projection of the rays, in radians.
        change_deg: How far that is from the positions before.
        leapt: The share of the signals that placing moved by more than a canvas pixel.
        scatter: The mean error of a signal's own placing, in radians.
        unsettled: (N,) the signals that it could not settle.
    """

    positions: np.ndarray
    change_deg: float
    leapt: float
    scatter: float
    unsettled: np.ndarray
    fit: FootageFit


def equidistant(canvas: Canvas, cells: int, in_radians: bool = True) -> Rig:
    """The lens that a canvas shows if the positions under it are true angles."""
    model = CameraModel((int(canvas.width), int(canvas.height)), cells)
    parameters = np.zeros(model.count)
    focal = canvas.scale / model.radius if in_radians else 1 / USUAL_INVERSE_FOCAL
    parameters[[FOCAL, ALPHA]] = np.log(focal), 2 / 3
    return Rig.single(model, parameters)


def iterate(
    window: Window,
    stamps: np.ndarray,
    columns: np.ndarray,
    positions: np.ndarray,
    halves: SplitHalves,
    plan: Plan,
    last: FootageFit | None,
) -> Iteration | None:
    """Improve the `positions` of signals `columns`. None if the picture cannot be tracked."""
    canvas = Canvas(positions, columns, plan.pixels)
    rig = equidistant(canvas, plan.cells, last is not None)
    model = rig.models[0]
    inverse_focal = image_frame(canvas.inside.shape)[1] / (
        np.exp(rig.parameters[0, FOCAL]) * model.radius
    )
    wary = last is None or last.parallax > STRONG_PARALLAX
    tracks, places = _watch(
        window, stamps, canvas, halves, plan.bold and not wary, inverse_focal, wary
    )
    if not places:
        return None
    shift, scatter = agreed_shift(canvas, places[0], places[1], plan.fine)
    leapt, drift = float((np.hypot(*shift.T) > 1).mean()), canvas.smooth(shift, 2.5)
    clips = []
    for part in tracks:
        seen = np.isfinite(part.points[..., 0])
        part.points[seen, :2] += look_up(drift, part.points[seen, :2])
        moved = Tracks(part.stamps, part.ids, part.points)
        for times in cut(part.stamps[keyframes(moved, model.radius, 2)], KEYFRAMES):
            clips.append((times, observe([moved], [model], times, np.zeros(1))))
    if not (clips := [clip for clip in clips if clip[1].suffice(len(clip[0]))]):
        return None
    points = canvas.points + shift
    fit = fit_footage(clips, rig, model.normalised(points[:: max(len(points) // 200, 1)]), last)

    nodes = 4 * pixel_grid((canvas.width // 4 + 2, canvas.height // 4 + 2))
    rays = model.unproject(fit.rig.parameters[0], model.normalised(nodes.reshape(-1, 2)))
    found = look_up(to_equidistant(rays).reshape(nodes.shape), points / 4)
    lost = np.isnan(found[:, 0])
    if lost.mean() > 0.1 or not np.isfinite(fit.error_deg):
        return None
    some = np.s_[:: max(len(found) // 5000, 1)]
    before, after = (
        from_equidistant(x[some].astype(float)) for x in (positions @ canvas.turn, found)
    )
    pixel = 1 / (np.exp(fit.rig.parameters[0, FOCAL]) * model.radius)
    unsettled = (scatter > UNSETTLED_PX) | lost
    return Iteration(
        found, deviation_deg(before, after), leapt, float(scatter.mean() * pixel), unsettled, fit
    )


def _watch(
    window: Window,
    stamps: np.ndarray,
    canvas: Canvas,
    halves: SplitHalves,
    bold: bool,
    inverse_focal: float,
    wary: bool,
) -> tuple[list[Tracks], list[np.ndarray]]:
    """Each clip's tracks, and the places that each half of the frames gives the signals."""
    count = max(round(len(window) / CLIP_FRAMES), min(4, len(window) // MIN_CLIP_FRAMES), 1)
    predicted = np.empty((len(halves.frames), *canvas.inside.shape), np.uint8)
    painter, made = (
        Painter(canvas, window.history.brightness, window.slots),
        np.zeros(len(predicted), bool),
    )

    def follow(span: tuple[int, int]) -> Tracks:
        frames, tracker = painter.draw(window.slots[slice(*span)]), Tracker(canvas.inside, CORNERS)
        tracks = Tracks.of(
            [(t, *tracker.track(x)) for t, x in zip(stamps[slice(*span)], frames, strict=True)]
        )
        own = slice(*np.searchsorted(halves.frames, span))
        if len(wanted := halves.frames[own] - span[0]):
            made[own] = predict(
                frames, canvas.inside, tracks, inverse_focal, wary, bold, wanted, predicted[own]
            )
        return tracks

    return each(follow, spans(len(window), count)), halves.place(canvas, predicted, made, bold)
