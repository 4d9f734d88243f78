"""How a window of frames improves what is believed about one sensor."""

from dataclasses import replace

import numpy as np

from .. import advice
from ..layout.discovery import ANCHORS, Scout
from ..layout.embedding import LARGE, RUINED, Embedding
from ..layout.growth import grow
from ..layout.history import History, Window
from ..layout.quality import SOUND
from ..motion.audit import audit
from ..motion.calibration import Calibration, reconcile
from ..motion.camera_motion import Motion
from ..motion.refinement import Refinement, refine
from ..numerics.alignment import plane_rotation
from ..numerics.geometry import from_equidistant
from .belief import Belief
from .estimate import Estimate

# Motion is tried on a map this sound, with this many frames, and in earnest with this many.
TRACKABLE, TRACKABLE_FRAMES, EARNEST_FRAMES = 0.6, 200, 768
# With this share of its signals wrong, a map is not to be used.
SPOILT = 0.02
# With this many times the frames, dyads and the layouts that rest on them are worth finding anew.
GROWN = 1.5
# Soundness varies by this much from one look to the next.
WAVERING = 0.03
# A sample that is this much sounder promises a better sheet.
CLEARLY = 0.05
# Noisy dyads may mark a true map down by this much.
NOISY = 0.1


class Solver:
    """`start` is a layout to set out from. Its state says how far it is already trusted."""

    def __init__(
        self,
        history: History,
        dims: int,
        half_life: float,
        start: Estimate | None,
        rng: np.random.Generator,
    ) -> None:
        self._half_life, self._rng, self._start = half_life, rng, start
        self._dense, self._camera = history.dense, history.dense and dims == 2
        self._scout = Scout(dims, half_life, rng)
        self.belief: Belief | None = None
        guess = rng.uniform(-1, 1, (history.signals, dims))
        self.estimate = start or Estimate("learning", guess, *advice.learning(0, self._camera))

    @property
    def doubted(self) -> bool:
        """Whether the lens seems to have changed since it was calibrated."""
        return self.belief is not None and self.belief.doubted

    def solve(self, window: Window, growing: bool, afresh: bool, final: bool) -> None:
        """Improve the present map. Unless that pins its shape, see if a fresh one does better.

        `growing` says that the window holds more than it did, and `afresh` that the dyads have
        not kept up with it.
        """
        if self._start is not None:
            self.belief, self._start = self._believe(window, self._start), None
        early = len(window) < EARNEST_FRAMES // 2 and not final
        if not (self.belief and self._improve(self.belief, window, growing, afresh, final)):
            self._start_afresh(window, early, final)
            if self.belief:
                self._survey(self.belief, window, final)
        if self.belief:
            self.estimate = self.belief.estimate(self._camera)
        else:
            told = advice.learning(0.2, self._camera) if early else advice.nothing(self._camera)
            self.estimate = Estimate("learning", self.estimate.positions, *told)

    def withdraw(self, suspect: np.ndarray) -> float:
        """Take away the places of the `suspect` locators. Returns their share."""
        belief = self.belief
        assert belief is not None
        share = float(suspect.sum() / belief.sheet.placed.sum())
        belief.sound &= share < SPOILT
        belief.sheet.positions[suspect] = np.nan
        if belief.calibration is not None:
            belief.calibration = belief.calibration.without(belief.sheet.signals[suspect])
        self.estimate = belief.estimate(self._camera)
        return share

    def audit(self, window: Window) -> bool:
        """Whether the lens still seems the same in these frames. If so, their motion is noted."""
        belief = self.belief
        if belief is None or belief.calibration is None or belief.refinement is None:
            return True
        miss = belief.refinement.motion.miss
        trails = audit(window, belief.sheet.signals, belief.calibration, miss, self._rng)
        if trails:
            belief.calibration = replace(belief.calibration, trails=trails)
            self.estimate = replace(self.estimate, trails=trails)
        elif trails is None:
            belief.doubted = True
            self.estimate = belief.estimate(self._camera)
        return trails is not None

    def _believe(self, window: Window, start: Estimate) -> Belief:
        sheet = Embedding.believe(window, start.positions, self._half_life, self._rng)
        belief = Belief(sheet, len(window), sound=start.state != "learning", pinned=True)
        if start.rays is not None and start.error_deg is not None:
            belief.calibration = Calibration(start.rays, start.error_deg)
            belief.refinement = Refinement(Motion(), start.error_deg)
        return belief

    def _improve(
        self, belief: Belief, window: Window, growing: bool, afresh: bool, final: bool
    ) -> bool:
        """Carry on with the present sheet. Returns whether a fresh one could do no better."""
        large = window.history.signals > LARGE
        promising = large and belief.refinement is not None and belief.refinement.motion.rigid
        if not (belief.sound or belief.pinned or promising):
            return False
        if not self._review(belief, window, growing, afresh):
            self.belief = None
            return False
        if belief.muddled and len(window) > GROWN * belief.frames:
            belief.frames = len(window)
            return False
        if belief.sound and self._dense and not (growing or belief.pinned):
            if self._judge(window, belief.sheet) > SOUND:
                belief.sheet.descend()
                self._survey(belief, window, final)
            return True
        # Where motion was seen and did not pin the shape, a fresh layout is the cheaper hope.
        if belief.pinned or large or (belief.sound and not belief.glimpse):
            self._survey(belief, window, final)
        mending = belief.calibration is not None and belief.score > TRACKABLE
        return belief.pinned and (belief.sound or mending) and not belief.torn

    def _review(self, belief: Belief, window: Window, growing: bool, afresh: bool) -> bool:
        """Process 3. Returns whether the sheet can be kept."""
        afresh |= len(window) > (GROWN if belief.pinned else 1) * belief.sheet.frames
        overruled, moved = belief.sheet.review(window, afresh)
        if overruled > RUINED:
            return False
        if belief.calibration is not None:
            belief.calibration = belief.calibration.without(moved)
        elif not belief.sound:
            belief.sheet.drop_silent()
        belief.score = score = self._judge(window, belief.sheet, lenient=belief.sound)
        # A map that has stood the test of time, or of motion, is not undone by noisy dyads.
        stands = belief.pinned or (self._dense and not growing) or score > SOUND - WAVERING
        belief.sound = score > SOUND or (stands and belief.sound and overruled < SPOILT)
        return True

    def _start_afresh(self, window: Window, early: bool, final: bool) -> None:
        """Lay the signals out from nothing. A sound map gives way only to another that is sound."""
        old, large = self.belief, window.history.signals > LARGE
        # A very large sensor is not worth laying out in full on a few frames and a poor sample.
        if large and early and len(window) < TRACKABLE_FRAMES:
            return
        found = self._scout.look(window, thorough=final)
        bar = old.score if old and old.sound and not old.torn else SOUND if early else 0
        if found is None or (large and found.score < bar + CLEARLY):
            return
        sheet = grow(window, found, self._rng, polish=not (early and self._camera))
        score = self._judge(window, sheet)
        if window.history.signals > ANCHORS:
            self._scout.report(score)
        fresh = Belief(sheet, len(window), score, sound=score > SOUND)
        if old and old.sound and old.torn:
            self._survey(fresh, window, final)
            better = fresh.sound and fresh.flaws < old.flaws
        elif old and old.sound:
            better = fresh.sound and sheet.placed.sum() > 0.95 * old.sheet.placed.sum()
        else:
            better = not (old and old.pinned) or score > min(old.score + 0.1, SOUND)
        self.belief = fresh if better else old

    def _survey(self, belief: Belief, window: Window, final: bool) -> None:
        """Process 4. Its map is kept unless the dyads like it much less than the one before."""
        sheet, enough = belief.sheet, len(window) >= TRACKABLE_FRAMES // (1 + final)
        if belief.surveyed is window or not (self._camera and enough and belief.score > TRACKABLE):
            return
        belief.surveyed = window
        before = sheet.positions.copy()
        found = refine(window, sheet, belief.refinement, final or len(window) >= EARNEST_FRAMES)
        if found is None:
            return
        belief.glimpse = found.motion.trails
        misleading = found.muddled or not found.motion.telling
        if found.error_deg == np.inf or (belief.calibration and misleading):
            return _undo(belief, before)
        score, rigid = self._judge(window, sheet, belief.sound), found.motion.rigid
        # Dyads have their own noise, so they favour the map that was fitted to them.
        least = belief.score - (NOISY if rigid else WAVERING)
        sound = score > SOUND - NOISY * found.vouched
        if score < least or (belief.sound and belief.calibration is None and not sound):
            return _undo(belief, before)
        if belief.sound or sound:
            rays = from_equidistant(sheet.by_signal(sheet.positions))
            rays[found.unsure] = np.nan
            calibration = reconcile(belief.calibration, rays, found)
            if belief.calibration and not (calibration or belief.doubted):
                # The lens may have changed midway, and no one fit suits frames from both sides.
                belief.doubted = True
                return _undo(belief, before)
            belief.sound, belief.calibration, belief.doubted = True, calibration, False
        belief.refinement, belief.score = found, score
        belief.pinned = belief.calibration is not None or (belief.sound and rigid)

    def _judge(self, window: Window, sheet: Embedding, lenient: bool = False) -> float:
        """Soundness, marked down for a map that holds only a part of the sensor. A lens's image
        circle may leave half of a camera dark; on an array, the rest has yet to be touched."""
        enough = 0.4 if self._dense else 0.7
        return sheet.soundness(window, lenient) * min(float(sheet.placed.mean()) / enough, 1)


def _undo(belief: Belief, before: np.ndarray) -> None:
    """Go back to the places `before` a survey, but keep what it saw of the motion."""
    turn = plane_rotation(belief.sheet.positions, before)
    belief.glimpse = [trail.in_axes(turn) for trail in belief.glimpse]
    belief.sheet.positions = before
