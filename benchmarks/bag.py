"""Read a large bag as `jigsaw replay` does, and compare with decoding its messages alone."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from jigsaw_node.sources import open_recordings
from jigsaw_node.sources.lockstep import read_moments

from .harness import in_child, show, timed

WIDTH, HEIGHT = 1280, 720
CASES = (("ROS 1", "rgb8"), ("MCAP", "rgb8"), ("SQLite", "rgb8"), ("MCAP", "jpeg"))


def write(folder: Path, storage: str, encoding: str, size: float) -> Path:
    """A bag of about `size` bytes, with one camera at 30 frames a second."""
    is_ros1 = storage == "ROS 1"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    frame = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    if encoding == "jpeg":
        kind, fields = "CompressedImage", ("jpeg", cv2.imencode(".jpg", frame)[1].ravel())
    else:
        kind, fields = "Image", (HEIGHT, WIDTH, encoding, 0, 3 * WIDTH, frame.ravel())
    kind, path = f"sensor_msgs/msg/{kind}", folder / ("large.bag" if is_ros1 else "large")
    plugin = rosbag2.StoragePlugin.MCAP if storage == "MCAP" else rosbag2.StoragePlugin.SQLITE3
    with (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    ) as writer:
        connection = writer.add_connection("/camera", kind, typestore=store)
        for index in range(int(size / fields[-1].size) + 1):
            stamp_ns = 10**9 + index * 10**9 // 30
            time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](*[index] * is_ros1, time, "camera")
            writer.write(connection, stamp_ns, serialize(store.types[kind](header, *fields), kind))
    return path


def decode_alone(path: Path) -> int:
    count = 0
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if hasattr(message, "format"):
                cv2.imdecode(message.data, cv2.IMREAD_COLOR)
            else:
                cv2.cvtColor(message.data.reshape(HEIGHT, WIDTH, 3), cv2.COLOR_RGB2BGR)
            count += 1
    return count


def read(path: Path) -> int:
    return sum(1 for _ in read_moments(open_recordings([path]).cameras))


def warm() -> None:
    cv2.setNumThreads(1)
    import_module("jigsaw_node.sources.bags")


def measure(storage: str, encoding: str, size: float) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder), storage, encoding, size)
        (count, alone_s), _ = in_child(warm, timed, decode_alone, path)
        (found, ours_s), memory = in_child(warm, timed, read, path)
    if found != count:
        raise RuntimeError(f"{found} of {count} frames were read")
    rates = f"{count / alone_s:.0f}", f"{count / ours_s:.0f}", f"{alone_s / ours_s:.2f}"
    return [storage, encoding, str(count), *rates, f"{(memory.peak - memory.warm) / 1e6:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0, help="of each bag (default: 2)")
    size = 1e9 * parser.parse_args().gigabytes
    show(
        f"Bags of {size / 1e9:g} GB, at {WIDTH}x{HEIGHT}.",
        ["Storage", "Encoding", "Frames", "Alone, a second", "Read, a second", "Ratio", "Peak MB"],
        [measure(*case, size) for case in CASES],
        text=2,
    )


if __name__ == "__main__":
    main()
