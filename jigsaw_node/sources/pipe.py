"""A video on standard input, such as a Raspberry Pi's camera writes."""

import time
from dataclasses import replace

from .feed import Feed, Source
from .video import STANDARD_INPUT, open_standard_input


class Pipe(Source):
    """Read as fast as it comes and the engine takes it, so that a file piped in loses nothing.

    Args:
        fps: The rate of a stream that has no times of its own.
    """

    name = STANDARD_INPUT

    def __init__(self, fps: float | None = None) -> None:
        self._fps = fps

    def run(self, feed: Feed) -> None:
        feed.report("absent", "has sent no video yet: pipe in MJPEG or H.264")
        video = open_standard_input()
        video = replace(video, fps=self._fps or video.fps)
        feed.wait_for_room()
        for frame, stamp in video.starting_at(time.time()).read():
            if not feed.wait_for_room():
                return
            feed.put(frame, stamp)
        feed.report("ended", "has ended")
