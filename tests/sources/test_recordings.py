import itertools
import os
import re
import sys

import av
import cv2
import numpy as np
import pytest
from node_support import image, jpegs, write_video

from jigsaw_node import InputError
from jigsaw_node.drawing.video_tags import VideoTags
from jigsaw_node.sources import arrays, open_recording, open_recordings
from jigsaw_node.sources.address import identity, kind_of, redact, stream_name
from jigsaw_node.sources.lockstep import read_moments

UNITS = {"w": "rad s^-1", "a": "m s^-2"}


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


@pytest.mark.parametrize("name", ["clip.mkv", "clip.mp4", "clip.avi"])
def test_metadata_that_is_not_utf_8_does_no_harm(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("mpeg4", rate=12)
        stream.cctx.width, stream.cctx.height = 64, 32
        container.metadata["title"] = stream.metadata["title"] = "Caf? de Flore"
        stream.metadata["handler_name"] = "Caf? de Flore"
        frame = av.VideoFrame.from_ndarray(ramp(255).astype(np.uint8), "bgr24")
        container.mux(stream.encode(frame) + stream.encode())
    data = (tmp_path / name).read_bytes()
    assert data.count(b"Caf? de") >= 2
    (tmp_path / name).write_bytes(data.replace(b"Caf? de", b"Caf\xe9 de"))
    assert [frame.shape for frame in open_recording(tmp_path / name)] == [(32, 64, 3)]
    assert VideoTags.read(tmp_path / name).pixel_aspect in (None, 1)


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
    recordings = [open_recording(tmp_path / f"{count}.npy") for count in (150, 100)]
    pairs = [moment.frames for moment in read_moments(recordings)]
    assert [left[0] for left, _ in pairs] == list(range(150))
    rights = [None if right is None else right[0] for _, right in pairs]
    assert rights == [*range(100), *[None] * 50]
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


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://camera:554/hunter2",
        "https://camera:554/live/hunter2/index.m3u8",
        "http://camera:554?x=hunter2",
        "rtsp://me:a@hunter2@camera:554/hunter2#hunter2",
    ],
)
def test_a_stream_is_named_by_its_host_and_a_digest(url):
    assert re.fullmatch(r"camera:554#[0-9a-f]{6}", stream_name(url))
    assert stream_name(url) != stream_name(url + "2") and "hunter2" not in redact(f"at {url} now")


@pytest.mark.parametrize("url", ["rtsp://camera/a@hunter2", "rtsp://me:hunter2/x@camera/live"])
def test_a_host_that_might_be_part_of_a_secret_is_not_named(url):
    assert stream_name(url).startswith("stream#")


def stamps_of(recording):
    return [stamp for _, stamp in recording.read()]


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.mp4", "libx264")])
def test_a_video_gives_its_uneven_presentation_times(tmp_path, name, codec):
    times_ms = [0, 40, 80, 200, 240, 250, 400]
    frames = list(map(image, range(7)))
    path = write_video(tmp_path / name, frames, codec, "yuv420p", times_ms=times_ms)
    assert np.allclose(stamps_of(open_recording(path)), np.divide(times_ms, 1000))


@pytest.mark.parametrize("name", ["a.avi", "a.ts"])
def test_reordered_frames_are_still_evenly_spaced(tmp_path, name):
    frames = [np.roll(ramp(900), shift, 1).astype(np.uint8) for shift in range(20)]
    path = write_video(tmp_path / name, frames, "libx264", "yuv420p")
    assert np.allclose(np.diff(stamps_of(open_recording(path))), 1 / 12, atol=1e-4)


def test_joined_videos_keep_their_own_sizes_on_one_rising_clock(tmp_path):
    parts = [
        write_video(tmp_path / "part.ts", [image(0, size)] * 8, "libx264", "yuv420p").read_bytes()
        for size in ((64, 48), (32, 24))
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    recording = open_recording(tmp_path / "joined.ts")
    assert [frame.shape[1] for frame in recording] == [64] * 8 + [32] * 8
    assert np.allclose(stamps_of(recording), np.arange(16) / 12, atol=1e-4)


def test_bare_jpegs_have_no_times(tmp_path):
    (tmp_path / "a.mjpeg").write_bytes(jpegs(map(image, range(3))))
    assert stamps_of(open_recording(tmp_path / "a.mjpeg")) == [None] * 3


@pytest.mark.parametrize(
    ("a", "b", "c", "d", "shown"),
    [
        (-1, 0, 0, 1, np.fliplr),
        (1, 0, 0, -1, np.flipud),
        (-1, 0, 0, -1, lambda frame: np.rot90(frame, 2)),
        (0, -1, 1, 0, np.rot90),
        (0, 1, 1, 0, lambda frame: frame.swapaxes(0, 1)),
    ],
)
def test_every_mirror_and_turn_of_a_tag_is_applied(tmp_path, a, b, c, d, shown):
    path = write_video(tmp_path / "selfie.mov", [image(0)], "png", "rgb24")
    data = bytearray(path.read_bytes())
    matrix_at = data.index(b"tkhd") + 44
    matrix = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 14]) << 16
    data[matrix_at : matrix_at + 36] = matrix.astype(">i4").tobytes()
    path.write_bytes(data)
    assert np.array_equal(list(open_recording(path)), [shown(image(0))])


@pytest.mark.parametrize(
    ("stems", "start_s"),
    [
        (("1305031102.10", "1305031102.15", "1305031102.25"), 1305031102.1),
        (("1403636579700000000", "1403636579750000000", "1403636579850000000"), 1403636579.7),
        (("1403636579700000", "1403636579750000", "1403636579850000"), 1403636579.7),
        (("1403636579700", "1403636579750", "1403636579850"), 1403636579.7),
        (("0", "50000000", "150000000"), 0),
        (("000001", "000002", "000004"), None),
        (("100", "200", "300"), None),
        (("20270102103001", "20270102103002", "20270102103003"), None),
    ],
)
def test_image_names_are_times_only_if_they_are_timestamps(tmp_path, stems, start_s):
    for stem in stems:
        cv2.imwrite(str(tmp_path / f"{stem}.png"), image(0))
    expected = [None if start_s is None else start_s + step for step in (0, 0.05, 0.15)]
    assert stamps_of(open_recording(tmp_path)) == pytest.approx(expected, abs=1e-5)


def test_an_archive_gives_its_only_array_or_the_one_named_for_it(tmp_path):
    signals = np.arange(60.0).reshape(3, 20)
    for arrays_given in ({"anything": signals}, {"truth": signals.T, "signals": signals}):
        np.savez(tmp_path / "a.npz", **arrays_given)
        assert np.array_equal(list(open_recording(tmp_path / "a.npz")), signals)
    np.savez(tmp_path / "a.npz", left=signals, right=signals)
    with pytest.raises(InputError, match="only left, right"):
        open_recording(tmp_path / "a.npz")


@pytest.mark.parametrize("inner", ["", "mav0"])
def test_a_euroc_folder_is_a_rig_with_its_imu(tmp_path, inner):
    start_ns = 1403636579763555584
    for folder in ("cam0/data", "cam1/data", "imu0"):
        (tmp_path / "mav0" / folder).mkdir(parents=True)
    for camera, step in itertools.product(range(2), range(3)):
        name = f"mav0/cam{camera}/data/{start_ns + step * 50_000_000}.png"
        cv2.imwrite(str(tmp_path / name), image(camera))
    axes = [f"{kind}_RS_S_{axis} [{unit}]" for kind, unit in UNITS.items() for axis in "xyz"]
    rows = [f"{start_ns + step * 5_000_000},0.1,0.2,0.3,9.8,0,0" for step in range(30)]
    text = "\r\n".join([",".join(["#timestamp [ns]", *axes]), *rows])
    (tmp_path / "mav0/imu0/data.csv").write_text(text)
    found = open_recordings([tmp_path / inner])
    assert [(each.name, round(each.fps)) for each in found.cameras] == [("cam0", 20), ("cam1", 20)]
    stamp, gyro, accel = next(iter(found.imu))
    assert abs(stamp - found.cameras[1].start_s) < 1e-6
    assert (gyro, accel) == ((0.1, 0.2, 0.3), (9.8, 0, 0))
