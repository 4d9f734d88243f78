"""ROS 1 and ROS 2 bags: images, an IMU and camera_info, streamed, with their headers' stamps."""

import logging
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import apsw
import numpy as np
from mcap.exceptions import McapError
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag1 import ReaderError as Ros1Error
from rosbags.rosbag2 import ReaderError as Ros2Error
from rosbags.typesys import Stores, get_typestore

from ..errors import InputError
from . import encodings
from .imu import ImuRecording
from .recording import RATE_SAMPLE, Recording, Stamped, rising, usual_fps

log = logging.getLogger(__name__)

# Bags from before ROS 2 Iron do not define their own types.
_DEFAULT_TYPES = get_typestore(Stores.ROS2_HUMBLE)
# What the library, its database and its decompressors raise for a damaged file.
_DAMAGE = (
    *(AnyReaderError, Ros1Error, Ros2Error, apsw.Error, struct.error),
    *(AssertionError, EOFError, LookupError, OverflowError, RuntimeError, ValueError),
)


class Bag:
    """A `.bag`, `.db3` or `.mcap` file, or a ROS 2 folder. Topics need no leading slash."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reader() as reader:
            self._topics = {name: each for name, each in reader.topics.items() if each.msgcount}

    def imu_topics(self) -> list[str]:
        return self._of_type("Imu")

    def image_topics(self, wanted: Sequence[str]) -> list[str]:
        """The wanted ones by their own names; with none wanted, the only one."""
        found = self._of_type("Image", "CompressedImage")
        if not found:
            held = ", ".join(sorted({str(topic.msgtype) for topic in self._topics.values()}))
            raise InputError(f"{self.path} has no ROS images; it holds {held or 'no messages'}")
        if not wanted and len(found) > 1:
            raise InputError(
                f"{self.path} has several image topics; give --topic for each camera:"
                f" {', '.join(found)}"
            )
        return [self._find(name, found, "image") for name in wanted] or found

    def recording(self, topic: str) -> Recording:
        """One of the `image_topics`."""
        count = self._topics[topic].msgcount
        fps = usual_fps(stamp for _, stamp in islice(self._messages(topic), RATE_SAMPLE))
        _, start_s = next(self._images(topic))
        return Recording(
            topic, lambda: rising(self._images(topic), 1 / fps), count, fps=fps, start_s=start_s
        )

    def imu(self, topic: str) -> ImuRecording:
        topic = self._find(topic, self.imu_topics(), "IMU")
        rows = (
            (stamp, *_xyz(each.angular_velocity), *_xyz(each.linear_acceleration))
            for each, stamp in self._messages(topic)
        )
        return ImuRecording.checked(topic, np.fromiter(rows, np.dtype((float, 7))))

    def camera_info(self, image_topic: str) -> dict[str, Any]:
        """The camera_info beside an image topic, laid out as ROS's YAML file is."""
        beside = (
            name
            for name in self._of_type("CameraInfo")
            if image_topic.startswith(name[: name.rfind("/") + 1])
        )
        topic = max(beside, key=lambda name: name.count("/"), default=None)
        if topic is None:
            raise InputError(f"{self.path} has no camera_info beside {image_topic}")
        message, _ = next(self._messages(topic))
        fields = {name.lower(): value for name, value in vars(message).items()}  # ROS 1 has `K`.

        def matrix(name: str, rows: int) -> dict[str, Any]:
            return {"rows": rows, "cols": len(fields[name]) // rows, "data": fields[name].tolist()}

        return {
            "camera_name": topic,
            "image_width": message.width,
            "image_height": message.height,
            "distortion_model": message.distortion_model,
            "camera_matrix": matrix("k", 3),
            "distortion_coefficients": matrix("d", 1),
            "rectification_matrix": matrix("r", 3),
            "projection_matrix": matrix("p", 3),
            "binning_x": message.binning_x,
            "binning_y": message.binning_y,
            "roi": vars(message.roi),
        }

    def _of_type(self, *kinds: str) -> list[str]:
        types = {f"sensor_msgs/msg/{kind}" for kind in kinds}
        return [name for name, topic in self._topics.items() if topic.msgtype in types]

    def _find(self, wanted: str, found: list[str], kind: str) -> str:
        for name in found:
            if name.strip("/") == wanted.strip("/"):
                return name
        raise InputError(
            f"{self.path} has no {kind} topic {wanted}; it has {', '.join(found) or 'none'}"
        )

    def _images(self, topic: str) -> Iterator[Stamped]:
        """Past any that are damaged, unless that is all of them."""
        count, problems = 0, []
        for message, stamp in self._messages(topic):
            try:
                image = _picture(message)
            except InputError as error:
                problems.append(str(error))
                continue
            count += 1
            yield image, stamp
        if count == 0:
            raise InputError(f"{self.path}, {topic}: {problems[0] if problems else 'no images'}")
        if problems:
            log.warning("%s: %d images were passed over: %s", topic, len(problems), problems[0])

    def _messages(self, topic: str) -> Iterator[tuple[Any, float]]:
        """Each with its header's stamp, or the bag's if its driver sets none."""
        with self._reader() as reader:
            for connection, recorded_ns, data in reader.messages(reader.topics[topic].connections):
                message: Any = reader.deserialize(data, connection.msgtype)
                stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
                yield message, stamp or recorded_ns / 1e9

    @contextmanager
    def _reader(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=_DEFAULT_TYPES) as reader:
                yield reader
        except _DAMAGE as error:
            raise InputError(self._explain(error)) from error

    def _explain(self, error: Exception) -> str:
        if self.path.suffix == ".mcap":
            with suppress(McapError, OSError, *_DAMAGE), self.path.open("rb") as file:
                reader = make_reader(file)
                if reader.get_header().profile != "ros2" and (summary := reader.get_summary()):
                    held = ", ".join(sorted({each.name for each in summary.schemas.values()}))
                    return f"{self.path} does not have ROS 2's schemas; it holds {held}"
        return f"{self.path} is not a bag that can be read: {str(error)[:120]}"


def _picture(message: Any) -> np.ndarray:
    if hasattr(message, "format"):
        return encodings.from_compressed(message.format, message.data.tobytes())
    layout = message.width, message.height, message.step, bool(message.is_bigendian)
    return encodings.from_rows(message.encoding, message.data, *layout)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
