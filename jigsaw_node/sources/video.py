"""Video files, upright and at their true depth."""

import logging
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from .recording import DEFAULT_FPS, Recording

log = logging.getLogger(__name__)

FAILED_READS_AT_END = 100  # Damage also fails a read, but then more frames follow.
MAX_FPS = 1000  # Containers without a rate report their clock's, such as 90,000.
_TEXT_CODECS = (b"ansi", b"bint", b"xbin", b"idf\0")  # FFmpeg draws text files as video.
# FFmpeg's tags, in either byte order, for the pixel formats of more than 8 bits a sample.
_DEEP_FORMAT = re.compile(rb"(?s)[YG][1-4].[\x09-\x10]|(RGB|BGR)0|(RBA|BRA)@")


def open_video(path: Path) -> Recording:
    """Check that `path` is a video with at least one frame."""
    location = str(path.absolute())  # FFmpeg would take a relative `cam:1.mp4` for a protocol.
    if location != location.encode(errors="replace").decode():
        raise InputError(f"{path}: OpenCV cannot open a path that is not UTF-8; rename it")
    path.open("rb").close()
    capture = open_ffmpeg(location)
    is_video = capture.isOpened() and tag(capture, cv2.CAP_PROP_FOURCC) not in _TEXT_CODECS
    count, fps = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    pixel_format = tag(capture, cv2.CAP_PROP_CODEC_PIXEL_FORMAT)
    capture.release()
    if not is_video:
        raise InputError(f"{path} is not a video that can be read, nor a .npy, .csv or image")
    is_deep = _DEEP_FORMAT.match(pixel_format) or _DEEP_FORMAT.match(pixel_format[::-1])
    decode = _decode_deep if is_deep else _decode
    count_hint = int(count) if 0 < count < 2**31 else None

    def read() -> Iterator[np.ndarray]:
        frames = damaged = failures = 0
        with closing(decode(location)) as attempts:
            for frame in attempts:
                if frame is None:
                    failures += 1
                    if failures == FAILED_READS_AT_END:
                        break
                    continue
                frames, damaged, failures = frames + 1, damaged + failures, 0
                yield frame
        if frames == 0:
            raise InputError(f"{path} holds no frame that can be decoded")
        if damaged:
            log.warning("%s is damaged: %d reads failed and were passed over", path.name, damaged)
        elif count_hint and frames < 0.98 * count_hint - 1:
            log.warning("%s claims %d frames but holds %d", path.name, count_hint, frames)

    next(read())
    return Recording(path.name, read, count_hint, fps=fps if 0 < fps <= MAX_FPS else DEFAULT_FPS)


def tag(capture: cv2.VideoCapture, name: int) -> bytes:
    """A property that is a four-character code."""
    return (int(capture.get(name)) & 0xFFFFFFFF).to_bytes(4, "little")


def open_ffmpeg(location: str) -> cv2.VideoCapture:
    """A file or a stream, turned as its rotation tag says."""
    capture = cv2.VideoCapture(location, cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def _decode(location: str) -> Generator[np.ndarray | None, None, None]:
    """Frames, with None for each read that fails, for ever."""
    capture = open_ffmpeg(location)
    try:
        while True:
            yield capture.read()[1]
    finally:
        capture.release()


def _decode_deep(location: str) -> Generator[np.ndarray | None, None, None]:
    """The same in 16 bits, through PyAV, since OpenCV gives deep colour only as 8 bits."""
    import av

    with av.open(location, metadata_errors="ignore") as container:
        stream = container.streams.video[0]
        wanted = "gray16le" if stream.format.name.startswith("gray") else "bgr48le"
        width, height = stream.width, stream.height
        with suppress(av.FFmpegError):  # The file is cut short: what was read stands.
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    yield None
                    continue
                for frame in frames:
                    image = frame.to_ndarray(format=wanted, width=width, height=height)
                    yield np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))
