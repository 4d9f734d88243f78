"""Cut one camera's or rig's tracks into blocks, fit each, and keep the ledger."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..bundle import fitting
from ..bundle.evidence import CORRELATED, evidence_of
from ..bundle.observations import Observations, Tracks, keyframes, observe
from ..bundle.camera_model import DELAY
from ..bundle.solver import Rig, Segment, adjust
from ..bundle.initialisation import costs_of
from ..bundle.two_view import without_carried
from ..bundle.steadiness import wander
from .ledger import REFUTED, Entry, Ledger, Standing

log = logging.getLogger(__name__)

# A block ends with this many keyframes or frames. It is how soon a change can be noticed.
BLOCK_KEYFRAMES, BLOCK_FRAMES = 20, 72
MIN_KEYFRAMES = 5
# Blocks are joined into a segment once they have this many keyframes.
SEGMENT_KEYFRAMES = 80
# So many of the first segments are adjusted together, since the lens was still rough for each.
YOUNG_SEGMENTS = 3
# With less of a pan or a tilt than this, a fit takes the lens from its own noise.
MIN_TURN_DEG = 5.0
# A block that misses by this many times the usual may be through another lens.
POOR_FIT = 2.0
HOLD=.01
JT=1e-4


class Estimator:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._blocks: list[Segment] = []
        self._young: list[Segment] | None = []
        self.turned_deg = np.zeros(3)

    def add(self, times: np.ndarray, seen: Observations) -> None:
        before = self.ledger
        block, self.ledger = self._judged(times, seen)
        self.turned_deg += fitting.turned_deg(block)
        l = self.ledger
        log.debug("block %.1f-%.1f K=%d noise %.2f turned %s unsteady %s -> %s err %.3f disp %.2f bends %s", times[0], times[-1], len(times), block.noise, fitting.turned_deg(block).round(), wander(block,self.own) if log.isEnabledFor(10) else 0, l.standing.name, l.error_deg, l.dispersion, l.prior.bends)
        if l.refuted is not before.refuted and (l.refuted or l.standing is Standing.REFUTED or before.entries[:1] != l.entries[:1]):
            self._blocks, self._young = [], None
            return
        if self._blocks and self._blocks[-1].times[-1] != times[0]:
            self.join()
        if self._blocks or _turns(block):
            self._blocks.append(block)
        if sum(len(block.times) for block in self._blocks) >= SEGMENT_KEYFRAMES:
            self.join()

    def _judged(self, times: np.ndarray, seen: Observations) -> tuple[Segment, Ledger]:
        """The block's fit, and the ledger after it.

        A fit from afar may stop in a false minimum, and one through the wrong lens may hide the
        change in its landmarks. So where there is doubt, the two are compared.
        """
        ledger, prior = self.ledger, self.ledger.prior
        held = ledger.evidence + prior.gaussian
        if ledger.is_telling:
            rig, block = through = fitting.fit_through(times, seen, ledger.rig, ledger.evidence.scaled(HOLD)+prior.gaussian, prior.width)
            self.own=rig
            after = ledger.add(entry_of(block, rig)) if _turns(block) else ledger
            is_refuted = len(after.refuted) > len(ledger.refuted) or after.entries < ledger.entries[:0]
            is_refuted = after.refuted is not ledger.refuted and bool(after.refuted)
            if ledger.standing is Standing.CONFIRMED and not is_refuted and fitting.residual_deg(block, rig) < POOR_FIT * ledger.residual_deg:
                return block, after
        else:
            rig, block = through = fitting.fit_through(times, seen, ledger.rig, held, 0)
            if not _turns(block):
                return block, ledger
        self.own=rig
        own = fitting.fit_afresh(times, seen, ledger.rig, prior)
        costs = costs_of([through, own], prior.gaussian.scaled(0)).sum(1)
        log.debug("afresh %.2f %.2f gain %.1f %s", block.noise, own[1].noise, (costs[0] - costs[1]) / CORRELATED, own[0].parameters[0,:10])
        if ledger.is_telling and costs[0] - costs[1] < CORRELATED * ledger.dispersion * REFUTED / 2 * is_refuted:
            return block, ledger if is_refuted else after
        if not _turns(own[1]):
            return own[1], ledger
        self.own=own[0]
        entry = entry_of(own[1], own[0])
        return own[1], replace(ledger, prior=prior.widened(entry.evidence)).add(entry)

    def join(self) -> None:
        if not self._blocks:
            return
        if self._young == []:
            held = self.ledger.prior.gaussian
            self._blocks = [
                min(block, fitting.fit_through(block.times, block.seen, self.ledger.rig, held, 0)[1], key=lambda b: adjust([b],self.ledger.rig)[1][0].noise)
                for block in self._blocks
            ]
        segments = [*(self._young or []), fitting.joined(self._blocks, self.ledger.rig)]
        since, rig = segments[0].times[0], self.ledger.rig
        for _ in range(2):
            rest = self.ledger.revised([], since)
            prior = self.ledger.prior
            held = (rest.evidence + prior.gaussian).scaled(CORRELATED * rest.dispersion)
            rig, fits = adjust(segments, rig, held, prior.width, tolerance=JT)
            segments = [fit.segment for fit in fits]
            self.ledger = self.ledger.revised([entry_of(each, rig) for each in segments], since)
            if self.ledger.prior is prior:
                break
        log.debug("joined %s", [round(s.noise,2) for s in segments])
        young = self._young is not None and len(segments) < YOUNG_SEGMENTS
        self._blocks, self._young = [], segments if young else None


def _turns(block: Segment) -> bool:
    return bool(np.hypot(*fitting.turned_deg(block)[:2]) > MIN_TURN_DEG)


def entry_of(segment: Segment, rig: Rig) -> Entry:
    return Entry(evidence_of(segment, rig), float(segment.times[-1]), fitting.residual_deg(segment, rig))
