"""What is believed about one sensor, and how a window of frames improves it."""

from dataclasses import replace

import numpy as np

from . import advice
from .core.history import History, Window
from .core.judge import SOUND
from .core.sheet import LARGE, RUINED, Sheet
from .estimate import Estimate
from .frame import plane_turn, project
from .geometry import from_equidistant
from .motion.calibration import Calibration, reconcile
from .motion.refinement import Refinement, audit, refine
from .motion.survey import Motion
from .motion.trail import Trail

# Motion is tried on a map this sound, with this many frames, and in earnest with this many.
TRACKABLE, TRACKABLE_FRAMES, EARNEST_FRAMES = 0.6, 200, 768
# With this share of its signals wrong, a map is not to be used.
SPOILT = 0.02
# Soundness varies by this much from one look to the next.
WAVERING = 0.03


class Solver:
    """`start` is a layout to set out from. Its state says how far it is already trusted.

    Attributes:
        sound: Whether the sheet's neighbours are right.
        calibration: The best rays so far. They are kept, but not served, while it is unsound
            or an audit has cast doubt on them.
    """

    def __init__(
        self,
        history: History,
        dims: int,
        half_life: float,
        start: Estimate | None,
        rng: np.random.Generator,
    ) -> None:
        self._dims, self._half_life, self._rng = dims, half_life, rng
        self._dense, self._trackable = history.dense, history.dense and dims == 2
        self.sheet: Sheet | None = None
        self.sound = start is not None and start.state != "learning"
        self.calibration: Calibration | None = None
        self._belief = None if start is None else start.positions
        # A pinned shape came from the user or from motion, so correlations cannot better it.
        self._pinned = start is not None
        self._doubted, self._early = False, True
        self._score = 0.0
        self._refinement: Refinement | None = None
        self._glimpse: list[Trail] = []
        if start is not None and start.rays is not None and start.error_deg is not None:
            self.calibration = Calibration(start.rays, start.error_deg)
            self._refinement = Refinement(Motion(), start.error_deg)
        guess = rng.uniform(-1, 1, (history.signals, dims))
        self.estimate = start or Estimate("learning", guess, *advice.learning(0, self._trackable))

    def solve(self, window: Window, growing: bool, afresh: bool, final: bool) -> None:
        """Improve the present map. Unless that pins its shape, see if a fresh one does better.

        `growing` says that the window holds more than it did, and `afresh` that the dyads have
        not kept up with it.
        """
        if self._belief is not None:
            self.sheet = Sheet.believe(window, self._belief, self._half_life, self._rng)
            self._belief = None
        if self.sheet is not None and (self.sound or self._pinned):
            self._review(window, self.sheet, growing, afresh)
        if self._pinned or (self.sound and window.history.signals > LARGE):
            self._survey(window, final)
        mending = self.calibration is not None and self._score > TRACKABLE
        if not (self._pinned and (self.sound or mending)):
            if self.sheet is not None and self.sound and self._dense and not growing:
                if self._judge(window, self.sheet) > SOUND:
                    self.sheet.descend()
                    self._survey(window, final)
            elif self._start_afresh(window, final):
                self._survey(window, final)
        self._conclude()

    def withdraw(self, suspect: np.ndarray) -> float:
        """Take away the places of the `suspect` locators. Returns their share."""
        assert self.sheet is not None
        share = float(suspect.sum() / self.sheet.placed.sum())
        self.sound &= share < SPOILT
        self.sheet.positions[suspect] = np.nan
        if self.calibration is not None:
            self.calibration = self.calibration.without(self.sheet.signals[suspect])
        self._conclude()
        return share

    def audit(self, window: Window) -> bool:
        """Whether the lens still seems the same in these frames. If so, their motion is noted."""
        if self.sheet is None or self.calibration is None or self._refinement is None:
            return True
        trails: list[Trail] | None = audit(
            window, self.sheet, self.calibration.rays, self._refinement
        )
        if trails:
            self.calibration = replace(self.calibration, trails=trails)
            self.estimate = replace(self.estimate, trails=trails)
        elif trails is None:
            self._doubted = True
            self._conclude()
        return trails is not None

    def _review(self, window: Window, sheet: Sheet, growing: bool, afresh: bool) -> None:
        overruled, moved = sheet.review(window, growing or afresh)
        if overruled > RUINED:
            self.sheet, self._refinement, self._glimpse, self.calibration = None, None, [], None
            self.sound, self._pinned, self._score = False, False, 0.0
            return
        if self.calibration is not None:
            self.calibration = self.calibration.without(moved)
        elif not self.sound:
            sheet.drop_silent()
        self._score = self._judge(window, sheet, lenient=self.sound)
        # A map that has stood the test of time, or of motion, is not undone by noisy dyads.
        proven = self._pinned or (self._dense and not growing)
        stands = proven or self._score > SOUND - WAVERING
        self.sound = self._score > SOUND or (stands and self.sound and overruled < SPOILT)

    def _start_afresh(self, window: Window, final: bool) -> bool:
        """Lay the signals out from nothing. A sound map gives way only to another that is sound."""
        # A very large sensor is not worth laying out in full on a few frames and a poor sample.
        self._early = len(window) < EARNEST_FRAMES // 2 and not final
        hope = self._score + 0.05 if self.sound else SOUND + 0.05 if self._early else 0
        fresh = Sheet.discover(window, self._dims, self._half_life, hope, self._rng)
        if fresh is None:
            return False
        score = self._judge(window, fresh)
        if self.sheet is not None and self.sound:
            better = score > SOUND and fresh.placed.sum() > 0.95 * self.sheet.placed.sum()
        else:
            better = not self._pinned or score > min(self._score + 0.1, SOUND)
        if better:
            self.sheet, self._score, self.sound = fresh, score, score > SOUND
            self._pinned, self._doubted = False, False
            self._refinement, self._glimpse, self.calibration = None, [], None
        return better

    def _survey(self, window: Window, final: bool) -> None:
        """Process 4. Its map is kept unless the dyads like it much less than the one before."""
        sheet, enough = self.sheet, len(window) >= TRACKABLE_FRAMES // (1 + final)
        if sheet is None or not (self._trackable and enough and self._score > TRACKABLE):
            return
        before = sheet.positions.copy()
        found = refine(window, sheet, self._refinement, final or len(window) >= EARNEST_FRAMES)
        if found is None:
            return
        self._glimpse = found.motion.trails
        if found.error_deg == np.inf or (self.calibration and not found.motion.telling):
            return self._undo(sheet, before)
        score, rigid = self._judge(window, sheet, self.sound), found.motion.rigid
        # Dyads have their own noise, so they favour the map that was fitted to them.
        least = self._score - (0.1 if rigid else WAVERING)
        if score < (max(least, SOUND) if self.sound and self.calibration is None else least):
            return self._undo(sheet, before)
        self._refinement, self._score = found, score
        self.sound |= score > SOUND
        if self.sound:
            rays = from_equidistant(sheet.by_signal(sheet.positions))
            rays[found.unsure] = np.nan
            self.calibration = reconcile(self.calibration, rays, found)
            self._doubted = False
        self._pinned = self.calibration is not None or (self.sound and rigid)

    def _undo(self, sheet: Sheet, before: np.ndarray) -> None:
        """Go back to the places `before` a survey, but keep what it saw of the motion."""
        turn = plane_turn(sheet.positions, before)
        self._glimpse, sheet.positions = [trail.in_axes(turn) for trail in self._glimpse], before

    def _judge(self, window: Window, sheet: Sheet, lenient: bool = False) -> float:
        """Soundness, marked down for a map that holds only a part of the sensor. A lens's image
        circle may leave half of a camera dark; on an array, the rest has yet to be touched."""
        enough = 0.4 if self._dense else 0.7
        return sheet.soundness(window, lenient) * min(float(sheet.placed.mean()) / enough, 1)

    def _conclude(self) -> None:
        sheet = self.sheet
        if sheet is None:
            camera = self._trackable
            told = advice.learning(0.2, camera) if self._early else advice.nothing(camera)
            self.estimate = Estimate("learning", self.estimate.positions, *told)
            return
        positions, doubt = (
            sheet.by_signal(sheet.positions),
            sheet.by_signal(sheet.doubt(sheet.spacing())),
        )
        if not self.sound:
            self.estimate = Estimate(
                "learning", positions, *advice.learning(self._score, self._trackable), doubt
            )
            return
        partners = sheet.by_signal(sheet.signals[sheet.dyads.partner[:, 0]])
        if (kept := self.calibration) is None or self._doubted:
            words = advice.mapped(self._trackable)
            self.estimate = Estimate(
                "mapped", positions, *words, doubt, partners, trails=self._glimpse
            )
        else:
            self.estimate = Estimate(
                "calibrated",
                project(kept.rays),
                *advice.CALIBRATED,
                doubt,
                partners,
                rays=kept.rays,
                error_deg=kept.error_deg,
                trails=kept.trails,
                axes=kept.axes,
            )
