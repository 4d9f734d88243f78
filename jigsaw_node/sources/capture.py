"""Webcams and network streams, read by a child process.

A decoder can block for minutes, beyond the reach of any signal. A child can simply be killed.
It writes lines of JSON: a frame's `stamp`, `position_s`, `shape` and `dtype`, followed by its
pixels; or `has_ended`, when there are no more frames.
"""

import json
import logging
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from io import BufferedReader
from typing import IO, cast

import numpy as np

from .address import kind_of, stream_name
from .devices import identify
from .feed import POLL_S, STALLED_AFTER_S, Feed, Source

log = logging.getLogger(__name__)

REOPEN_AFTER_S = 5.0  # Once frames have flowed.
REOPEN_PLAYLIST_AFTER_S = 30.0  # HLS comes in segments of up to some ten seconds.
FIRST_OPEN_S, LONGEST_OPEN_S = 10.0, 60.0  # Doubled at each try: key frames may be far apart.
PIPE_BYTES = 1 << 20  # The most that Linux grants; a large frame then takes a few reads, not 40.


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
        self._path = f"/dev/video{self._location}" if self._location.isdigit() else self._location
        if self._is_device:
            self.name = f"camera {self._location}" if self._location.isdigit() else self._location
            self.device = identify(self._path)
        else:
            self.name = stream_name(location)
        self._position_s = math.nan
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
            request = {
                "location": self._location,
                "device": self._is_device,
                "size": self._size,
                "position_s": self._position_s,
            }
            with suppress(OSError):
                os.write(child.stdin.fileno(), json.dumps(request).encode() + b"\n")
            while not feed.stopping.wait(POLL_S) and reader.is_alive():
                silent_s = time.monotonic() - (self._heard_at or started_at)
                is_playlist = not math.isnan(self._position_s)
                reopen_s = REOPEN_PLAYLIST_AFTER_S if is_playlist else REOPEN_AFTER_S
                if silent_s > (reopen_s if self._is_flowing else open_s):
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
            while (line := pipe.readline()).endswith(b"\n"):
                header = json.loads(line)
                if header.get("has_ended"):
                    self._has_ended = True
                    feed.report("ended", "has ended")
                    return
                if "shape" not in header:
                    self._heard_at, self._is_flowing = time.monotonic(), False
                    feed.report("absent", self._why_absent())
                    continue
                frame = np.empty(header["shape"], header["dtype"])
                if cast(BufferedReader, pipe).readinto(frame.data.cast("B")) < frame.nbytes:
                    return
                self._position_s = header["position_s"]
                if not feed.repeats(frame):
                    if self._is_device and not self._is_flowing:
                        self._note_opened((frame.shape[1], len(frame)))
                    self._heard_at, self._is_flowing = time.monotonic(), True
                    feed.put(frame, header["stamp"])

    def _note_opened(self, size: tuple[int, int]) -> None:
        self.device = identify(self._path)
        if self._size not in (None, size):
            log.warning("%s has no mode of the size asked for, and gives %dx%d", self.name, *size)

    def _why_absent(self) -> str:
        if not self._is_device:
            return "cannot be opened: check the address, the login and the network"
        if sys.platform == "linux" and not os.path.exists(self._path):
            return "is not plugged in"
        if sys.platform == "linux" and not os.access(self._path, os.R_OK | os.W_OK):
            return "may not be read by this user: join the `video` group"
        return (
            "gives no frames: it is unplugged, or another program has it. For a Raspberry Pi's"
            " ribbon camera, use `rpicam-vid -t 0 -o - | jigsaw run -`"
        )


def _widen(pipe: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
