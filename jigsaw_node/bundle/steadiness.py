"""Whether a lens zoomed or breathed within a block. A fit would take that for travel ahead."""

from dataclasses import replace

from ..numerics.statistics import CLEARLY
from .equations import POSE
from .initialisation import TRIAL_TOLERANCE, thinned
from .solver import Rig, Segment, adjust


def zooms(segment: Segment, rig: Rig) -> bool:
    """Whether a camera that only turns and zooms explains the block as well as one that travels,
    though one that only turns does not."""
    part = segment.keeping(thinned(segment.seen, len(segment.times)))
    still = replace(part, positions=0 * part.positions)
    zooming = adjust([still], rig, None, 0, TRIAL_TOLERANCE, POSE + 1)[1][0].noise
    if zooming > CLEARLY * segment.noise:
        return False
    return CLEARLY * zooming < adjust([still], rig, None, 0, TRIAL_TOLERANCE)[1][0].noise
