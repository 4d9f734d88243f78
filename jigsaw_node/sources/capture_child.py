"""The process behind `Capture`: it reads a request, then writes frames until its parent goes."""

import json
import os
import sys
import threading
import time
from typing import IO, Any

import cv2

from .capture import ENDED, FAILED, FRAME, HEADER
from .video import MAX_FPS, open_ffmpeg, tag

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 2.0
FAILED_READS = 3  # In a row. One may be a damaged packet.
FULL_RATE_FPS = 25


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print there too.
    cv2.setNumThreads(1)
    retry_s = FIRST_RETRY_S
    while True:
        capture = _open_camera(request) if request["device"] else _open_stream(request["location"])
        frames, is_whole = _relay(capture, pipe, may_end=request["location"].startswith("http"))
        capture.release()
        pipe.write(HEADER.pack(ENDED if is_whole else FAILED, 0, 0, 0, 0, 0))
        pipe.flush()
        retry_s = FIRST_RETRY_S if frames else min(2 * retry_s, LONGEST_RETRY_S)
        time.sleep(retry_s)


def _exit_with_parent() -> None:
    """The pipe closes however the parent dies, and the camera must then be let go."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _open_camera(request: dict[str, Any]) -> cv2.VideoCapture:
    location = request["location"]
    back_end = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(location) if location.isdigit() else location, back_end)
    if request["size"]:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, request["size"][0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, request["size"][1])
        if 0 < capture.get(cv2.CAP_PROP_FPS) < FULL_RATE_FPS:  # USB 2 is too slow for raw frames.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    if tag(capture, cv2.CAP_PROP_FOURCC) == b"Y16 ":
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # Or 16 bits would collapse to 8.
    return capture


def _open_stream(url: str) -> cv2.VideoCapture:
    scheme, _, rest = url.partition("://")
    return open_ffmpeg(f"{scheme.lower()}://{rest}")


def _relay(capture: cv2.VideoCapture, pipe: IO[bytes], may_end: bool) -> tuple[int, bool]:
    """Pass frames on until reads fail. Returns how many, and whether a file was played through."""
    length, fps = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    is_file = may_end and 1 < length < 2**31 and 0 < fps <= MAX_FPS
    start = time.monotonic()
    frames = failures = 0
    while failures < FAILED_READS:
        frame = capture.read()[1]
        if frame is None:
            failures += 1
            continue
        if is_file:
            time.sleep(max(start + frames / fps - time.monotonic(), 0))
        frames, failures = frames + 1, 0
        channels = frame.shape[2] if frame.ndim == 3 else 1
        pipe.write(HEADER.pack(FRAME, time.time(), *frame.shape[:2], channels, frame.itemsize))
        pipe.write(frame.data)
        pipe.flush()
    return frames, is_file and frames >= 0.9 * length


if __name__ == "__main__":
    main()
