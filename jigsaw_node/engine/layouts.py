"""How a window of frames improves one sensor's layout. Each step gives a candidate, as a value."""

from dataclasses import dataclass, replace

import numpy as np

from ..layout.discovery import ANCHORS, Scout
from ..layout.embedding import LARGE, RUINED, Embedding
from ..layout.growth import grow
from ..layout.history import History, Window
from ..layout.quality import SOUND
from .refinement import Refinement, refine

# Motion is tried on a map this sound, with this many frames, and in earnest with this many.
TRACKABLE, TRACKABLE_FRAMES, EARNEST_FRAMES = 0.6, 200, 768
# With this share of its signals wrong, a map is not to be used.
SPOILT = 0.02
# With this many times the frames, dyads are worth finding anew.
GROWN = 1.5
# Soundness varies by this much from one look to the next, and noisy dyads may mark a true map
# down by this much.
WAVERING, NOISY = 0.03, 0.1


@dataclass(frozen=True)
class Layout:
    """An embedding, and what is known about it.

    Attributes:
        score: Its soundness when it was last judged.
        sound: Whether its neighbours are right.
        given: Whether its shape came from the user, or from the rays of an earlier run.
        refinement: What motion last made of it.
    """

    embedding: Embedding
    score: float = 0.0
    sound: bool = False
    given: bool = False
    refinement: Refinement | None = None

    @property
    def pinned(self) -> bool:
        """Whether its shape is better than correlations could make it."""
        return self.given or (self.sound and self.rigid)

    @property
    def rigid(self) -> bool:
        return self.refinement is not None and self.refinement.fit.rigid

    @property
    def flaws(self) -> float:
        return 0.0 if self.refinement is None else self.refinement.flaws


class LayoutSearch:
    """The paper's processes 2 and 3 on a window of frames; for a camera, refinement by motion.

    Attributes:
        followed: Whether motion has been followed at all, even if its map was not kept.
    """

    def __init__(
        self, history: History, dims: int, half_life: float, rng: np.random.Generator
    ) -> None:
        self._dense, self._camera = history.dense, history.dense and dims == 2
        self._large, self._rng = history.signals > LARGE, rng
        self._scout, self.followed = Scout(dims, half_life, rng), False

    def improve(
        self,
        old: Layout | None,
        window: Window,
        stamps: np.ndarray,
        growing: bool,
        stale: bool,
        final: bool,
    ) -> Layout | None:
        """Carry on with the `old` layout. Unless its shape is pinned, try a fresh one too.

        `growing` says that the window holds more than it did, and `stale` that the dyads have not
        kept up with it.
        """
        if old and (old.sound or old.pinned or (self._large and old.rigid)):
            old = self._reviewed(old, window, growing, stale)
            if old and old.sound and self._dense and not (growing or old.pinned):
                if self._judge(window, old.embedding) <= SOUND:
                    return old
                old.embedding.descend()
                return self._refined(old, window, stamps, final)
            # Where motion did not pin the shape, a fresh layout is the cheaper hope.
            if old and (old.pinned or self._large):
                old = self._refined(old, window, stamps, final)
                if old.pinned and old.sound and old.flaws < 1:
                    return old
                return self._challenged(old, window, stamps, final, refined=True)
        return self._challenged(old, window, stamps, final, refined=False)

    def _reviewed(self, old: Layout, window: Window, growing: bool, stale: bool) -> Layout | None:
        """Process 3. None if the layout is past mending."""
        embedding = replace(old.embedding, positions=old.embedding.positions.copy())
        stale |= len(window) > (GROWN if old.pinned else 1) * embedding.frames
        overruled, _ = embedding.review(window, stale)
        if overruled > RUINED:
            return None
        if not (old.sound or old.pinned):
            embedding.drop_silent()
        score = self._judge(window, embedding, lenient=old.sound)
        # A map that has stood the test of time, or of motion, is not undone by noisy dyads.
        stands = old.pinned or (self._dense and not growing) or score > SOUND - WAVERING
        sound = score > SOUND or (stands and old.sound and overruled < SPOILT)
        return replace(old, embedding=embedding, score=score, sound=sound)

    def _challenged(
        self, old: Layout | None, window: Window, stamps: np.ndarray, final: bool, refined: bool
    ) -> Layout | None:
        """The better of `old` and a layout from nothing. A sound one gives way only to another."""
        fresh = self._fresh(old, window, final)
        if fresh and old and old.sound and old.flaws >= 1:
            fresh = self._refined(fresh, window, stamps, final)
            return fresh if fresh.sound and fresh.refinement and fresh.flaws < old.flaws else old
        if fresh and old and old.sound:
            better = (
                fresh.sound and fresh.embedding.placed.sum() > 0.95 * old.embedding.placed.sum()
            )
        else:
            better = bool(
                fresh and (not (old and old.pinned) or fresh.score > min(old.score + NOISY, SOUND))
            )
        best = fresh if better else old
        return best and (
            best if refined and not better else self._refined(best, window, stamps, final)
        )

    def _fresh(self, old: Layout | None, window: Window, final: bool) -> Layout | None:
        early = len(window) < EARNEST_FRAMES // 2 and not final
        # A very large sensor is not worth laying out in full on a few frames and a poor sample.
        if self._large and early and len(window) < TRACKABLE_FRAMES:
            return None
        found = self._scout.look(window, thorough=final)
        bar = old.score if old and old.sound and old.flaws < 1 else SOUND if early else 0
        if found is None or (self._large and found.score < bar + NOISY / 2):
            return None
        embedding = grow(window, found, self._rng, polish=not (early and self._camera))
        score = self._judge(window, embedding)
        if window.history.signals > ANCHORS:
            self._scout.report(score)
        return Layout(embedding, score, sound=score > SOUND)

    def _refined(self, old: Layout, window: Window, stamps: np.ndarray, final: bool) -> Layout:
        """Motion's map is kept unless the dyads, which it was not fitted to, like it much less."""
        enough = len(window) >= TRACKABLE_FRAMES // (1 + final)
        if not (self._camera and enough and old.score > TRACKABLE):
            return old
        eager = final or len(window) >= EARNEST_FRAMES
        found = refine(window, stamps, old.embedding, old.refinement, eager)
        self.followed |= found is not None
        if found is None or (
            old.refinement and old.refinement.is_whole and not found.is_whole and old.sound
        ):
            return old
        score = self._judge(window, found.embedding, old.sound)
        sound = score > SOUND - NOISY * found.precise
        # Dyads have their own noise, so they favour the map that was fitted to them.
        if score < old.score - (NOISY if found.fit.rigid else WAVERING) or (
            old.sound and not (sound or old.pinned)
        ):
            return old
        return Layout(found.embedding, score, old.sound or sound, False, found)

    def _judge(self, window: Window, embedding: Embedding, lenient: bool = False) -> float:
        """Soundness, marked down for a map that holds only a part of the sensor. A lens's image
        circle may leave half of a camera dark; on an array, the rest has yet to be touched."""
        enough = 0.4 if self._dense else 0.7
        return embedding.soundness(window, lenient) * min(
            float(embedding.placed.mean()) / enough, 1
        )
