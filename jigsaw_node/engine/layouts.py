"""How a window of frames improves one sensor's layout. Each step gives a candidate, as a value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..layout.discovery import Scout
from ..layout.embedding import LARGE, RUINED, Embedding
from ..layout.growth import grow
from ..layout.history import ENOUGH_FRAMES, History, Window
from ..layout.quality import NOISY, PASSABLE, SOUND, SPOILT
from ..numerics.statistics import GROWN
from .refinement import Refinement, refine

# Motion is tried on a map once there are this many frames.
TRACKABLE_FRAMES = 200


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
    def is_whole(self) -> bool:
        return self.sound and self.refinement is not None and self.refinement.is_whole

    @property
    def flaws(self) -> float:
        return 0.0 if self.refinement is None else self.refinement.flaws

    def gives_way_to(self, fresh: "Layout") -> bool:
        """A sound layout gives way only to another, which places about as many signals."""
        if self.sound:
            return fresh.sound and fresh.embedding.placed.sum() > 0.95 * self.embedding.placed.sum()
        return not self.pinned or fresh.score > min(self.score + NOISY, SOUND)


@dataclass(frozen=True)
class Solve:
    """The frames of one solve, and their stamps.

    Attributes:
        growing: Whether the window holds more than it did.
        stale: Whether the dyads have not kept up with it.
        final: Whether no more frames are to come.
    """

    window: Window
    stamps: np.ndarray
    growing: bool
    stale: bool
    final: bool

    @property
    def early(self) -> bool:
        """Whether far better evidence is soon to come."""
        return len(self.window) < ENOUGH_FRAMES // 2 and not self.final

    @property
    def eager(self) -> bool:
        """Whether the evidence is as good as it will get."""
        return len(self.window) >= ENOUGH_FRAMES or self.final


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

    def improve(self, old: Layout | None, solve: Solve) -> Iterator[Layout | None]:
        """The best layout after each step. It carries on with the `old` one, and unless that ends
        up pinned and whole, it tries a fresh one too."""
        # A fresh layout is the cheaper hope, unless the sensor is large.
        worthy = old is not None and (old.sound or old.pinned or (self._large and old.rigid))
        best = self._reviewed(old, solve) if old and worthy else old
        carried = best is not None and worthy and (best.pinned or self._large)
        if best and carried:
            yield best
            for refined in self._refined(best, solve):
                yield (best := refined)
            if best.pinned and best.sound and best.flaws < 1:
                return
        fresh = self._fresh(best, solve)
        if fresh and best and best.sound and best.flaws >= 1:
            *_, fresh = fresh, *self._refined(fresh, solve)
            yield fresh if fresh.sound and fresh.refinement and fresh.flaws < best.flaws else best
        elif fresh and (best is None or best.gives_way_to(fresh)):
            yield fresh
            yield from self._refined(fresh, solve)
        elif not carried:
            yield best
            yield from self._refined(best, solve) if best else ()

    def _reviewed(self, old: Layout, solve: Solve) -> Layout | None:
        """Process 3. None if the layout is past mending."""
        embedding = replace(old.embedding, positions=old.embedding.positions.copy())
        grown = len(solve.window) > (GROWN if old.pinned else 1) * embedding.frames
        overruled = embedding.review(solve.window, solve.stale or grown)
        if overruled > RUINED:
            return None
        if not (old.sound or old.pinned):
            embedding.drop_silent()
        score = self._judge(solve.window, embedding, lenient=old.sound)
        # A map that has stood the test of time, or of motion, is not undone by noisy dyads.
        stands = old.pinned or (self._dense and not solve.growing) or score > SOUND - NOISY / 3
        sound = score > SOUND or (stands and old.sound and overruled < SPOILT)
        return replace(old, embedding=embedding, score=score, sound=sound)

    def _fresh(self, old: Layout | None, solve: Solve) -> Layout | None:
        # A first look is only worth spreading over a large sensor if it is sound already.
        first_look = solve.early and len(solve.window) < TRACKABLE_FRAMES
        found = None if first_look and self._large else self._scout.look(solve.window, solve.final)
        if found is None or (first_look and found.is_sample and found.score < SOUND):
            return None
        bar = old.score if old and old.sound and old.flaws < 1 else SOUND * solve.early
        if self._large and found.score < bar + NOISY / 2:
            return None
        embedding = grow(solve.window, found, self._rng, not (first_look and self._camera))
        score = self._judge(solve.window, embedding)
        return Layout(embedding, score, sound=score > SOUND)

    def _refined(self, old: Layout, solve: Solve) -> Iterator[Layout]:
        """Motion's map is kept unless the dyads, which it was not fitted to, like it much less."""
        enough = len(solve.window) >= TRACKABLE_FRAMES // (1 + solve.final)
        if not (self._camera and enough and old.score > PASSABLE):
            return
        for found in refine(solve.window, solve.stamps, old.embedding, old.refinement, solve.eager):
            self.followed, score = True, self._judge(solve.window, found.embedding, old.sound)
            sound = score > SOUND - NOISY * found.precise
            new = Layout(found.embedding, score, old.sound or sound, False, found)
            # Dyads have their own noise, so they favour the map that was fitted to them.
            worse = score < old.score - (NOISY if found.fit.rigid else NOISY / 3)
            worse |= old.is_whole > new.is_whole or (old.sound and not (sound or old.pinned))
            yield old if worse else new

    def _judge(self, window: Window, embedding: Embedding, lenient: bool = False) -> float:
        """Soundness, marked down for a map that holds only a part of the sensor. A lens's image
        circle may leave half of a camera dark; on an array, the rest has yet to be touched."""
        enough = 0.4 if self._dense else 0.7
        share = float(embedding.placed.mean())
        return embedding.soundness(window, lenient) * min(share / enough, 1)
