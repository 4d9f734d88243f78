"""The process behind `Capture`: it reads a request, then writes frames until its parent goes."""

import json
import os
import sys
import threading
import time
from typing import IO, Any

import numpy as np

from .stream import Stream
from .webcam import Webcam

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 2.0


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print there too.
    location = request["location"]
    camera = (
        Webcam(location, request["size"])
        if request["device"]
        else Stream(location, request["position_s"])
    )
    retry_s = FIRST_RETRY_S
    while True:
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)
        for frame, stamp in camera.frames():
            pixels = np.atleast_3d(frame)
            form = {"shape": pixels.shape, "dtype": pixels.dtype.str}
            _write(pipe, form | {"stamp": stamp, "position_s": camera.position_s}, frame.data)
            retry_s = FIRST_RETRY_S
        _write(pipe, {"has_ended": camera.has_ended})
        time.sleep(retry_s)


def _write(pipe: IO[bytes], header: dict[str, Any], pixels: bytes | memoryview = b"") -> None:
    pipe.write(json.dumps(header).encode() + b"\n")
    pipe.write(pixels)
    pipe.flush()


def _exit_with_parent() -> None:
    """The pipe closes however the parent dies, and the camera must then be let go."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
