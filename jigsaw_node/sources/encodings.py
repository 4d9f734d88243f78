"""Pictures under ROS's names for their encodings, as grey or BGR arrays."""

import io
import math
import re

import cv2
import numpy as np
from PIL.Image import DecompressionBombError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ..errors import InputError
from .arrays import MAX_SENT_BYTES
from .images import decode_image

_DEPTH_HEADER_BYTES = 12  # What `compressedDepth` puts before its PNG.

# Each encoding's type of sample, samples a pixel, and OpenCV's conversion to BGR.
_LAYOUTS: dict[str, tuple[str, int, int | None]] = {
    **{
        f"{name}{bits}": (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in (
            ("mono", 1, None),
            ("bgr", 3, None),
            ("rgb", 3, cv2.COLOR_RGB2BGR),
            ("bgra", 4, cv2.COLOR_BGRA2BGR),
            ("rgba", 4, cv2.COLOR_RGBA2BGR),
            ("bayer_rggb", 1, cv2.COLOR_BayerRGGB2BGR),
            ("bayer_bggr", 1, cv2.COLOR_BayerBGGR2BGR),
            ("bayer_gbrg", 1, cv2.COLOR_BayerGBRG2BGR),
            ("bayer_grbg", 1, cv2.COLOR_BayerGRBG2BGR),
        )
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": ("u1", 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2BGR_NV21),
}


def is_compressed(encoding: str) -> bool:
    return bool(re.search(r"(?i)jpe?g|png|compressed", encoding))


def from_rows(
    encoding: str, data: bytes | np.ndarray, width: int, height: int, step: int, is_bigendian: bool
) -> np.ndarray:
    """The picture in a `sensor_msgs/Image`, whose rows lie `step` bytes apart."""
    sample, channels, _ = _layout(encoding)
    dtype = np.dtype(sample).newbyteorder(">" if is_bigendian else "<")
    rows = height * 3 // 2 if encoding.lower().startswith("nv") else height  # With the chroma.
    used = width * channels * dtype.itemsize
    step = step or used
    if min(width, height) < 1 or step < used or len(data) < rows * step:
        raise InputError(
            f"{len(data)} bytes in rows of {step} are not a {width}x{height} picture in {encoding}"
        )
    padded = np.frombuffer(data, np.uint8, rows * step).reshape(rows, step)
    return from_array(encoding, padded[:, :used].view(dtype))


def from_array(encoding: str, array: np.ndarray) -> np.ndarray:
    """The picture in an array of rows, whose channels need no axis of their own."""
    sample, channels, conversion = _layout(encoding)
    misfit = InputError(f"{array.dtype} of shape {array.shape} is not a picture in {encoding}")
    is_interleaved = array.ndim == 2 and array.shape[1] % channels == 0
    has_channels = is_interleaved or array.shape[2:] == (channels,)
    if array.dtype.str[1:] != sample or not has_channels or array.size == 0:
        raise misfit
    pixels = np.ascontiguousarray(array, sample).reshape(len(array), -1, channels)
    if conversion is None:
        return pixels[..., 0] if channels == 1 else pixels
    try:
        return cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise misfit from error


def from_compressed(encoding: str, data: bytes) -> np.ndarray:
    """A JPEG or PNG. `encoding` is as in a `CompressedImage`: `png`, or `rgb8; jpeg compressed`."""
    if "compressedDepth" in encoding:
        data = data[_DEPTH_HEADER_BYTES:]
    if 3 * _pixels_in(data, encoding) > MAX_SENT_BYTES:
        raise InputError(f"a picture unpacks to more than {MAX_SENT_BYTES >> 20} MB")
    image = decode_image(data, f"the `{encoding}` data")
    original = encoding.partition(";")[0]
    is_mosaic = original.startswith("bayer_") and image.ndim == 2
    return from_array(original, image) if is_mosaic else image


def _pixels_in(data: bytes, encoding: str) -> float:
    """By its header, since a small file can unpack to a huge picture."""
    for reader in (JpegImageFile, PngImageFile):
        try:
            return math.prod(reader(io.BytesIO(data)).size)
        except DecompressionBombError:
            return math.inf
        except (OSError, SyntaxError, ValueError):
            continue
    raise InputError(f"the `{encoding[:40]}` data is not a JPEG or a PNG")


def _layout(encoding: str) -> tuple[str, int, int | None]:
    if plain := re.fullmatch(r"(8[US]|16[USF]|32[SF]|64F)C([1-4]?)", encoding):
        kind = {"U": "u", "S": "i", "F": "f"}[plain[1][-1]]
        return f"{kind}{int(plain[1][:-1]) // 8}", int(plain[2] or 1), None
    if encoding.lower() not in _LAYOUTS:
        raise InputError(
            f"the encoding `{encoding[:40]}` is none of the known: mono, rgb, bgr, bayer, yuv422,"
            " nv12, OpenCV's types, jpeg and png"
        )
    return _LAYOUTS[encoding.lower()]
