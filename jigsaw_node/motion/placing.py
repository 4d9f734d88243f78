"""Move each signal to where its own values best match what the neighbouring frames saw there."""

import cv2
import numpy as np

from ..core.dyads import correlate
from ..core.kernels import kernel
from ..core.samples import Samples
from .canvas import Canvas
from .flow import TurnedFlow, image_frame
from .tracking import MIN_CORNERS, Tracks

# Other frames are taken about this far along, in image radii, by turns: far enough that their
# errors are not this signal's own. A wide lens reaches less far, so that its flow stays simple.
REACHES = (0.12, 0.25, 0.45)
WIDE_SPREAD = 0.6
MAX_FRAMES_APART = 8
MIN_REACH_PIXELS = 1.5
# Grey levels by which a prediction may differ from the frame where there is strong parallax.
WARY_SURPRISE = 48.0
# Strides of the climb to a signal's place, and the most steps at each.
STRIDES, MAX_STEPS = (4, 2, 1), 5
# Widths, in pixels, of the bands in which a shift is weighed against its noise.
SCALES = (1.5, 5.0)


def predict(
    frames: np.ndarray,
    inside: np.ndarray,
    tracks: Tracks,
    spread: float,
    most: int,
    wary: bool,
    bold: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` frames of a clip as earlier and later ones foretell them, and which they are.

    Where no other frame reaches, a frame stands for itself. That holds a signal where it is, so
    a `bold` prediction blurs it. A `wary` one stays near the frame everywhere.
    """
    centre, radius = image_frame(frames.shape)
    steps, fitter = tracks.steps(), TurnedFlow(centre / radius, spread)
    wanted = np.flatnonzero(np.isfinite(steps[:-1] + steps[1:]))
    wanted = wanted[np.unique(np.linspace(0, len(wanted) - 1, min(most, len(wanted))).astype(int))]
    predicted = np.empty((len(wanted), *frames.shape[1:]), np.uint8)
    made: list[int] = []
    for t in wanted:
        reach = REACHES[0 if wary else len(made) % len(REACHES)] * min(1, WIDE_SPREAD / spread)
        others, flows = [], []
        for direction in (-1, 1):
            other = _far_enough(steps, t, direction, reach * radius)
            here, there = tracks.shared(t, other)
            if (
                len(here) >= 2 * MIN_CORNERS
                and np.abs(there - here).sum(1).mean() > MIN_REACH_PIXELS
            ):
                others.append(other)
                flows.append(
                    fitter.fit((here - centre) / radius, (there - centre) / radius, 0.03 / radius)
                )
        if others:
            image, surprise = predicted[len(made)], WARY_SURPRISE if wary else 255.0
            image[:] = cv2.blur(frames[t], (9, 9)) if bold else frames[t]
            _blend(
                frames,
                inside,
                t,
                np.array(others),
                np.array(flows),
                centre,
                radius,
                surprise,
                image,
            )
            made.append(t)
    return predicted[: len(made)], np.array(made, int)


def _far_enough(steps: np.ndarray, t: int, direction: int, reach: float) -> int:
    other, gone = t, 0.0
    while abs(other - t) < MAX_FRAMES_APART and 0 <= other + direction < len(steps):
        step = steps[max(other, other + direction)]
        if np.isnan(step) or (other != t and gone + step / 2 > reach):
            break
        other, gone = other + direction, gone + step
    return int(other)


@kernel
def _blend(
    frames: np.ndarray,
    inside: np.ndarray,
    t: int,
    others: np.ndarray,
    flows: np.ndarray,
    centre: np.ndarray,
    radius: float,
    surprise: float,
    predicted: np.ndarray,
) -> None:
    """Write the mean of `others` carried along `flows`, at frame t's exposure, where they reach."""
    height, width = inside.shape
    own = frames[t]
    total, count = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    place = np.empty((2, width), np.float32)
    for k in range(len(others)):
        frame, flow = frames[others[k]], flows[k]
        for y in range(height):
            v = (y - centre[1]) / radius
            for axis in range(2):
                for x in range(width):
                    place[axis, x] = 0
                for i in range(4, -1, -1):
                    f = flow[axis, i]
                    term = np.float32(
                        radius * (f[0] + v * (f[1] + v * (f[2] + v * (f[3] + v * f[4]))))
                    )
                    for x in range(width):
                        u = (np.float32(x) - np.float32(centre[0])) / np.float32(radius)
                        place[axis, x] = place[axis, x] * u + term
            for x in range(width):
                across, down = place[0, x] + np.float32(x), place[1, x] + np.float32(y)
                if 0 <= across < width - 1 and 0 <= down < height - 1:
                    left, top, one = np.uint32(across), np.uint32(down), np.uint32(1)
                    if inside[top, left] & inside[top + one, left + one]:
                        across, down = across - np.float32(left), down - np.float32(top)
                        a, b = np.float32(frame[top, left]), np.float32(frame[top + one, left])
                        a += across * (np.float32(frame[top, left + one]) - a)
                        b += across * (np.float32(frame[top + one, left + one]) - b)
                        total[y, x] += a + down * (b - a)
                        count[y, x] += 1
    # Exposure is matched separately where one frame and where two frames reach.
    seen_1 = seen_2 = told_1 = told_2 = np.float32(1)
    for y in range(height):
        for x in range(width):
            once, twice = (
                np.float32(inside[y, x] & (count[y, x] == 1)),
                np.float32(inside[y, x] & (count[y, x] == 2)),
            )
            seen_1, told_1 = seen_1 + once * np.float32(own[y, x]), told_1 + once * total[y, x]
            seen_2, told_2 = seen_2 + twice * np.float32(own[y, x]), told_2 + twice * total[y, x]
    for y in range(height):
        for x in range(width):
            seen, limit = np.float32(own[y, x]), np.float32(surprise if inside[y, x] else 255)
            told = total[y, x] * (seen_1 / told_1 if count[y, x] == 1 else seen_2 / told_2)
            told = (
                min(max(told, seen - limit), seen + limit)
                if count[y, x] > 0
                else np.float32(predicted[y, x])
            )
            predicted[y, x] = np.uint8(min(told + np.float32(0.5), np.float32(255)))


def climb(
    signals: Samples, predicted: Samples, points: np.ndarray, shape: tuple[int, ...], bold: bool
) -> np.ndarray:
    """The nearest peak of each signal's correlation with the predicted pixels."""
    height, width = shape
    around = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.int32)
    top = np.array([width - 2, height - 2], np.int32)
    cell = np.clip(np.rint(points).astype(np.int32), 1, top)
    r = np.empty((len(points), 9), np.float32)
    for stride in STRIDES if bold else STRIDES[-1:]:
        who = np.arange(len(points))
        for step in range(MAX_STEPS + 1):
            x = np.clip(cell[who, :1] + stride * around[:, 0], 0, width - 1)
            y = np.clip(cell[who, 1:] + stride * around[:, 1], 0, height - 1)
            found = r[who] = correlate(signals, y * width + x, predicted, who)
            best = found.argmax(1)
            higher = found[np.arange(len(who)), best] > found[:, 4]
            who, best = who[higher], best[higher]
            if step < MAX_STEPS:
                cell[who] = np.clip(cell[who] + stride * around[best], 1, top)
    r = r.T
    slope_x, slope_y = (r[5] - r[3]) / 2, (r[7] - r[1]) / 2
    xx, yy = 2 * r[4] - r[3] - r[5] + 1e-9, 2 * r[4] - r[1] - r[7] + 1e-9
    xy = (r[2] + r[6] - r[0] - r[8]) / 4
    limit = 0.9 * np.sqrt(np.abs(xx * yy))
    xy = np.clip(xy, -limit, limit)
    offset = np.column_stack([yy * slope_x - xy * slope_y, xx * slope_y - xy * slope_x])
    offset /= (np.abs(xx * yy - xy**2) + 1e-30)[:, None]
    return cell + np.clip(offset, -1, 1)


def agreed_shift(
    canvas: Canvas, one: np.ndarray, other: np.ndarray, fine: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's shift on the canvas, from the places that two halves of the frames gave it,
    and the error that remains. At each scale a shift is believed as far as the halves share it.

    Unless `fine`, the finest scale is left to the dyads.
    """
    bands = np.hstack([(one + other) / 2 - canvas.points, (one - other) / 2]).astype(np.float32)
    shift, left = np.zeros_like(canvas.points), np.zeros(len(bands), np.float32)
    for sigma in SCALES:
        wide = canvas.blur(bands, sigma)
        detail = bands - wide
        own = np.square(detail) @ np.repeat(np.eye(2, dtype=np.float32), 2, 0)
        power, noise = canvas.blur(own, 2 * sigma + 1).T + 1e-9
        # One signal far from its place stands out from its surroundings, in both halves.
        noise = np.maximum(noise, own[:, 1] / 2)
        trust = np.clip(1 - noise / np.maximum(power, own[:, 0] - 3 * noise), 0, 1)
        if fine or sigma != SCALES[0]:
            shift += trust[:, None] * detail[:, :2]
        left, bands = left + noise, wide
    return shift + bands[:, :2], np.sqrt(left + bands[:, 2] ** 2 + bands[:, 3] ** 2)
