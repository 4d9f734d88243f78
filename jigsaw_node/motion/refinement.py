"""Rounds of surveys, from coarse to fine, until the map stops moving."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..layout.dyads import STRONGEST
from ..layout.embedding import Embedding
from ..layout.history import Window
from ..layout.quality import cracks
from .camera_motion import STRONG_PARALLAX, Motion, missing_turns, parallax
from .placing import Witnesses
from .survey import ROUGH_TRACKS, Round, try_survey

# Motion is fitted to at most this many of the latest frames.
MAX_FRAMES = 1024
COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS = 12_000, 30_000, 130_000
MAX_ROUNDS = 6
# Shares of the signals that a round moves by more than a canvas pixel. From the first, some may
# still be far from their places. Under the second the round has done the work, and under the
# third a later solve can be left to finish it.
ROUGH_SHARE, CALM_SHARE, PASSING_SHARE = 0.01, 0.04, 0.1
# While this share does, the finest canvas would be wasted.
TANGLED_SHARE = 0.3
# A first fit whose error is over this share of the map's radius needs other motion.
PROMISING = 0.1
# More restless signals than this are too many to grow anew, or to call the map calibrated. They
# come of a large fold, or of a part of the view that has seen too little.
TORN_SHARE = 0.03
# Motion closes a crack only slowly. One that takes up this share of the map bends all its rays.
CRACKED_SHARE = 0.008
# Restless signals have stalled when a round leaves more than this share of them.
STALLED = 0.75
# Two fits that are both as good as they claim differ by about this much of their error.
STEADY = 1.2
# Strong parallax misleads both halves of the frames alike. If they also differ by more than this
# many pixels, the dyads are the better guide to each signal's place among its neighbours.
MUDDLED = 0.3
# Steps that then draw each locator among its partners, so that small folds slide back.
SMOOTHING = 20
# Where the halves agree to within this many spacings, over nine in ten neighbours have proved true.
VOUCHED = 0.6


@dataclass(frozen=True)
class Refinement:
    """What the last round left.

    Attributes:
        settled_deg: The mean error to expect of the sheet's positions, once rounds cease to move
            them. It does not cover the `unsure` signals, which are far less certain.
        change_deg: How far that round moved them.
        leapt: As in `Survey`.
        muddled: Whether motion is a poorer guide to the finest detail than the dyads.
        restless: The share of the signals that it could not settle.
        cracked: The share of the map that cracks take up among the others.
        vouched: Whether it shows by itself that each signal lies among its true neighbours.
    """

    motion: Motion
    settled_deg: float
    change_deg: float = 0.0
    leapt: float = 0.0
    muddled: bool = False
    vouched: bool = False
    restless: float = 0.0
    cracked: float = 0.0
    unsure: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @property
    def rough(self) -> bool:
        """Whether signals may still be far from their places."""
        return self.leapt > ROUGH_SHARE or self.restless > ROUGH_SHARE / 5

    @property
    def flaws(self) -> float:
        """From 1 up, the map is torn."""
        return max(self.restless / TORN_SHARE, self.cracked / CRACKED_SHARE)

    @property
    def torn(self) -> bool:
        return self.flaws >= 1

    @property
    def error_deg(self) -> float:
        """What the last round changed, the next might change again by half."""
        return self.settled_deg + self.change_deg / 2


def refine(
    window: Window, sheet: Embedding, last: Refinement | None, eager: bool
) -> Refinement | None:
    """Move the sheet's locators to their true directions. None if that cannot even begin.

    Unless `eager` it stops sooner, and gives up, with an infinite error, if a first look shows too
    little motion.
    """
    window = window.part(slice(-MAX_FRAMES, None))
    first, found = 0 if last is None else 1 + last.motion.rigid, None
    witnesses = Witnesses(window, sheet.signals)
    for level in range(first, first + MAX_ROUNDS):
        plan = _plan(level, int(sheet.placed.sum()), witnesses, last)
        plan = replace(plan, searched=found is not None and found.leapt <= ROUGH_TRACKS)
        if (done := _round(window.remaining(), sheet, plan, level, last)) is None:
            break
        if level == 0 and not eager and _says_little(done.motion, sheet):
            return replace(done, settled_deg=np.inf)
        stalled = found is not None and done.restless > STALLED * found.restless
        found = last = done
        if level >= 2 and _is_enough(done, stalled, eager, level - first):
            break
    return found


def _says_little(motion: Motion, sheet: Embedding) -> bool:
    radius_deg = np.degrees(np.nanmean(np.hypot(*sheet.positions.T)))
    return len(missing_turns(motion.trails)) > 1 and motion.error_deg > PROMISING * radius_deg


def _is_enough(done: Refinement, stalled: bool, eager: bool, earlier: int) -> bool:
    """Whether to stop after a fine round, which came after `earlier` ones. Where the restless
    signals have `stalled`, no round will settle them."""
    if done.muddled:  # Its error is too large to tell when the detail has settled.
        return earlier >= 2
    calm = done.leapt < CALM_SHARE and (stalled or done.restless < CALM_SHARE / 8)
    if calm and done.change_deg < STEADY * done.settled_deg:
        return True
    hopeless = not done.motion.rigid or (done.torn and earlier > 3)
    passable = done.leapt < PASSING_SHARE and not done.torn
    return not eager and (passable or (hopeless and earlier >= 2))


def _round(
    window: Window, sheet: Embedding, plan: Round, level: int, last: Refinement | None
) -> Refinement | None:
    placed = np.flatnonzero(sheet.placed)
    before, known = sheet.positions[placed], last.motion if last else None
    done = try_survey(window, sheet.signals[placed], before, known, plan, sheet.rng)
    if done is None:
        return None
    sheet.positions[placed] = done.positions
    spacing = sheet.spacing()
    pixel = spacing * np.sqrt(max(len(placed) / plan.pixels, 1))
    muddled = parallax(done.motion.trails) > STRONG_PARALLAX and done.scatter > MUDDLED * pixel
    vouched = done.motion.telling and done.scatter < VOUCHED * spacing
    # A flap that was folded when the layout was first made never settles. It grows anew from the
    # rim of what has.
    restless = sheet.spread(placed[done.restless & (level > 0 and not muddled)])
    settled = sheet.positions.copy()
    settled[restless] = np.nan
    cracked = 0.0 if muddled else cracks(settled, sheet.dyads.partner[:, :STRONGEST], spacing)
    if level >= 2 and plan.fine and len(restless) < TORN_SHARE * len(placed):
        sheet.positions = settled
    moved = sheet.mend(spacing)[1]
    if level and not plan.fine:
        sheet.descend(smoothing=SMOOTHING, hold=True)
    return Refinement(
        done.motion,
        settled_deg=float(np.hypot(done.motion.error_deg, np.degrees(done.scatter))),
        change_deg=done.difference_deg(before),
        leapt=done.leapt,
        muddled=muddled,
        vouched=vouched and done.leapt < PASSING_SHARE,
        restless=len(restless) / len(placed),
        cracked=cracked,
        unsure=np.concatenate([moved, sheet.signals[restless]]),
    )


def _plan(level: int, signals: int, witnesses: Witnesses, last: Refinement | None) -> Round:
    bold, clear = last is None or last.rough, last is not None and not last.muddled
    # A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel.
    fine = min(max(signals, min(2 * signals, 40_000), COARSE_PIXELS), FINE_PIXELS)
    if level >= 2:
        tangled = last is not None and last.leapt > TANGLED_SHARE
        return Round(min(fine, FINE_PIXELS // 2) if tangled else fine, 8, witnesses, bold, clear)
    return Round(
        min(MIDDLE_PIXELS if level else COARSE_PIXELS, fine), 4 + 2 * level, witnesses, bold, clear
    )
