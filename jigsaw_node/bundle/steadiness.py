"""Whether a lens stayed the same through a block. Zoom, focus and stabilisation all change it."""

from dataclasses import replace

import numpy as np

from .equations import POSE, UNSTEADY_POSE
from .initialisation import TRIAL_TOLERANCE, along, thinned, trajectory
from .solver import Linearised, Rig, Segment, adjust
from .two_view import bearings, pairs, turn


def wander(segment: Segment, rig: Rig):
    part = segment.keeping(thinned(segment.seen, len(segment.times)))

    def fitted(start: Segment, travelling: bool, pose: int) -> Linearised:
        return adjust([start], rig, None, 0, TRIAL_TOLERANCE, travelling, pose)[1][0]

    rigid, loose = fitted(part, True, POSE), fitted(part, True, UNSTEADY_POSE)
    turning = fitted(replace(part, positions=0 * part.positions), False, POSE)
    zooming = fitted(turning.segment, False, UNSTEADY_POSE)
    return np.array([loose.noise/rigid.noise, turning.noise/rigid.noise, zooming.noise/rigid.noise, *(100*loose.segment.slips[:,2:4].std(0)), 100*zooming.segment.slips[:,2].std()])
