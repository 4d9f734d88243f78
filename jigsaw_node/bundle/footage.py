"""One supple lens for all the footage on a canvas, however warped the map under it still is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.statistics import CLEARLY, median
from ..numerics.threads import each
from . import fitting
from .camera_model import CENTRE, FOCAL, KNOTS, READOUT
from .equations import CAUCHY
from .evidence import CORRELATED
from .fitting import fit_through, residual_deg, turning
from .hand_eye import Steps
from .initialisation import along, finished
from .observations import Observations
from .priors import Prior, stiffness
from .solver import Gaussian, Linearised, Rig, Segment, adjust

# The gain for each observation that ends the fit.
TOLERANCE = 4e-3
# The image's motion by travel, over that by turning, from which a smooth flow cannot follow it.
STRONG_PARALLAX = 0.2
# A fit that misses by less than this many half-diagonals has the shape right.
RIGID_RESIDUAL = 0.003
# With less turning than this in all, as from a fixed camera, a fit says anything at all.
TELLING_DEG = 45.0
# A layout's warp, as in `LENS_SPECTRUM` but in half-diagonals. The narrow waves are bands along the
# way that the picture usually moves.
WARP_SPECTRUM = ((0.5, 0.2), (0.18, 0.045), (0.07, 0.015), (0.01, 0.01))
# From the logs of the focal length and the aspect to that of the area of a patch of the scene.
AREA = np.array([2, 1])

Clip = tuple[np.ndarray, Observations]


@dataclass(frozen=True)
class FootageFit:
    """A lens, and the motion of each clip through it.

    Attributes:
        rig: Of one camera.
        residual: The usual miss of an observation, in half-diagonals.
        turned_deg: All the turning, there and back.
        parallax: The image's motion by travel, over that by turning.
        support: (n, 2) the points of the observations that it explains.
    """

    rig: Rig
    segments: list[Segment]
    residual: float
    turned_deg: float
    parallax: float
    support: np.ndarray

    @classmethod
    def of(cls, rig: Rig, fits: list[Linearised]) -> "FootageFit":
        segments = [finished(fit, rig) for fit in fits]
        support = np.vstack([x.segment.seen.rows[x.squares < CAUCHY, :2] for x in fits])
        steps = Steps.of(segments)
        moved, turned = (np.linalg.norm(x, axis=1) for x in (steps.moves, steps.turns))
        parallax = median(moved) / (median(turned) + 1e-9)
        angle = np.radians(median(np.array([residual_deg(x, rig) for x in segments])))
        residual = float(angle * np.exp(rig.parameters[0, FOCAL]))
        return cls(rig, segments, residual, float(np.degrees(turned.sum())), parallax, support)

    @property
    def rigid(self) -> bool:
        """Whether the whole picture moved as one scene would."""
        return self.residual < RIGID_RESIDUAL

    @property
    def telling(self) -> bool:
        return self.rigid and self.turned_deg > TELLING_DEG


def fit_footage(clips: Sequence[Clip], rig: Rig, last: FootageFit | None) -> FootageFit:
    """Fit a camera that only turns, or one that travels too if that fits clearly better.

    `clips` are keyframes' times and their observations. `last` is the fit before this one.
    """

    def through(rig: Rig, clips: Sequence[Clip]) -> list[Segment]:
        fits = each(lambda clip: fit_through(*clip, rig), clips)
        return [_along(clip, rig, fit, np.eye(3)) for clip, fit in zip(clips, fits, strict=True)]

    if not (last and last.parallax > STRONG_PARALLAX):
        on_the_spot = _adjusted(each(lambda clip: turning(*clip, rig), clips), rig)
        trials = through(on_the_spot.rig, clips[::3]), on_the_spot.segments[::3]
        gain = sum(x.noise for x in trials[0]) / sum(x.noise for x in trials[1])
        # Free depths would soak up the map's own errors, and take the field of view with them.
        # On a first map the residuals are mostly the map's, and travel must do better still.
        if gain * CLEARLY ** (1 if last else 2) > 1:
            return on_the_spot
        if last and gain * CLEARLY**3 > 1:
            return _adjusted(through(on_the_spot.rig, clips), on_the_spot.rig)
    # Under strong parallax a warped map fits best with a shrunken field of view.
    warped = last is None or last.rig.models[0].cells < rig.models[0].cells
    return _adjusted(through(rig, clips), rig, hold_focal=warped)


def usable(clips: Sequence[Clip]) -> list[Clip]:
    """Those with enough tracks. There are none if the picture jumps: corners are then seen only
    twice, and some travel would explain any such match."""
    observations, landmarks = sum(len(x[1].rows) for x in clips), sum(len(x[1].ids) for x in clips)
    return [x for x in clips if x[1].suffice(len(x[0])) and observations > 2.5 * landmarks]


def refit_footage(
    clips: Sequence[Clip], rig: Rig, last: FootageFit, turn: np.ndarray
) -> FootageFit:
    """Carry on from the `last` fit of the same keyframes. The (2, 2) `turn` takes the axes of
    this canvas to those of that fit."""
    axes, parameters = np.eye(3), rig.parameters.copy()
    axes[:2, :2] = turn
    parameters[0, READOUT : READOUT + 2] = last.rig.parameters[0, READOUT : READOUT + 2] @ turn
    rig = replace(rig, parameters=parameters)
    pairs = zip(clips, last.segments, strict=True)
    return _adjusted([_along(clip, rig, old, axes) for clip, old in pairs], rig)


def _along(clip: Clip, rig: Rig, old: Segment, axes: np.ndarray) -> Segment:
    """All of a clip's landmarks, on the trajectory of `old`. Those that miss by most are no
    outliers here: they show where the map is most warped."""
    return along(*clip, rig, old.rotations @ axes, old.positions, old.noise, old.scale)


def _adjusted(segments: list[Segment], rig: Rig, hold_focal: bool = False) -> FootageFit:
    """With the spline, the focal length, the aspect and the readout free. Under `hold_focal` the
    field of view may widen, but not shrink."""
    plain = Prior.single(rig.parameters[0]).for_canvas(0)
    if segments[0].travels:
        # The valley of focal length against travel is long, and a plain lens walks it cheaply.
        held = plain.gaussian.scaled(CORRELATED)
        found, fits = adjust(segments, rig, held, plain.width, fitting.TOLERANCE)
        if not hold_focal or (found.parameters - rig.parameters)[0, :CENTRE] @ AREA < 0:
            rig, segments = found, [finished(fit, found) for fit in fits]
    model, mean = rig.models[0], rig.parameters[0].copy()
    information, core = plain.gaussian.information.copy(), np.arange(CENTRE, READOUT)
    information[core, core] = 1e12
    information[:CENTRE, :CENTRE] += hold_focal * 1e8 * np.outer(AREA, AREA)
    information[KNOTS:, KNOTS:] = stiffness(model.count, WARP_SPECTRUM)
    mean[READOUT:] = 0
    prior = Gaussian(information, information @ mean).scaled(CORRELATED)
    rig, fits = adjust(segments, rig, prior, model.count, TOLERANCE)
    return FootageFit.of(rig, fits)
