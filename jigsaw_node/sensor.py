"""Everything that is learned about one sensor, and when."""

from dataclasses import replace

import numpy as np

from . import advice
from .core.history import History, Window
from .core.judge import SOUND
from .core.samples import gather
from .core.sheet import LARGE, RUINED, Sheet
from .core.watch import Watch
from .estimate import Estimate
from .geometry import from_equidistant
from .frame import project
from .motion.calibration import Calibration, reconcile
from .motion.refinement import Refinement, audit, refine
from .motion.survey import Motion
from .motion.uncertainty import missing_turns

BLOCK = 64
# Solves come as the evidence doubles, but a person waving a camera waits no longer than PATIENCE.
FIRST_SOLVE, PATIENCE = 128, 384
# Once there is no more to gain, solves grow this far apart, and quick audits stand in for them.
MAX_REST = 16_384
AUDIT_EVERY, AUDIT_FRAMES = 384, 94
MIN_FRAMES = 16
# Motion is tried on a map this sound, with this many frames.
TRACKABLE, TRACKABLE_FRAMES = 0.6, 200
# A fit whose corners miss by less than this, in image radii, has the shape right.
RIGID_MISS = 0.004
# With this share of its signals wrong a map is not to be used.
SPOILT = 0.02
# So few are not worth the history of the rest: they wait until it has moved on.
FEW = 0.002


class Sensor:
    """Runs the four processes on a history that someone else fills.

    `start` is a layout to set out from. Its state says how far it is already trusted.
    """

    def __init__(
        self,
        history: History,
        dims: int,
        half_life: float,
        start: Estimate | None,
        rng: np.random.Generator,
    ) -> None:
        self.history, self._dims, self._half_life, self._rng = history, dims, half_life, rng
        self._trackable = history.dense and dims == 2
        self.sheet: Sheet | None = None
        self._belief = None if start is None else start.positions
        self._sound = start is not None and start.state != "learning"
        self._score, self._needs = 0.0, advice.ALL_TURNS
        self._pinned = start is not None
        self._refinement: Refinement | None = None
        self._calibration: Calibration | None = None
        if start is not None and start.rays is not None and start.error_deg is not None:
            self._calibration = Calibration(start.rays, start.error_deg)
            self._refinement = Refinement(Motion(), start.error_deg, False)
            self._belief = project(start.rays)
        self._watch: Watch | None = None
        self.since = self._folded = self._finished = self._audited = 0
        self._next_solve = FIRST_SOLVE
        guess = rng.uniform(-1, 1, (history.signals, dims))
        self.estimate = start or Estimate("learning", guess, advice.BEGIN[self._trackable])

    def due(self) -> bool:
        count = self.history.count
        return count >= self._next_solve or (
            self._watch is not None and count >= self._folded + BLOCK
        )

    def work(self, final: bool = False) -> None:
        """Do what is due, or if `final`, all that the frames so far allow."""
        count = self.history.count
        while self._watch is not None and count >= self._folded + BLOCK:
            self._fold()
        if count >= self._next_solve or (final and count > self._finished):
            self._solve(self.history.window(self.since, count), final)
            self._finished = count if final else self._finished
        elif self._watch is not None:
            self._audit(self.history.window(self._audited, count))

    def _fold(self) -> None:
        assert self.sheet is not None and self._watch is not None
        sheet, start = self.sheet, max(self._folded, self.history.count - self.history.length)
        self._folded = start + BLOCK
        block = gather(self.history.window(start, self._folded), sheet.signals, sheet.recipe)
        suspect = self._watch.fold(block, 0.5 ** (BLOCK / self._half_life)) & sheet.placed
        # On a small array one long touch or one blink looks the same as a changed wire.
        if not (self.history.dense and suspect.any()):
            return
        if V:
            print("alarm", self._folded, suspect.sum())
        share = suspect.sum() / sheet.placed.sum()
        self._sound &= bool(share < SPOILT)
        sheet.positions[suspect] = np.nan
        if self._calibration is not None:
            self._calibration = self._calibration.without(sheet.signals[suspect])
        if share > FEW:
            self._start_again(self._folded)
        else:
            self._next_solve = min(self._next_solve, self._folded + self.history.length)
        self._conclude()

    def _audit(self, unseen: Window) -> None:
        """Audits end on whole multiples of their period, so that a rig's cameras share their frames."""
        sheet, calibration = self.sheet, self._calibration
        if sheet is None or calibration is None or self._refinement is None or not len(unseen):
            return
        ticks = unseen.ticks
        window = unseen.part(ticks < ticks[-1] // AUDIT_EVERY * AUDIT_EVERY).part(
            slice(-AUDIT_FRAMES, None)
        )
        if len(window) < AUDIT_FRAMES:
            return
        self._audited = int(window.numbers[-1]) + 1
        trails = audit(window, sheet, calibration.rays, self._refinement)
        if trails is None:
            self._start_again(int(window.numbers[0]))
        elif trails:
            self._calibration, self.estimate = (
                replace(calibration, trails=trails),
                replace(self.estimate, trails=trails),
            )

    def _start_again(self, frame: int) -> None:
        """Something has changed, so only frames from this one on say how things are."""
        self.since, self._next_solve, self._watch = frame, frame + FIRST_SOLVE, None

    def _solve(self, window: Window, final: bool) -> None:
        """Improve the map that there is. Unless that pins its shape, see if a fresh one does better."""
        if len(window) < MIN_FRAMES:
            return
        count = int(window.numbers[-1]) + 1
        seen = count - self.since
        growing = seen < 2 * self.history.length
        if self._belief is not None:
            self.sheet = Sheet.believe(window, self._belief, self._half_life, self._rng)
            self._belief = None
        if self.sheet is not None and (self._sound or self._pinned):
            self._review(window, self.sheet, growing)
        if self._pinned or (self._sound and self.history.signals > LARGE):
            self._survey(window, final)
        if self._pinned and (self._sound or self._calibration is not None):
            pass
        elif self.sheet is not None and self._sound and self.history.dense and not growing:
            if self._score > SOUND:
                self.sheet.descend()
        elif self._start_afresh(window, final):
            self._survey(window, final)

        self._folded = self._audited = count
        rest = max(PATIENCE, self.history.length // 8)
        if seen >= 2 * PATIENCE and (self._calibration is not None or not growing):
            rest = MAX_REST if self._calibration is not None else max(rest, self.history.length)
        self._next_solve = count + min(max(seen, FIRST_SOLVE), rest)
        self._watch = Watch(self.sheet.dyads) if self.sheet is not None and self._sound else None
        self._conclude()

    def _start_afresh(self, window: Window, final: bool) -> bool:
        """Lay the signals out from nothing. A sound map gives way only to another that is sound."""
        hope = self._score + 0.05 if self._sound else 0 if final else SOUND + 0.05
        fresh = Sheet.discover(window, self._dims, self._half_life, hope, self._rng)
        if fresh is None:
            return False
        score = self._judge(window, fresh)
        if V:
            V(fresh, f"  fresh {len(window)} {score:.2f}")
        if self.sheet is not None and self._sound:
            better = score > SOUND and fresh.placed.sum() > 0.95 * self.sheet.placed.sum()
        else:
            better = not self._pinned or score > min(self._score + 0.1, SOUND)
        if better:
            self.sheet, self._score, self._sound = fresh, score, score > SOUND
            self._pinned, self._refinement = False, None
        return better

    def _review(self, window: Window, sheet: Sheet, growing: bool) -> None:
        overruled, moved = sheet.review(window, afresh=growing or self._watch is None)
        if overruled > RUINED:
            self.sheet = self._refinement = self._calibration = None
            self._sound = self._pinned = False
            self._score = 0.0
            return
        if self._calibration is not None:
            self._calibration = self._calibration.without(moved)
        self._score = self._judge(window, sheet)
        self._sound = self._score > SOUND or (
            self._sound
            and overruled < SPOILT
            and (self.history.dense or self._score > SOUND - 0.05)
        )
        if V:
            V(sheet, f"  review {len(window)} {self._score:.2f} overruled {overruled:.4f}")

    def _judge(self, window: Window, sheet: Sheet) -> float:
        """Soundness, marked down for a map that holds only a part of the sensor."""
        return sheet.soundness(window) * min(
            sheet.placed.mean() / (0.4 if self.history.dense else 0.7), 1
        )

    def _survey(self, window: Window, final: bool) -> None:
        """Process 4. Its map is kept unless the dyads like it much less than the one before."""
        sheet, enough = self.sheet, len(window) >= TRACKABLE_FRAMES // (1 + final)
        if sheet is None or not (self._trackable and enough and self._score > TRACKABLE):
            return
        before = sheet.positions.copy()
        eager = final or len(window) >= 2 * PATIENCE
        found = refine(window, sheet, self._refinement, 6 if eager else 3, eager)
        score = self._judge(window, sheet) if found else 0.0
        if V:
            V(sheet, f"  survey {len(window)} {score:.2f} {found and found.error_deg}")
        self._needs = missing_turns(found.motion.trails) if found else self._needs
        rigid = found is not None and found.motion.miss < RIGID_MISS
        # Dyads have their own noise, so they favour the map that was fitted to them.
        if (
            found is None
            or found.error_deg == np.inf
            or score < self._score - (0.1 if rigid else 0.03)
        ):
            sheet.positions = before
            return
        self._refinement, self._score = found, score
        self._sound |= score > SOUND
        self._pinned = self._calibration is not None or (self._sound and rigid)
        rays = from_equidistant(sheet.by_signal(sheet.positions))
        if self._sound:
            self._calibration = reconcile(self._calibration, rays, found)

    def _conclude(self) -> None:
        sheet, calibration = self.sheet, self._calibration if self._sound else None
        if sheet is None:
            self.estimate = Estimate(
                "learning", self.estimate.positions, advice.NOTHING[self._trackable]
            )
            return
        positions = sheet.by_signal(sheet.positions)
        doubt = sheet.by_signal(sheet.doubt(sheet.spacing()))
        words, progress, needs = advice.of(
            self._sound, self._score, self._trackable, self._refinement, calibration, positions
        )
        partners = (
            sheet.by_signal(sheet.signals[sheet.dyads.partner[:, 0]]) if self._sound else None
        )
        estimate = Estimate(
            "mapped" if self._sound else "learning",
            positions,
            words,
            progress,
            doubt,
            needs=needs,
            partners=partners,
        )
        if calibration is not None:
            rays = calibration.rays
            estimate = replace(
                estimate,
                state="calibrated",
                positions=project(rays),
                rays=rays,
                error_deg=calibration.error_deg,
                trails=calibration.trails,
                axes=calibration.axes,
            )
        self.estimate = estimate


V = 0
