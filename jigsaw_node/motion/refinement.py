"""Rounds of surveys, from coarse to fine, until the map stops moving."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.history import Window
from ..core.sheet import Sheet
from ..frame import project
from ..geometry import best_turn, from_equidistant
from ..scoring import ray_error_deg
from .survey import Motion, Round, Survey, survey
from .trail import Trail

# Motion is fitted to at most this many of the latest frames.
MAX_FRAMES = 1024
COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS = 12_000, 30_000, 130_000
# An audit watches this many signals for each canvas pixel.
SIGNALS_PER_PIXEL = 3
# The map is rough while this share of the signals still moves by more than a canvas pixel.
ROUGH_SHARE = 0.01
# A first fit whose error is over this share of the map's radius needs other motion, not more rounds.
PROMISING = 0.06
V = 0


@dataclass(frozen=True)
class Refinement:
    """`error_deg` is the expected mean error of the rays that the sheet's positions now project."""

    motion: Motion
    error_deg: float
    rough: bool


def refine(
    window: Window, sheet: Sheet, last: Refinement | None, rounds: int, eager: bool
) -> Refinement | None:
    """Move the sheet's locators to their true directions. None if that cannot even begin.

    Unless `eager`, it gives up, with an infinite error, if a first look shows too little motion.
    """
    window = window.part(slice(-MAX_FRAMES, None))
    level, found = 0 if last is None else 2 - last.rough, None
    for _ in range(rounds):
        placed = np.flatnonzero(sheet.placed)
        plan = _plan(level, len(placed), last)
        before = sheet.positions[placed]
        done = _try_survey(
            window, sheet.signals[placed], before, last and last.motion, plan, sheet.rng
        )
        if done is None:
            break
        sheet.positions[placed] = done.positions
        sheet.mend(sheet.spacing())

        settled_deg = float(np.hypot(done.motion.error_deg, np.degrees(done.scatter)))
        change_deg = _difference_deg(before, done.positions)
        # What the last round changed, the next might change again by half.
        last = found = Refinement(
            done.motion, settled_deg + change_deg / 2, done.leapt > ROUGH_SHARE
        )
        if V:
            V(
                sheet,
                f"   round {plan.pixels} {plan.bold} fov {np.degrees(np.hypot(*done.positions.T).mean()):.2f} clips {len(done.motion.trails)} err {done.motion.error_deg:.3f} scat {np.degrees(done.scatter):.3f} change {change_deg:.3f} rough {done.leapt:.3f} miss {done.motion.miss:.4f} par {__import__('jigsaw_node.motion.uncertainty', fromlist=['']).parallax(done.motion.trails):.3f}",
            )
        if (
            level == 0
            and not eager
            and done.motion.error_deg > PROMISING * np.degrees(np.hypot(*done.positions.T).mean())
        ):
            return replace(found, error_deg=np.inf)
        if level >= 2 and not (plan.bold and last.rough) and change_deg < settled_deg:
            break
        level += 1
    return found


def audit(window: Window, sheet: Sheet, rays: np.ndarray, last: Refinement) -> list[Trail] | None:
    """A quick look at a few frames through the `rays` of the sheet's signals. Returns the motion,
    in their axes, as far as it could be followed; or None if the lens seems to have changed."""
    columns = sheet.signals[np.isfinite(rays[sheet.signals, 0])]
    columns = columns[:: max(len(columns) // (SIGNALS_PER_PIXEL * COARSE_PIXELS), 1)]
    rays, pixels = rays[columns], min(COARSE_PIXELS, len(columns))
    known = replace(Motion(), miss=2 * last.motion.miss)
    done = _try_survey(window, columns, project(rays), known, Round(pixels, 3, 0, False), sheet.rng)
    if done is None:
        return []
    if V:
        V(
            sheet,
            f"   audit {_difference_deg(project(rays), done.positions):.3f} {done.motion.error_deg:.3f}",
        )
    if _difference_deg(project(rays), done.positions) > 3 * (
        done.motion.error_deg + last.error_deg
    ):
        return None
    turn = best_turn(from_equidistant(done.positions.astype(float)), rays, mirror=True)
    return [trail.in_axes(turn) for trail in done.motion.trails]


def _plan(level: int, signals: int, last: Refinement | None) -> Round:
    bold = last is None or last.rough
    # A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel.
    fine = min(max(signals, min(2 * signals, 40_000)), FINE_PIXELS)
    if level >= 2:
        return Round(fine, 8, 384, bold)
    pixels = min(MIDDLE_PIXELS if level else COARSE_PIXELS, fine)
    return Round(pixels, 4 + 2 * level, 192, bold)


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
    return (
        done
        if done and np.isfinite(done.positions).all() and np.isfinite(done.motion.error_deg)
        else None
    )


def _difference_deg(one: np.ndarray, other: np.ndarray) -> float:
    some = slice(None, None, max(len(one) // 5000, 1))
    return ray_error_deg(
        from_equidistant(one[some].astype(float)), from_equidistant(other[some].astype(float))
    )
