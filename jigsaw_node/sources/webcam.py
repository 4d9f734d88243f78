"""A camera on this machine, through OpenCV. It can block for ever, so only the child reads it."""

import math
import sys
import time
from collections.abc import Iterator

import cv2
import numpy as np

from .recording import MAX_TRANSIT_S

FAILED_READS = 3  # In a row. One may be a damaged frame.
FULL_RATE_FPS = 25


class Webcam:
    """An index or a device's path, and the (width, height) to ask it for."""

    position_s = math.nan
    has_ended = False

    def __init__(self, location: str, size: tuple[int, int] | None) -> None:
        self._location = int(location) if location.isdigit() else location
        self._size = size and (size[0], size[1])
        cv2.setNumThreads(1)

    def frames(self) -> Iterator[tuple[np.ndarray, float]]:
        """Open it, and give frames with their capture times until reads fail."""
        back_end = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        capture = cv2.VideoCapture(self._location, back_end)
        try:
            if self._size:
                _choose_mode(capture, self._size)
            if capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"Y16 "):
                capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # Or 16 bits would collapse to 8.
            failures = 0
            while failures < FAILED_READS:
                frame = capture.read()[1]
                failures = failures + 1 if frame is None else 0
                if frame is not None:
                    # V4L2's driver stamps each frame on the monotonic clock.
                    age_s = time.monotonic() - capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    yield frame, time.time() - (age_s if 0 < age_s < MAX_TRANSIT_S else 0)
        finally:
            capture.release()


def _choose_mode(capture: cv2.VideoCapture, size: tuple[int, int]) -> None:
    """Raw frames if they come at this size and full rate. Over USB 2, often only MJPG does."""

    def ask(fourcc: float) -> tuple[bool, bool]:
        capture.set(cv2.CAP_PROP_FOURCC, fourcc)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        given = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        return given == size, not 0 < capture.get(cv2.CAP_PROP_FPS) < FULL_RATE_FPS

    raw_fourcc = capture.get(cv2.CAP_PROP_FOURCC)
    raw = ask(raw_fourcc)
    if not all(raw) and ask(cv2.VideoWriter.fourcc(*"MJPG")) <= raw:
        ask(raw_fourcc)
