"""One round of process 4: draw, track, place each signal, and fit the warp."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ..core.history import Window
from ..core.kernels import each, spans
from ..core.samples import gather_plain
from ..geometry import pixel_grid
from . import placing
from .bundle import Bundle, fit_moving, fit_turning, try_moving
from .canvas import Canvas, look_up
from .clip import Clip, cut_clips
from .flow import image_frame
from .tracking import RADIUS, Tracks, track
from .trail import Trail
from .uncertainty import parallax, warp_error_deg
from .warp import SHUTTER, USUAL_SPREAD, WarpGrid

# Frames in a clip. Clips are fitted side by side, and their quarrels measure the error.
CLIP_FRAMES, MIN_CLIP_FRAMES = 128, 48
MIN_CLIPS = 4
# Signals cannot be placed on fewer frames than this.
MIN_PLACED_ON = 40
# Beyond the rim a signal meets copies of itself, so each pixel out there costs this much in r.
OUTSIDE_COST = 0.003
# Parallax and a supple warp can mimic each other, so a moving lens gets fewer cells.
MOVING_CELLS = 5
# A signal has no settled place if two halves of the frames leave it this many pixels in doubt.
RESTLESS = 2.0
# Parallax is believed when allowing for it shrinks the misses to less than this. In the first
# round the misses are mostly the map's, and it must do better.
PARALLAX_GAIN, FIRST_PARALLAX_GAIN = 0.8, 0.6
# The miss to expect of a map that has not been fitted yet, in image radii.
FIRST_NOISE = 0.02
# A fit whose corners miss by less than this, in image radii, has the shape right.
RIGID_MISS = 0.004
TELLING_TURN_DEG = 45.0
# Under strong parallax a warped map fits best with a shrunken field of view. So rounds with up
# to this many cells hold it, this firmly, at the usual.
HELD_CELLS, HELD_SPREAD = 6, 1e-3
# Less parallax than this is the tracker's noise; more than this spoils a smooth flow.
FAINT_PARALLAX, STRONG_PARALLAX = 0.008, 0.2


@dataclass(frozen=True)
class Motion:
    """What is known of the camera's motion, in the axes of a map whose unit is the radian.

    Attributes:
        trails: Its path through each clip.
        shutter: (2, 2) delay in frames for a radian of x and y, and for the same cubed.
        miss: The median miss of a tracked corner, in image radii.
        error_deg: Expected error of the rays from the fit alone.
    """

    trails: list[Trail] = field(default_factory=list)
    shutter: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    miss: float = 0.0
    error_deg: float = 0.0

    @property
    def rigid(self) -> bool:
        """Whether the whole picture moved as one scene would."""
        return self.miss < RIGID_MISS

    @property
    def telling(self) -> bool:
        """Whether it can speak against a calibration. A fixed camera's fit says anything at all."""
        turned = sum(np.linalg.norm(trail.turns, axis=1).sum() for trail in self.trails)
        return self.rigid and bool(np.degrees(turned) > TELLING_TURN_DEG)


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


@dataclass(frozen=True)
class Round:
    """How much work a survey does.

    Attributes:
        pixels: Of the canvas.
        cells: Of the warp, across the canvas.
        frames: On which signals are placed; with none, only the warp is fitted.
        bold: Whether signals may be far from their places.
        fine: Whether they are placed one by one, or only moved along with those around them.
    """

    pixels: int
    cells: int
    frames: int
    bold: bool
    fine: bool = True


def survey(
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
    canvas = Canvas(positions, columns, plan.pixels, window)
    centre, radius = image_frame(canvas.inside.shape)
    spread = USUAL_SPREAD if known is None else radius / canvas.scale
    wary = known is None or parallax(known.trails) > STRONG_PARALLAX
    bold = plan.bold and not wary
    count = max(round(len(window) / CLIP_FRAMES), min(MIN_CLIPS, len(window) // MIN_CLIP_FRAMES), 1)

    def watch(span: tuple[int, int]) -> tuple[Tracks, np.ndarray, np.ndarray]:
        part = window.part(slice(*span))
        frames = canvas.draw(part)
        tracks = track(frames, canvas.inside, part.ticks)
        most = plan.frames // count
        predicted, which = placing.predict(frames, canvas.inside, tracks, spread, most, wary, bold)
        return tracks, predicted.reshape(len(which), canvas.inside.size), part.slots[which]

    tracks, predicted, slots = zip(*each(watch, spans(len(window), count)), strict=True)
    points, leapt, scatter = canvas.points, 0.0, np.zeros(len(columns))
    if plan.frames:
        if sum(map(len, slots)) < MIN_PLACED_ON:
            return None
        shift, scatter = _place(
            window, columns, canvas, predicted, np.concatenate(slots), bold, plan.fine
        )
        leapt, drift = float((np.hypot(*shift.T) > 1).mean()), canvas.smooth(shift, 2.5)
        points = points + shift
        for part in tracks:
            seen = np.isfinite(part.points[..., 0])
            part.points[seen] += look_up(drift, part.points[seen])
    del predicted
    clips = [clip for part in tracks for clip in cut_clips(part, radius, centre)]
    if not clips:
        return None

    # A first map may be so warped that its true shape reaches well outside the canvas.
    extent = centre / radius * (1.15 if known is None else 1)
    moving = known is not None and parallax(known.trails) > FAINT_PARALLAX
    cells = min(plan.cells, MOVING_CELLS) if moving else plan.cells
    across, down = np.maximum(np.rint(cells * centre / radius), 2).astype(int)
    grid = WarpGrid((across, down), (extent[0], extent[1]))
    if known is not None and wary and plan.cells <= HELD_CELLS:
        grid = replace(grid, spread_doubt=HELD_SPREAD)
    bundle = _fit(clips, grid, spread, known, canvas.turn)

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


def _place(
    window: Window,
    columns: np.ndarray,
    canvas: Canvas,
    predicted: tuple[np.ndarray, ...],
    slots: np.ndarray,
    bold: bool,
    fine: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Place the signals twice. Each half gets runs of frames, so that they see different things."""
    half = np.arange(len(slots)) * 8 // len(slots) % 2
    images = [image for part in predicted for image in part]
    outside = (ndimage.distance_transform_edt(canvas.inside == 0).ravel() - 1.5).clip(0)
    places = []
    for k in (0, 1):
        stack = np.array([images[n] for n in np.flatnonzero(half == k)])
        foretold = gather_plain(stack, np.arange(len(stack)), np.arange(stack.shape[1]))
        foretold.scale[:] *= 1 - OUTSIDE_COST * outside
        signals = gather_plain(window.history.brightness, slots[half == k], columns)
        places.append(placing.climb(signals, foretold, canvas.points, canvas.inside.shape, bold))
    return placing.agreed_shift(canvas, places[0], places[1], fine)


def _fit(
    clips: list[Clip], grid: WarpGrid, spread: float, known: Motion | None, turn: np.ndarray
) -> Bundle:
    """Fit a camera that only turns, or one that moves too if the tracks show that it does."""
    lens, noise = grid.start(spread), FIRST_NOISE
    if known is not None:
        lens[SHUTTER] = (known.shutter @ turn * [[spread], [spread**3]]).ravel()
        noise = 1.3 * known.miss or noise
        if parallax(known.trails) > FAINT_PARALLAX:
            axes = np.eye(3)
            axes[:2, :2] = turn.T
            trails = [trail.in_axes(axes) for trail in known.trails]
            if np.radians(known.error_deg) > 0.1 * spread and spread < 0.6 * USUAL_SPREAD:
                # A narrow view hides paths that are in a false minimum, so such fits shrink it.
                lens, trails = grid.start(USUAL_SPREAD), []
            return fit_moving(clips, grid, lens, trails, noise)
    turning = fit_turning(clips, grid, lens, noise)
    some = turning.part(range(0, len(clips), 3))
    gain = np.mean(
        [fit.miss for fit in try_moving(some.clips, grid, turning.lens, [], noise)]
    ) / np.mean([np.median(path.misses) + 1e-6 for path in some.paths])
    if gain > (FIRST_PARALLAX_GAIN if known is None else PARALLAX_GAIN):
        return turning
    # With strong parallax the fit of a turn says nothing about the lens.
    if gain < 0.5 and known is None:
        grid = replace(grid, spread_doubt=HELD_SPREAD)
    return fit_moving(clips, grid, turning.lens if gain > 0.5 else lens, [], noise)
