"""One iteration of refining a layout by motion: draw, track, place each signal, and fit a lens."""

from dataclasses import dataclass

import numpy as np

from ..bundle.camera_model import ALPHA, CENTRE, FOCAL, CameraModel
from ..bundle.footage import (
    AREA,
    STRONG_PARALLAX,
    Clip,
    FootageFit,
    fit_footage,
    refit_footage,
    usable,
)
from ..bundle.observations import cut, keyframes, observe
from ..bundle.priors import USUAL_CORNER_DEG
from ..bundle.solver import Rig
from ..layout.history import BLOCK, Window
from ..numerics.geometry import to_equidistant
from ..numerics.threads import each, spans
from ..numerics.tracks import Tracks
from ..tracking.canvas import Canvas, look_up
from ..tracking.compensation import predict
from ..tracking.flow import image_frame
from ..tracking.painter import Painter
from ..tracking.placing import agreed_shift, place, placing_frames
from ..tracking.tracker import Tracker

# Frames in a clip. Clips are tracked side by side.
CLIP_FRAMES = 160
# A signal has no settled place if two halves of the frames leave it this many pixels in doubt.
UNSETTLED_PX = 2.0
# Or if signals lie this many times as densely around it as further off, as two layers would.
CROWDED = 1.6
# Or if they lie more thinly than this, which is thinner than at a corner of the map.
STRAYED = 0.2
# Or if no corner that fitted came within this share of the canvas's side of it.
UNSEEN = 0.15


@dataclass(frozen=True)
class Plan:
    """How much work an iteration does.

    Attributes:
        pixels: Of the canvas.
        cells: Of the lens's spline, along each side.
        corners: How many are followed.
        fine: Whether signals are placed one by one, or only moved along with those around them.
        bold: Whether signals may be far from their places.
        resumed: Whether the fit carries on from the last, which was of the same frames.
    """

    pixels: int
    cells: int
    corners: int
    fine: bool
    bold: bool
    resumed: bool


@dataclass(frozen=True)
class Iteration:
    """What one found.

    Attributes:
        positions: (N, 2) equidistant projection of the rays, in radians.
        changes: (N,) radians by which each signal moved along with those around it, beyond what
            another ordinary lens would explain.
        zoom: The share by which the field of view changed.
        leapt: The share of the signals that placing moved by more than a canvas pixel.
        scatter: The mean error of a signal's own placing, in radians.
        unsettled: (N,) the signals that it could not settle.
    """

    positions: np.ndarray
    changes: np.ndarray
    zoom: float
    leapt: float
    scatter: float
    unsettled: np.ndarray
    fit: FootageFit


def equidistant(canvas: Canvas, cells: int, in_radians: bool = True) -> Rig:
    """The lens that a canvas shows if the positions under it are true angles."""
    model = CameraModel((int(canvas.width), int(canvas.height)), cells)
    parameters = np.zeros(model.count)
    focal = canvas.scale / model.radius if in_radians else 1 / np.radians(USUAL_CORNER_DEG)
    parameters[[FOCAL, ALPHA]] = np.log(focal), 2 / 3
    return Rig.single(model, parameters)


def iterate(
    window: Window,
    stamps: np.ndarray,
    columns: np.ndarray,
    positions: np.ndarray,
    plan: Plan,
    last: FootageFit | None,
) -> Iteration | None:
    """Improve the `positions` of signals `columns`. None if the picture cannot be tracked."""
    canvas = Canvas(positions, columns, plan.pixels)
    rig = equidistant(canvas, plan.cells, last is not None)
    model = rig.models[0]
    inverse_focal = image_frame(canvas.inside.shape)[1] / rig.focals_px[0]
    wary = last is None or last.parallax > STRONG_PARALLAX
    tracks, places = _watch(window, stamps, canvas, plan, inverse_focal, wary)
    if places is None:
        return None
    shift, scatter = agreed_shift(canvas, places[0], places[1], plan.fine)
    leapt, drift = float((np.hypot(*shift.T) > 1).mean()), canvas.smooth(shift, 2.5)
    resumed = last if plan.resumed else None
    clips = [clip for part in tracks for clip in _clips(part, drift, model, resumed)]
    if not (kept := usable(clips)):
        return None
    if resumed and len(kept) == len(clips):
        fit = refit_footage(clips, rig, resumed, canvas.turn)
    else:
        fit = fit_footage(kept, rig, last)

    rays = model.unproject(fit.rig.parameters[0], model.normalised(canvas.points + shift))
    found = to_equidistant(rays).astype(np.float32)
    lost = np.isnan(found[:, 0])
    if lost.mean() > 0.1:
        return None
    scatter_rad = float(scatter.mean() / fit.rig.focals_px[0])
    zoom = float(abs((fit.rig.parameters - rig.parameters)[0, :CENTRE] @ AREA / 2))
    unsettled = lost | (scatter > UNSETTLED_PX) | _implausible(canvas, model.pixels(fit.support))
    return Iteration(found, _changes(canvas, found), zoom, leapt, scatter_rad, unsettled, fit)


def _clips(
    tracks: Tracks, drift: np.ndarray, model: CameraModel, resumed: FootageFit | None
) -> list[Clip]:
    """The tracks as they would be now that placing has moved the canvas by the image `drift`."""
    points, seen = tracks.points.copy(), np.isfinite(tracks.points[..., 0])
    points[seen, :2] += look_up(drift, points[seen, :2])
    moved = Tracks(tracks.stamps, tracks.ids, points)
    if resumed:
        runs = [x.times for x in resumed.segments if x.times[0] in moved.stamps]
    else:
        runs = cut(moved.stamps[keyframes(moved, model.radius, 2)])
    return [(times, observe([moved], [model], times, np.zeros(1))) for times in runs]


def _implausible(canvas: Canvas, support: np.ndarray) -> np.ndarray:
    """(N,) the signals that lie in or near a fold, off by themselves, or far from all the (n, 2)
    points that `support` the lens."""
    crowding = canvas.crowding()
    folded = canvas.blur((crowding > CROWDED)[:, None], 6)[:, 0] > 0.1
    unseen = canvas.distances(support) > UNSEEN * np.sqrt(canvas.inside.sum())
    return folded | (crowding < STRAYED) | unseen


def _changes(canvas: Canvas, found: np.ndarray) -> np.ndarray:
    """How far the `found` positions are, a few pixels at a time, from a cubic of the canvas's."""
    x, y = (canvas.points / [canvas.width, canvas.height] - 0.5).astype(np.float32).T
    terms = np.column_stack([x**i * y**j for i in range(4) for j in range(4 - i)])
    some = np.flatnonzero(np.isfinite(found[:, 0]))[:: max(len(found) // 5000, 1)]
    cubic = terms @ np.linalg.lstsq(terms[some], found[some])[0]
    return np.hypot(*canvas.blur(np.nan_to_num(found - cubic), 1.5).T)


def _watch(
    window: Window,
    stamps: np.ndarray,
    canvas: Canvas,
    plan: Plan,
    inverse_focal: float,
    wary: bool,
) -> tuple[list[Tracks], np.ndarray | None]:
    """Each clip's tracks, and the places that each half of the frames gives the signals."""
    count = max(round(len(window) / CLIP_FRAMES), min(4, len(window) // BLOCK), 1)
    ring, chosen = window.history.brightness, placing_frames(len(window))
    predicted = np.empty((len(chosen), *canvas.inside.shape), np.uint8)
    painter, inside = Painter(canvas, ring, window.slots), canvas.inside
    made = np.zeros(len(predicted), bool)

    def follow(span: tuple[int, int]) -> Tracks:
        frames = painter.draw(window.slots[slice(*span)])
        tracker = Tracker(inside, plan.corners)
        tracks = Tracks.of(
            [(t, *tracker.track(x)) for t, x in zip(stamps[slice(*span)], frames, strict=True)]
        )
        own = slice(*np.searchsorted(chosen, span))
        if len(wanted := chosen[own] - span[0]):
            made[own] = predict(
                frames, inside, tracks, inverse_focal, wary, plan.bold, wanted, predicted[own]
            )
        return tracks

    tracks = each(follow, spans(len(window), count))
    return tracks, place(canvas, ring, window.slots[chosen], predicted, made, plan.bold)
