"""An ordinary camera's frames as the 8-bit pictures that the tracker takes."""

import cv2
import numpy as np

# A frame with more pixels than this is binned before it is tracked.
MAX_PIXELS = 1920 * 1088
# Frames between samples of the fixed pattern, and the samples between verdicts on it.
PATTERN_EVERY, PATTERN_SAMPLES = 4, 6
# There is a fixed pattern when two stretches agree this well in their grain, but not in the large.
ALIKE = 0.5
# Pixels. The scene leaves only wider traces than this in the mean.
PATTERN_WIDTH = 3.0


def tracking_size(size: tuple[int, int]) -> tuple[int, int]:
    factor = int(np.ceil(np.sqrt(size[0] * size[1] / MAX_PIXELS)))
    return size[0] // factor, size[1] // factor


def brightness(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Of a (height, width, channels) frame, at `size`: uint8 if the frame is, or else float32."""
    if frame.dtype == np.uint8 and frame.shape[2] == 3:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    elif frame.dtype == np.uint8 and frame.shape[2] == 1:
        grey = frame[..., 0]
    else:
        grey = frame[..., :3].mean(2, dtype=np.float32)
    return (
        grey if grey.shape[::-1] == size else cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    )


class Developer:
    """Stretches deep frames over eight bits, and takes out a sensor's fixed pattern, which would
    hold every track back.

    Attributes:
        pattern: The image that is subtracted, if there is one.
    """

    def __init__(self) -> None:
        self.pattern: np.ndarray | None = None
        self._latest, self._earlier = np.zeros((2, 1, 1), np.float32)
        self._count = self._stretches = 0

    def develop(self, grey: np.ndarray, moving: bool) -> np.ndarray:
        low, high, is_deep = 0.0, 255.0, grey.dtype != np.uint8
        if is_deep:
            some = grey[:: max(len(grey) // 48, 1), :: max(len(grey) // 48, 1)]
            some = some[np.isfinite(some)]
            low, high = np.percentile(some, [0.5, 99.5]).tolist() if len(some) else (0, 1)
            low, high = low - (high - low) / 8, high + (high - low) / 8 + 1e-30
            grey = np.nan_to_num(grey - low).clip(0, high - low)
        if moving and self._count % PATTERN_EVERY == 0:
            self._learn(grey, self._count // PATTERN_EVERY + 1)
        self._count += moving
        if self.pattern is None and not is_deep:
            return grey
        grey = grey if self.pattern is None else np.maximum(grey - self.pattern, 0)
        return cv2.convertScaleAbs(grey, alpha=255 / (high - low))

    def _learn(self, grey: np.ndarray, samples: int) -> None:
        if samples % PATTERN_SAMPLES == 1:
            self._earlier, self._latest = self._latest, np.zeros(grey.shape, np.float32)
        cv2.accumulate(grey, self._latest)
        if samples % PATTERN_SAMPLES:
            return
        both = self._earlier, self._latest
        coarse = (cv2.resize(x, (32, 24), interpolation=cv2.INTER_AREA) for x in both)
        if samples == PATTERN_SAMPLES or _alike(*both) < ALIKE:
            self.pattern, self._stretches = None, 0
        elif _alike(*coarse) < ALIKE:
            self._stretches = min(self._stretches + 1, 64)
            latest = (self._earlier + self._latest) / (2 * PATTERN_SAMPLES)
            latest -= cv2.GaussianBlur(latest, (0, 0), PATTERN_WIDTH)
            known = latest if self.pattern is None else self.pattern
            self.pattern = known + (latest - known) / self._stretches


def _alike(one: np.ndarray, other: np.ndarray) -> float:
    """How two images agree in the sign of their curvature, from -1 to 1. It is taken over two
    pixels, which leaves a Bayer mosaic out."""
    rows = (image[:: max(len(image) // 32, 1)] for image in (one, other))
    first, second = (np.sign(x[:, 4:] - 2 * x[:, 2:-2] + x[:, :-4]) for x in rows)
    return float((first * second).mean()) if first.size else 0.0
