"""Iterations from coarse to fine, until motion stops moving the map."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ..bundle.footage import STRONG_PARALLAX, FootageFit
from ..layout.dyads import STRONGEST
from ..layout.embedding import Embedding
from ..layout.history import Window
from ..layout.quality import cracks
from ..tracking.placing import SplitHalves
from .iteration import Plan, iterate

log = logging.getLogger(__name__)

# Motion is fitted to at most this many of the latest frames.
MAX_FRAMES = 1024
COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS = 12_000, 30_000, 130_000
MAX_ITERATIONS = 6
# Shares of the signals that an iteration moves by more than a canvas pixel. From the first, some
# may still be far from their places. Under the second it has done the work, and under the third a
# later solve can be left to finish it.
ROUGH_SHARE, CALM_SHARE, PASSING_SHARE = 0.01, 0.04, 0.1
# More unsettled signals than this are too many to grow anew, or to call the map calibrated. They
# come of a large fold, or of a part of the view that has seen too little.
TORN_SHARE = 0.03
# Motion closes a crack only slowly. One that takes up this share of the map bends all its rays.
CRACKED_SHARE = 0.008
# Strong parallax misleads both halves of the frames alike. If they also differ by more than this
# many pixels, the dyads are the better guide to each signal's place among its neighbours.
BLURRED_PX = 0.3
# Where the halves agree to within this many spacings, over nine in ten neighbours have proved true.
PRECISE = 0.6


@dataclass(frozen=True)
class Refinement:
    """What the last iteration left.

    Attributes:
        embedding: With its positions in radians.
        scatter_deg: The mean error of a signal's own place. It does not cover the `unsure`.
        change_deg, leapt: As in `Iteration`.
        blurred: Whether motion is a poorer guide to the finest detail than the dyads.
        precise: Whether it shows by itself that each signal lies among its true neighbours.
        unsettled: The share of the signals that it could not settle.
        cracked: The share of the map that cracks take up among the others.
    """

    embedding: Embedding
    fit: FootageFit
    scatter_deg: float
    change_deg: float
    leapt: float
    blurred: bool
    precise: bool
    unsettled: float
    cracked: float
    unsure: np.ndarray

    @property
    def flaws(self) -> float:
        """From 1 up, the map is torn."""
        return max(self.unsettled / TORN_SHARE, self.cracked / CRACKED_SHARE)

    @property
    def is_whole(self) -> bool:
        """Whether pictures drawn through it are as good as an ordinary camera's."""
        return (
            self.flaws < 1 and not self.blurred and self.fit.telling and self.leapt < PASSING_SHARE
        )


def refine(
    window: Window, stamps: np.ndarray, embedding: Embedding, last: Refinement | None, eager: bool
) -> Refinement | None:
    """A copy of the embedding, moved towards the true directions. None if that cannot even
    begin. Unless `eager` it stops sooner. `stamps` are those of the window's frames."""
    window, stamps = window.part(slice(-MAX_FRAMES, None)), stamps[-MAX_FRAMES:]
    first, found = 0 if last is None else 1 + last.fit.rigid, None
    halves = SplitHalves(window.history.brightness, window.slots, embedding.signals)
    for level in range(first, first + MAX_ITERATIONS):
        done = _iterated(window, stamps, embedding, halves, level, last)
        if done is None:
            break
        log.debug(
            "%d: residual %.4f, error %.2f, parallax %.2f, changed %.2f, leapt %.2f, flaws %.2f",
            *(level, done.fit.residual, done.fit.error_deg, done.fit.parallax),
            *(done.change_deg, done.leapt, done.flaws),
        )
        stalled = found is not None and done.unsettled > 0.75 * found.unsettled
        found, last, embedding = done, done, done.embedding
        if level >= 2 and _is_enough(done, stalled, eager, level - first):
            break
    return found


def canvas_pixels(signals: int) -> int:
    """A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel."""
    return min(max(signals, min(2 * signals, 40_000), COARSE_PIXELS), FINE_PIXELS)


def _is_enough(done: Refinement, stalled: bool, eager: bool, earlier: int) -> bool:
    """Whether to stop after a fine iteration, which came after `earlier` ones. Where the
    unsettled signals have `stalled`, no iteration will settle them."""
    if done.blurred:  # Its error is too large to tell when the detail has settled.
        return earlier >= 2
    calm = done.leapt < CALM_SHARE and (stalled or done.unsettled < CALM_SHARE / 8)
    if calm and done.change_deg < 2 * np.hypot(done.scatter_deg, done.fit.error_deg):
        return True
    hopeless = not done.fit.rigid or (done.flaws >= 1 and earlier > 3)
    passable = done.leapt < PASSING_SHARE and done.flaws < 1
    return not eager and (passable or (hopeless and earlier >= 2))


def _iterated(
    window: Window,
    stamps: np.ndarray,
    embedding: Embedding,
    halves: SplitHalves,
    level: int,
    last: Refinement | None,
) -> Refinement | None:
    placed = np.flatnonzero(embedding.placed)
    pixels = min(
        (COARSE_PIXELS, MIDDLE_PIXELS, FINE_PIXELS)[min(level, 2)], canvas_pixels(len(placed))
    )
    bold = last is None or last.leapt > ROUGH_SHARE or last.unsettled > ROUGH_SHARE / 5
    travels = last is not None and last.fit.parallax > 0
    # Parallax and a supple lens can mimic each other, so one that travels gets fewer cells.
    plan = Plan(
        pixels, min(4 + 2 * level, 5 if travels else 8), bold, bool(last and not last.blurred)
    )
    before = embedding.signals[placed], embedding.positions[placed]
    done = iterate(window, stamps, *before, halves, plan, last.fit if last else None)
    if done is None:
        return None
    moved = replace(embedding, positions=embedding.positions.copy())
    moved.positions[placed] = done.positions
    spacing = moved.spacing()
    pixel = spacing * np.sqrt(max(len(placed) / pixels, 1))
    blurred = done.fit.parallax > STRONG_PARALLAX and done.scatter > BLURRED_PX * pixel
    # A flap that was folded when the layout was first made never settles. It grows anew from the
    # rim of what has.
    unsettled = moved.spread(placed[done.unsettled & (level > 0 and not blurred)])
    settled = moved.positions.copy()
    settled[unsettled] = np.nan
    cracked = 0.0 if blurred else cracks(settled, moved.dyads.partner[:, :STRONGEST], spacing)
    if level >= 2 and plan.fine and len(unsettled) < TORN_SHARE * len(placed):
        moved.positions = settled
    mended = moved.mend(spacing)[1]
    if level and not plan.fine:
        moved.descend(smoothing=20, hold=True)
    return Refinement(
        moved,
        done.fit,
        float(np.degrees(done.scatter)),
        done.change_deg,
        done.leapt,
        blurred,
        precise=done.fit.telling
        and done.fit.parallax < STRONG_PARALLAX
        and done.scatter < PRECISE * spacing
        and done.leapt < PASSING_SHARE,
        unsettled=len(unsettled) / len(placed),
        cracked=cracked,
        unsure=np.concatenate([mended, moved.signals[unsettled]]),
    )
