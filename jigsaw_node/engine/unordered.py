"""A sensor whose layout must be learned: when each process runs, and which frames it may trust."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..bundle.camera_model import CameraModel
from ..bundle.priors import Prior
from ..layout.change_detector import ChangeDetector
from ..layout.embedding import Embedding
from ..layout.history import BLOCK, ENOUGH_FRAMES, History, Window
from ..layout.quality import SOUND, SPOILT
from ..layout.rewiring import swapped
from ..layout.samples import gather
from ..numerics.statistics import MIN_SAMPLES
from ..tracking.canvas import Canvas
from ..tracking.painter import Painter
from ..tracking.tracker import Tracker
from .estimate import Cause, Estimate
from .iteration import equidistant
from .layouts import Layout, LayoutSearch, Solve
from .refinement import CORNERS, canvas_pixels
from .tracked import SNAPSHOT_EVERY, TrackedCamera

# Solves come as the evidence doubles, but a person waving a camera waits no longer than PATIENCE.
FIRST_SOLVE, PATIENCE = 2 * BLOCK, 6 * BLOCK
# Once pictures are drawn and tracked as an ordinary camera's, solves are this far apart.
MAX_REST = 16_384
# So few suspects are not worth the history of the rest: they wait until it has moved on.
FEW = 0.002


class UnorderedSensor:
    """Learns from a history that someone else fills, with the stamp of each slot in `stamps`.

    Attributes:
        since: The first frame that still says how things are.
        tracked: The camera that its signals make, once motion has settled them.
    """

    def __init__(
        self,
        history: History,
        stamps: np.ndarray,
        dims: int,
        half_life: float,
        start: Estimate | None,
        in_rig: bool,
        rng: np.random.Generator,
    ) -> None:
        self._history, self._stamps, self._half_life, self._rng = history, stamps, half_life, rng
        self._search = LayoutSearch(history, dims, half_life, rng)
        self._start, self._in_rig = start, in_rig
        self._steps: Iterator[None] | None = None
        self._is_camera = history.dense and dims == 2
        self._layout: Layout | None = None
        self._detector: ChangeDetector | None = None
        self._painter: Painter | None = None
        self.tracked: TrackedCamera | None = None
        self.since = self._folded = self._drawn = self._solved = self._checked = history.count
        self._next_solve, self._eager = history.count + FIRST_SOLVE, False
        self._moved = np.empty(0, int)  # The signals that have lost their places,
        self._withdrawn = 0.0  # and the share that has since the last solve.
        self.estimate = start or Estimate(
            "learning", np.full((history.signals, dims), np.nan, np.float32), Cause.LEARNING
        )

    @property
    def solving(self) -> bool:
        """Whether a solve is under way, and still reads the frames that it began with."""
        return self._steps is not None

    def due(self) -> bool:
        return self.solving or self._history.count >= self._next_solve or self._can_fold()

    def work(self, final: bool = False) -> None:
        """Do what is due, of a solve one step only; or if `final`, all that the frames allow."""
        if final:
            self._advance(final)
        if not self.solving:
            self._watch()
            if self._solve_is_due(final):
                self._steps = self._solve(final)
        self._advance(final)
        self._draw(self._history.window(self._drawn))

    def _advance(self, final: bool) -> None:
        for _ in self._steps or ():
            if not final:
                return
        self._steps = None

    def _solve_is_due(self, final: bool) -> bool:
        count = self._history.count
        frames, unused = len(self._history.window(self.since)), count - self._solved
        # A last solve adds little to a camera that is tracked, unless it has much more to go on.
        rested = self.tracked and not len(self._moved) and unused < frames / 3
        last = final and (unused > 0 or not self._eager) and not rested
        # Each half of the frames has to judge the map.
        return frames >= 2 * MIN_SAMPLES and (last or count >= self._next_solve)

    def _can_fold(self) -> bool:
        return self._detector is not None and self._history.count >= self._folded + BLOCK

    def _watch(self) -> None:
        """Look for signals that are no longer where the layout has them."""
        while self._detector and self._can_fold():
            self._fold(self._detector)
        window = self._history.window(self.since)
        unchecked = self._history.count - self._checked
        if not self._history.dense and unchecked >= max(4 * BLOCK, len(window) // 16):
            self._check_wiring(window)

    def _fold(self, detector: ChangeDetector) -> None:
        """Process 1, on the next block. If the solver has fallen far behind, it skips ahead."""
        assert self._layout is not None
        embedding, history = self._layout.embedding, self._history
        start = max(self._folded, history.count - history.length // 2)
        self._folded = start + BLOCK
        block = gather(history.window(start, self._folded), embedding.signals, embedding.recipe)
        suspect = detector.fold(block, 0.5 ** (BLOCK / self._half_life)) & embedding.placed
        # On a small array one long touch, or one blink, looks the same as a changed wire.
        if history.dense and suspect.any():
            before = self._withdrawn
            self._withdraw(embedding.signals[suspect])
            self._next_solve = min(self._next_solve, self._folded + history.length)
            # The first suspects may be the first of many, so the watch goes on meanwhile.
            if before <= FEW < self._withdrawn or not self._layout.sound:
                self._start_again(self._folded)

    def _check_wiring(self, window: Window) -> None:
        self._checked = self._history.count
        layout = self._layout
        if layout and layout.sound and (found := swapped(layout.embedding, window)):
            self._start_again(found.since)
            self._next_solve = max(self._next_solve, self._checked + FIRST_SOLVE)
            self._withdraw(found.signals)

    def _withdraw(self, signals: np.ndarray) -> None:
        """Take away the places of `signals`."""
        assert self._layout is not None
        embedding = self._layout.embedding
        positions = np.where(
            np.isin(embedding.signals, signals)[:, None], np.float32(np.nan), embedding.positions
        )
        self._moved = np.union1d(self._moved, signals)
        self._withdrawn += len(signals) / embedding.placed.sum()
        sound = self._layout.sound and self._withdrawn < SPOILT
        self._layout = replace(
            self._layout, embedding=replace(embedding, positions=positions), sound=sound
        )
        if not sound:
            self.tracked = self._detector = None
        elif self.tracked:
            points = self.tracked.points.copy()
            points[signals] = np.nan
            self.tracked.points = points
        self._tell()

    def _start_again(self, frame: int) -> None:
        self.since, self._next_solve = frame, frame + FIRST_SOLVE

    def _solve(self, final: bool) -> Iterator[None]:
        """Pauses after each step, so that a map is served as soon as there is one."""
        window, length = self._history.window(self.since), self._history.length
        count, start, old = int(window.numbers[-1]) + 1, self._start, self._layout
        resumed = start is not None and start.cause is Cause.RESUMED
        if start is not None:
            embedding = Embedding.believe(window, start.positions, self._half_life, self._rng)
            # A map that only correlations made is no better than the next that they make.
            given = not resumed or start.progress == 1
            old, self._start = Layout(embedding, 0, start.state != "learning", given), None
        growing = count - self.since < 2 * length
        stale = self._withdrawn > FEW or self._detector is None
        solve = Solve(window, self._stamps[window.slots], growing, stale, final)
        for layout in self._search.improve(old, solve):
            self._keep(layout, solve)
            yield
        layout = self._layout
        if layout and layout.is_whole and not (old and old.refinement is layout.refinement):
            self._lay_canvas(layout, window.latest())
        elif layout and layout.sound and layout.given and resumed and self.tracked is None:
            self._lay_canvas(layout, window)
        self._folded, self._solved, self._withdrawn = count, count, 0.0
        self._next_solve, self._eager = count + self._rest(count - self.since), solve.eager
        self._detector = ChangeDetector(layout.embedding.dyads) if layout and layout.sound else None

    def _keep(self, layout: Layout | None, solve: Solve) -> None:
        self._layout = layout
        if layout and layout.sound:
            placed = layout.embedding.by_signal(layout.embedding.placed)
            self._moved = self._moved[~placed[self._moved]]
        else:
            self.tracked = None
        self._tell(solve.early)

    def _rest(self, seen: int) -> int:
        """Frames until the next solve, after one that had `seen` so many since the last change."""
        length = self._history.length
        rest = min(max(seen, FIRST_SOLVE), max(PATIENCE, length // 8))
        if self.tracked:
            return MAX_REST if seen >= ENOUGH_FRAMES else max(ENOUGH_FRAMES - seen, rest)
        settled = self._layout and self._layout.sound and seen >= 2 * length
        return max(rest, length) if settled else rest

    def _lay_canvas(self, layout: Layout, window: Window) -> None:
        """From the start of `window` on, the signals are drawn through `layout` and tracked."""
        embedding, found = layout.embedding, layout.refinement
        sure = embedding.placed & ~np.isin(embedding.signals, found.unsure if found else [])
        canvas = Canvas(
            embedding.positions[sure], embedding.signals[sure], canvas_pixels(int(sure.sum()))
        )
        rig = equidistant(canvas, CameraModel.cells)
        points = np.full((len(sure), 2), np.nan, np.float32)
        points[canvas.columns] = rig.models[0].normalised(canvas.points)
        prior = Prior.single(rig.parameters[0]).for_canvas()
        tracked = TrackedCamera(
            Tracker(canvas.inside, 2 * CORNERS), rig.models[0], points, prior, self._in_rig
        )
        tracked.drawn = True
        tracked.scatter_deg = float(np.hypot(found.scatter_deg, found.change_deg)) if found else 0.0
        tracked.afresh = (
            self.tracked is not None and self._solved - window.numbers[0] > len(window) / 4
        )
        self._painter = Painter(canvas, self._history.brightness, window.slots)
        self.tracked, self._drawn = tracked, int(window.numbers[0])

    def _draw(self, window: Window) -> None:
        if self.tracked is None or self._painter is None:
            return
        for start in range(0, len(window), BLOCK):
            part = window.part(slice(start, start + BLOCK))
            pictures = self._painter.draw(part.slots)
            for picture, stamp, tick in zip(
                pictures, self._stamps[part.slots], part.ticks, strict=True
            ):
                self.tracked.track(picture, stamp, tick % SNAPSHOT_EVERY == 0)
            self._drawn = int(part.numbers[-1]) + 1

    def _tell(self, early: bool = False) -> None:
        if (layout := self._layout) is None:
            cause = Cause.LEARNING if early else Cause.NO_LAYOUT
            self.estimate = Estimate("learning", self.estimate.positions, cause, 0.1 * early)
            return
        embedding = layout.embedding
        named = () if self._history.dense else tuple(self._moved.tolist())
        positions, doubt = map(
            embedding.by_signal, (embedding.positions, embedding.doubt(embedding.spacing()))
        )
        if not layout.sound:
            cause = Cause.REWIRED if named else Cause.LEARNING
            progress = 0.45 * min(layout.score / SOUND, 1)
            self.estimate = Estimate("learning", positions, cause, progress, doubt, named=named)
            return
        partners = embedding.by_signal(embedding.signals[embedding.dyads.partner[:, 0]])
        cause = Cause.UNSETTLED if self._search.followed else Cause.UNTRACKED
        if not self._is_camera:
            cause = Cause.REWIRED if named else Cause.NOTHING
        self.estimate = Estimate(
            "mapped", positions, cause, 0.5 if self._is_camera else 1, doubt, partners, named
        )
