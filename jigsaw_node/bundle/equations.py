"""The reprojection residuals of one segment, and their normal equations.

The landmarks are eliminated as in variable projection: each is first settled for the poses and
lenses as they stand, and then removed by its Schur complement. So they need no step of their own.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.kernels import helper, kernel
from .camera_model import DELAY, KNOTS, POSITION, READOUT, ROTATION, project, spline
from .observations import ACCELERATION, LAG, POINT, VELOCITY, WHITENING, Observations

# The squared residual, in variances, at which Cauchy's loss halves an observation's weight.
CAUCHY = 6.0
# Degrees of freedom of Student's t for a whole track: some are on things that move, or slide.
TRACK_FREEDOM = 4.0
# The squared residual of a landmark that its camera cannot see.
UNSEEN = 1e4
# A keyframe's columns: rotation and position; then skew; and after those a zoom, to test the lens.
RIGID, POSE = 6, 8


class Geometry(NamedTuple):
    """What the residuals depend on, for K keyframes and C cameras.

    Attributes:
        rotations, positions: (K, 3, 3) and (K, 3) world from rig.
        slips: (K, 3) what no rigid motion explains in a keyframe. Two are its skew along x and y,
            from a shake while the shutter rolls. The third is a zoom.
        sweeps: (C, 2) the unit direction in which each shutter rolls.
        lenses: (C, count) as `focal_lengths` gives them.
        mounts: (C, 3, 3) rig from camera.
        grids: (C, 3) as `CameraModel.grid`, or no rows if every knot is zero and stays so.
        depth, depth_sigma: The prior on inverse depths. It fixes the scale, and holds those that
            no parallax shows.
    """

    rotations: np.ndarray
    positions: np.ndarray
    slips: np.ndarray
    sweeps: np.ndarray
    lenses: np.ndarray
    mounts: np.ndarray
    grids: np.ndarray
    depth: float
    depth_sigma: float


@kernel
def normal_equations(
    seen: Observations,
    geometry: Geometry,
    noise: float,
    pose: int,
    width: int,
    landmarks: np.ndarray,
    squares: np.ndarray,
    system: np.ndarray,
) -> float:
    """Returns the cost. `noise` is the standard deviation of a whitened residual.

    Settles the (L, 4) `landmarks`: a direction from the rig in its first keyframe, and an inverse
    depth. Writes each observation's squared residual to `squares`. Adds to the upper triangle of
    `system`, whose columns are `pose` for each keyframe, the first `width` parameters of each
    camera, and last the gradient.
    """
    shared, total = pose * len(geometry.rotations), 0.0
    by_pose, by_lens = np.zeros((2, POSE + 1)), np.zeros((2, geometry.lenses.shape[1]))
    by_mark, block = np.empty((2, 4)), np.empty((3, 4))
    cross = np.zeros((3, len(system) + 1))
    for n in range(len(landmarks)):
        first, last = seen.starts[n], seen.starts[n + 1]
        low = high = seen.keyframes[first]
        freedom, weight, settled = 2.0 * (last - first) - 3, 1.0, False
        for attempt in range(5):
            mark = _in_world(geometry, seen.keyframes[first], landmarks[n])
            for i in range(3):
                for j in range(4):
                    block[i, j] = 0
            loss = 0.0
            for m in range(first, last):
                _residual(seen, m, geometry, mark, noise, settled, width, by_mark, by_pose, by_lens)
                square = squares[m] = by_mark[0, 3] ** 2 + by_mark[1, 3] ** 2
                loss += CAUCHY * np.log(np.float32(1 + square / CAUCHY))
                w = weight / (1 + square / CAUCHY)
                for i in range(3):
                    for j in range(i, 4):
                        block[i, j] += w * _dot(by_mark, i, by_mark, j)
                if settled:
                    k = seen.keyframes[m]
                    low, high = min(low, k), max(high, k)
                    own = shared + width * seen.cameras[m]
                    _add(by_pose, pose * k, pose, by_lens, own, width, by_mark, w, cross, system)
            depth = (landmarks[n, 3] - geometry.depth) / geometry.depth_sigma
            block[2, 2] += geometry.depth_sigma**-2
            block[2, 3] += depth / geometry.depth_sigma
            gain = _factorise(block)
            if settled:
                total += (TRACK_FREEDOM + freedom) * np.log(1 + loss / TRACK_FREEDOM) + depth**2
                total -= (TRACK_FREEDOM + freedom) * np.log(1 + freedom / TRACK_FREEDOM)
                break
            _move(
                geometry.rotations[seen.keyframes[first]],
                mark,
                block,
                geometry.depth_sigma,
                landmarks[n],
            )
            weight = (TRACK_FREEDOM + freedom) / (
                TRACK_FREEDOM + max(loss - gain / weight, 0.5 * loss)
            )
            settled = gain < TRACK_FREEDOM + freedom or attempt == 3
        _eliminate(block, cross, pose * low, pose * (high + 1), shared, system)
    return total / 2


@helper
def _dot(one: np.ndarray, i: int, other: np.ndarray, j: int) -> float:
    return one[0, i] * other[0, j] + one[1, i] * other[1, j]


@helper
def _times(matrix: np.ndarray, v: tuple) -> tuple:
    return (
        matrix[0, 0] * v[0] + matrix[0, 1] * v[1] + matrix[0, 2] * v[2],
        matrix[1, 0] * v[0] + matrix[1, 1] * v[1] + matrix[1, 2] * v[2],
        matrix[2, 0] * v[0] + matrix[2, 1] * v[1] + matrix[2, 2] * v[2],
    )


@helper
def _transposed_times(matrix: np.ndarray, v: tuple) -> tuple:
    return (
        matrix[0, 0] * v[0] + matrix[1, 0] * v[1] + matrix[2, 0] * v[2],
        matrix[0, 1] * v[0] + matrix[1, 1] * v[1] + matrix[2, 1] * v[2],
        matrix[0, 2] * v[0] + matrix[1, 2] * v[1] + matrix[2, 2] * v[2],
    )


@helper
def _cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def _inner(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _plus(a: tuple, factor: float, b: tuple) -> tuple:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@helper
def _three(row: np.ndarray, at: int) -> tuple:
    return row[at], row[at + 1], row[at + 2]


@helper
def _in_world(geometry: Geometry, anchor: int, landmark: np.ndarray) -> tuple:
    """A landmark's direction, two unit vectors across that, its origin and its inverse depth."""
    d = _times(geometry.rotations[anchor], _three(landmark, 0))
    across = _cross(d, (0.0, 1.0, 0.0) if abs(d[1]) < 0.8 else (1.0, 0.0, 0.0))
    across = _plus((0.0, 0.0, 0.0), 1 / np.sqrt(_inner(across, across)), across)
    return d, across, _cross(d, across), _three(geometry.positions[anchor], 0), landmark[3]


@helper
def _residual(
    seen: Observations,
    m: int,
    geometry: Geometry,
    mark: tuple,
    noise: float,
    wanted: bool,
    width: int,
    by_mark: np.ndarray,
    by_pose: np.ndarray,
    by_lens: np.ndarray,
) -> None:
    """Write observation m's whitened residual to the last column of `by_mark`, and its derivatives
    by the landmark before that. If `wanted`, write those by the pose and the camera too."""
    k, camera, row = np.uint64(seen.keyframes[m]), np.uint64(seen.cameras[m]), seen.rows[m]
    rotation, lens, mount = geometry.rotations[k], geometry.lenses[camera], geometry.mounts[camera]
    direction, across, down, origin, inverse_depth = mark
    baseline, centre = _plus(origin, -1.0, _three(geometry.positions[k], 0)), _three(lens, POSITION)
    in_rig = _transposed_times(rotation, _plus(direction, inverse_depth, baseline))
    from_camera = _plus(in_rig, -inverse_depth, centre)
    x, y, z = _transposed_times(mount, from_camera)
    by_camera = wanted and width > 0
    u, v, ux, uy, uz, vx, vy, vz = project(lens, x, y, z, by_lens, by_camera)
    for i in range(KNOTS, width * wanted):
        by_lens[0, i] = by_lens[1, i] = 0
    uu, uv, vu, vv, visible = 1.0, 0.0, 0.0, 1.0, not np.isnan(u)
    if not visible:
        u = v = ux = uy = uz = vx = vy = vz = 0.0

    # The track is followed back from the instant at which its row was read to the keyframe's.
    px, py, sx, sy = row[POINT], row[POINT + 1], row[VELOCITY], row[VELOCITY + 1]
    pace = 1 / max(1 + lens[READOUT] * sx + lens[READOUT + 1] * sy, 0.5)
    late = (row[LAG] - lens[DELAY] + lens[READOUT] * px + lens[READOUT + 1] * py) * pace
    ax, ay = row[ACCELERATION] * late, row[ACCELERATION + 1] * late
    line = geometry.sweeps[camera, 0] * px + geometry.sweeps[camera, 1] * py
    shear, stretch, zoom = _three(geometry.slips[k], 0)
    qx = px - (sx - ax / 2) * late - shear * line - zoom * px
    qy = py - (sy - ay / 2) * late - stretch * line - zoom * py
    du, dv = u - qx, v - qy
    if len(geometry.grids):  # One step of Newton's method takes the core's point to the picture.
        grid = geometry.grids[camera]
        cx, cy, uu, uv, vu, vv = spline(lens, grid, qx, qy, by_lens, False)
        du, dv = uu * (u - cx) + uv * (v - cy), vu * (u - cx) + vv * (v - cy)
        if wanted and width > KNOTS:
            spline(lens, grid, qx + du, qy + dv, by_lens, True)
    sx, sy, scale = (sx - ax) * pace, (sy - ay) * pace, visible / noise
    a, b, c = row[WHITENING] * scale, row[WHITENING + 1] * scale, row[WHITENING + 2] * scale
    for axis, (wu, wv) in enumerate(((a, b), (0.0, c))):
        pu, pv = wu * uu + wv * vu, wu * uv + wv * vv
        g = _times(mount, (pu * ux + pv * vx, pu * uy + pv * vy, pu * uz + pv * vz))
        in_world = _times(rotation, g)
        by_mark[axis, 0], by_mark[axis, 1] = _inner(in_world, across), _inner(in_world, down)
        by_mark[axis, 2] = _inner(in_world, baseline) - _inner(g, centre)
        by_mark[axis, 3] = wu * du + wv * dv if visible else np.sqrt(UNSEEN / 2)
        if wanted:
            own = by_pose[axis]
            own[0], own[1], own[2] = _cross(g, in_rig)
            own[3], own[4], own[5] = _plus((0.0, 0.0, 0.0), -inverse_depth, in_world)
            own[6], own[7], own[8] = wu * line, wv * line, wu * px + wv * py
        if by_camera:
            own, speed = by_lens[axis], wu * sx + wv * sy
            own[READOUT], own[READOUT + 1], own[DELAY] = speed * px, speed * py, -speed
            own[ROTATION], own[ROTATION + 1], own[ROTATION + 2] = _cross(g, from_camera)
            for i in range(3):
                own[POSITION + i] = -inverse_depth * g[i]
    if by_camera:
        for start, stop in ((0, READOUT), (KNOTS, width)):
            for i in range(start, stop):
                one, other = (by_lens[0, i], by_lens[1, i]) if visible else (0.0, 0.0)
                one, other = uu * one + uv * other, vu * one + vv * other
                by_lens[0, i], by_lens[1, i] = a * one + b * other, c * other


@helper
def _add(
    by_pose: np.ndarray,
    at: int,
    pose: int,
    by_lens: np.ndarray,
    own: int,
    width: int,
    by_mark: np.ndarray,
    weight: float,
    cross: np.ndarray,
    system: np.ndarray,
) -> None:
    """Add one observation, whose pose's columns begin `at` and whose camera's begin at `own`."""
    first, count, end = np.uint64(own), np.uint64(width), np.uint64(len(system))
    for slopes, start, size in ((by_pose, at, pose), (by_lens, own, width)):
        for i in range(np.uint64(size)):
            one, other, row = weight * slopes[0, i], weight * slopes[1, i], np.uint64(start) + i
            if one == 0 and other == 0:
                continue
            for j in range(3):
                cross[j, row] += one * by_mark[0, j] + other * by_mark[1, j]
            system[row, end] += one * by_mark[0, 3] + other * by_mark[1, 3]
            if start == at:
                for j in range(i, np.uint64(pose)):
                    system[row, np.uint64(at) + j] += one * by_pose[0, j] + other * by_pose[1, j]
            for j in range(np.uint64(0 if start == at else i & ~np.uint64(7)), count):
                system[row, first + j] += one * by_lens[0, j] + other * by_lens[1, j]


@helper
def _factorise(block: np.ndarray) -> float:
    """Cholesky's, in place, on a landmark's (3, 3) information and its gradient beside that.
    Returns by how much its own step would lower the sum of squares."""
    for i in range(3):
        pivot = block[i, i] * (1 + 1e-9) + 1e-9
        for k in range(i):
            pivot -= block[k, i] ** 2
        block[i, i] = 1 / np.sqrt(max(pivot, 1e-9))
        for j in range(i + 1, 4):
            for k in range(i):
                block[i, j] -= block[k, i] * block[k, j]
            block[i, j] *= block[i, i]
    return block[0, 3] ** 2 + block[1, 3] ** 2 + block[2, 3] ** 2


@helper
def _move(
    rotation: np.ndarray, mark: tuple, block: np.ndarray, sigma: float, landmark: np.ndarray
) -> None:
    """Take the step of a factorised `block`."""
    c = block[2, 3] * block[2, 2]
    b = (block[1, 3] - block[1, 2] * c) * block[1, 1]
    a = (block[0, 3] - block[0, 1] * b - block[0, 2] * c) * block[0, 0]
    share = 1 / max(1.0, 5 * (abs(a) + abs(b)), abs(c) / (sigma + abs(landmark[3])))
    d = _transposed_times(rotation, _plus(_plus(mark[0], -a * share, mark[1]), -b * share, mark[2]))
    landmark[0], landmark[1], landmark[2] = _plus((0.0, 0.0, 0.0), 1 / np.sqrt(_inner(d, d)), d)
    landmark[3] -= c * share


@helper
def _eliminate(
    block: np.ndarray, cross: np.ndarray, low: int, high: int, shared: int, system: np.ndarray
) -> None:
    """Subtract a landmark's Schur complement from `system`, and clear `cross` for the next. It
    touches the columns from `low` to `high`, and those from `shared` on."""
    a, b, c, end = cross[0], cross[1], cross[2], np.uint64(len(system))
    spans = (np.uint64(low), np.uint64(high)), (np.uint64(shared), end)
    for start, stop in spans:
        for i in range(start, stop):
            a[i] *= block[0, 0]
            b[i] = (b[i] - block[0, 1] * a[i]) * block[1, 1]
            c[i] = (c[i] - block[0, 2] * a[i] - block[1, 2] * b[i]) * block[2, 2]
    a[end], b[end], c[end] = block[0, 3], block[1, 3], block[2, 3]
    for start, stop in spans:
        for i in range(start, stop):
            x, y, z, row = a[i], b[i], c[i], system[i]
            if x == 0 and y == 0 and z == 0:
                continue
            for j in range(i, spans[0][1]):
                row[j] -= x * a[j] + y * b[j] + z * c[j]
            for j in range(i if i > spans[1][0] else spans[1][0], end + np.uint64(1)):
                row[j] -= x * a[j] + y * b[j] + z * c[j]
            a[i] = b[i] = c[i] = 0
