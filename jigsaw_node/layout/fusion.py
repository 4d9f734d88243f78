"""Join fixed cameras that overlap into one flat map, by the dyads that cross between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..numerics.geometry import pixel_grid, procrustes
from .history import ENOUGH_FRAMES, Window

# What a search can afford: signals that seek a partner, and signals that each is tried on.
PROBES, SEARCHED = 1000, 16_384
# A match must correlate as well as the probe's own neighbour of this rank, two pixels away.
RIVAL = 12
# A homography has four matches' worth of freedom. This many cannot agree with one by chance.
MIN_MATCHES = 24
# How far lenses and parallax may take a match from that homography, as a share of the view.
TOLERANCE = 0.03
# Gaussians along each side of a camera, with which its map bends to meet the others.
KNOTS = 6


@dataclass(frozen=True)
class _Camera:
    """The signals that have a position, and those positions."""

    window: Window
    signals: np.ndarray
    points: np.ndarray
    tree: KDTree

    def rows(self, ticks: np.ndarray, who: np.ndarray) -> np.ndarray:
        """(*who.shape, ticks) brightness, such that dot products are correlations."""
        slots = self.window.slots[np.searchsorted(self.window.ticks, ticks)]
        values = self.window.history.brightness[np.ix_(slots, self.signals[who.ravel()])]
        values = np.nan_to_num(values.astype(np.float32), False, 0, 0, 0)
        values -= values.mean(0)
        values /= np.linalg.norm(values, axis=0) + 1e-30
        return values.T.reshape(*who.shape, -1)

    def nearest(self, who: np.ndarray, count: int) -> np.ndarray:
        return self.tree.query(self.points[who], min(count, len(self.points)))[1]


def fuse(
    windows: Sequence[Window], positions: Sequence[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray] | None:
    """Each camera's (N, 2) `positions` in one map, or None unless overlaps join all the cameras.

    A camera's own positions may have any unit, turn or mirroring, and NaN for signals with no
    place. The result has about the first camera's. Frames are paired by their ticks.
    """
    placed = [np.flatnonzero(np.isfinite(own).all(1)) for own in positions]
    if min(map(len, placed)) < MIN_MATCHES:
        return None
    cameras = [
        _Camera(window, signals, own[signals].astype(float), KDTree(own[signals]))
        for window, signals, own in zip(windows, placed, positions, strict=True)
    ]
    matches = {}
    for one, other in combinations(range(len(cameras)), 2):
        if (found := _match(cameras[one], cameras[other], rng)) is not None:
            matches[one, other] = found
    aligned = _align([camera.points for camera in cameras], matches)
    if aligned is None:
        return None
    fused = [np.full(own.shape, np.nan, np.float32) for own in positions]
    for result, signals, points in zip(fused, placed, _bend(aligned, matches), strict=True):
        result[signals] = points
    return fused


def _match(one: _Camera, other: _Camera, rng: np.random.Generator) -> np.ndarray | None:
    """(2, n) points of either camera that see the same thing, if they agree on an overlap.

    Partners are chosen on half of the frames and tested on the other half.
    """
    ticks = np.intersect1d(one.window.ticks, other.window.ticks)
    ticks = ticks[:: len(ticks) // ENOUGH_FRAMES + 1]
    if len(ticks) < 2 * MIN_MATCHES:
        return None
    quarters = np.array_split(ticks, 4)
    choosing, testing = np.hstack(quarters[::2]), np.hstack(quarters[1::2])
    probes = rng.permutation(len(one.points))[:PROBES]
    partners = _best_partners(one.rows(choosing, probes), other, choosing, rng)
    rows, rivals = one.rows(testing, probes), one.nearest(probes, RIVAL + 1)[:, -1]
    r = (rows * other.rows(testing, partners)).sum(1)
    close = r > np.maximum((rows * one.rows(testing, rivals)).sum(1), 0.5)
    pairs = np.array([probes[close], partners[close]])
    return pairs[:, agreed] if (agreed := _agreed(one, other, pairs)).any() else None


def _best_partners(
    rows: np.ndarray, camera: _Camera, ticks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each of `rows`, the best of a sample of the camera's points, then the best around it."""
    sample = np.sort(rng.permutation(len(camera.points))[:SEARCHED])
    best = sample[(rows @ camera.rows(ticks, sample).T).argmax(1)]
    if len(sample) == len(camera.points):
        return best
    around = camera.nearest(best, 4 * len(camera.points) // SEARCHED)
    r = np.einsum("nt,nkt->nk", rows, camera.rows(ticks, around))
    return around[np.arange(len(around)), r.argmax(1)]


def _agreed(one: _Camera, other: _Camera, pairs: np.ndarray) -> np.ndarray:
    """Which pairs fit one homography: none, unless most do, over an area and not along a line."""
    agreed = np.zeros(pairs.shape[1], bool)
    if len(agreed) < MIN_MATCHES:
        return agreed
    ends = [
        camera.points[who] / np.ptp(camera.points, axis=0).max()
        for camera, who in zip((one, other), pairs, strict=True)
    ]
    homography, inliers = cv2.findHomography(*ends, cv2.RANSAC, TOLERANCE)
    if homography is None or inliers.sum() < max(MIN_MATCHES, len(agreed) / 2):
        return agreed
    inliers = inliers.ravel() > 0
    narrowest = min(np.linalg.eigvalsh(np.cov(end[inliers].T))[0] for end in ends)
    return inliers & (narrowest > (TOLERANCE / 2) ** 2)


def _align(
    points: list[np.ndarray], matches: dict[tuple[int, int], np.ndarray]
) -> list[np.ndarray] | None:
    """Shift, turn, mirror and scale each camera to one that is joined already, from the first."""
    links = matches | {pair[::-1]: found[::-1] for pair, found in matches.items()}
    joined = {0: points[0]}
    while len(joined) < len(points):
        frontier = [pair for pair in links if pair[0] in joined and pair[1] not in joined]
        if not frontier:
            return None
        old, new = max(frontier, key=lambda pair: links[pair].size)
        target, source = joined[old][links[old, new][0]], points[new][links[old, new][1]]
        rotation = procrustes(source - source.mean(0), target - target.mean(0), mirror=True)
        scale = np.sqrt(target.var(0).sum() / source.var(0).sum())
        joined[new] = scale * (points[new] - source.mean(0)) @ rotation.T + target.mean(0)
    return [joined[index] for index in range(len(points))]


def _bend(points: list[np.ndarray], matches: dict[tuple[int, int], np.ndarray]) -> list[np.ndarray]:
    """Close the gaps between matches with the least smooth warp: a robust ridge regression."""
    if not matches:
        return points
    bases = [_gaussians(own) for own in points]
    design, gaps = [], []
    for (one, other), (first, second) in matches.items():
        rows = np.zeros((len(first), len(points), KNOTS**2))
        rows[:, one], rows[:, other] = bases[one][first], -bases[other][second]
        design.append(rows.reshape(len(first), -1))
        gaps.append(points[other][second] - points[one][first])
    matrix, gap = np.vstack(design), np.vstack(gaps)
    residual = np.linalg.norm(gap, axis=1)
    prior = np.mean(residual**2) + 1e-30
    for _ in range(8):
        noise = np.median(residual**2) + 1e-6 * prior
        weighted = matrix.T / (noise + residual**2 / 4)
        warp = np.linalg.solve(weighted @ matrix + np.eye(len(weighted)) / prior, weighted @ gap)
        residual = np.linalg.norm(gap - matrix @ warp, axis=1)
    warps = warp.reshape(len(points), -1, 2)
    return [own + basis @ each for own, basis, each in zip(points, bases, warps, strict=True)]


def _gaussians(points: np.ndarray) -> np.ndarray:
    """(N, KNOTS ** 2) values of bumps on a grid over the points, each as wide as a grid's step."""
    scaled = (points - points.min(0)) * ((KNOTS - 1) / np.ptp(points, axis=0).max())
    knots = pixel_grid((KNOTS, KNOTS)).reshape(-1, 2)
    return np.exp(-cdist(scaled, knots, "sqeuclidean") / 2).astype(np.float32)
