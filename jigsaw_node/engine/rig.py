"""Several calibrated cameras as one: each one's mount, followed as it changes."""

from dataclasses import dataclass, field

import numpy as np

from ..layout.history import Window
from ..motion.mounts import LOOSE, RUN, View, facing_sign, latest_mount, looseness, paired_turns
from ..motion.trail import Trail
from .estimate import Estimate

# A mount less certain than this is not served, and one rests on at most this many turns.
MAX_MOUNT_ERROR_DEG = 0.5
MAX_PAIRS = 512


@dataclass
class Mount:
    """`turn` takes a camera's rays to the rig's axes. It is None while that is not known.

    `axes` names the axes of the rays that it was found for, and `sign` is its determinant.
    `pairs` are the turns that it rests on, and `trails` the last that were added to them.
    """

    axes: int | None = None
    turn: np.ndarray | None = None
    sign: int = 0
    error_deg: float = 0.0
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 7)))
    trails: tuple[list[Trail], ...] = ()


class Rig:
    """One camera is a rig of one. `related` cameras' first rays are already in the rig's axes."""

    def __init__(self, related: list[bool]) -> None:
        self.mounts = [Mount(0, np.eye(3), 1) if known else Mount() for known in related]

    def update(
        self, estimates: list[Estimate], windows: list[Window | None], handed: list[int]
    ) -> list[int]:
        """The cameras that can be placed together, the one that leads them first.

        `handed` is +1 or -1 where a camera's image shows its rays unmirrored or mirrored, else 0.
        """
        calibrated = [k for k, estimate in enumerate(estimates) if estimate.rays is not None]
        for k in calibrated:
            if self.mounts[k].axes != estimates[k].axes:
                self.mounts[k] = Mount(estimates[k].axes)
        if not calibrated:
            return []
        mounted = [k for k in calibrated if self.mounts[k].turn is not None]
        if not mounted:
            # The rig's axes start anew, so mounts that waiting cameras still hold mean nothing.
            self.mounts = [Mount(mount.axes) for mount in self.mounts]
            self.mounts[calibrated[0]], mounted = (
                Mount(estimates[calibrated[0]].axes, np.eye(3), 1),
                calibrated[:1],
            )
        latest = {
            k: max((trail.ticks[-1] for trail in estimates[k].trails), default=0)
            for k in calibrated
        }
        leader = next(k for k in mounted if latest[k] >= max(latest[m] for m in mounted) - 256)
        for k in calibrated:
            seen = (estimates[leader].trails, estimates[k].trails)
            if (
                k != leader
                and all(seen)
                and list(map(id, self.mounts[k].trails)) != list(map(id, seen))
            ):
                self.mounts[k].trails = seen
                one, other = (self._view(estimates[n], windows[n]) for n in (leader, k))
                self._relate(
                    self.mounts[leader], self.mounts[k], one, other, handed[leader] * handed[k]
                )
        return [leader, *(k for k in calibrated if k != leader and self.mounts[k].turn is not None)]

    @staticmethod
    def _view(estimate: Estimate, window: Window | None) -> View:
        assert estimate.rays is not None and window is not None
        return View(estimate.rays, estimate.trails, window)

    @staticmethod
    def _relate(leader: Mount, mount: Mount, one: View, other: View, handed: int) -> None:
        assert leader.turn is not None
        fresh = paired_turns([trail.in_axes(leader.turn) for trail in one.trails], other.trails)
        if not len(fresh):
            return
        pairs = np.vstack([mount.pairs[mount.pairs[:, 0] < fresh[0, 0]], fresh])[-MAX_PAIRS:]
        if (
            mount.turn is not None
            and len(pairs) >= RUN
            and looseness(pairs[-RUN:], mount.turn * mount.sign) > LOOSE
        ):
            mount.turn = None
        rotation, error_deg, mount.pairs = latest_mount(pairs)
        if error_deg > MAX_MOUNT_ERROR_DEG:
            return
        if mount.turn is not None:
            # A bump too small to loosen the turns still shows against the mount's own error.
            moved_deg = np.degrees(np.linalg.norm(rotation - mount.turn * mount.sign) / np.sqrt(2))
            if error_deg > mount.error_deg and moved_deg < 2 * error_deg:
                return
        if not mount.sign:
            relative = leader.sign * leader.turn.T @ rotation
            mount.sign = leader.sign * (facing_sign(one, other, relative) or handed)
        if mount.sign:
            mount.turn, mount.error_deg = rotation * mount.sign, error_deg
