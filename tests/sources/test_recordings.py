import os
import sys

import cv2
import numpy as np
import pytest
from node_support import image, write_video

from jigsaw_node import InputError
from jigsaw_node.sources import arrays, open_recording
from jigsaw_node.sources.address import identity, kind_of, redact
from jigsaw_node.sources.lockstep import read_together


def ramp(levels):
    """Smooth, and brighter to the right."""
    return np.broadcast_to(np.linspace(0.1, 0.2, 64)[:, None] * levels, (32, 64, 3))


def test_a_video_of_odd_size_is_read_exactly_and_again(tmp_path):
    frames = [image(number, (33, 21)) for number in range(5)]
    recording = open_recording(write_video(tmp_path / "clip.mkv", frames))
    assert (recording.name, recording.fps) == ("clip.mkv", 12)
    assert np.array_equal(list(recording), frames) and np.array_equal(list(recording), frames)


def test_16_bit_grey_keeps_every_level(tmp_path):
    depth = np.arange(32 * 24, dtype=np.uint16).reshape(24, 32)
    path = write_video(tmp_path / "depth.mkv", [depth] * 2, stored="gray16le", given="gray16le")
    assert np.array_equal(list(open_recording(path)), [depth] * 2)


def test_10_bit_colour_keeps_more_levels_than_8_bits_hold(tmp_path):
    frame = (ramp(65535) * [1.5, 1, 1]).astype(np.uint16)
    path = write_video(tmp_path / "ten.mkv", [frame], stored="yuv420p10le", given="bgr48le")
    (read,) = open_recording(path)
    assert len(np.unique(read[..., 1])) > 50 and np.allclose(read, frame, atol=400)


@pytest.mark.parametrize("stored", ["yuv420p", "yuv420p10le"])
def test_a_rotation_tag_is_applied(tmp_path, stored):
    path = write_video(tmp_path / "phone.mov", [ramp(255).astype(np.uint8)] * 2, "libx264", stored)
    data = bytearray(path.read_bytes())
    matrix_at = data.index(b"tkhd") + 44
    quarter_turn = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4")
    data[matrix_at : matrix_at + 36] = quarter_turn.tobytes()
    path.write_bytes(data)
    frame = next(iter(open_recording(path)))
    assert frame.shape == (64, 32, 3) and frame[-1].mean() > 1.5 * frame[0].mean()


def test_reading_goes_on_past_damage_and_says_so(tmp_path, caplog):
    path = write_video(tmp_path / "clip.avi", list(map(image, range(30))), "mjpeg", "yuvj420p")
    data = bytearray(path.read_bytes())
    start = data.index(b"\xff\xd8\xff", len(data) // 2)
    end = data.index(b"\xff\xd9", start)
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    assert len(list(open_recording(path))) == 29 and "damaged" in caplog.text


def test_a_video_that_is_cut_short_says_so(tmp_path, caplog):
    path = write_video(tmp_path / "clip.avi", list(map(image, range(30))), "mjpeg", "yuvj420p")
    path.write_bytes(path.read_bytes()[:-10_000])
    assert 0 < len(list(open_recording(path))) < 30 and "claims 30 frames" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_awkward_file_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "cam:1.mkv", [image(0)])
    assert len(list(open_recording("cam:1.mkv"))) == 1
    os.rename("cam:1.mkv", b"\xff.mkv")
    assert len(list(open_recording(os.fsdecode(b"\xff.mkv")))) == 1


@pytest.mark.parametrize("stems", [("f2", "F10", "f100"), ("1.25", "1.5", "10.0")])
def test_a_folder_is_read_in_natural_order_at_full_depth(tmp_path, stems):
    for number, stem in enumerate(stems):
        cv2.imwrite(str(tmp_path / f"{stem}.PNG"), np.full((8, 8), 1000 + number, np.uint16))
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._f2.png").write_text("a resource fork")
    assert [frame[0, 0] for frame in open_recording(tmp_path)] == [1000, 1001, 1002]


def test_a_broken_image_keeps_its_place(tmp_path, caplog):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), image(number))
    (tmp_path / "1.png").write_bytes(b"")
    assert np.array_equal(list(open_recording(tmp_path)), [image(0), image(0), image(2)])
    assert "1.png" in caplog.text


@pytest.mark.parametrize("shape", [(3, 20), (3, 20, 2), (3, 6, 7), (3, 6, 7, 4)])
@pytest.mark.parametrize("dtype", [bool, ">u2", "f2", "i8"])
def test_arrays_of_any_real_type_and_order(tmp_path, shape, dtype):
    array = np.asfortranarray(np.random.default_rng(0).integers(0, 9, shape).astype(dtype))
    np.save(tmp_path / "a.npy", array)
    frames = list(open_recording(tmp_path / "a.npy"))
    assert np.array_equal(frames, array)
    assert frames[0].dtype.isnative and frames[0].flags.c_contiguous and frames[0].flags.writeable


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(9), "shape"),
        (np.zeros((0, 9)), "shape"),
        (np.zeros((2, 6, 6, 5)), "channels"),
        (np.zeros((2,) * 5), "shape"),
        (np.zeros((2, 9), complex), "real numbers"),
        (np.array([[{}, {}]]), "array of numbers"),
        (np.zeros((2, 2000)), "limit"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, cause, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_FRAME_BYTES", 10_000)
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "a.npy")


def test_an_array_cut_anywhere_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 9)))
    whole = (tmp_path / "a.npy").read_bytes()
    for length in range(0, len(whole), 7):
        (tmp_path / "a.npy").write_bytes(whole[:length])
        with pytest.raises(InputError):
            open_recording(tmp_path / "a.npy")


def test_recordings_pair_by_index_until_the_longest_ends(tmp_path, caplog):
    for count in (150, 100):
        np.save(tmp_path / f"{count}.npy", np.arange(count)[:, None] * np.ones(12))
    pairs = list(read_together([open_recording(tmp_path / f"{n}.npy") for n in (150, 100)]))
    assert [left[0] for left, _ in pairs] == list(range(150))
    assert [None if right is None else right[0] for _, right in pairs] == [
        *range(100),
        *[None] * 50,
    ]
    assert caplog.text.count("100.npy ends before") == 1


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("0", "device"),
        ("/dev/v4l/by-id/usb-cam", "device"),
        ("v4l2://camera", "device"),
        ("RTSP://host/stream", "stream"),
        ("rep+tcp://*:5555", "zeromq"),
        ("cam:1.mp4", "recording"),
        ("/dev/shm/frames.npy", "recording"),
    ],
)
def test_sources_are_known_by_their_text(text, kind):
    assert kind_of(text) == kind


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@camera/live",
        "rtsp://admin:a@b/c#d hunter2@camera/live",
        "rtsp:/admin:hunter2@camera/live",
        "http://camera/video?user=admin&pwd=hunter2&channel=1",
        "http://camera/video?loginPas=hunter2",
        "rtsp://camera/user=admin_password=hunter2_channel=1",
        "srt://camera:9000?passphrase=hunter2",
        "http://camera/video?password=hunter2@hunter2",
        "http://camera/video?password=two hunter2",
    ],
)
def test_secrets_are_hidden(url):
    assert "hunter2" not in redact(url)
    assert redact(redact(url)) == redact(url)


def test_channels_of_one_recorder_are_different_sources_but_passwords_are_not():
    for url in ("rtsp://me:{}@nvr/live?channel={}", "rtsp://nvr/user=me_password={}_channel={}"):
        assert identity(url.format("a", 1)) == identity(url.format("b", 1))
        assert identity(url.format("a", 1)) != identity(url.format("a", 2))
