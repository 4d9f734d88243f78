"""Following corners through pictures whose motion is known."""

from functools import cache

import cv2
import numpy as np
import pytest
from films import film
from scipy.ndimage import gaussian_filter

from jigsaw_node.numerics.tracks import Tracks
from jigsaw_node.tracking.compensation import predict
from jigsaw_node.tracking.flow import STILL
from jigsaw_node.tracking.lucas_kanade import follow
from jigsaw_node.tracking.patches import Patches, align
from jigsaw_node.tracking.sampling import packed
from jigsaw_node.tracking.tracker import Tracker, match

SIZE = (120, 100)
INSIDE = np.ones(SIZE[::-1], np.uint8)


@cache
def texture(seed=0):
    return gaussian_filter(np.random.default_rng(seed).normal(size=(400, 400)), 2) * 300 + 128


def warp(shift=(0, 0), angle_deg=0, scale=1):
    """From the texture to a picture of its middle."""
    return (
        cv2.getRotationMatrix2D((200, 200), angle_deg, scale)
        + np.c_[np.zeros((2, 2)), shift]
        - [[0, 0, 140], [0, 0, 150]]
    )


def picture(matrix, source=None):
    seen = cv2.warpAffine(
        texture() if source is None else source, matrix, SIZE, flags=cv2.INTER_CUBIC
    )
    return seen.round().clip(0, 255).astype(np.uint8)


def carried(points, one, other):
    """Where the pixels `points` of one warp are under another."""
    return (points - one[:, 2]) @ (other[:, :2] @ np.linalg.inv(one[:, :2])).T + other[:, 2]


def some_points(rng):
    return rng.uniform(25, np.subtract(SIZE, 25), (40, 2))


def track(frames, inside=INSIDE):
    tracker = Tracker(inside)
    return Tracks.of([(t, *tracker.track(frame)) for t, frame in enumerate(frames)])


@pytest.mark.parametrize("seed", range(4))
def test_lucas_kanade_finds_a_shift_whatever_the_brightness(seed):
    rng = np.random.default_rng(seed)
    shift, points = rng.uniform(-2, 2, 2), some_points(rng)
    frames = picture(warp()), picture(warp(shift), texture() + 15)
    moved = points.copy()
    moved[0] = np.nan
    follow(*(packed(frame, INSIDE) for frame in frames), 1.0, points, moved)
    assert np.isnan(moved[0]).all()
    assert np.quantile(np.hypot(*(moved - points - shift)[1:].T), 0.9) < 0.1


def test_lucas_kanade_leaves_a_point_on_a_blank_wall_where_it_was_expected():
    blank, points = packed(90 * INSIDE, INSIDE), some_points(np.random.default_rng(0))
    moved = points + 1.5
    follow(blank, blank, 1.0, points, moved)
    assert moved == pytest.approx(points + 1.5, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_patches_are_found_under_another_gain_but_not_in_another_picture(seed):
    rng = np.random.default_rng(seed)
    points, then = some_points(rng), warp(rng.uniform(-5, 5, 2), 1, 1.01)
    patches, truth = Patches.empty(len(points)), carried(points, warp(), then)
    patches.cut(packed(picture(warp()), INSIDE), np.arange(len(points)), points, 1.0)
    found, guesses = (
        np.full((len(points), 5), np.nan, np.float32),
        truth + rng.uniform(-1, 1, truth.shape),
    )
    align(packed(picture(then, texture(1)), INSIDE), patches, STILL, guesses, found)
    assert np.isnan(found[:, 0]).mean() > 0.9
    align(packed(picture(then, 0.7 * texture() + 30), INSIDE), patches, STILL, guesses, found)
    xx, xy, yy = found[:, 2:].T
    assert (xx > 0).all() and (xx * yy > xy * xy).all()
    assert np.median(np.hypot(*(patches.warps[:, :, 2] - truth).T)) < 0.05


@cache
def spinning():
    warps = [warp((-1.5 * t, 0), 1.2 * t) for t in range(40)]
    return np.array([picture(each) for each in warps]), warps


def test_tracks_do_not_drift_while_the_picture_turns():
    frames, warps = spinning()
    tracks = track(frames)
    moves, first = tracks.moves(0, np.array([39]))[0], tracks.points[0, :, :2]
    drifts = np.hypot(*(first + moves - carried(first, warps[0], warps[-1])).T)
    assert np.isfinite(drifts).sum() > 15 and np.nanmedian(drifts) < 0.08


def test_a_repeated_pattern_is_not_mistaken_for_its_neighbour():
    tiles = gaussian_filter(np.random.default_rng(0).normal(size=(16, 16)), 1.5, mode="wrap")
    wall, speeds = np.tile(tiles * 200 + 128, (25, 25)), np.arange(16) * 0.8
    steps = track([picture(warp((x, 0)), wall) for x in speeds.cumsum()]).steps
    misses = np.hypot(steps[..., 0] - speeds[1:, None], steps[..., 1])
    assert np.isfinite(misses[-1]).sum() > 20 and np.nanmax(misses) < 1


def test_no_corner_is_found_under_a_mask():
    inside = INSIDE.copy()
    inside[:, :50] = 0
    across = track(spinning()[0], inside).points[..., 0]
    assert np.isfinite(across).sum(1).min() > 15 and np.nanmin(across) > 45


def test_corners_are_matched_in_another_cameras_picture():
    rng = np.random.default_rng(0)
    points, other = some_points(rng), warp((7, -3), 6, 1.05)
    truth, shapes = carried(points, warp(), other), np.tile(other[:, :2], (len(points), 1, 1))
    guesses = truth + rng.uniform(-2.5, 2.5, truth.shape)
    found = match(picture(warp()), picture(other, 0.8 * texture()), points, guesses, shapes)
    assert (np.hypot(*(found[:, :2] - truth).T) < 0.1).mean() > 0.9
    unrelated = match(picture(warp()), picture(other, texture(1)), points, guesses, shapes)
    assert np.isnan(unrelated[:, 0]).mean() > 0.8


def test_other_frames_predict_a_frame_even_where_its_own_pixels_are_wrong():
    frames, wanted = spinning()[0], np.arange(10, 30)
    spoilt, predicted = frames.copy(), np.empty_like(frames[:20])
    spoilt[:, 20, 30] = 0
    assert predict(spoilt, INSIDE, track(frames), 0.05, False, False, wanted, predicted).all()
    assert np.abs(predicted[:, 20, 30] - frames[wanted, 20, 30].astype(int)).mean() < 4


def test_corners_last_again_after_ever_longer_jumps_have_sent_the_flow_astray():
    frames = film(300, motion="walk", seed=1).cameras[0][np.r_[:6, 8, 12, 20, 34, 56, 90:130]]
    tracks = track(frames[..., 1].copy(), np.ones(frames.shape[1:3], np.uint8))
    assert np.isfinite(tracks.moves(-8, np.array([-1]))[0, :, 0]).sum() > 50
