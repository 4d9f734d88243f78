"""A network stream. It can block for minutes, so only the child reads it."""

import math
import time
from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from .recording import MAX_TRANSIT_S
from .video import Video

MAX_DRIFT = 1e-3  # How much slower than ours a camera's clock may run.
MAX_PLAYLIST_S = 120.0  # A playlist that starts further back than this has begun anew.


class Stream:
    """Frames are stamped by the stream's own clock where it has one, shifted to ours.

    Attributes:
        position_s: The time of the last frame given from an HLS playlist, and otherwise NaN.
            Reopening a playlist starts some segments back, and those frames are passed over.
        has_ended: Whether it was a file, and has been played through.
    """

    def __init__(self, url: str, position_s: float = math.nan) -> None:
        scheme, _, rest = url.partition("://")
        self._url = f"{scheme.lower()}://{rest}"
        self.position_s = position_s
        self.has_ended = False

    def frames(self) -> Iterator[tuple[np.ndarray, float]]:
        """Open it, and give frames with their capture times until it fails or ends."""
        options = {"rtsp_flags": "prefer_tcp"} if self._url.startswith("rtsp") else {}
        try:
            video = Video(self._url, "the stream", **options)
        except InputError:
            return
        is_file = self._url.startswith("http") and video.count_hint is not None
        is_playlist = video.format == "hls"
        clock = _Pacer() if is_file or is_playlist else _Follower()
        for frame, own_s in video:
            if own_s is None:
                yield frame, time.time()
            elif not (is_playlist and 0 <= self.position_s - own_s < MAX_PLAYLIST_S):
                self.position_s = own_s if is_playlist else math.nan
                yield frame, clock.stamp(own_s)
        self.has_ended = is_file and video.is_finished


class _Follower:
    """For frames that come as they are taken. The quickest to arrive sets the offset."""

    def __init__(self) -> None:
        self._offset_s, self._previous_s = math.inf, 0.0

    def stamp(self, own_s: float) -> float:
        seen_s = time.time() - own_s
        allowed_s = self._offset_s + MAX_DRIFT * abs(own_s - self._previous_s)
        self._offset_s = seen_s if seen_s > allowed_s + MAX_TRANSIT_S else min(seen_s, allowed_s)
        self._previous_s = own_s
        return own_s + self._offset_s


class _Pacer:
    """For frames that come in bursts, as a playlist's or a file's do. Each waits for its time."""

    def __init__(self) -> None:
        self._offset_s = math.inf

    def stamp(self, own_s: float) -> float:
        if abs(own_s + self._offset_s - time.time()) > MAX_TRANSIT_S:
            self._offset_s = time.time() - own_s
        time.sleep(max(own_s + self._offset_s - time.time(), 0))
        return own_s + self._offset_s
