"""Rounds of surveys, from coarse to fine, until the map stops moving."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.history import Window
from ..core.sheet import Sheet
from ..frame import project
from ..geometry import best_turn, from_equidistant
from ..scoring import ray_error_deg
from .survey import STRONG_PARALLAX, Motion, Round, Survey, survey
from .trail import Trail
from .uncertainty import parallax

# Motion is fitted to at most this many of the latest frames.
MAX_FRAMES = 1024
COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS = 12_000, 30_000, 130_000
# The map is rough while this share of the signals still moves by more than a canvas pixel.
ROUGH_SHARE = 0.01
# A first fit whose error is over this share of the map's radius needs other motion.
PROMISING = 0.06
# More restless signals than this are a sign of noisy footage, not of a fold.
STUCK_SHARE = 0.025
# Strong parallax misleads both halves of the frames alike. If they also differ by more than this
# many pixels, the dyads are the better guide to each signal's place among its neighbours.
MUDDLED = 0.3


@dataclass(frozen=True)
class Refinement:
    """`error_deg` is the expected mean error of the rays that the sheet's positions now project.

    It does not cover the `unsure` signals, whose places are far less certain than the others'.
    """

    motion: Motion
    error_deg: float
    rough: bool = False
    muddled: bool = False
    unsure: np.ndarray = field(default_factory=lambda: np.empty(0, int))


def refine(window: Window, sheet: Sheet, last: Refinement | None, eager: bool) -> Refinement | None:
    """Move the sheet's locators to their true directions. None if that cannot even begin.

    Unless `eager` it takes fewer rounds, and gives up, with an infinite error, if a first look
    shows too little motion.
    """
    window = window.part(slice(-MAX_FRAMES, None))
    first, found = 0 if last is None else 2 - last.rough, None
    for level in range(first, first + (6 if eager else 3)):
        window, placed = window.remaining(), np.flatnonzero(sheet.placed)
        plan = _plan(level, len(placed), last)
        columns, before = sheet.signals[placed], sheet.positions[placed]
        done = _try_survey(window, columns, before, last.motion if last else None, plan, sheet.rng)
        if done is None:
            break
        sheet.positions[placed] = done.positions
        # A flap that was folded when the layout was first made never settles. It grows anew from
        # the rim of what has.
        stuck = level >= 2 and plan.fine and done.restless.mean() < STUCK_SHARE
        restless = placed[done.restless & stuck]
        sheet.positions[restless] = np.nan
        spacing = sheet.spacing()
        moved = sheet.mend(spacing)[1]
        if level and not plan.fine:
            sheet.descend(smoothing=4, hold=True)

        scatter_deg, change_deg = np.degrees(done.scatter), _difference_deg(before, done.positions)
        settled_deg = float(np.hypot(done.motion.error_deg, scatter_deg))
        # What the last round changed, the next might change again by half.
        error_deg, rough = (
            settled_deg + change_deg / 2,
            done.leapt > ROUGH_SHARE or len(restless) > ROUGH_SHARE / 5 * len(placed),
        )
        muddled = parallax(
            done.motion.trails
        ) > STRONG_PARALLAX and done.scatter > MUDDLED * spacing * np.sqrt(
            max(len(placed) / plan.pixels, 1)
        )
        last = found = Refinement(
            done.motion, error_deg, rough, muddled, np.concatenate([moved, sheet.signals[restless]])
        )
        radius_deg = np.degrees(np.hypot(*done.positions.T).mean())
        if level == 0 and not eager and done.motion.error_deg > PROMISING * radius_deg:
            return replace(found, error_deg=np.inf)
        if level >= 2 and not rough and change_deg < 0.7 * settled_deg:
            break
    return found


def audit(window: Window, sheet: Sheet, rays: np.ndarray, last: Refinement) -> list[Trail] | None:
    """A quick look at a few frames through the `rays` of the sheet's signals. Returns the motion,
    in their axes, as far as it could be followed; or None if the lens seems to have changed."""
    columns = sheet.signals[np.isfinite(rays[sheet.signals, 0])]
    columns = columns[:: max(len(columns) // (3 * COARSE_PIXELS), 1)]
    rays, positions = rays[columns], project(rays[columns])
    plan = Round(min(COARSE_PIXELS, 2 * len(columns)), 3, 0, False)
    done = _try_survey(
        window, columns, positions, Motion(miss=2 * last.motion.miss), plan, sheet.rng
    )
    if done is None or not done.motion.telling:
        return []
    if _difference_deg(positions, done.positions) > 3 * (done.motion.error_deg + last.error_deg):
        return None
    turn = best_turn(from_equidistant(done.positions.astype(float)), rays, mirror=True)
    return [trail.in_axes(turn) for trail in done.motion.trails]


def _plan(level: int, signals: int, last: Refinement | None) -> Round:
    bold, clear = last is None or last.rough, last is not None and not last.muddled
    # A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel.
    fine = min(max(signals, min(2 * signals, 40_000), COARSE_PIXELS), FINE_PIXELS)
    if level >= 2:
        return Round(fine, 8, 384, bold, clear)
    return Round(
        min(MIDDLE_PIXELS if level else COARSE_PIXELS, fine), 4 + 2 * level, 192, bold, clear
    )


def _try_survey(
    window: Window,
    columns: np.ndarray,
    positions: np.ndarray,
    known: Motion | None,
    plan: Round,
    rng: np.random.Generator,
) -> Survey | None:
    try:
        with np.errstate(all="ignore"):
            done = survey(window, columns, positions, known, plan, rng)
    except ValueError:  # Singular equations, or a fit that ran off to infinity.
        return None
    if done is None or not np.isfinite(done.positions.sum() + done.motion.error_deg):
        return None
    return done


def _difference_deg(one: np.ndarray, other: np.ndarray) -> float:
    stride = max(len(one) // 5000, 1)
    return ray_error_deg(*(from_equidistant(x[::stride].astype(float)) for x in (one, other)))
