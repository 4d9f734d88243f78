"""What a video says about how to show its pixels, which a redrawn copy must say too."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

# The matrices that FFmpeg converts with, by their numbers in H.273, which its tags use.
_MATRICES = {1: "ITU709", 4: "FCC", 5: "ITU601", 6: "ITU601", 7: "SMPTE240M", 9: "BT2020"}


@dataclass(frozen=True)
class VideoTags:
    """`pixel_aspect` is a pixel's width over its height. The rest are FFmpeg's numbers."""

    pixel_aspect: Fraction | None = None
    colorspace: int | None = None
    color_range: int = ColorRange.UNSPECIFIED
    color_primaries: int = ColorPrimaries.UNSPECIFIED
    color_trc: int = ColorTrc.UNSPECIFIED

    @classmethod
    def read(cls, path: Path) -> "VideoTags":
        """Those of a video's upright frames. Any other file has none."""
        try:
            with av.open(str(path.absolute())) as container:
                stream = container.streams.video[0]
                frame, ratio = next(container.decode(stream)), stream.sample_aspect_ratio
                aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else None
                if aspect and round(frame.rotation / 90) % 2:
                    aspect = 1 / aspect
                gamut = stream.cctx.color_primaries, stream.cctx.color_trc
                if frame.colorspace not in _MATRICES:
                    return cls(aspect, None, ColorRange.UNSPECIFIED, *gamut)
                return cls(aspect, frame.colorspace, frame.color_range, *gamut)
        except (av.FFmpegError, IndexError, StopIteration):
            return cls()

    def mark(self, stream: av.VideoStream) -> None:
        """Put them on a stream that is to be written."""
        codec = stream.codec_context
        if self.colorspace is not None:
            codec.colorspace, codec.color_range = self.colorspace, self.color_range
        codec.color_primaries, codec.color_trc = self.color_primaries, self.color_trc
        if self.pixel_aspect:
            codec.sample_aspect_ratio = self.pixel_aspect

    def frame(self, picture: np.ndarray) -> av.VideoFrame:
        """A BGR picture as the YUV that they describe."""
        matrix = "ITU601" if self.colorspace is None else _MATRICES[self.colorspace]
        return av.VideoFrame.from_ndarray(picture, "bgr24").reformat(
            format="yuv420p",
            dst_colorspace=Colorspace[matrix],
            dst_color_range=ColorRange(self.color_range),
        )
