"""Whether a lens zoomed or breathed within a block. A fit would take that for travel ahead."""

from dataclasses import replace

from ..numerics.statistics import CLEARLY
from .camera_model import ROTATION
from .equations import POSE
from .evidence import CORRELATED
from .initialisation import TRIAL_TOLERANCE, thinned
from .priors import Prior
from .solver import Rig, Segment, adjust


def zooms(segment: Segment, rig: Rig, prior: Prior) -> bool:
    """Whether a camera that only turns and zooms explains the block as well as one that travels,
    though one that only turns does not. Each finds its own lens, since that of `rig` may be the
    one under which travel best passes for a zoom."""
    part = segment.keeping(thinned(segment.seen, len(segment.times)))
    still = replace(part, positions=0 * part.positions)
    held = prior.gaussian.scaled(CORRELATED)
    rig, (zooming,) = adjust([still], rig, held, ROTATION, TRIAL_TOLERANCE, POSE + 1)
    if zooming.noise > CLEARLY * segment.noise:
        return False
    unzoomed = replace(zooming.segment, slips=0 * part.slips)
    _, (steady,) = adjust([unzoomed], rig, held, ROTATION, TRIAL_TOLERANCE)
    return CLEARLY * zooming.noise < steady.noise
