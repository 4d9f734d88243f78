"""The normal equations of one clip, with its corners eliminated.

The unknowns are each keyframe's turn (3) and place (3), the clip's usual nearness, and then the
warp's parameters. A corner is a direction in the world from the keyframe that first saw it (its
anchor) and a nearness, or inverse distance. All arrays are float64 or int64.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.kernels import helper, kernel
from .blocks import BLOCK, add_row, add_squares
from .warp import SHUTTER_TERMS

POSE = 6
# How far a corner's nearness strays from the usual. With the prior on the path, it sets the unit
# of length. The usual nearness is free, since a guess at it would bias the field of view.
NEARNESS_DOUBT = 1.0
# The blocks of a sighting's two rows: the anchor's place; the keyframe's turn and place; the
# spread and the shutter; four rows of four knots in x and y. The miss follows the last that is
# in use, and the corner's own three columns come after all.
TURN, SPREAD, KNOTS, MISS = (BLOCK * k for k in (1, 2, 3, 7))
PLACE, OWN = TURN + 3, MISS + BLOCK


class Model(NamedTuple):
    """Where the cameras are and what the lens does.

    `turns` (K, 3, 3) and `places` (K, 3) are camera to world. `grid` (3, 2) holds the spline's
    cells, extent and pitch. Misses count as `sigma` each, and less from about `noise` up.
    """

    turns: np.ndarray
    places: np.ndarray
    usual: float
    lens: np.ndarray
    grid: np.ndarray
    noise: float
    sigma: float


class Work(NamedTuple):
    """Room for one corner's sums."""

    bases: np.ndarray  # As `_spline` writes them.
    projection: np.ndarray  # As `_project` writes it.
    axes: np.ndarray  # The three ways in which the corner can move.
    rows: np.ndarray  # A sighting's slopes, and a row of zeros.
    own: np.ndarray  # The corner's own equations.
    cross: np.ndarray  # Its ties with every other unknown.
    columns: np.ndarray  # Where blocks belong.


@helper
def _spline(qx: float, qy: float, grid: np.ndarray, bases: np.ndarray) -> int:
    """Write the knots' weights by x and y, then slopes, to (4, 4) `bases`. Returns the first."""
    first = 0
    for axis in range(2):
        place = ((qy if axis else qx) + grid[1, axis]) / grid[2, axis]
        held = min(place, grid[0, axis] - 1e-9) if place > 0 else 0.0
        t, rate = held - int(held), (held == place) / grid[2, axis]
        for k in range(2):
            s, sign = (t, rate) if k else (1 - t, -rate)
            bases[axis, 3 * k], bases[2 + axis, 3 * k] = s * s * s / 6, sign * s * s / 2
            bases[axis, 2 - k] = 2 / 3 - s * s + s * s * s / 2
            bases[2 + axis, 2 - k] = sign * (1.5 * s * s - 2 * s)
        first += int(held) * (int(grid[0, 0]) + 3 if axis else 1)
    return first


@helper
def _project(
    x: float,
    y: float,
    z: float,
    lens: np.ndarray,
    grid: np.ndarray,
    bases: np.ndarray,
    out: np.ndarray,
) -> int:
    """Each row of (2, 5) `out` gets a canvas coordinate and its slopes by x, y, z and spread."""
    flat = x * x + y * y + 1e-18
    length = flat + z * z
    s = np.arctan2(np.sqrt(flat), z) / np.sqrt(flat)
    bend = (z / length - s) / flat if flat > 1e-8 else 0.0
    f = 1 / lens[0]
    first, stride = _spline(f * s * x, f * s * y, grid, bases), int(grid[0, 0]) + 3
    for axis in range(2):
        value, by_x, by_y = (f * s * y, 0.0, 1.0) if axis else (f * s * x, 1.0, 0.0)
        for j in range(4):
            along = slope = 0.0
            for i in range(4):
                knot = lens[np.uint64(1 + SHUTTER_TERMS + 2 * (first + j * stride + i) + axis)]
                along, slope = along + knot * bases[0, i], slope + knot * bases[2, i]
            value += along * bases[1, j]
            by_x, by_y = by_x + slope * bases[1, j], by_y + along * bases[3, j]
        outward = by_x * x + by_y * y
        out[axis, 0] = value
        out[axis, 1] = f * (by_x * s + outward * bend * x)
        out[axis, 2] = f * (by_y * s + outward * bend * y)
        out[axis, 3], out[axis, 4] = -f * outward / length, -f * f * s * outward
    return first


@helper
def _sight(
    model: Model,
    corner: np.ndarray,
    anchor: int,
    frame: int,
    seen: np.ndarray,
    work: Work,
) -> int:
    """Write a sighting's two rows, all but the knots' columns. Returns its first knot."""
    bases, out, axes, rows = work.bases, work.projection, work.axes, work.rows
    turn, lens = model.turns[frame], model.lens
    x = y = z = 0.0
    for i in range(3):
        axes[2, i] = model.places[anchor, i] - model.places[frame, i]
        towards = corner[i] + corner[3] * axes[2, i]
        x, y, z = x + turn[i, 0] * towards, y + turn[i, 1] * towards, z + turn[i, 2] * towards
    first = _project(x, y, z, lens, model.grid, bases, out)
    u, v, far = seen[0], seen[1], seen[0] ** 2 + seen[1] ** 2
    delay = u * (lens[1] + far * lens[3]) + v * (lens[2] + far * lens[4])
    # A corner that runs with the shutter is seen at longer intervals, so seems faster than it is.
    slower = 1 / max(1 + lens[1] * seen[2] + lens[2] * seen[3], 0.5)
    for axis in range(2):
        row, speed = rows[axis], seen[2 + axis] * slower
        jx, jy, jz = out[axis, 1], out[axis, 2], out[axis, 3]
        row[OWN] = row[OWN + 1] = row[OWN + 2] = 0
        for i in range(3):
            world = jx * turn[i, 0] + jy * turn[i, 1] + jz * turn[i, 2]
            row[i] = corner[3] * world * (frame != anchor)
            row[PLACE + i] = -row[i]
            for j in range(3):
                row[OWN + j] += world * axes[j, i]
        row[TURN], row[TURN + 1], row[TURN + 2] = jy * z - jz * y, jz * x - jx * z, jx * y - jy * x
        row[SPREAD], row[SPREAD + 1], row[SPREAD + 2] = out[axis, 4], speed * u, speed * v
        row[SPREAD + 3], row[SPREAD + 4] = speed * u * far, speed * v * far
        row[MISS] = out[axis, 0] + delay * speed - seen[axis]
    return first


@helper
def _begin(corner: np.ndarray, usual: float, axes: np.ndarray, own: np.ndarray) -> None:
    """Write two directions across the corner's to `axes`, and its prior to its (3, 4) equations."""
    x, y, z = corner[0], corner[1], corner[2]
    sign = 1.0 if z >= 0 else -1.0
    k = -1 / (sign + z)
    axes[0, 0], axes[0, 1], axes[0, 2] = 1 + sign * x * x * k, sign * x * y * k, -sign * x
    axes[1, 0], axes[1, 1], axes[1, 2] = x * y * k, sign + y * y * k, -y
    for i in range(3):
        for j in range(4):
            own[i, j] = 1e-6 * (i == j)
    own[2, 2], own[2, 3] = NEARNESS_DOUBT**-2, (corner[3] - usual) / NEARNESS_DOUBT**2


@helper
def _factor(own: np.ndarray) -> None:
    """Turn the corner's equations into their upper Cholesky factor and whitened gradient."""
    for i in range(3):
        for j in range(i, 4):
            for m in range(i):
                own[i, j] -= own[m, i] * own[m, j]
            own[i, j] = np.sqrt(max(own[i, i], 1e-9)) if i == j else own[i, j] / own[i, i]


@helper
def _move(corner: np.ndarray, axes: np.ndarray, own: np.ndarray) -> None:
    nearer = -own[2, 3] / own[2, 2]
    down = -(own[1, 3] + own[1, 2] * nearer) / own[1, 1]
    across = -(own[0, 3] + own[0, 1] * down + own[0, 2] * nearer) / own[0, 0]
    length = np.sqrt(1 + across * across + down * down)
    for i in range(3):
        corner[i] = (corner[i] + across * axes[0, i] + down * axes[1, i]) / length
    corner[3] += nearer


@helper
def _add_own(rows: np.ndarray, weight: float, own: np.ndarray) -> None:
    """Add a sighting to the (3, 4) equations of its corner."""
    for i in range(3):
        a, b = weight * rows[0, OWN + i], weight * rows[1, OWN + i]
        for j in range(i, 3):
            own[i, j] += a * rows[0, OWN + j] + b * rows[1, OWN + j]
        own[i, 3] += a * rows[0, MISS] + b * rows[1, MISS]


@helper
def _lay_out(model: Model, anchor: int, frame: int, knot: int, last: int, work: Work) -> int:
    """Complete a sighting's rows, and say where their blocks belong. Returns how many there are."""
    rows, columns, bases = work.rows, work.columns, work.bases
    lens = POSE * len(model.turns) + 1
    columns[0], columns[1] = POSE * anchor + 3, POSE * frame
    if last == lens:
        for axis in range(2):
            rows[axis, SPREAD] = rows[axis, MISS]
            for i in range(SHUTTER_TERMS):
                rows[axis, SPREAD + 1 + i] = 0
        columns[2] = last
        return 3
    columns[2], columns[7] = lens, last
    for j in range(4):
        columns[3 + j] = lens + 1 + SHUTTER_TERMS + 2 * (knot + j * (int(model.grid[0, 0]) + 3))
        for i in range(4):
            at = KNOTS + BLOCK * j + 2 * i
            rows[0, at] = rows[1, at + 1] = bases[0, i] * bases[1, j]
    return 8


@helper
def _eliminate(own: np.ndarray, cross: np.ndarray, columns: np.ndarray, normal: np.ndarray) -> None:
    """Subtract from `normal` what a corner can absorb (Schur's complement), and clear `cross`.

    `own` is factored. The last column in `cross` is the corner's gradient.
    """
    count, first = 0, 0
    while first < len(normal):
        if cross[0, first] == 0 and cross[1, first] == 0 and cross[2, first] == 0:
            first += 1
            continue
        for i in range(BLOCK):
            source, target = np.uint64(first + i), np.uint64(BLOCK * count + i)
            a = cross[0, source] / own[0, 0]
            b = (cross[1, source] - own[0, 1] * a) / own[1, 1]
            c = (cross[2, source] - own[0, 2] * a - own[1, 2] * b) / own[2, 2]
            cross[0, source] = cross[1, source] = cross[2, source] = 0
            cross[0, target], cross[1, target], cross[2, target] = a, b, c
        columns[count] = first
        count, first = count + 1, first + BLOCK
    add_squares(cross, columns, count, -1.0, normal)
    for j in range(3):
        for i in range(BLOCK * count):
            cross[j, i] = 0


@helper
def _add_corner(
    model: Model,
    corner: np.ndarray,
    frames: np.ndarray,
    seen: np.ndarray,
    misses: np.ndarray,
    work: Work,
    normal: np.ndarray,
) -> float:
    """Let a corner catch up with the poses, on its old weights. Then add it to `normal`."""
    rows, own, cross, columns = work.rows, work.own, work.cross, work.columns
    usual, last, cost = POSE * len(model.turns), len(normal) - 1, 0.0
    for adding in range(2):
        _begin(corner, model.usual, work.axes, own)
        strayed = (corner[3] - model.usual) / NEARNESS_DOUBT
        for o in range(len(frames)):
            knot = _sight(model, corner, frames[0], frames[o], seen[o], work)
            if adding:
                misses[o] = np.sqrt(rows[0, MISS] ** 2 + rows[1, MISS] ** 2)
            surprise = 1 + (misses[o] / (2 * model.noise)) ** 2
            weight = 1 / (model.sigma**2 * surprise)
            _add_own(rows, weight, own)
            if adding:
                cost += 2 * np.log(surprise) * (model.noise / model.sigma) ** 2
                count = _lay_out(model, frames[0], frames[o], knot, last, work)
                add_squares(rows, columns, count, weight, normal)
                for j in range(3):
                    factors = weight * rows[0, OWN + j], weight * rows[1, OWN + j], 0.0
                    add_row(factors, rows, columns, 0, count, cross, j)
        _factor(own)
        _move(corner, work.axes, own)
    cross[2, usual] = -(NEARNESS_DOUBT**-2)
    cross[2, last] += strayed / NEARNESS_DOUBT
    normal[usual, usual] += NEARNESS_DOUBT**-2
    normal[usual, last] -= strayed / NEARNESS_DOUBT
    _eliminate(own, cross, columns, normal)
    return cost + (strayed**2 - own[0, 3] ** 2 - own[1, 3] ** 2 - own[2, 3] ** 2) / 2


@kernel
def normal_equations(
    starts: np.ndarray,
    frames: np.ndarray,
    seen: np.ndarray,
    model: Model,
    corners: np.ndarray,
    misses: np.ndarray,
    normal: np.ndarray,
) -> float:
    """Settle each corner, then add its equations to `normal`. Returns the robust cost.

    Corner n has sightings starts[n]:starts[n + 1], each a keyframe in `frames` and a row of
    `seen`: x, y and their change in a frame time. `corners` (n, 4) and `misses` are rewritten.
    The last column of `normal` is the gradient. If it has no room for the warp, that is fixed.
    """
    work = Work(
        np.empty((4, 4)),
        np.empty((2, 5)),
        np.empty((3, 3)),
        np.zeros((3, OWN + 3)),
        np.empty((3, 4)),
        np.zeros((3, len(normal) + BLOCK)),
        np.empty(len(normal) + BLOCK, np.int64),
    )
    cost = 0.0
    for n in range(len(corners)):
        own = slice(starts[n], starts[n + 1])
        cost += _add_corner(model, corners[n], frames[own], seen[own], misses[own], work, normal)
    return cost
