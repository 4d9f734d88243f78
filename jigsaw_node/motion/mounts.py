"""How one camera is mounted relative to another, from the turns that they make together."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation, RotationSpline

from ..layout.history import Window
from ..numerics.geometry import procrustes
from .trail import Trail, chain

# Turns are compared over this many frames, which is long beside the error of either end.
STRIDE = 8
# Turns are checked against a mount in runs of this many, newest first.
RUN = 8
# A run whose turns differ by more than this share of their size was made on another mount.
LOOSE = 0.04
SAMPLED_SIGNALS = 400
MIN_SIGHTINGS = 300


@dataclass(frozen=True)
class View:
    """One calibrated camera: (N, 3) `rays`, its `trails` in their axes, and its latest frames."""

    rays: np.ndarray
    trails: list[Trail]
    window: Window


def _poses(trail: Trail, ticks: np.ndarray) -> Rotation:
    return RotationSpline(trail.ticks, Rotation.from_matrix(chain(trail.turns)))(ticks)


def paired_turns(one: list[Trail], other: list[Trail]) -> np.ndarray:
    """(n, 7) rows of a tick and each camera's rotation vector from then on, oldest first."""
    rows = [np.empty((0, 7))]
    for first in one:
        for second in other:
            ticks = np.arange(
                max(first.ticks[0], second.ticks[0]),
                min(first.ticks[-1], second.ticks[-1]) + 1,
                STRIDE,
            )
            if len(ticks) > 1:
                poses = (_poses(trail, ticks) for trail in (first, second))
                turns = [(pose[:-1].inv() * pose[1:]).as_rotvec() for pose in poses]
                rows.append(np.column_stack([ticks[:-1], *turns]))
    pairs = np.vstack(rows)
    return pairs[np.argsort(pairs[:, 0])]


def looseness(pairs: np.ndarray, rotation: np.ndarray) -> float:
    """How much the turns differ under `rotation`, as a share of their size."""
    miss = np.linalg.norm(pairs[:, 4:] @ rotation.T - pairs[:, 1:4], axis=1)
    return float(np.median(miss) / (np.median(np.linalg.norm(pairs[:, 1:4], axis=1)) + 0.01))


def latest_mount(pairs: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The rotation that takes the second camera's turns to the first's, its expected error in
    degrees, and the pairs that it rests on: the newest, as far back as they agree."""
    start = max(len(pairs) - RUN, 0)
    while start > 0:
        earlier = max(start - RUN, 0)
        rotation = procrustes(pairs[earlier:, 4:], pairs[earlier:, 1:4])
        if (
            max(looseness(pairs[earlier:start], rotation), looseness(pairs[-RUN:], rotation))
            > LOOSE
        ):
            break
        start = earlier
    pairs = pairs[start:]
    weight = np.ones((len(pairs), 1))
    for _ in range(5):
        rotation = procrustes(pairs[:, 4:] * weight, pairs[:, 1:4])
        miss = np.linalg.norm(pairs[:, 4:] @ rotation.T - pairs[:, 1:4], axis=1, keepdims=True)
        noise = float(np.median(miss)) + 1e-6
        weight = 1 / (1 + (miss / (2 * noise)) ** 2)
    # Turns about one axis leave the angle about that axis free: the lesser axes must fix it.
    lesser = np.linalg.svd(pairs[:, 1:4] * np.sqrt(weight), compute_uv=False)[1:]
    leverage = np.sqrt(max((lesser**2).sum() - 4 * len(pairs) * noise**2, 1e-12))
    firm = len(pairs) >= RUN and looseness(pairs, rotation) <= LOOSE
    return rotation, float(np.degrees(2 * noise / leverage)) if firm else np.inf, pairs


def facing_sign(one: View, other: View, rotation: np.ndarray) -> int:
    """Turns cannot tell a ray from its opposite. This is +1 or -1 for the sign under which `other`
    sees what `one` saw a little earlier or later, or 0 if the scene does not say."""
    seeing = np.flatnonzero(np.isfinite(one.rays[:, 0]))[:: max(len(one.rays) // 20_000, 1)]
    tree = KDTree(one.rays[seeing])
    reach = 1.5 * float(np.median(tree.query(one.rays[seeing[::50]], 5)[0][:, -1]))
    asked = np.flatnonzero(np.isfinite(other.rays[:, 0]))
    asked = asked[np.linspace(0, len(asked) - 1, SAMPLED_SIGNALS).astype(int)]
    ticks, at_one, at_other = np.intersect1d(
        one.window.ticks, other.window.ticks, return_indices=True
    )
    found: dict[int, list[np.ndarray]] = {1: [np.empty((2, 0))], -1: [np.empty((2, 0))]}
    for trail in one.trails:
        within = np.flatnonzero((ticks >= trail.ticks[0]) & (ticks <= trail.ticks[-1]))[::10]
        poses = _poses(trail, ticks[within]).as_matrix() if len(within) else []
        for now, pose in zip(within, poses, strict=True):
            values = other.window.history.brightness[other.window.slots[at_other[now]], asked]
            turned = np.einsum("ni,kij->knj", other.rays[asked] @ (pose @ rotation).T, poses)
            for sign, sightings in found.items():
                gap, nearest = tree.query(sign * turned, distance_upper_bound=reach)
                then, which = np.nonzero(np.isfinite(gap))
                slots = one.window.slots[at_one[within[then]]]
                seen = one.window.history.brightness[slots, seeing[nearest[then, which]]]
                sightings.append(np.array([values[which], seen], float))
    r = {}
    for sign, sightings in found.items():
        pairs = np.hstack(sightings)
        pairs = pairs[:, np.isfinite(pairs).all(0)]
        enough = pairs.shape[1] >= MIN_SIGHTINGS and pairs.std(1).all()
        r[sign] = np.corrcoef(pairs)[0, 1] if enough else 0.0
    sign = 1 if r[1] > r[-1] else -1
    return sign if r[sign] > 0.6 and 1 - r[-sign] > 2 * (1 - r[sign]) else 0
