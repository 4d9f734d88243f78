"""Directions and their flat pictures. Axes: x right, y down, z forward."""

import numpy as np

# Takes a vector to the flattened matrix of its cross product.
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors along the last axis, at length 1."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def angles_deg(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The angle between unit vectors, accurate when it is tiny."""
    apart, together = (np.linalg.norm(first + sign * second, axis=-1) for sign in (-1, 1))
    return np.degrees(2 * np.arctan2(apart, together))


def procrustes(source: np.ndarray, target: np.ndarray, mirror: bool = False) -> np.ndarray:
    """The rotation, or with `mirror` any orthogonal matrix, that best takes (..., n, d) source to
    target."""
    left, _, right = np.linalg.svd(target.swapaxes(-1, -2) @ source, full_matrices=False)
    if not mirror:
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    """(n, 3, 3) from (n, 3) rotation vectors."""
    cross = (vectors @ _CROSS).reshape(-1, 3, 3)
    angles = np.sqrt(np.einsum("ni,ni->n", vectors, vectors))[:, None, None] + 1e-30
    half = np.sin(angles / 2) / angles
    return np.eye(3) + np.sin(angles) / angles * cross + 2 * half * half * (cross @ cross)


def rotation_vectors(matrices: np.ndarray) -> np.ndarray:
    """The reverse of `rotation_matrices`, for less than half a turn."""
    sines = matrices.reshape(-1, 9) @ _CROSS.T / 2
    length = np.linalg.norm(sines, axis=1) + 1e-30
    angles = np.arctan2(length, (np.trace(matrices, axis1=1, axis2=2) - 1) / 2)
    return sines * (angles / length)[:, None]


def chain(steps: np.ndarray) -> np.ndarray:
    """The (n + 1, 3, 3) running products of (n, 3, 3) rotations, from the identity."""
    rotations, reach = np.concatenate([np.eye(3)[None], steps]), 1
    while reach < len(rotations):
        rotations[reach:], reach = rotations[:-reach] @ rotations[reach:], 2 * reach
    return rotations


def to_equidistant(rays: np.ndarray) -> np.ndarray:
    """(..., 3) rays as (..., 2) points whose length is the angle from z, in radians."""
    across = np.hypot(rays[..., 0], rays[..., 1])
    return rays[..., :2] * (np.arctan2(across, rays[..., 2]) / np.maximum(across, 1e-12))[..., None]


def from_equidistant(points: np.ndarray) -> np.ndarray:
    """The reverse of `to_equidistant`."""
    angle = np.hypot(points[..., :1], points[..., 1:])
    return np.concatenate([points * np.sinc(angle / np.pi), np.cos(angle)], -1)


def pixel_grid(size: tuple[int, int]) -> np.ndarray:
    """(height, width, 2) float (x, y) of each pixel's centre."""
    return np.stack(np.meshgrid(*(np.arange(side, dtype=float) for side in size)), -1)


def principal_plane(points: np.ndarray) -> np.ndarray:
    """(N, D) points, NaN allowed, as (N, 2): a line lies along x, a solid shows its widest side."""
    known = points[np.isfinite(points[:, 0])]
    if points.shape[1] <= 2 or len(known) < 2:
        return np.pad(points, ((0, 0), (0, 1)))[:, :2]
    axes = np.linalg.eigh(np.cov(known.T))[1][:, :-3:-1]
    return points @ (axes * np.sign(axes[abs(axes).argmax(0), [0, 1]]))
