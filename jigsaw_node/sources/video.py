"""Videos, upright, at their true depth and size, and with their presentation times."""

import itertools
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from ..errors import InputError
from .recording import DEFAULT_FPS, Recording, Stamped, rising

log = logging.getLogger(__name__)

STANDARD_INPUT = "standard input"
MAX_FPS = 1000  # Containers without a rate report their clock's, such as 90,000.
THREADED_PIXELS = 1920 * 1080  # Threads cost CPU time, and one keeps up with smaller frames.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg draws text files as video.


class Video:
    """An open file, pipe or stream, to be read once. `InputError` unless it holds a video.

    Attributes:
        has_times: False for bare H.264 or JPEGs, whose times and rate FFmpeg makes up.
        damaged: How many packets could not be decoded so far.
        is_finished: Whether it has been read to its end, and was not cut off.
    """

    def __init__(self, location: str, name: object, **options: str) -> None:
        problem = f"{name} is not a video that can be read"
        try:
            self._container: InputContainer = av.open(location, "r", container_options=options)
        except av.FFmpegError as error:
            raise InputError(problem) from error
        stream = self._container.streams.best("video")
        codec = stream and stream.codec_context
        if not isinstance(stream, av.VideoStream) or not codec or codec.name in _TEXT_CODECS:
            self._container.close()
            raise InputError(problem)
        self._stream = stream
        self.format = self._container.format.name
        self._flags = Flags(self._container.format.flags)
        self.has_times = not (Flags.no_timestamps in self._flags or self.format.endswith("_pipe"))
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        self.fps = rate if self.has_times and 0 < rate <= MAX_FPS else DEFAULT_FPS
        self.damaged, self.is_finished = 0, False
        if stream.cctx.width * stream.cctx.height >= THREADED_PIXELS:
            stream.cctx.thread_type = "AUTO"
        else:
            stream.cctx.thread_count = 1

    @property
    def count_hint(self) -> int | None:
        """How many frames it claims, or else how many would fill its duration."""
        seconds = (self._container.duration or 0) / av.time_base if self.has_times else 0
        return self._stream.frames or max(round(seconds * self.fps), 0) or None

    @property
    def has_arbitrary_start(self) -> bool:
        """Whether its clock starts anywhere, as a transport stream's does."""
        return Flags.ts_discont in self._flags

    def __iter__(self) -> Iterator[Stamped]:
        """Grey or BGR frames of 8 or 16 bits, with the times that the container gives them."""
        reformatter, matrix = VideoReformatter(), None
        for frame in self._decode():
            if matrix is None:
                matrix = _display_matrix(frame)
            wanted = _array_format(frame.format)
            image = reformatter.reformat(frame, format=wanted, threads=1).to_ndarray()
            yield _upright(image, matrix), frame.time if self.has_times else None

    def _decode(self) -> Iterator[av.VideoFrame]:
        with self._container, suppress(av.FFmpegError):  # It is cut short: what was read stands.
            for packet in self._container.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    self.damaged += 1
            self.is_finished = True


def open_video(path: Path) -> Recording:
    """Check that `path` is a video with at least one frame."""
    path.open("rb").close()  # For the system's own word on why it cannot be.
    location = str(path.absolute())  # FFmpeg would take a relative `cam:1.mp4` for a protocol.
    video = Video(location, path)
    count_hint = video.count_hint
    _, start_s = next(_checked(video, path))
    return Recording(
        path.name,
        lambda: _checked(Video(location, path), path),
        count_hint,
        fps=video.fps,
        start_s=start_s,
    )


def open_standard_input() -> Recording:
    """A video that can be read only once. This waits for its first frame."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("pipe a video into `-`, as in `rpicam-vid -t 0 -o - | jigsaw run -`")
    video = Video(f"pipe:{sys.stdin.fileno()}", STANDARD_INPUT, analyzeduration="500000")
    frames = _checked(video, STANDARD_INPUT)
    first = next(frames)
    unread = [itertools.chain([first], frames)]

    def read() -> Iterator[Stamped]:
        if not unread:
            raise InputError(f"{STANDARD_INPUT} can be read only once: save it to a file first")
        return unread.pop()

    return Recording(STANDARD_INPUT, read, fps=video.fps, start_s=first[1])


def _checked(video: Video, name: object) -> Iterator[Stamped]:
    """Its frames with rising stamps, and at their end a word on what was missing."""
    claimed, count, origin = video.count_hint, 0, 0.0
    for frame, stamp in rising(video, 1 / video.fps):
        if count == 0 and video.has_arbitrary_start:
            origin = stamp or 0.0
        count += 1
        yield frame, None if stamp is None else stamp - origin
    if count == 0:
        raise InputError(f"{name} holds no frame that can be decoded")
    if video.damaged:
        log.warning("%s is damaged: %d packets were passed over", name, video.damaged)
    if claimed and count < 0.98 * claimed - 1:
        log.warning("%s claims %d frames but holds %d", name, claimed, count)


def _array_format(stored: av.VideoFormat) -> str:
    is_deep = stored.components[0].bits > 8
    if stored.name.startswith("gray"):
        return "gray16le" if is_deep else "gray"
    return "bgr48le" if is_deep else "bgr24"


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """(2, 2), which takes a stored pixel's row vector (x, y) to where it is shown."""
    tag = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if tag is None else np.frombuffer(bytes(tag), np.int32).reshape(3, 3)[:2, :2]


def _upright(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Turned and mirrored by the nearest quarter turns."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        image, matrix = image.swapaxes(0, 1), matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return np.ascontiguousarray(image[::down, ::across])
