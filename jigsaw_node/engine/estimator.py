"""Cut the tracks of one camera, or of a rig, into blocks; fit each; and keep the ledger."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ..bundle import fitting
from ..bundle.camera_model import KNOTS
from ..bundle.evidence import CORRELATED, evidence_of
from ..bundle.initialisation import Trial, costs_of, finished
from ..bundle.observations import MIN_KEYFRAMES, Observations
from ..bundle.priors import Prior
from ..bundle.solver import Rig, Segment, adjust
from ..bundle.steadiness import zooms
from .blocks import Blocks
from .estimate import Cause
from .ledger import SUSPECT, Entry, Ledger, Standing
from .tracked import TrackedCamera

log = logging.getLogger(__name__)

# Blocks are joined into a segment once they have this many full steps between keyframes, or are
# this many, which the ledger still keeps apart.
SEGMENT_STEPS, SEGMENT_BLOCKS = 70, 10
# So many of the first segments are adjusted together, since the lens was still rough for each.
YOUNG_SEGMENTS = 2
# The lens is sought again once the open footage is this many times as long.
GROWN = 1.5
# With less of a pan or a tilt than this, a fit takes the lens from its own noise.
MIN_TURN_DEG = 5.0
# A block that misses by this many times the usual may be through another lens.
POOR_FIT = 2.0
# The share of the evidence so far that holds a block's lens. With more, a block would only echo it.
HOLD = 0.01
# Blocks that disagree by three times their errors are not all of one lens.
UNSTEADY_DISPERSION = 9.0


class Estimator:
    """`from_afar` says that the ledger's guess may be nothing like the camera.

    Attributes:
        recent: The latest segments, and the blocks since.
        scale: The inverse depth to expect, in units of a rig's baseline.
        turned_deg: How far the rig has swung about each of its axes, block by block.
    """

    def __init__(
        self,
        cameras: Sequence[TrackedCamera],
        ledger: Ledger,
        start: float,
        from_afar: bool = False,
    ) -> None:
        self.cameras, self.ledger, self.blocks = cameras, ledger, Blocks(cameras, start)
        self.scale, self.turned_deg, self._from_afar = 1.0, np.zeros(3), from_afar
        self._open: list[Segment] = []
        self._young: list[Segment] | None = []
        self._closed: deque[Segment] = deque(maxlen=8)
        self._zooming: deque[bool] = deque(maxlen=5)
        self._tracking = self.is_final = False
        self._searched, self._blocks, self._searched_blocks = -np.inf, 0, 0

    @property
    def recent(self) -> list[Segment]:
        return [*self._closed, *self._open]

    @property
    def cause(self) -> Cause:
        """Why the ledger's rig may not be served, or `NOTHING`."""
        ledger = self.ledger
        zooming = sum(self._zooming) > max(len(self._zooming) / 2, 1) or all(
            self._zooming or [False]
        )
        if zooming or (ledger.dispersion > UNSTEADY_DISPERSION and len(ledger.scores) > 4):
            return Cause.UNSTEADY
        if ledger.standing is Standing.CONFIRMED and ledger.is_telling:
            return Cause.NOTHING
        if ledger.standing is Standing.REFUTED:
            return Cause.CHANGED
        if not ledger.entries:
            return Cause.NO_TURN if self._tracking else Cause.UNTRACKED
        return Cause.UNCONFIRMED if ledger.error_deg < ledger.tolerable_deg else Cause.IMPRECISE

    def work(self, final: bool) -> None:
        """Fit the blocks that are complete, or if `final`, all that there is. A rig stops at a
        refutation, since it is taken apart."""
        self.is_final = final
        for times, seen in self.blocks.cut(self.ledger.rig, final):
            self._tracking = True
            if self._open and self._open[-1].times[-1] != times[0]:
                self._close()
            self._add(times, seen)
            if len(self.cameras) > 1 and self.ledger.standing is Standing.REFUTED:
                return
            steps = sum(fitting.travelled(each).sum() for each in self._open)
            self._blocks += 1
            if steps >= SEGMENT_STEPS or self._blocks >= SEGMENT_BLOCKS:
                self._close()
        if final:
            self._close()
        elif self._searching and self._blocks >= GROWN * self._searched_blocks:
            self._search()

    @property
    def _searching(self) -> bool:
        """Whether the lens is still sought from afar. A block is too short for that: a wrong
        focal length with some travel fits it as well as the right one."""
        return self._from_afar and self.ledger.standing is not Standing.CONFIRMED

    def _add(self, times: np.ndarray, seen: Observations) -> None:
        if self._searching:
            rig, block = self.ledger.rig, self._roughly(times, seen)
        else:
            (rig, block), after = self._judged(times, seen)
            self._watch(rig, block)
            if not self._accept(after):
                return
        self.turned_deg += fitting.turned_deg(block)
        self.scale = block.scale if rig.has_baseline else 1.0
        if not self._open:
            self._blocks = self._searched_blocks = 0
        if self._open or _turns(block):
            self._open.append(block)

    def _watch(self, rig: Rig, block: Segment) -> None:
        if _turns(block) and len(self.cameras) == 1 and not self.cameras[0].drawn:
            self._zooming.append(zooms(block, rig))

    def _accept(self, ledger: Ledger) -> bool:
        """Returns whether the footage before still counts."""
        goes_on, self.ledger = ledger.restarts == self.ledger.restarts, ledger
        log.debug(
            "%.1f s: %s, error %.3f, dispersion %.2f",
            *(self.blocks.cursor, ledger.standing.name, ledger.error_deg, ledger.dispersion),
        )
        if not goes_on:
            self._open, self._young = [], []
            self._closed.clear()
        return goes_on

    def _search(self) -> None:
        """Fit all the open footage afresh, and judge its older part by its newer."""
        if not self._open or self._open[-1].times[-1] <= self._searched:
            return
        prior, (rig, whole), entry = self._afresh()
        times, self._open, self._searched_blocks = whole.times, [whole], self._blocks
        split, self._searched = len(times) // 2 * (times[0] < self._searched), float(times[-1])
        if not _turns(whole):
            return
        parts, entries = [whole], [entry]
        if MIN_KEYFRAMES <= split <= len(times) - MIN_KEYFRAMES:
            parts = [fitting.part_of(whole, rig, *x) for x in ((0, split), (split, len(times) - 1))]
            entries = [entry_of(rig, part, prior) for part in parts]
        self._watch(rig, parts[-1])
        ledger = replace(self.ledger.without(times[0]), guess=rig, prior=prior)
        if self._accept(ledger := reduce(Ledger.add, entries, ledger)):
            self.ledger = ledger.revised([entry], times[0])

    def _afresh(self) -> tuple[Prior, Trial, Entry]:
        """The open footage as one segment, under a prior as wide as it needs."""
        rig, prior = self.ledger.rig, self.ledger.prior
        whole = fitting.joined(self._open, rig)
        seen = self.blocks.observe(rig, whole.times)
        for _ in range(3):
            rig, whole = fitting.fit_afresh(whole.times, seen, rig, prior, whole)
            entry = entry_of(rig, whole)
            if (wider := prior.widened(entry.evidence)) is prior:
                break
            prior = wider
        return prior, (rig, whole), entry

    def _judged(self, times: np.ndarray, seen: Observations) -> tuple[Trial, Ledger]:
        """The block's fit, and the ledger after it.

        A block that speaks against the ledger may only have slid into a false minimum. So it is
        believed only if its own lens suits it far better than the ledger's does.
        """
        ledger, prior = self.ledger, self.ledger.prior
        if self._from_afar:
            # A fit that sets out from the ledger's lens would stay near it, right or wrong.
            own = fitting.fit_afresh(times, seen, ledger.rig, prior.about(ledger.rig))
            if not _turns(own[1]):
                return (ledger.rig, self._roughly(times, seen)), ledger
            rough = None
        else:
            rough = self.blocks.matched(self._roughly(times, seen), ledger.rig)
            # Cameras that share landmarks can show a bump without any turn.
            if not _turns(rough) and not rough.seen.shared.any():
                return (ledger.rig, rough), ledger
            hold = ledger.evidence.scaled(HOLD) + prior.gaussian
            own = fitting.refined(rough, ledger.rig, hold, prior.width)
        entry = entry_of(*own, prior)
        if not ledger.is_doubted_by(entry):
            return own, ledger.add(entry) if _turns(own[1]) else ledger
        held = fitting.refined(rough or self._roughly(times, seen), ledger.rig, prior.gaussian, 0)
        gain = -np.diff(costs_of([held, own]).sum(1))[0] / (CORRELATED * ledger.dispersion)
        log.debug("the block's own lens gains %.1f", gain)
        if 2 * gain > SUSPECT:
            return own, ledger.add(entry)
        entry = entry_of(*held, prior)
        agrees = _turns(held[1]) and not ledger.is_doubted_by(entry)
        return held, ledger.add(entry) if agrees else ledger

    def _roughly(self, times: np.ndarray, seen: Observations) -> Segment:
        rig, last = self.ledger.rig, self.recent[-1:]
        if rig.has_baseline or not self.cameras[0].drawn:
            return fitting.fit_through(times, seen, rig, self.scale)
        turning = fitting.turning(times, seen, rig)
        if last and not last[0].travels and turning.noise < 1.2 * last[0].noise:
            return turning
        travelling = fitting.fit_through(times, seen, rig)
        return travelling if travelling.noise < fitting.TRAVEL_GAIN * turning.noise else turning

    def _close(self) -> None:
        """Put one long segment's evidence in place of that of the open blocks."""
        if self._searching:
            self._search()
        if not self._open:
            return
        rig, young = self.ledger.rig, self._young or []
        if self._young is None and self.ledger.is_saturated:
            self._closed.extend(self._open)
            self._open = []
            return
        # Footage from either side of a suspected change is kept apart, for more to decide.
        at = self.ledger.suspected_at
        older = sum(at is None or block.times[-1] <= at for block in self._open)
        groups = [group for group in (self._open[:older], self._open[older:]) if group]
        unsearched = self._young == [] and self._open[-1].times[-1] > self._searched
        if self._from_afar and unsearched and len(groups) == 1:
            rig, whole = self._afresh()[1]
            segments = [whole]
        else:
            segments = [*young, *(fitting.joined(group, rig) for group in groups)]
        since = segments[0].times[0]
        for _ in range(3):
            rest, prior = self.ledger.without(since), self.ledger.prior
            held = (rest.evidence + prior.gaussian).scaled(CORRELATED * rest.dispersion)
            rig, fits = adjust(segments, rig, held, prior.width, fitting.TOLERANCE)
            segments = [finished(fit, rig) for fit in fits]
            self.ledger = self.ledger.revised([entry_of(rig, each) for each in segments], since)
            if self.ledger.prior is prior:
                break
        for _ in young:
            self._closed.pop()
        self._closed.extend(segments)
        is_young = self._young is not None and len(segments) < YOUNG_SEGMENTS
        self._open, self._young = [], segments if is_young else None


def entry_of(rig: Rig, segment: Segment, prior: Prior | None = None) -> Entry:
    """With a `prior`, only on what that leaves free, which is quicker."""
    evidence = evidence_of(segment, rig, None if prior is None or prior.bends.any() else KNOTS)
    return Entry(
        evidence, float(segment.times[-1]), fitting.residual_deg(segment, rig), segment.noise
    )


def _turns(block: Segment) -> bool:
    return bool(np.hypot(*fitting.turned_deg(block)[:2]) > MIN_TURN_DEG)
