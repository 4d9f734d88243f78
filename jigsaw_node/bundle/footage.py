"""One supple lens for all the footage on a canvas, however warped the map under it still is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.geometry import median
from ..numerics.threads import each
from .camera_model import FOCAL
from .evidence import CORRELATED, evidence_of, total
from .fitting import TRAVEL_GAIN, fit_through, residual_deg, turning
from .hand_eye import Steps
from .initialisation import finished
from .observations import Observations
from .priors import BENDS, Prior
from .solver import Rig, Segment, adjust
from .uncertainty import Sensitivity

# The gain for each observation that ends the fit.
TOLERANCE = 4e-3
# The image's motion by travel, over that by turning, from which a smooth flow cannot follow it.
STRONG_PARALLAX = 0.2
# A fit that misses by less than this many half-diagonals has the shape right.
RIGID = 0.003
# With less turning than this in all, as from a fixed camera, a fit says anything at all.
TELLING_DEG = 45.0


@dataclass(frozen=True)
class FootageFit:
    """Attributes:
    rig: Of one camera.
    residual: The usual miss of an observation, in half-diagonals.
    error_deg: Expected error of the rays.
    turned_deg: All the turning, there and back.
    parallax: The image's motion by travel, over that by turning.
    """

    rig: Rig
    residual: float
    error_deg: float
    turned_deg: float
    parallax: float

    @property
    def rigid(self) -> bool:
        """Whether the whole picture moved as one scene would."""
        return self.residual < RIGID

    @property
    def telling(self) -> bool:
        return self.rigid and self.turned_deg > TELLING_DEG


def fit_footage(
    clips: Sequence[tuple[np.ndarray, Observations]],
    rig: Rig,
    probes: np.ndarray,
    last: FootageFit | None,
) -> FootageFit:
    """`clips` are keyframes' times and their observations. `last` is the fit before this one."""
    prior = Prior.single(rig.parameters[0]).for_canvas(
        BENDS[-1] if last is None or not last.rigid else BENDS[-2]
    )

    def adjusted(segments: list[Segment], rig: Rig) -> tuple[Rig, list[Segment]]:
        rig, fits = adjust(segments, rig, prior.gaussian.scaled(CORRELATED), prior.width, TOLERANCE)
        return rig, [finished(fit, rig) for fit in fits]

    def through(rig: Rig, clips: Sequence[tuple[np.ndarray, Observations]]) -> list[Segment]:
        return each(lambda clip: fit_through(*clip, rig), clips)

    start, gain = rig, 0.0
    if not (last and last.parallax > STRONG_PARALLAX):
        rig, segments = adjusted(each(lambda clip: turning(*clip, start), clips), rig)
        gain = sum(x.noise for x in through(rig, clips[::3])) / sum(x.noise for x in segments[::3])
    # On a first map the residuals are mostly the map's, and travel must do better still.
    if gain < TRAVEL_GAIN - 0.15 * (last is None):
        strong = gain < TRAVEL_GAIN / 2 or last is None
        if strong and not (last and last.rigid):
            # Under strong parallax a warped map fits best with a shrunken field of view.
            sigmas = prior.sigmas.copy()
            sigmas[0, FOCAL] = 0.002
            prior = replace(prior, sigmas=sigmas)
        rig = start if strong else rig
        rig, segments = adjusted(through(rig, clips), rig)
    steps, evidence = Steps.of(segments), total([evidence_of(x, rig) for x in segments])
    moved, turned = (float(np.linalg.norm(x, axis=1).sum()) for x in (steps.moves, steps.turns))
    angle = median(np.array([residual_deg(x, rig) for x in segments]))
    error = Sensitivity(rig, [probes]).error_deg(prior.posterior(evidence))
    residual = np.radians(angle) * np.exp(rig.parameters[0, FOCAL])
    return FootageFit(
        rig, float(residual), error, float(np.degrees(turned)), moved / (turned + 1e-9)
    )
