"""How the camera moved, and what that motion can tell."""

from dataclasses import dataclass, field

import numpy as np

from .trail import Trail

# A fit whose corners miss by less than this, in image radii, has the shape right.
RIGID_MISS = 0.004
TELLING_TURN_DEG = 45.0
# Less parallax than this is the tracker's noise; more than this spoils a smooth flow.
FAINT_PARALLAX, STRONG_PARALLAX = 0.008, 0.2
# Each turn, its axis, and the degrees of it, there and back, that pin the lens down.
TURNS = (("pan", 1, 90), ("tilt", 0, 90), ("roll", 2, 45))


@dataclass(frozen=True)
class Motion:
    """What is known of the camera's motion, in the axes of a map whose unit is the radian.

    Attributes:
        trails: Its path through each clip.
        shutter: (2, 2) delay in frames for a radian of x and y, and for the same cubed.
        miss: The median miss of a tracked corner, in image radii.
        error_deg: Expected error of the rays from the fit alone.
    """

    trails: list[Trail] = field(default_factory=list)
    shutter: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))
    miss: float = 0.0
    error_deg: float = 0.0

    @property
    def rigid(self) -> bool:
        """Whether the whole picture moved as one scene would."""
        return self.miss < RIGID_MISS

    @property
    def telling(self) -> bool:
        """Whether it can speak against a calibration. A fixed camera's fit says anything at all."""
        turned = sum(np.linalg.norm(trail.turns, axis=1).sum() for trail in self.trails)
        return self.rigid and bool(np.degrees(turned) > TELLING_TURN_DEG)


def parallax(trails: list[Trail]) -> float:
    """The image motion due to the lens's moving, over that due to its turning."""
    moved, turned = (
        sum(np.linalg.norm(getattr(trail, part), axis=1).sum() for trail in trails)
        for part in ("moves", "turns")
    )
    return float(moved / (turned + 1e-9))


def missing_turns(trails: list[Trail]) -> tuple[str, ...]:
    """Which of pan, tilt and roll the camera has done too little of. Turning about one slanted
    axis counts for the nearest of them only."""
    turns = np.degrees(np.vstack([np.zeros((1, 3)), *(trail.turns for trail in trails)]))
    main = np.linalg.eigh(turns.T @ turns)[1][:, -1]
    travel = np.abs(turns - np.outer(turns @ main, main)).sum(0)
    travel[np.abs(main).argmax()] = np.abs(turns @ main).sum()
    return tuple(name for name, axis, enough in TURNS if travel[axis] < enough)
