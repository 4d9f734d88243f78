"""From footage to entries of the ledger: a block judges a known lens, and a search finds one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..bundle import fitting
from ..bundle.camera_model import KNOTS
from ..bundle.evidence import CORRELATED, evidence_of
from ..bundle.initialisation import Trial, costs_of
from ..bundle.observations import MIN_KEYFRAMES, Observations
from ..bundle.priors import Prior
from ..bundle.solver import SKEW_SIGMA, Rig, Segment
from ..numerics.statistics import CLEARLY, SUSPECT
from .ledger import Entry, Ledger

log = logging.getLogger(__name__)

# With less of a pan or a tilt than this, a fit takes the lens from its own noise.
MIN_TURN_DEG = 5.0
# The share of the other evidence that holds footage as it is fitted. With more, it would echo that.
HOLD = 0.01
# Pixels are not square if a free aspect leaves less than this share of the noise.
STRETCH_GAIN = 0.8


def turns(segment: Segment) -> bool:
    return bool(np.hypot(*fitting.turned_deg(segment)[:2]) > MIN_TURN_DEG)


def _can_refute(block: Segment) -> bool:
    """Cameras that share landmarks can show a bump without any turn."""
    return turns(block) or bool(block.seen.shared.any())


def entry_of(rig: Rig, segment: Segment, prior: Prior | None = None) -> Entry:
    """With a `prior`, only on what that leaves free, which is quicker."""
    evidence = evidence_of(segment, rig, None if prior is None or prior.bends.any() else KNOTS)
    residual_deg, length = fitting.residual_deg(segment, rig), np.diff(segment.seen.starts).mean()
    return Entry(evidence, float(segment.times[-1]), residual_deg, segment.noise, float(length))


def judge_afresh(ledger: Ledger, times: np.ndarray, seen: Observations) -> tuple[Trial, Ledger]:
    """One camera's block and the ledger after it. The block finds its own lens, since a fit that
    sets out from the ledger's would stay near that, right or wrong."""
    rig = ledger.rig
    own = fitting.fit_afresh(times, seen, rig, ledger.centred, ledger.good_noise)
    if not turns(own[1]):
        return (rig, fitting.fit_through(times, seen, rig)), ledger
    through = fitting.fit_through if own[1].travels else fitting.turning
    return _weighed(ledger, own, lambda: through(times, seen, rig))


def judge_nearby(ledger: Ledger, starts: Sequence[Segment]) -> tuple[Trial, Ledger]:
    """The same from rough fits through the ledger's rig, for cameras that are known well."""
    rough = starts[-1]
    if not _can_refute(rough):
        return (ledger.rig, rough), ledger
    prior, hold = ledger.prior, ledger.evidence.scaled(HOLD)
    trials = [
        fitting.refined(x, ledger.rig, hold.scaled(x.travels) + prior.gaussian, prior.width)
        for x in starts
    ]
    own = trials[0] if trials[0][1].noise < CLEARLY * trials[-1][1].noise else trials[-1]
    return _weighed(ledger, own, lambda: starts[0 if own is trials[0] else -1])


def _weighed(ledger: Ledger, own: Trial, rough: Callable[[], Segment]) -> tuple[Trial, Ledger]:
    """A block that speaks against the ledger may only have slid into a false minimum. So it is
    believed only if its own lens suits it clearly better than the ledger's does."""
    entry = entry_of(*own, ledger.prior)
    if ledger.is_doubted_by(entry):
        held = fitting.refined(rough(), ledger.rig, ledger.prior.gaussian, 0)
        if not _can_refute(held[1]):
            return held, ledger  # A slide, which a longer lens can pass off as a pan.
        gain = -np.diff(costs_of([held, own]).sum(1))[0] / (CORRELATED * ledger.dispersion)
        log.debug("the block's own lens gains %.1f", gain)
        if 2 * gain > SUSPECT:
            return own, ledger.add(entry)
        own, entry = held, entry_of(*held, ledger.prior)
        if ledger.is_doubted_by(entry):
            return own, ledger
    return own, ledger.add(entry) if turns(own[1]) else ledger


def settled(ledger: Ledger, segment: Segment) -> tuple[Segment, Ledger]:
    """A segment at its own best lens, and the ledger with its evidence in place of its blocks'. It
    sets out from the lens that those agree on: from the ledger's it would not get all the way."""
    start, end = segment.times[[0, -1]]
    for _ in range(3):
        prior, others = ledger.prior, ledger.without(start, end).evidence
        own = ledger.evidence + others.scaled(HOLD - 1)
        rig = replace(ledger.rig, parameters=ledger.centred.posterior(own).parameters)
        held = others.scaled(HOLD) + ledger.centred.gaussian
        rig, segment = fitting.refined(segment, rig, held, prior.width)
        ledger = ledger.revised(entry_of(rig, segment), start)
        if ledger.prior is prior:
            break
    return segment, ledger


class Search(NamedTuple):
    """What a search for the lens made of a segment.

    Attributes:
        prior: As wide as the segment needs.
        rival: As `fitting.search` gives it.
    """

    rig: Rig
    segment: Segment
    prior: Prior
    entry: Entry
    rival: np.ndarray

    @classmethod
    def run(cls, seen: Observations, earlier: Trial, prior: Prior) -> "Search":
        for attempt in range(3):
            earlier, rival = fitting.search(seen, earlier, prior)
            if attempt == 0 and np.abs(earlier[1].slips[:, :2]).mean() > SKEW_SIGMA:
                # Skews as steady as that may stand in for pixels that are not square.
                other, its_rival = fitting.search(seen, earlier, prior.stretchable)
                if other[1].noise < STRETCH_GAIN * earlier[1].noise:
                    earlier, rival, prior = other, its_rival, prior.stretchable
            entry, tried = entry_of(*earlier), prior
            if (prior := prior.widened(entry.evidence)) is tried:
                break
        return cls(*earlier, prior, entry, rival)

    def entered(self, ledger: Ledger, halved: bool) -> Ledger:
        """In place of what the ledger had on that footage. If `halved`, one half judges the
        other first."""
        rig, times = self.rig, self.segment.times
        middle, entries = len(times) // 2, [self.entry]
        if halved and middle > MIN_KEYFRAMES:
            halves = (0, middle), (middle, len(times) - 1)
            parts = (fitting.part_of(self.segment, rig, *half) for half in halves)
            entries = [entry_of(rig, part, self.prior) for part in parts]
        whole, *entries = (
            x._replace(evidence=x.evidence.loosened(self.rival)) for x in (self.entry, *entries)
        )
        before = replace(ledger.without(times[0]), guess=rig, prior=self.prior)
        if self.prior is not ledger.prior:  # All that came before was fitted with too stiff a lens.
            before = replace(before, entries=(), scores=(), refuted=())
        after = reduce(Ledger.add, entries, before)
        return after.revised(whole, times[0]) if after.restarts == before.restarts else after
