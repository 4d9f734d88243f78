"""Choose how to fit a round's tracks: how supple the warp is, and whether the lens moves."""

from dataclasses import replace

import numpy as np

from .bundle import SETTLED, Bundle
from .camera_motion import FAINT_PARALLAX, STRONG_PARALLAX, Motion, parallax
from .clip import Clip
from .moving import Effort, fit_moving, try_moving
from .path import Path
from .warp import SHUTTER, WarpGrid

# Parallax and a supple warp can mimic each other, so a moving lens gets fewer cells.
MOVING_CELLS = 5
# Parallax is believed when allowing for it shrinks the misses to less than this. In the first
# round the misses are mostly the map's, and it must do better.
PARALLAX_GAIN, FIRST_PARALLAX_GAIN = 0.8, 0.6
# The miss to expect of a map that has not been fitted yet, in image radii.
FIRST_NOISE = 0.02
# Under strong parallax a warped map fits best with a shrunken field of view. So rounds with up
# to this many cells hold it, this firmly, at the usual.
HELD_CELLS, HELD_SPREAD = 6, 1e-3


def warp_grid(extent: np.ndarray, cells: int, known: Motion | None) -> WarpGrid:
    """A grid of about `cells` across, for a canvas that reaches `extent` (x, y) image radii."""
    share = 0 if known is None else parallax(known.trails)
    most = min(cells, MOVING_CELLS) if share > FAINT_PARALLAX else cells
    across, down = np.maximum(np.rint(most * extent), 2).astype(int)
    # A first map may be so warped that its true shape reaches well outside the canvas.
    x, y = extent * (1.15 if known is None else 1)
    grid = WarpGrid((across, down), (x, y))
    held = share > STRONG_PARALLAX and cells <= HELD_CELLS
    return replace(grid, spread_doubt=HELD_SPREAD) if held else grid


def fit(
    clips: list[Clip],
    grid: WarpGrid,
    spread: float,
    known: Motion | None,
    turn: np.ndarray,
    effort: Effort,
) -> Bundle:
    """Fit a camera that only turns, or one that moves too if the tracks show that it does."""
    lens, noise = grid.start(spread), FIRST_NOISE
    if known is not None:
        lens[SHUTTER] = (known.shutter @ turn * [[spread], [spread**3]]).ravel()
        noise = 1.3 * known.miss or noise
        if (share := parallax(known.trails)) > FAINT_PARALLAX:
            axes = np.eye(3)
            axes[:2, :2] = turn.T
            trails = [trail.in_axes(axes) for trail in known.trails]
            strong = share > STRONG_PARALLAX
            return fit_moving(try_moving(clips, grid, lens, trails, noise, strong), effort)
    turning = fit_turning(clips, grid, lens, noise)
    some = turning.part(range(0, len(clips), 3))
    trials = try_moving(
        some.clips, grid, turning.lens, [], noise, known is None or effort != "rough"
    )
    gain = np.mean([trial.miss for trial in trials]) / np.mean(
        [np.median(path.misses) + 1e-6 for path in some.paths]
    )
    if gain > (FIRST_PARALLAX_GAIN if known is None else PARALLAX_GAIN):
        return turning
    # On a first map, or with strong parallax, the fit of a turn says nothing about the lens.
    if known is None:
        grid = replace(grid, spread_doubt=HELD_SPREAD)
    elif gain > 0.5:
        lens = turning.lens
    return fit_moving(try_moving(clips, grid, lens, [], noise, known is None), effort)


def fit_turning(clips: list[Clip], grid: WarpGrid, lens: np.ndarray, noise: float) -> Bundle:
    """The fit for a camera that turns about its own lens."""
    paths = [Path.guess(clip, lens[0]) for clip in clips]
    return Bundle.of(clips, paths, grid, lens, noise).settled(5, 4 * SETTLED)
