"""The normal equations of one clip, with its corners eliminated.

Unknowns are ordered: each keyframe's turn (3) and place (3), then the parameters of the warp. A
corner is a direction from the keyframe that first saw it, and a nearness (inverse distance).
"""

import numpy as np

from ..core.kernels import kernel
from .warp import SHUTTER_TERMS

# How far corners' nearness strays from the clip's usual. With the prior on the path, it sets the
# unit of length. The usual nearness is free, since a guess at it would bias the field of view.
NEARNESS_DOUBT = 1.0
POSE = 8
TOUCHED = 3 + POSE + 1 + SHUTTER_TERMS + 32


@kernel
def _basis(t: float, value: np.ndarray, slope: np.ndarray) -> None:
    s = 1 - t
    value[0], value[3] = s**3 / 6, t**3 / 6
    value[1], value[2] = 2 / 3 - t * t + t**3 / 2, 2 / 3 - s * s + s**3 / 2
    slope[0], slope[1], slope[2], slope[3] = (
        -s * s / 2,
        1.5 * t * t - 2 * t,
        2 * s - 1.5 * s * s,
        t * t / 2,
    )


@kernel
def _project(
    x: float,
    y: float,
    z: float,
    lens: np.ndarray,
    grid: np.ndarray,
    bases: np.ndarray,
    out: np.ndarray,
) -> int:
    """Rows 0 and 1 of `out` get a canvas coordinate, its slopes by x, y and z, and by the spread.

    `grid` is cells, extent and pitch, by axis. Returns the first of the 4x4 knots in `bases`.
    """
    flat = x * x + y * y + 1e-18
    length = flat + z * z
    s = np.arctan2(np.sqrt(flat), z) / np.sqrt(flat)
    bend = (z / length - s) / flat if flat > 1e-8 else 0.0
    f = 1 / lens[0]
    qx, qy = f * s * x, f * s * y
    stride, first = int(grid[0, 0]) + 3, 0
    for axis in range(2):
        place = ((qy if axis else qx) + grid[1, axis]) / grid[2, axis]
        held = min(place, grid[0, axis] - 1e-9) if place > 0 else 0.0
        _basis(held - int(held), bases[axis], bases[2 + axis])
        for k in range(4):
            bases[2 + axis, k] *= (held == place) / grid[2, axis]
        first += int(held) * (stride if axis else 1)
    for axis in range(2):
        value, by_x, by_y = (qy, 0.0, 1.0) if axis else (qx, 1.0, 0.0)
        for j in range(4):
            for i in range(4):
                knot = lens[1 + SHUTTER_TERMS + 2 * (first + j * stride + i) + axis]
                value += knot * bases[0, i] * bases[1, j]
                by_x += knot * bases[2, i] * bases[1, j]
                by_y += knot * bases[0, i] * bases[3, j]
        outward = by_x * x + by_y * y
        out[axis, 0] = value
        out[axis, 1], out[axis, 2] = (
            f * (by_x * s + outward * bend * x),
            f * (by_y * s + outward * bend * y),
        )
        out[axis, 3], out[axis, 4] = -f * outward / length, -f * f * s * outward
    return first


@kernel
def _add_squares(
    rows: np.ndarray, index: np.ndarray, count: int, sign: float, normal: np.ndarray
) -> None:
    """Add sign * rows.T @ rows for three rows, at ascending `index`, to the upper triangle."""
    for i in range(count):
        a, b, c = sign * rows[0, i], sign * rows[1, i], sign * rows[2, i]
        line = normal[index[i]]
        for j in range(np.uint64(i), np.uint64(count)):
            line[np.uint64(index[j])] += a * rows[0, j] + b * rows[1, j] + c * rows[2, j]


@kernel
def _whiten(inner: np.ndarray, columns: np.ndarray, count: int) -> None:
    """Multiply `columns` by the inverse of the lower Cholesky factor `inner`."""
    for n in range(count):
        columns[0, n] /= inner[0, 0]
        columns[1, n] = (columns[1, n] - inner[1, 0] * columns[0, n]) / inner[1, 1]
        columns[2, n] = (
            columns[2, n] - inner[2, 0] * columns[0, n] - inner[2, 1] * columns[1, n]
        ) / inner[2, 2]


@kernel
def normal_equations(
    starts: np.ndarray,
    frames: np.ndarray,
    seen: np.ndarray,
    turns: np.ndarray,
    places: np.ndarray,
    jerks: np.ndarray,
    lens: np.ndarray,
    grid: np.ndarray,
    noise: float,
    sigma: float,
    usual: float,
    corners: np.ndarray,
    misses: np.ndarray,
    normal: np.ndarray,
) -> float:
    """Settle each corner, then add its equations to `normal`. Returns the robust cost.

    Corner n has sightings starts[n]:starts[n + 1], each a keyframe in `frames` and a row of
    `seen`: x, y and their change in a frame time. `corners` (n, 4), a direction in the world and
    a nearness, and `misses` are rewritten. The last column of `normal` is the gradient; if there
    is no room in it for the warp's parameters they are held fixed.
    """
    poses, last = POSE * len(turns) + 1, len(normal) - 1
    stride = int(grid[0, 0]) + 3
    bases, out, axes = np.empty((4, 4)), np.empty((2, 5)), np.empty((3, 3))
    rows, index = np.zeros((3, TOUCHED + 1)), np.empty(TOUCHED + 1, np.int64)
    cross, crossed = np.zeros((3, last + 1)), np.empty(last + 1, np.int64)
    inner, pull, own = np.empty((3, 3)), np.empty((3, 1)), np.empty((2, 3))
    cost = 0.0
    for n in range(len(corners)):
        corner, anchor = corners[n], frames[starts[n]]
        for sweep in range(3):
            final = sweep == 2
            # Two directions across the corner's own; the third axis is set for each sighting.
            sign = 1.0 if corner[2] >= 0 else -1.0
            k = -1 / (sign + corner[2])
            axes[0, 0], axes[0, 1], axes[0, 2] = (
                1 + sign * corner[0] ** 2 * k,
                sign * corner[0] * corner[1] * k,
                -sign * corner[0],
            )
            axes[1, 0], axes[1, 1], axes[1, 2] = (
                corner[0] * corner[1] * k,
                sign + corner[1] ** 2 * k,
                -corner[1],
            )
            for i in range(3):
                pull[i, 0] = (corner[3] - usual) / NEARNESS_DOUBT**2 if i == 2 else 0.0
                for j in range(3):
                    inner[i, j] = (NEARNESS_DOUBT**-2 if i == 2 else 1e-6) if i == j else 0.0
            for o in range(starts[n], starts[n + 1]):
                turn, x, y, z = turns[frames[o]], 0.0, 0.0, 0.0
                for i in range(3):
                    axes[2, i] = places[anchor, i] - places[frames[o], i]
                    towards = corner[i] + corner[3] * axes[2, i]
                    x, y, z = (
                        x + turn[i, 0] * towards,
                        y + turn[i, 1] * towards,
                        z + turn[i, 2] * towards,
                    )
                first = _project(x, y, z, lens, grid, bases, out)
                u, v = seen[o, 0], seen[o, 1]
                far = u * u + v * v
                delay = u * (lens[1] + far * lens[3]) + v * (lens[2] + far * lens[4])
                for axis in range(2):
                    out[axis, 0] += (
                        delay * (seen[o, 2 + axis] + jerks[frames[o], axis]) - seen[o, axis]
                    )
                if sweep > 0:  # Until the corner has caught up with the poses, old weights hold.
                    misses[o] = np.sqrt(out[0, 0] ** 2 + out[1, 0] ** 2)
                surprise = 1 + (misses[o] / (2 * noise)) ** 2
                root = 1 / (sigma * np.sqrt(surprise))
                for axis in range(2):
                    jx, jy, jz = root * out[axis, 1], root * out[axis, 2], root * out[axis, 3]
                    for j in range(3):
                        own[axis, j] = 0
                    for i in range(3):
                        world = jx * turn[i, 0] + jy * turn[i, 1] + jz * turn[i, 2]
                        moved = corner[3] * world * (frames[o] != anchor)
                        rows[axis, i], rows[axis, 6 + i] = moved, -moved
                        for j in range(3):
                            own[axis, j] += world * axes[j, i]
                    rows[axis, 3], rows[axis, 4], rows[axis, 5] = (
                        jy * z - jz * y,
                        jz * x - jx * z,
                        jx * y - jy * x,
                    )
                    for i in range(3):
                        pull[i, 0] += own[axis, i] * root * out[axis, 0]
                        for j in range(3):
                            inner[i, j] += own[axis, i] * own[axis, j]
                if not final:
                    continue
                cost += 2 * np.log(surprise) * (noise / sigma) ** 2
                rows[0, 9] = rows[1, 10] = root * delay
                for i in range(11):
                    index[i] = POSE * anchor + 3 + i if i < 3 else POSE * frames[o] + i - 3
                count = 11
                if last > poses:
                    count = TOUCHED
                    for axis in range(2):
                        speed = root * (seen[o, 2 + axis] + jerks[frames[o], axis])
                        rows[axis, 11], rows[axis, 12], rows[axis, 13] = (
                            root * out[axis, 4],
                            speed * u,
                            speed * v,
                        )
                        rows[axis, 14], rows[axis, 15] = speed * u * far, speed * v * far
                    for i in range(1 + SHUTTER_TERMS):
                        index[11 + i] = poses + i
                    for i in range(32):
                        across, down = i // 2 % 4, i // 8
                        index[16 + i] = (
                            poses + 1 + SHUTTER_TERMS + 2 * (first + down * stride + across) + i % 2
                        )
                        rows[i % 2, 16 + i] = root * bases[0, across] * bases[1, down]
                index[count], rows[0, count], rows[1, count] = (
                    last,
                    root * out[0, 0],
                    root * out[1, 0],
                )
                _add_squares(rows, index, count + 1, 1.0, normal)
                for i in range(count):
                    for j in range(3):
                        cross[j, index[i]] += own[0, j] * rows[0, i] + own[1, j] * rows[1, i]
            for i in range(3):
                for j in range(i + 1):
                    for m in range(j):
                        inner[i, j] -= inner[i, m] * inner[j, m]
                    inner[i, j] = (
                        np.sqrt(max(inner[i, i], 1e-9)) if i == j else inner[i, j] / inner[j, j]
                    )
            if final:
                break
            _whiten(inner, pull, 1)
            nearer = -pull[2, 0] / inner[2, 2]
            down_by = -(pull[1, 0] + inner[2, 1] * nearer) / inner[1, 1]
            across_by = -(pull[0, 0] + inner[1, 0] * down_by + inner[2, 0] * nearer) / inner[0, 0]
            for i in range(3):
                corner[i] += across_by * axes[0, i] + down_by * axes[1, i]
            length = np.sqrt(corner[0] ** 2 + corner[1] ** 2 + corner[2] ** 2)
            for i in range(3):
                corner[i] /= length
            corner[3] += nearer
        cost += (corner[3] - usual) ** 2 / (2 * NEARNESS_DOUBT**2)
        cross[2, poses - 1] = -(NEARNESS_DOUBT**-2)
        normal[poses - 1, poses - 1] += NEARNESS_DOUBT**-2
        normal[poses - 1, last] -= (corner[3] - usual) / NEARNESS_DOUBT**2
        count = 0
        for i in range(last + 1):
            if i == last or cross[0, i] != 0 or cross[2, i] != 0 or cross[1, i] != 0:
                for j in range(3):
                    cross[j, count] = pull[j, 0] if i == last else cross[j, i]
                crossed[count] = i
                count += 1
        _whiten(inner, cross, count)
        _add_squares(cross, crossed, count, -1.0, normal)
        for j in range(3):
            for i in range(last + 1):
                cross[j, i] = 0
    return cost
