"""One round of process 4: draw, track, place each signal, and fit the warp."""

from dataclasses import dataclass

import numpy as np

from ..layout.history import Window
from ..numerics.geometry import from_equidistant, pixel_grid
from ..numerics.threads import each, spans
from ..scoring import ray_error_deg
from .camera_motion import STRONG_PARALLAX, Motion, parallax
from .canvas import Canvas, look_up
from .clip import cut_clips
from .fitting import fit, warp_grid
from .flow import image_frame
from .foretelling import predict
from .moving import Effort
from .painter import Painter
from .patches import RADIUS
from .placing import Witnesses, agreed_shift
from .tracking import Tracks, track
from .uncertainty import warp_error_deg
from .warp import SHUTTER, USUAL_SPREAD

# Frames in a clip. Clips are fitted side by side, and their quarrels measure the error.
CLIP_FRAMES, MIN_CLIP_FRAMES = 160, 48
MIN_CLIPS = 4
# A signal has no settled place if two halves of the frames leave it this many pixels in doubt.
RESTLESS = 2.0
# Where placing moved this share of the signals by a pixel, the tracks are too rough to fit finely.
ROUGH_TRACKS = 0.2


@dataclass(frozen=True)
class Survey:
    """What one round found.

    Attributes:
        positions: (N, 2) equidistant projection of the rays, in radians.
        leapt: The share of the signals that placing moved by more than a canvas pixel.
        scatter: The mean error of a signal's own placing, in radians.
        restless: (N,) the signals that it could not settle.
        motion: In the axes of `positions`.
    """

    positions: np.ndarray
    leapt: float
    scatter: float
    restless: np.ndarray
    motion: Motion

    def difference_deg(self, positions: np.ndarray) -> float:
        """The mean angle between its rays and those of other `positions`, at their best turn."""
        both = (x[:: max(len(x) // 5000, 1)].astype(float) for x in (positions, self.positions))
        return ray_error_deg(*map(from_equidistant, both))


@dataclass(frozen=True)
class Round:
    """How much work a survey does.

    Attributes:
        pixels: Of the canvas.
        cells: Of the warp, across the canvas.
        witnesses: The frames on which signals are placed; with none, only the warp is fitted.
        bold: Whether signals may be far from their places.
        fine: Whether they are placed one by one, or only moved along with those around them.
        searched: Whether the last round sought better paths for all of these same clips.
    """

    pixels: int
    cells: int
    witnesses: Witnesses | None = None
    bold: bool = False
    fine: bool = True
    searched: bool = False


def try_survey(
    window: Window,
    columns: np.ndarray,
    positions: np.ndarray,
    known: Motion | None,
    plan: Round,
    rng: np.random.Generator,
) -> Survey | None:
    """Improve the `positions` of signals `columns`. None if the picture cannot be tracked."""
    if len(window) < MIN_CLIP_FRAMES:
        return None
    try:
        with np.errstate(all="ignore"):
            done = _survey(window, Canvas(positions, columns, plan.pixels), known, plan, rng)
    except ValueError:  # Singular equations, or a fit that ran off to infinity.
        return None
    return done if done and np.isfinite(done.positions.sum() + done.motion.error_deg) else None


def _survey(
    window: Window, canvas: Canvas, known: Motion | None, plan: Round, rng: np.random.Generator
) -> Survey | None:
    centre, radius = image_frame(canvas.inside.shape)
    spread = USUAL_SPREAD if known is None else radius / canvas.scale
    wary = known is None or parallax(known.trails) > STRONG_PARALLAX
    tracks, places = _watch(window, canvas, plan, spread, wary)
    points, leapt, scatter = canvas.points, 0.0, np.zeros(len(canvas.points))
    if plan.witnesses:
        if not places:
            return None
        shift, scatter = agreed_shift(canvas, places[0], places[1], plan.fine)
        leapt, drift = float((np.hypot(*shift.T) > 1).mean()), canvas.smooth(shift, 2.5)
        points = points + shift
        for part in tracks:
            seen = np.isfinite(part.points[..., 0])
            part.points[seen] += look_up(drift, part.points[seen])
    rough = known is None or leapt > ROUGH_TRACKS
    clips = [clip for part in tracks for clip in cut_clips(part, radius, centre, rough)]
    if not clips:
        return None

    effort: Effort = "rough" if rough else "doubted" if plan.searched else "all"
    grid = warp_grid(centre / radius, plan.cells, known)
    bundle = fit(clips, grid, spread, known, canvas.turn, effort)

    nodes = (4 * pixel_grid((canvas.width // 4 + 2, canvas.height // 4 + 2)) - centre) / radius
    ideal = look_up(grid.ideal(bundle.lens, nodes.reshape(-1, 2)).reshape(nodes.shape), points / 4)
    spread = float(bundle.lens[0])
    motion = Motion(
        bundle.trails,
        bundle.lens[SHUTTER].reshape(2, 2) / [[spread], [spread**3]],
        bundle.miss,
        warp_error_deg(bundle, ideal[:: max(len(ideal) // 400, 1)], RADIUS / radius, rng),
    )
    return Survey(
        (ideal * spread).astype(np.float32),
        leapt,
        float(scatter.mean()) * spread / radius,
        scatter > RESTLESS,
        motion,
    )


def _watch(
    window: Window, canvas: Canvas, plan: Round, spread: float, wary: bool
) -> tuple[list[Tracks], list[np.ndarray]]:
    """Each clip's tracks; and the places that the witnesses give the signals, if any."""
    count = max(round(len(window) / CLIP_FRAMES), min(MIN_CLIPS, len(window) // MIN_CLIP_FRAMES), 1)
    witnesses, bold = plan.witnesses, plan.bold and not wary
    numbers = witnesses.numbers if witnesses else np.empty(0, int)
    predicted = np.empty((len(numbers), *canvas.inside.shape), np.uint8)
    painter, made = Painter(canvas, window), np.zeros(len(numbers), bool)

    def follow(span: tuple[int, int]) -> Tracks:
        part = window.part(slice(*span))
        frames = painter.draw(part)
        tracks = track(frames, canvas.inside, part.ticks)
        own = slice(*np.searchsorted(numbers, [part.numbers[0], part.numbers[-1] + 1]))
        if len(wanted := np.searchsorted(part.numbers, numbers[own])):
            made[own] = predict(
                frames, canvas.inside, tracks, spread, wary, bold, wanted, predicted[own]
            )
        return tracks

    tracks = each(follow, spans(len(window), count))
    return tracks, witnesses.place(canvas, predicted, made, bold) if witnesses else []
