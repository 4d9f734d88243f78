import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcap.writer import Writer as McapWriter
from node_support import image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from jigsaw_node import InputError
from jigsaw_node.formats import from_camera_info
from jigsaw_node.sources import open_recording, open_recordings, read_camera_infos

START_S = 1_700_000_000
RAW, JPEG = "/left/image_raw", "/right/image_raw/compressed"


def write_bag(folder, kind, topics=(RAW, JPEG), count=4, size=(32, 24), stamped=True):
    """Cameras at 20 a second with their camera_info, and an IMU. All is recorded 100 s late."""
    is_ros1 = kind == "bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def make(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def messages(step):
        time = divmod((START_S * 10**9 + step * 50_000_000) * stamped, 10**9)
        header = make("std_msgs/Header", *[0] * is_ros1, make("builtin_interfaces/Time", *time), "")
        for topic in topics:
            frame = image(step, size)
            if topic == JPEG:
                data = cv2.imencode(".png", frame)[1].ravel()
                yield topic, make("sensor_msgs/CompressedImage", header, "png", data)
            else:
                layout = *size[::-1], "rgb8", 0, 3 * size[0], frame[..., ::-1].ravel()
                yield topic, make("sensor_msgs/Image", header, *layout)
            k = np.array([[30.0 + (topic == JPEG), 0, 16], [0, 30, 12], [0, 0, 1]])
            lens = "plumb_bob", np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, [0] * 3].ravel()
            roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
            info = make("sensor_msgs/CameraInfo", header, *size[::-1], *lens, 0, 0, roi)
            yield f"/{topic.split('/')[1]}/camera_info", info
        gyro, accel = (make("geometry_msgs/Vector3", *v) for v in ((0.1, 0.2, 0.3), (0, 0, 9.8)))
        level, none = make("geometry_msgs/Quaternion", 0, 0, 0, 1), np.zeros(9)
        yield "/imu", make("sensor_msgs/Imu", header, level, none, gyro, none, accel, none)

    path = folder / ("drive.bag" if is_ros1 else "drive")
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    connections = {}
    with writer:
        for step in range(count):
            for topic, message in messages(step):
                name, recorded_ns = message.__msgtype__, (START_S + 100) * 10**9 + step * 50_000_000
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, name, typestore=store)
                writer.write(connections[topic], recorded_ns, serialize(message, name))
    return next(path.glob(f"*.{kind}")) if kind in ("db3", "mcap") else path


@pytest.mark.parametrize("kind", ["bag", "folder", "db3", "mcap"])
def test_images_imu_and_camera_info_come_with_their_header_stamps(tmp_path, kind):
    path, topics = write_bag(tmp_path, kind), [JPEG, RAW.lstrip("/")]
    found = open_recordings([path], topics, Path("/imu"))
    times = START_S + np.arange(4) / 20
    assert [(each.name, round(each.fps)) for each in found.cameras] == [(JPEG, 20), (RAW, 20)]
    for camera in found.cameras:
        frames, stamps = zip(*camera.read(), strict=True)
        assert np.array_equal(frames, list(map(image, range(4))))
        assert np.allclose(stamps, times, rtol=0)
    assert np.allclose(found.imu.rows, [[time, 0.1, 0.2, 0.3, 0, 0, 9.8] for time in times], rtol=0)
    lenses = from_camera_info(read_camera_infos([path], topics)).lens_intrinsics
    assert lenses.tolist() == [[31, 30, 16, 12], [30, 30, 16, 12]]


def test_the_only_image_topic_needs_no_name_and_a_driver_needs_no_stamps(tmp_path):
    recording = open_recording(write_bag(tmp_path, "bag", [JPEG], stamped=False))
    assert (recording.name, recording.start_s, len(list(recording))) == (JPEG, START_S + 100, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", f"--topic for each camera: {RAW}, {JPEG}"),
        ("--topic /left", f"no image topic /left; it has {RAW}"),
        (f"--topic {RAW} --imu /gyro", "no IMU topic /gyro; it has /imu"),
    ],
)
def test_the_topics_are_listed_when_the_choice_is_not_clear(tmp_path, refusal, options, cause):
    path = write_bag(tmp_path, "bag")
    assert cause in refusal("replay", path, *options.split(), "--out", tmp_path / "map.npz")


def test_a_bag_without_images_or_under_another_name_is_not_taken_for_a_video(tmp_path):
    path = write_bag(tmp_path, "bag", [])
    with pytest.raises(InputError, match="it holds sensor_msgs/msg/Imu"):
        open_recording(path)
    with pytest.raises(InputError, match=r"is a bag: rename it to end in \.bag"):
        open_recording(path.rename(tmp_path / "drive.bag.active"))


def test_another_schema_is_named(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = McapWriter(file)
        writer.start()
        schema = writer.register_schema("foxglove.RawImage", "jsonschema", b"{}")
        writer.add_message(writer.register_channel("/camera", "json", schema), 0, b"{}", 0)
        writer.finish()
    with pytest.raises(InputError, match=r"holds foxglove\.RawImage"):
        open_recording(tmp_path / "a.mcap")


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_a_damaged_bag_raises_nothing_but_an_input_error(tmp_path, kind):
    path = write_bag(tmp_path, kind, [RAW], size=(8, 6))
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for attempt in range(8):
        at = rng.integers(len(whole))
        path.write_bytes(whole[:at] + (rng.bytes(200) + whole[at + 200 :]) * (attempt % 2))
        try:
            assert list(open_recording(path))
        except InputError:
            refused += 1
    assert refused >= 4


def test_a_bag_is_streamed(tmp_path):
    path = write_bag(tmp_path, "bag", [RAW], count=60, size=(640, 480))
    recording = open_recording(path)
    tracemalloc.start()
    count = sum(1 for _ in recording)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60 and peak < path.stat().st_size / 4
