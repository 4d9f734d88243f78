"""Whether one scrambled camera's rays are the mirror image of another's.

Rotations cannot tell a ray from its opposite, but the scene can: under the right sign, one camera
sees what the other saw a little earlier or later.
"""

import logging
from collections.abc import Iterator

import cv2
import numpy as np

from ..bundle.hand_eye import Mounting, Steps
from ..numerics.statistics import SPOT_CHECKS
from ..tracking.canvas import look_up
from .estimator import Estimator

log = logging.getLogger(__name__)


def handedness(one: Estimator, other: Estimator, steps: Steps, mounting: Mounting) -> int:
    """+1 or -1 for the sign of the `mounting`'s rotation, or 0 if that cannot be told. `steps` are
    those of `one`. Where the scene does not say, the cameras must travel alike."""
    model, points = other.cameras[0].model, other.ledger.probes[0]
    rays = np.nan_to_num(model.unproject(other.ledger.rig.parameters[0], points))
    directions, values = [np.empty((0, 3))], [np.empty(0)]
    for world_from_first, image in _snapshots(other, steps, mounting.delay_s):
        directions.append(rays @ (world_from_first @ mounting.rotation).T)
        values.append(look_up(image, model.pixels(points))[:, 0])
    seen = np.vstack(directions), np.concatenate(values)
    r = {sign: _correlation(one, steps, sign * seen[0], seen[1]) for sign in (1, -1)}
    log.debug("handedness: %s", r)
    sign = 1 if r[1] > r[-1] else -1
    if r[sign] > max(2 * r[-sign], 0.45):
        return sign
    return int(np.sign(mounting.handedness)) if abs(mounting.handedness) > 0.7 else 0


def _correlation(one: Estimator, steps: Steps, directions: np.ndarray, values: np.ndarray) -> float:
    """Of `values` with what a camera saw in those (n, 3) `directions` of the world."""
    model, parameters = one.cameras[0].model, one.ledger.rig.parameters[0]
    reach, pairs = 0.9 * np.abs(one.ledger.probes[0]).max(0), [np.empty((2, 0))]
    for world_from_camera, image in list(_snapshots(one, steps, 0))[::2]:
        ahead = np.flatnonzero(directions @ world_from_camera[:, 2] > 0.5)
        points = model.project(parameters, directions[ahead] @ world_from_camera)[0]
        inside = (np.abs(points) < reach).all(1)
        own = look_up(image, model.pixels(points[inside]))[:, 0]
        pairs.append(np.array([own, values[ahead[inside]]]))
    both = np.hstack(pairs)
    return np.corrcoef(both).flat[1] if both.shape[1] >= SPOT_CHECKS and both.std(1).all() else 0.0


def _snapshots(
    estimator: Estimator, steps: Steps, delay_s: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The attitude of the `steps` at each of a camera's snapshots, and that band-passed. Between
    keyframes an attitude is too rough for finer detail, and broader shading may match by chance."""
    for stamp, picture in estimator.cameras[0].snapshots.copy():
        if (attitude := steps.attitude(stamp - delay_s)) is not None:
            image, sigma = picture.astype(np.float32), np.hypot(*picture.shape) / 80
            fine, broad = (cv2.GaussianBlur(image, (0, 0), k * sigma) for k in (1, 6))
            yield attitude, (fine - broad)[..., None]
