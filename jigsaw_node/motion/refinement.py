"""Rounds of surveys, from coarse to fine, until the map stops moving."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.history import Window
from ..core.sheet import Sheet
from ..frame import project
from ..geometry import best_turn, from_equidistant
from ..scoring import ray_error_deg
from .survey import Motion, Round, survey
from .trail import Trail

# Motion is fitted to at most this many of the latest frames.
MAX_FRAMES = 1024
COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS = 12_000, 30_000, 130_000
# The map is rough while one signal in this many still moves by more than a canvas pixel.
ROUGH_SHARE = 0.01
V = 0


@dataclass(frozen=True)
class Refinement:
    """`error_deg` is the expected mean error of the rays that the sheet's positions now project."""

    motion: Motion
    error_deg: float
    rough: bool


def refine(window: Window, sheet: Sheet, last: Refinement | None, rounds: int) -> Refinement | None:
    """Move the sheet's locators to their true directions. None if that cannot even begin."""
    window = window.part(slice(-MAX_FRAMES, None))
    level = 0 if last is None else 2 - last.rough
    found = None
    for _ in range(rounds):
        placed = np.flatnonzero(sheet.placed)
        # A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel.
        fine = min(max(len(placed), min(2 * len(placed), 40_000)), FINE_PIXELS)
        pixels = min((COARSE_PIXELS, MIDDLE_PIXELS, fine)[min(level, 2)], fine)
        plan = Round(pixels, min(4 + 2 * level, 8), last is None or last.rough)
        before = sheet.positions[placed]
        try:
            done = survey(
                window, sheet.signals[placed], before, last and last.motion, plan, sheet.rng
            )
        except np.linalg.LinAlgError:
            done = None
        if done is None or not np.isfinite(done.positions).all():
            break
        sheet.positions[placed] = done.positions
        sheet.mend(sheet.spacing())

        some = slice(None, None, max(len(placed) // 5000, 1))
        change_deg = ray_error_deg(
            *(from_equidistant(x[some].astype(float)) for x in (before, done.positions))
        )
        settled_deg = float(np.hypot(done.motion.error_deg, np.degrees(done.scatter.mean())))
        pixel = np.sqrt(12 * done.positions.var(0).mean() / pixels)
        rough = bool((done.shift > pixel).mean() > ROUGH_SHARE)
        # What the last round changed, the next might change again by half.
        last = found = Refinement(done.motion, settled_deg + change_deg / 2, rough)
        if V:
            V(
                sheet,
                f"   round {plan} clips {len(done.motion.trails)} err {done.motion.error_deg:.3f} scat {np.degrees(done.scatter.mean()):.3f} change {change_deg:.3f} rough {(done.shift > pixel).mean():.3f} miss {done.motion.miss:.4f} par {__import__('jigsaw_node.motion.uncertainty', fromlist=['']).parallax(done.motion.trails):.3f}",
            )
        if level >= 2 and not plan.bold and change_deg < settled_deg:
            break
        level += 1
    return found


def audit(window: Window, sheet: Sheet, rays: np.ndarray, last: Refinement) -> list[Trail] | None:
    """A quick look at a few frames through the `rays` of the sheet's signals. Returns the motion,
    in their axes, as far as it could be followed; or None if the lens seems to have changed."""
    columns = sheet.signals[np.isfinite(rays[sheet.signals, 0])]
    columns = columns[:: max(len(columns) // (3 * COARSE_PIXELS), 1)]
    rays, plan = rays[columns], Round(min(COARSE_PIXELS, len(columns)), 3, False)
    known = replace(last.motion, trails=[], error_deg=0.0, shutter=np.zeros((2, 2)))
    try:
        done = survey(window, columns, project(rays), known, plan, sheet.rng, place=False)
    except np.linalg.LinAlgError:
        done = None
    if done is None:
        return []
    found = from_equidistant(done.positions[::16].astype(float))
    if V:
        V(sheet, f"   audit {ray_error_deg(found, rays[::16]):.3f} {done.motion.error_deg:.3f}")
    if ray_error_deg(found, rays[::16]) > 3 * (done.motion.error_deg + last.error_deg):
        return None
    turn = best_turn(found, rays[::16], mirror=True)
    return [trail.in_axes(turn) for trail in done.motion.trails]
