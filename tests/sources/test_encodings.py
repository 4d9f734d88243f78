import cv2
import numpy as np
import pytest

from jigsaw_node import InputError
from jigsaw_node.sources import encodings

BLUE, GREEN, RED = 40, 120, 200
PICTURE = np.broadcast_to(np.uint8([BLUE, GREEN, RED]), (8, 12, 3)).copy()


def mosaic(pattern):
    tile = np.uint8([{"r": RED, "g": GREEN, "b": BLUE}[colour] for colour in pattern])
    return np.tile(tile.reshape(2, 2), (4, 6))


def yuv(order, rows=8):
    y, u, v = 132, 81, 169  # PICTURE's colour in BT.601.
    return np.tile(np.uint8([{"y": y, "u": u, "v": v}[part] for part in order]), (rows, 6))


STORED = {
    "bgr8": PICTURE,
    "8UC3": PICTURE,
    "rgb8": PICTURE[..., ::-1],
    "rgba8": np.dstack([PICTURE[..., ::-1], PICTURE[..., 0]]),
    "rgb16": PICTURE[..., ::-1].astype("u2"),
    **{f"bayer_{each}8": mosaic(each) for each in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_grbg16": mosaic("grbg").astype("u2"),
    "yuv422": yuv("uyvy"),
    "yuv422_yuy2": yuv("yuyv"),
    "nv12": np.vstack([yuv("yy"), yuv("uv", 4)]),
    "nv21": np.vstack([yuv("yy"), yuv("vu", 4)]),
}


@pytest.mark.parametrize("encoding", STORED)
@pytest.mark.parametrize("order", "<>")
def test_padded_rows_in_either_byte_order_give_the_colour(encoding, order):
    stored = STORED[encoding]
    rows = stored.astype(stored.dtype.newbyteorder(order), order="C").reshape(len(stored), -1)
    padded = np.pad(rows.view("u1"), ((0, 0), (0, 3)))
    found = encodings.from_rows(encoding, padded.tobytes(), 12, 8, padded.shape[1], order == ">")
    assert found.shape == PICTURE.shape and np.allclose(found, PICTURE, atol=6)
    assert np.array_equal(encodings.from_array(encoding, stored), found)


def test_compressed_mosaics_and_depth():
    png = cv2.imencode(".png", mosaic("rggb"))[1].tobytes()
    assert np.array_equal(encodings.from_compressed("bayer_rggb8; png compressed", png), PICTURE)
    depth = np.arange(96, dtype="u2").reshape(8, 12) * 500
    data = bytes(12) + cv2.imencode(".png", depth)[1].tobytes()
    assert np.array_equal(encodings.from_compressed("16UC1; compressedDepth png", data), depth)


@pytest.mark.parametrize(
    ("encoding", "width", "step", "cause"),
    [
        ("cmyk8", 4, 16, "`cmyk8` is none of the known"),
        ("rgb8", 4, 8, "rows of 8"),
        ("mono16", 40, 80, "not a 40x4 picture"),
        ("yuyv", 3, 6, "not a picture in yuyv"),
        ("mono8", -1, 0, "not a -1x4 picture"),
    ],
)
def test_rows_that_do_not_fit_are_refused(encoding, width, step, cause):
    with pytest.raises(InputError, match=cause):
        encodings.from_rows(encoding, bytes(64), width, 4, step, False)
