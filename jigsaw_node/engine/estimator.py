"""Cut the tracks of one camera, or of a rig, into blocks; fit each; and keep the ledger.

Until a camera's lens is confirmed, it is sought on all the open blocks at once. From then on each
block judges it. Open blocks are closed into a long segment, which says more than they do apart.
"""

import logging
from collections import deque
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..bundle import fitting
from ..bundle.observations import Observations
from ..bundle.solver import Rig, Segment
from ..bundle.steadiness import zooms
from ..numerics.statistics import GROWN, SIGNIFICANT
from .blocks import Blocks
from .calibration import claimed_deg
from .estimate import Cause
from .judging import Search, judge_afresh, judge_nearby, settled, turns
from .ledger import Ledger, Standing
from .tracked import TrackedCamera

log = logging.getLogger(__name__)

# Blocks are closed once they have this many full steps between keyframes, or are this many.
SEGMENT_STEPS, SEGMENT_BLOCKS = 70, 10
# The share of a block's observations that a fit keeps when the whole scene stands still.
MOST_TRACKS = 0.75
# Segments that are remembered. After so many, one more adds little.
SEGMENTS = 8
# The share of the corners that keeps watch over a finished calibration.
RESTING = 0.5


class Estimator:
    """`from_afar` says that the ledger's guess may be nothing like the camera.

    Attributes:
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
        self._opened = self._searched = 0  # Blocks among those, and in the last search of them.
        self._closed: deque[Segment] = deque(maxlen=SEGMENTS)
        self._zooming: deque[bool] = deque(maxlen=5)
        self._tracking = self._excused = self.is_final = False

    @property
    def recent(self) -> list[Segment]:
        """The latest segments, and the blocks since."""
        return [*self._closed, *self._open]

    @property
    def travels(self) -> bool:
        """Whether it has travelled for most of the recent footage."""
        return sum(len(x.times) * (1 if x.travels else -1) for x in self.recent) > 0

    @property
    def cause(self) -> Cause:
        """Why the ledger's rig may not be served, or `NOTHING`."""
        ledger = self.ledger
        zooming = 2 * sum(self._zooming) > len(self._zooming)
        if zooming or (ledger.dispersion > SIGNIFICANT and len(ledger.scores) > 4):
            return Cause.UNSTEADY
        if ledger.standing is Standing.CONFIRMED:
            precise = claimed_deg(ledger, self.cameras, self.travels) < 2 * ledger.tolerable_deg
            return Cause.NOTHING if precise else Cause.IMPRECISE
        if ledger.standing is Standing.REFUTED:
            return Cause.CHANGED
        if not ledger.entries:
            return Cause.NO_TURN if self._tracking else Cause.UNTRACKED
        return Cause.UNCONFIRMED if ledger.error_deg < ledger.tolerable_deg else Cause.IMPRECISE

    @property
    def _searching(self) -> bool:
        standing = self.ledger.standing
        return standing is Standing.REFUTED or (self._from_afar and standing is Standing.CANDIDATE)

    @property
    def _resting(self) -> bool:
        """Whether more precision is not worth its cost, so that footage only keeps watch."""
        ledger, closed = self.ledger, len(self._closed)
        enough = closed == SEGMENTS or (closed > 1 and ledger.is_saturated)
        return enough and ledger.standing is Standing.CONFIRMED and not ledger.suspected_at

    def work(self, final: bool) -> None:
        """Fit the blocks that are complete, or if `final`, all that there is. A rig stops at a
        refutation, since it is taken apart."""
        self.is_final = final
        for times, seen in self.blocks.cut(self.ledger.rig, final):
            if self._open and self._open[-1].times[-1] != times[0]:
                self._close()
            self._add(times, seen)
            if len(self.cameras) > 1 and self.ledger.standing is Standing.REFUTED:
                return
            if _steps(self._open) >= SEGMENT_STEPS or self._opened >= SEGMENT_BLOCKS:
                self._close()
        if final:
            self._take_back()
            self._close()
        elif self._searching and self._opened >= GROWN * self._searched:
            self._search()
        for camera in self.cameras:
            camera.tracker.share = RESTING if self._resting else 1.0

    def _add(self, times: np.ndarray, seen: Observations) -> None:
        rig, self._tracking = self.ledger.rig, True
        if self._searching:
            block = fitting.fit_through(times, seen, rig)
        else:
            if self._from_afar:
                (rig, block), ledger = judge_afresh(self.ledger, times, seen)
            else:
                (rig, block), ledger = judge_nearby(self.ledger, self._roughly(times, seen))
            if self._excuses(ledger, block, seen) or not self._accept(ledger, rig, block):
                return
        self.turned_deg += fitting.turned_deg(block)
        self.scale = block.scale if rig.has_baseline else 1.0
        if not any(map(turns, [*self._open, block])):  # A straight counts only beside a turn.
            self._reopen()
        self._open.append(block)
        self._opened += 1

    def _roughly(self, times: np.ndarray, seen: Observations) -> list[Segment]:
        """A block through the ledger's rig, with what its cameras share. If the rig only turned
        before, that fit comes first, since travel could explain a change away."""
        rig, last = self.ledger.rig, self.recent[-1:]
        fits = [fitting.turning(times, seen, rig)] if last and not last[0].travels else []
        if not (fits and fits[0].noise < self.ledger.good_noise):
            fits.append(fitting.fit_through(times, seen, rig, self.scale))
        return [self.blocks.matched(fit, rig) for fit in fits]

    def _excuses(self, ledger: Ledger, block: Segment, seen: Observations) -> bool:
        """Whether to pass over a block that led to this `ledger`. A fit that leaves many tracks out
        may have followed a passer-by, so it refutes only if the block before it would have too."""
        mixed = len(block.seen.rows) < MOST_TRACKS * len(seen.rows)
        refutes = ledger.standing is Standing.REFUTED or self.ledger.is_telling > ledger.is_telling
        self._excused = mixed and refutes and not self._excused
        return self._excused

    def _accept(self, ledger: Ledger, rig: Rig, footage: Segment) -> bool:
        """Take the ledger that `footage` led to. Returns whether what came before still counts."""
        goes_on, self.ledger = ledger.restarts == self.ledger.restarts, ledger
        log.debug(
            "%.1f s: %s, error %.3f, dispersion %.2f",
            *(footage.times[-1], ledger.standing.name, ledger.error_deg, ledger.dispersion),
        )
        if self._from_afar and turns(footage):
            self._zooming.append(zooms(footage, rig, ledger.prior))
        if not goes_on:
            self._reopen()
            self._closed.clear()
        return goes_on

    def _reopen(self) -> None:
        self._open, self._opened, self._searched = [], 0, 0

    def _search_open_blocks(self) -> Search:
        rig = self.ledger.rig
        whole = fitting.joined(self._open, rig)
        return Search.run(self.blocks.observe(rig, whole.times), (rig, whole), self.ledger.prior)

    def _search(self) -> None:
        """A block is too short for this: a wrong focal length with some travel may fit it as well
        as the right one."""
        if self._opened == self._searched or not any(map(turns, self._open)):
            return
        found, halved = self._search_open_blocks(), self._searched > 0
        self._open, self._searched = [found.segment], self._opened
        if turns(found.segment):
            self._accept(found.entered(self.ledger, halved), found.rig, found.segment)

    def _take_back(self) -> None:
        """The last few blocks of a recording say more as a part of the segment before them."""
        if self._closed and self._open and not (self._resting or self._searching):
            both = [self._closed[-1], *self._open]
            if both[0].times[-1] == both[1].times[0] and _steps(both) < GROWN * SEGMENT_STEPS:
                self._open.insert(0, self._closed.pop())

    def _close(self) -> None:
        if self._searching:
            self._search()
        if self._resting:
            self._closed.extend(self._open)
        elif any(map(turns, self._open)):
            is_second = len(self._closed) == 1
            for segment in self._joined():
                self._closed.append(self._settled(segment))
            if is_second and self._from_afar:
                self._closed[0] = self._settled(self._again(self._closed[0]))
        self._reopen()

    def _joined(self) -> list[Segment]:
        """Blocks that only turn are kept apart from those that travel, and so is the footage from
        either side of a suspected change, for more to decide."""
        at = self.ledger.suspected_at or np.inf
        groups = [list(x) for _, x in groupby(self._open, lambda x: (x.times[-1] > at, x.travels))]
        unsearched = not self._closed and self._opened > self._searched
        if self._from_afar and unsearched and len(groups) == 1:
            return [self._search_open_blocks().segment]
        return [fitting.joined(group, self.ledger.rig) for group in groups]

    def _again(self, segment: Segment) -> Segment:
        """The first segment, out of any false minimum that later footage reveals."""
        since = self.ledger.without(-np.inf, segment.times[-1])
        held = since.evidence + since.prior.gaussian
        return fitting.again(segment, since.rig, held, since.prior.width)

    def _settled(self, segment: Segment) -> Segment:
        if turns(segment):
            segment, self.ledger = settled(self.ledger, segment)
        return segment


def _steps(blocks: Sequence[Segment]) -> float:
    return sum(fitting.travelled(block).sum() for block in blocks)
