"""What is believed about one sheet, and how much of that may be told."""

import math
from dataclasses import dataclass, field

from .. import advice
from ..layout.embedding import Embedding
from ..layout.history import Window
from ..motion.calibration import Calibration
from ..motion.refinement import Refinement
from ..motion.trail import Trail
from ..numerics.alignment import project
from .estimate import Estimate


@dataclass
class Belief:
    """A fresh layout starts a fresh belief.

    Attributes:
        frames: How many there were when a fresh layout was last tried.
        score: The sheet's soundness when it was last judged.
        sound: Whether its neighbours are right.
        pinned: Whether its shape came from the user or from motion, so that correlations cannot
            better it.
        surveyed: The last frames on which motion was tried.
        refinement: The last one that was kept.
        glimpse: The motion that was last seen, whether or not it moved the map.
        calibration: The best rays so far. They are kept, but not served, while the sheet is
            unsound, or later motion has `doubted` them.
    """

    sheet: Embedding
    frames: int
    score: float = 0.0
    sound: bool = False
    pinned: bool = False
    surveyed: Window | None = None
    refinement: Refinement | None = None
    glimpse: list[Trail] = field(default_factory=list)
    calibration: Calibration | None = None
    doubted: bool = False

    @property
    def flaws(self) -> float:
        """As in `Refinement`."""
        return math.inf if self.refinement is None else self.refinement.flaws

    @property
    def torn(self) -> bool:
        """Whether motion has pinned the shape, but too little of it to give rays."""
        return self.calibration is None and self.refinement is not None and self.refinement.torn

    @property
    def muddled(self) -> bool:
        """Whether its detail rests on the dyads, though motion has pinned the shape."""
        return self.calibration is None and self.refinement is not None and self.refinement.muddled

    def estimate(self, camera: bool) -> Estimate:
        """The advice is for a `camera`, or else for any array."""
        sheet, kept = self.sheet, self.calibration
        doubt = sheet.by_signal(sheet.doubt(sheet.spacing()))
        if not self.sound:
            told = advice.learning(self.score, camera)
            return Estimate("learning", sheet.by_signal(sheet.positions), *told, doubt)
        partners = sheet.by_signal(sheet.signals[sheet.dyads.partner[:, 0]])
        if kept is None or self.doubted:
            positions, told = sheet.by_signal(sheet.positions), advice.mapped(camera)
            return Estimate("mapped", positions, *told, doubt, partners, trails=self.glimpse)
        return Estimate(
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
