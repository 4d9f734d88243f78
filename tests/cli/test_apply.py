from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import true_maps
from true_maps import camera, mapped, whole_frame

from jigsaw_node.cli import main
from jigsaw_node.model.lens_keys import with_lenses

SIZE, COUNT = (96, 72), 96 * 72
GRID, ORDER = whole_frame(SIZE, 1), np.random.default_rng(0).permutation(COUNT)


@pytest.fixture
def frame():
    return cv2.resize(np.random.default_rng(0).integers(40, 200, (4, 5, 3), np.uint8), SIZE)


def scrambled(image):
    return image.reshape(COUNT, -1)[ORDER].reshape(image.shape)


@pytest.fixture
def apply(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mapped(GRID[ORDER], (camera(SIZE),)).save("map.npz")
    return lambda *arguments: main(["apply", "map.npz", *arguments])


def test_the_command_writes_videos_arrays_and_images(apply, frame):
    frames = np.array([np.roll(frame, shift, axis=1) for shift in range(5)])
    np.save("in.npy", [scrambled(each) for each in frames])
    for name in ("out.npy", "out.mp4", "out.PNG"):
        assert apply("in.npy", "--out", name) == 0
    assert cv2.absdiff(np.load("out.npy"), frames).mean() < 1
    assert cv2.absdiff(cv2.imread("out.PNG"), frame).mean() < 1
    capture = cv2.VideoCapture("out.mp4")
    assert max(cv2.absdiff(capture.read()[1], each).mean() for each in frames) < 10
    assert not capture.read()[0]
    assert apply("in.npy", "--out", "odd.mkv", "--size", "51x37") == 0


def test_the_command_keeps_depth_where_the_file_can(apply):
    cv2.imwrite("deep.png", scrambled(np.tile(np.arange(96, dtype=np.uint16) + 5000, (72, 1))))
    assert apply("deep.png", "--out", "out.png") == apply("deep.png", "--out", "out.bmp") == 0
    assert cv2.imread("out.png", cv2.IMREAD_UNCHANGED)[9, 40] == 5040
    assert np.ptp(cv2.imread("out.bmp")) > 250


def test_the_command_leaves_nothing_behind_when_it_refuses(apply, frame, tmp_path):
    cv2.imwrite("good.png", frame)
    cv2.imwrite("small.png", frame[:40])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments in ["small.png out.mp4", "good.png out.xyz", "good.png good.png", "no.png o.png"]:
        source, out = arguments.split()
        assert apply(source, "--out", out) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("matrix", "number", "range_"), [("ITU709", 1, 1), ("BT2020", 9, 2)])
def test_a_video_keeps_its_pixel_aspect_and_its_colours(apply, matrix, number, range_):
    tags = {"colorspace": number, "color_range": range_, "color_primaries": 9, "color_trc": 18}
    tags["sample_aspect_ratio"] = Fraction(4, 3)
    green = av.VideoFrame.from_ndarray(np.full((72, 96, 3), (30, 200, 60), np.uint8), "bgr24")
    given = green.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=range_)
    with av.open("in.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=96, height=72)
        for key, value in tags.items():
            setattr(stream.codec_context, key, value)
        container.mux([*stream.encode(given), *stream.encode()])
    true_maps.simulated().save("map.npz")
    assert apply("in.mp4", "--out", "out.mp4") == 0
    with av.open("out.mp4") as container:
        drawn, stream = next(container.decode()), container.streams.video[0]
        assert {key: getattr(stream.cctx, key) for key in tags} == tags
    assert cv2.absdiff(drawn.to_ndarray(), given.to_ndarray()).max() <= 3

    assert apply("in.mp4", "--view", "equirectangular", "--out", "square.mp4") == 0
    with av.open("square.mp4") as container:
        assert (container.streams.video[0].sample_aspect_ratio or 1) == 1


def test_another_tools_file_rectifies_a_pair(apply, frame):
    (pair := true_maps.stereo()).save("map.npz")
    cv2.imwrite("in.png", frame)
    assert main(["export", "map.npz", "--format", "kalibr", "--out", "chain.yaml"]) == 0
    options = ["--view", "rectified", "--out", "out.png"]
    assert main(["apply", "chain.yaml", "in.png", "in.png", *options]) == 0
    assert cv2.absdiff(cv2.imread("out.png"), pair.apply([frame] * 2, "rectified")).max() <= 1


def test_a_finished_camera_is_drawn_and_exported_before_its_rig(apply, frame):
    alone = true_maps.simulated()
    rig = mapped(np.r_[GRID, GRID + 100], (camera(SIZE),) * 2, advice="turn a corner")
    with_lenses(rig, [None, alone.rays], [None, 0.1], [None, None]).save("map.npz")
    cv2.imwrite("in.png", frame)
    assert apply("in.png", "in.png", "--out", "flat.png") == 0
    assert apply("in.png", "--camera", "0", "--out", "out.png") == 2
    assert apply("in.png", "--camera", "1", "--out", "out.png") == 0
    assert cv2.absdiff(cv2.imread("out.png"), alone.apply(frame)).max() <= 1
    for form in ("ros", "opencv", "kalibr", "colmap", "remap"):
        assert main(["export", "map.npz", "--format", form, "--camera", "1", "--out", form]) == 0
    assert np.load("remap")["view"] == "pinhole"


def test_a_frame_of_two_cameras_is_split(apply, frame):
    (pair := true_maps.stereo()).save("map.npz")
    cv2.imwrite("both.png", np.hstack([frame, 255 - frame]))
    assert apply("both.png", "--split", "2x1", "--view", "rectified", "--out", "out.png") == 0
    assert np.array_equal(cv2.imread("out.png"), pair.apply([frame, 255 - frame], "rectified"))
    assert apply("both.png", "--split", "2x1", "--camera", "1", "--out", "out.png") == 0
    assert np.array_equal(cv2.imread("out.png"), pair.camera_map(1).apply(255 - frame))


def test_a_video_may_come_through_a_pipe(apply, frame, monkeypatch):
    Path("in.mjpeg").write_bytes(cv2.imencode(".jpg", frame)[1].tobytes() * 4)
    with open("in.mjpeg", "rb") as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert apply("-", "--out", "out.npy") == 0
    assert np.load("out.npy").shape == (4, 72, 96, 3)
