"""Webcams and network streams, read by a child process.

OpenCV can block for minutes, beyond the reach of any signal. A child can simply be killed.
"""

import json
import os
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from io import BufferedReader
from typing import IO, cast

import numpy as np

from .address import kind_of, redact
from .feed import STALLED_AFTER_S, Feed, Source

REOPEN_AFTER_S = 5.0  # Once frames have flowed.
FIRST_OPEN_S, LONGEST_OPEN_S = 10.0, 60.0  # Doubled at each try: key frames may be far apart.
PIPE_BYTES = 1 << 20  # The most that Linux grants; a large frame then takes a few reads, not 40.

# What the child writes: kind, stamp, height, width, channels, bytes a sample; then the pixels.
HEADER = struct.Struct("<BdIIII")
FRAME, FAILED, ENDED = range(3)


class Capture(Source):
    """A camera's index or device path, or a stream's URL. It is reopened for as long as it takes.

    Args:
        location: As the user gave it.
        size: The mode to ask a camera for.
    """

    def __init__(self, location: str, size: tuple[int, int] | None = None) -> None:
        self._is_device = kind_of(location) == "device"
        self._location = location.split("://")[-1] if self._is_device else location
        self._size = size
        self.name = (
            f"camera {self._location}" if self._location.isdigit() else redact(self._location)
        )
        self._heard_at: float | None = None
        self._is_flowing = self._has_ended = False

    def run(self, feed: Feed) -> None:
        open_s = FIRST_OPEN_S
        while not (feed.stopping.is_set() or self._has_ended):
            self._run_child(feed, open_s)
            open_s = FIRST_OPEN_S if self._is_flowing else min(2 * open_s, LONGEST_OPEN_S)

    def _run_child(self, feed: Feed, open_s: float) -> None:
        """Return once the child is dead: it crashed, it missed its deadline, or we are stopping."""
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.capture_child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Decoders quote the URL, password and all.
            start_new_session=True,  # Ctrl-C is for the node, which then stops the child.
        )
        assert child.stdin and child.stdout
        _widen(child.stdout)
        self._heard_at, self._is_flowing = None, False
        started_at = time.monotonic()
        reader = threading.Thread(target=self._read, args=(child.stdout, feed), daemon=True)
        reader.start()
        try:
            # Not on its command line, which every user of the machine can read.
            request = {"location": self._location, "device": self._is_device, "size": self._size}
            with suppress(OSError):
                os.write(child.stdin.fileno(), json.dumps(request).encode() + b"\n")
            while not feed.stopping.wait(0.2) and reader.is_alive():
                silent_s = time.monotonic() - (self._heard_at or started_at)
                if silent_s > (REOPEN_AFTER_S if self._is_flowing else open_s):
                    return
                if self._heard_at is None and silent_s > STALLED_AFTER_S:
                    feed.report("stalled", "is not answering")
            if not (feed.stopping.is_set() or self._has_ended):
                feed.report("absent", "crashed its decoder")
                feed.stopping.wait(REOPEN_AFTER_S)
        finally:
            child.kill()
            child.stdin.close()
            child.wait()
            reader.join()

    def _read(self, pipe: IO[bytes], feed: Feed) -> None:
        with pipe:
            while len(header := pipe.read(HEADER.size)) == HEADER.size:
                kind, stamp, height, width, channels, depth = HEADER.unpack(header)
                if kind == ENDED:
                    self._has_ended = True
                    feed.report("ended", "has ended")
                    return
                if kind == FAILED:
                    self._heard_at, self._is_flowing = time.monotonic(), False
                    feed.report("absent", self._why_absent())
                    continue
                frame = np.empty((height, width, channels), f"u{depth}")
                if cast(BufferedReader, pipe).readinto(frame.data.cast("B")) < frame.nbytes:
                    return
                if not feed.repeats(frame):
                    self._heard_at, self._is_flowing = time.monotonic(), True
                    feed.put(frame, stamp)

    def _why_absent(self) -> str:
        if not self._is_device:
            return "cannot be opened: check the address, the login and the network"
        path = f"/dev/video{self._location}" if self._location.isdigit() else self._location
        if sys.platform == "linux" and not os.path.exists(path):
            return "is not plugged in"
        if sys.platform == "linux" and not os.access(path, os.R_OK | os.W_OK):
            return "may not be read by this user: join the `video` group"
        return "gives no frames: it is unplugged, or another program has it"


def _widen(pipe: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
