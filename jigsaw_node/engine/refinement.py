"""Iterations from coarse to fine, until motion stops moving the map."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..bundle.footage import STRONG_PARALLAX, FootageFit
from ..layout.dyads import STRONGEST
from ..layout.embedding import Embedding
from ..layout.history import ENOUGH_FRAMES, Window
from ..layout.quality import SPOILT, cracks
from .iteration import Plan, iterate

log = logging.getLogger(__name__)

# Of the canvas, at the first levels.
PIXELS = (12_000, 30_000, 130_000)
MAX_ITERATIONS = 8
# The spline's cells along a side grow by the first number at each level, up to the second. Under
# strong parallax placing mends less, so the spline gets the third, and twice the corners.
CELLS, TURNING_CELLS, TRAVELLING_CELLS, CORNERS = 4, 8, 12, 100
# A field of view that still changes by more than this share has not been found.
STEADY_ZOOM = 0.01
# A signal that has just moved by this many times the scatter may have as far again to go.
ADRIFT = 5.0
# Up to this share of the signals can be grown anew from the rest. More is slow, and seldom helps.
REGROWN_SHARE = 0.15
# Motion closes a crack only slowly. One that takes up this share of the map bends all its rays.
CRACKED_SHARE = 0.008
# Where the halves agree to within this many spacings, over nine in ten neighbours have proved true.
PRECISE = 0.6


@dataclass(frozen=True)
class Refinement:
    """What the last iteration left.

    Attributes:
        embedding: With its positions in radians.
        scatter_deg: The mean error of a signal's own place. It does not cover the `unsure`.
        change_deg: The mean of the `changes` of its `Iteration`.
        leapt: As in `Iteration`.
        converged: Whether it moved the map by less than the noise of placing.
        precise: Whether it shows by itself that each signal lies among its true neighbours.
        cracked: The share of the map that cracks take up.
        unsure: The signals that it could not settle, or that are still on their way.
    """

    embedding: Embedding
    fit: FootageFit
    scatter_deg: float
    change_deg: float
    leapt: float
    converged: bool
    precise: bool
    cracked: float
    unsure: np.ndarray

    @property
    def flaws(self) -> float:
        """From 1 up, the map is torn: by a large fold, or where it has seen too little."""
        share = len(self.unsure) / len(self.embedding.signals)
        return max(share / SPOILT, self.cracked / CRACKED_SHARE)

    @property
    def is_whole(self) -> bool:
        """Whether pictures drawn through it are as good as an ordinary camera's."""
        return self.converged and self.flaws < 1 and self.fit.telling


def refine(
    window: Window, stamps: np.ndarray, embedding: Embedding, last: Refinement | None, eager: bool
) -> Iterator[Refinement]:
    """Copies of the embedding, each moved further towards the true directions. Unless `eager` it
    gives up sooner. `stamps` are those of the window's frames."""
    window, stamps = window.latest(), stamps[-ENOUGH_FRAMES:]
    first, found = 0 if last is None else 1 + last.fit.rigid, None
    for level in range(first, first + MAX_ITERATIONS):
        plan = _plan(level, int(embedding.placed.sum()), last, again=found is not None)
        if (done := _iterated(window, stamps, embedding, plan, last)) is None:
            break
        log.debug(
            "%d: residual %.4f, parallax %.2f, changed %.3f, scatter %.3f, flaws %.2f",
            *(level, done.fit.residual, done.fit.parallax),
            *(done.change_deg, done.scatter_deg, done.flaws),
        )
        stalled = found is not None and done.flaws > 0.75 * found.flaws
        found, last, embedding = done, done, done.embedding
        yield done
        if level < 2:
            continue
        if done.converged and (stalled or done.flaws < (0.1 if eager else 1)):
            break
        if not done.fit.telling and (level >= first + 3 or not eager):
            break


def canvas_pixels(signals: int) -> int:
    """A small sensor is drawn larger than life, since interpolation blurs by a canvas pixel."""
    return min(max(signals, min(2 * signals, 40_000), PIXELS[0]), PIXELS[-1])


def _plan(level: int, signals: int, last: Refinement | None, again: bool) -> Plan:
    """`again` says that the `last` iteration was on the same frames."""
    pixels = min(PIXELS[min(level, 2)], canvas_pixels(signals))
    if last is None:
        return Plan(pixels, CELLS, CORNERS, fine=False, bold=False, resumed=False)
    travels = last.fit.parallax > STRONG_PARALLAX
    return Plan(
        pixels,
        min(CELLS * (level + 1), TRAVELLING_CELLS if travels else TURNING_CELLS),
        CORNERS * (1 + travels),
        fine=last.converged or not travels or last.fit.rig.models[0].cells == TRAVELLING_CELLS,
        bold=not travels and (last.leapt > SPOILT / 2 or last.flaws > 0.1),
        # Trajectories that were fitted through a warped map may lie in false minima.
        resumed=again and last.change_deg < 3 * last.scatter_deg and level > 2 + travels,
    )


def _iterated(
    window: Window,
    stamps: np.ndarray,
    embedding: Embedding,
    plan: Plan,
    last: Refinement | None,
) -> Refinement | None:
    placed = np.flatnonzero(embedding.placed)
    before = embedding.signals[placed], embedding.positions[placed]
    done = iterate(window, stamps, *before, plan, last.fit if last else None)
    if done is None:
        return None
    moved = replace(embedding, positions=embedding.positions.copy())
    moved.positions[placed] = done.positions
    spacing = moved.spacing()
    # A flap that was folded when the layout was first made never settles. It grows anew from the
    # rim of what has.
    unsettled = moved.spread(placed[done.unsettled & (last is not None)])
    settled = moved.positions.copy()
    settled[unsettled] = np.nan
    cracked = cracks(settled, moved.dyads.partner[:, :STRONGEST], spacing)
    if last and last.fit.rigid and len(unsettled) < REGROWN_SHARE * len(placed):
        moved.regrow(unsettled, spacing)
    mended = moved.mend(spacing)
    if last and not plan.fine:
        # A layout may have slipped along the way that the picture moves, which motion hardly shows.
        moved.descend(smoothing=20, hold=True)
    adrift = moved.spread(placed[done.changes > ADRIFT * done.scatter])
    # Under strong parallax each iteration takes only a small part of the way that is left.
    travels = done.fit.parallax > STRONG_PARALLAX
    converged = plan.fine and bool(done.changes.mean() * (1 + travels) < done.scatter)
    converged &= not (travels and done.zoom > STEADY_ZOOM)
    return Refinement(
        moved,
        done.fit,
        float(np.degrees(done.scatter)),
        float(np.degrees(done.changes.mean())),
        done.leapt,
        converged,
        precise=converged and done.fit.telling and done.scatter < PRECISE * spacing and not travels,
        cracked=cracked,
        unsure=np.union1d(mended, moved.signals[np.union1d(unsettled, adrift)]),
    )
