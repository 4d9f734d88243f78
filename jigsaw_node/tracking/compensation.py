"""Motion compensation: draw a frame as its neighbours in time say that it should look."""

import cv2
import numpy as np

from ..numerics.kernels import helper, kernel
from ..numerics.statistics import MIN_SAMPLES
from ..numerics.tracks import Tracks
from .flow import FROM_TURN, TERMS, fit_flow, image_frame, turn_flows
from .sampling import pack, sample

# Other frames are taken about this far along, in image radii, by turns: far enough that their
# errors are not this signal's own.
REACHES = (0.12, 0.25, 0.45)
MAX_FRAMES_APART = 8
# Grey levels by which a prediction may differ from the frame where there is strong parallax.
WARY_SURPRISE = 48.0


def predict(
    frames: np.ndarray,
    inside: np.ndarray,
    tracks: Tracks,
    inverse_focal: float,
    wary: bool,
    bold: bool,
    wanted: np.ndarray,
    predicted: np.ndarray,
) -> np.ndarray:
    """Write to `predicted` the `wanted` frames of a clip, as earlier and later ones predict them.
    Returns which of them could be predicted.

    Where no other frame reaches, a frame stands for itself. That holds a signal where it is, so
    a `bold` prediction blurs it. A `wary` one stays near the frame everywhere.
    """
    centre, radius = image_frame(frames.shape)
    steps = np.append(np.inf, tracks.travel)
    steps[np.isinf(steps)] = np.nan
    reaches = np.resize(REACHES, len(wanted)) * radius
    asked = zip(wanted.tolist(), reaches, strict=True)
    others = np.array(
        [_far_enough(steps, t, way, reach) for t, reach in asked for way in (-1, 1)], int
    )
    moves = tracks.moves(wanted.repeat(2), others) / radius
    here = (tracks.points[wanted.repeat(2), :, :2] - centre) / radius + 0 * moves
    there = here + moves
    usable = (np.isfinite(here[..., 0]).sum(1) >= MIN_SAMPLES) & (others != wanted.repeat(2))
    usable &= np.isfinite(steps + np.append(steps[1:], np.nan))[wanted].repeat(2)
    flows = turn_flows(here, there, centre / radius, inverse_focal)
    for k in np.flatnonzero(usable):
        flows[k] = fit_flow(here[k], there[k], flows[k], FROM_TURN, 0.03 / radius)[0] * radius

    others = np.where(usable, others, -1).reshape(-1, 2)
    for t, image in zip(wanted, predicted, strict=True):
        image[:] = cv2.blur(frames[t], (9, 9)) if bold else frames[t]
    flows = flows.reshape(-1, 2, *flows.shape[1:]).astype(np.float32)
    _blend(frames, inside, wanted, others, flows, WARY_SURPRISE if wary else 255.0, predicted)
    return usable[::2] | usable[1::2]


def _far_enough(steps: np.ndarray, t: int, direction: int, reach: float) -> int:
    other, gone = t, 0.0
    while abs(other - t) < MAX_FRAMES_APART and 0 <= other + direction < len(steps):
        step = steps[max(other, other + direction)]
        if step != step or (other != t and gone + step / 2 > reach):
            break
        other, gone = other + direction, gone + step
    return other


@kernel
def _blend(
    frames: np.ndarray,
    inside: np.ndarray,
    wanted: np.ndarray,
    others: np.ndarray,
    flows: np.ndarray,
    surprise: float,
    predicted: np.ndarray,
) -> None:
    """Write predicted[n], where they reach, from the two frames others[n] (-1 for none).

    flows[n] lead to those from frame wanted[n], and are float32, with their moves in pixels.
    """
    height, width = inside.shape
    squares, told = np.zeros(inside.shape, np.uint32), np.empty((2, height, width), np.float32)
    place, words = np.empty((2, width), np.float32), np.empty(width, np.uint32)
    for n in range(len(wanted)):
        for k in range(2):
            if others[n, k] < 0:
                told[k].fill(-1)
            else:
                pack(frames[others[n, k]], inside, squares)
                _carry(squares, flows[n, k], place, words, told[k])
        _mix(frames[wanted[n]], inside, told, np.float32(surprise), predicted[n])


@helper
def _carry(
    squares: np.ndarray, flow: np.ndarray, place: np.ndarray, words: np.ndarray, told: np.ndarray
) -> None:
    """Write the image `told`: what `squares` show where `flow` takes each pixel, or -1."""
    height, width = told.shape
    per_radius, middle = np.float32(2 / np.sqrt(height * width)), np.float32((width - 1) / 2)
    for y in range(height):
        v = np.float32(y - (height - 1) / 2) * per_radius
        for axis in range(2):
            f = flow[axis]
            a, b, c, d, e = _at(f[0], v), _at(f[1], v), _at(f[2], v), _at(f[3], v), _at(f[4], v)
            for x in range(width):
                across = np.float32(np.int32(x))
                u = (across - middle) * per_radius
                moved = a + u * (b + u * (c + u * (d + u * e)))
                place[axis, x] = moved + (np.float32(y) if axis else across)
        sample(squares, place, words, told[y])


@helper
def _at(coefficients: np.ndarray, v: np.float32) -> np.float32:
    total = np.float32(0)
    for power in range(TERMS - 1, -1, -1):
        total = total * v + coefficients[power]
    return total


@helper
def _mix(
    own: np.ndarray, inside: np.ndarray, told: np.ndarray, surprise: float, predicted: np.ndarray
) -> None:
    """Write the mean of the two images `told`, at the exposure of `own`, where either reaches.

    Exposure is matched separately where one and where both do.
    """
    zero, white = np.float32(0), np.float32(255)
    seen_1 = seen_2 = told_1 = told_2 = np.float32(1)
    for y in range(len(own)):
        for x in range(own.shape[1]):
            a, b, within = told[0, y, x], told[1, y, x], np.float32(inside[y, x])
            once = within if (a < zero) != (b < zero) else zero
            twice = within if (a >= zero) & (b >= zero) else zero
            seen, total = np.float32(own[y, x]), max(a, zero) + max(b, zero)
            seen_1, told_1 = seen_1 + once * seen, told_1 + once * total
            seen_2, told_2 = seen_2 + twice * seen, told_2 + twice * total
    gain_1, gain_2 = seen_1 / told_1, seen_2 / told_2
    for y in range(len(own)):
        for x in range(own.shape[1]):
            a, b, seen = told[0, y, x], told[1, y, x], np.float32(own[y, x])
            value = (max(a, zero) + max(b, zero)) * (gain_1 if min(a, b) < zero else gain_2)
            limit = surprise if inside[y, x] else white
            value = min(min(max(value, seen - limit), seen + limit) + np.float32(0.5), white)
            standing = predicted[y, x]
            predicted[y, x] = standing if max(a, b) < zero else np.uint8(np.int32(value))
