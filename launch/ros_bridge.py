"""Between ROS 2 and a running node: images, an IMU and camera_info in, the calibration out.

It runs in ROS's own Python, 3.10 or newer, and needs only rclpy, pyzmq and msgpack:

python3 ros_bridge.py --image /camera/image_raw --imu /imu
jigsaw run tcp://127.0.0.1:5591 --imu tcp://127.0.0.1:5590
"""

import argparse
import math
import os
import struct
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

import msgpack
import rclpy
import zmq
import zmq.auth
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu
from sensor_msgs.srv import SetCameraInfo

Message = dict[str, Any]

FRAME_QUEUE, IMU_QUEUE = 8, 1000
SILENT_AFTER_S = 3.0
_COMPRESSED = ("/compressed", "/compressedDepth")
_STRUCT_CODES = {"f4": "f", "f8": "d", "i4": "i", "i8": "q"}


class Bridge(Node):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__("jigsaw")
        self._args = args
        self._frame_ids: dict[int, str] = {}
        self._info_sent_at: dict[int, float] = {}
        self._outputs: list[Any] = []
        self._status: Message = {}
        self._heard_at = -math.inf
        self._map_id: object = None
        self._to_store: tuple[CameraInfo, int, float] | None = None
        self._stored = -1, math.inf  # The epoch and the error of what the driver was last given.

        # Drivers often publish best-effort, which only a best-effort subscriber hears.
        for camera, topic in enumerate(args.image):
            out = _publishing(args.port + 1 + camera, FRAME_QUEUE)
            kind = CompressedImage if topic.endswith(_COMPRESSED) else Image
            on_image, on_info = (partial(on, camera, out) for on in (self._on_image, self._on_info))
            self.create_subscription(kind, topic, on_image, qos_profile_sensor_data)
            self.create_subscription(CameraInfo, _beside(topic), on_info, qos_profile_sensor_data)
        if args.imu:
            on_imu = partial(self._on_imu, _publishing(args.port, IMU_QUEUE))
            profile = QoSProfile(depth=IMU_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
            self.create_subscription(Imu, args.imu, on_imu, profile)
        self._maps, self._statuses = (_subscribed(each, args.keys) for each in _sockets(args.node))
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._driver = None
        if args.set_camera_info:
            self._driver = self.create_client(SetCameraInfo, args.set_camera_info)
        self.create_timer(0.1, self._listen)
        self.create_timer(1.0, self._diagnose)

    def _on_image(self, camera: int, out: zmq.Socket, image: Any) -> None:
        self._frame_ids[camera] = image.header.frame_id
        if isinstance(image, CompressedImage):
            form = {"encoding": f"{image.format}; compressed"}
        else:
            form = _fields(image, "encoding", "width", "height", "step", "is_bigendian")
        out.send(msgpack.packb(form | {"stamp": _stamp(image), "data": memoryview(image.data)}))

    def _on_imu(self, out: zmq.Socket, imu: Imu) -> None:
        gyro, accel = ([v.x, v.y, v.z] for v in (imu.angular_velocity, imu.linear_acceleration))
        has_accel = imu.linear_acceleration_covariance[0] != -1
        sample = {"stamp": _stamp(imu) or time.time(), "gyro": gyro}
        out.send(msgpack.packb(sample | ({"accel": accel} if has_accel else {})))

    def _on_info(self, camera: int, out: zmq.Socket, info: CameraInfo) -> None:
        """Once a second, since the node may restart. A zero focal length means uncalibrated."""
        if info.k[0] and time.monotonic() - self._info_sent_at.get(camera, -math.inf) >= 1:
            self._info_sent_at[camera] = time.monotonic()
            fields = _fields(info, "width", "height", "distortion_model", "binning_x", "binning_y")
            fields["roi"] = _fields(info.roi, "x_offset", "y_offset", "width", "height")
            fields |= {name: list(map(float, getattr(info, name))) for name in "dkrp"}
            out.send(msgpack.packb({"camera_info": fields}))

    def _listen(self) -> None:
        if status := _newest(self._statuses):
            self._status, self._heard_at = status, time.monotonic()
        message = _newest(self._maps)
        if message and (map_id := (message["run"], message["seq"])) != self._map_id:
            self._map_id = map_id
            self._publish(message)
        self._store()

    def _publish(self, message: Message) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        infos = [camera_info(message, camera) for camera in range(len(message["camera_names"]))]
        for camera, info in enumerate(infos):
            if camera == len(self._outputs):
                topic = f"~/camera{camera}/camera_info"
                self._outputs.append(self.create_publisher(CameraInfo, topic, latched))
            info.header.stamp = self.get_clock().now().to_msg()
            info.header.frame_id = self._frame_ids.get(camera, "")
            self._outputs[camera].publish(info)
        # A stereo pair's drivers need a rectification, which these messages lack.
        if len(infos) == 1 and infos[0].k[0]:
            self._to_store = infos[0], message["epoch"], message["error_deg"]
        else:
            self._to_store, self._stored = None, (-1, math.inf)

    def _store(self) -> None:
        """Give the driver a verified calibration, and again each time that its error halves."""
        if not (self._driver and self._to_store and "verified_at" in self._status):
            return
        info, epoch, error_deg = self._to_store
        is_better = epoch != self._stored[0] or error_deg < self._stored[1] / 2
        if is_better and self._driver.service_is_ready():
            self._stored = epoch, error_deg
            call = self._driver.call_async(SetCameraInfo.Request(camera_info=info))
            call.add_done_callback(self._on_stored)

    def _on_stored(self, call: Any) -> None:
        if not (answer := call.result()).success:
            self.get_logger().error(f"the driver refused the calibration: {answer.status_message}")

    def _diagnose(self) -> None:
        if time.monotonic() - self._heard_at < SILENT_AFTER_S:
            found = diagnoses(self._status)
        else:
            silence = f"no status from {self._args.node}"
            found = [_diagnosis("calibration", DiagnosticStatus.STALE, silence, {})]
        array = DiagnosticArray(status=found)
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)


def camera_info(message: Message, camera: int) -> CameraInfo:
    """One camera of a map. Without a lens its matrices are zero, which is ROS's `uncalibrated`."""
    width, height = _row(message["source_sizes"], camera)
    info = CameraInfo(width=width, height=height)
    model = message["lens_models"][camera] if "lens_models" in message else ""
    states = message.get("camera_states") or [message["state"]] * (camera + 1)
    if model and states[camera] == "calibrated":
        fx, fy, cx, cy = _row(message["lens_intrinsics"], camera)
        distortion = _row(message["lens_distortions"], camera)
        info.distortion_model = "equidistant" if model == "fisheye" else "plumb_bob"
        info.d = distortion[:4] if model == "fisheye" else distortion
        info.k = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
        info.r = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
        info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return info


def diagnoses(status: Message) -> list[DiagnosticStatus]:
    is_well = status["state"] == "calibrated" and status["source"] not in ("absent", "stalled")
    level = DiagnosticStatus.OK if is_well else DiagnosticStatus.WARN
    found = [_diagnosis("calibration", level, f"{status['state']}: {status['advice']}", status)]
    if reference := status.get("reference"):
        levels = {"ok": DiagnosticStatus.OK, "drifted": DiagnosticStatus.ERROR}
        level = levels.get(reference["verdict"], DiagnosticStatus.WARN)
        text = f"{reference['verdict']}: {reference['reason']}"
        found.append(_diagnosis("reference", level, text, reference))
    return found


def _diagnosis(name: str, level: Any, text: str, fields: Message) -> DiagnosticStatus:
    values = [KeyValue(key=key, value=str(value)) for key, value in fields.items()]
    return DiagnosticStatus(
        level=level, name=f"jigsaw: {name}", message=text, hardware_id="camera", values=values
    )


def _row(array: Message, index: int) -> list[Any]:
    order, kind = array["dtype"][0], array["dtype"][1:]
    layout = struct.Struct(f"{order}{array['shape'][1]}{_STRUCT_CODES[kind]}")
    return list(layout.unpack_from(array["data"], index * layout.size))


def _fields(message: Any, *names: str) -> Message:
    return {name: getattr(message, name) for name in names}


def _stamp(message: Any) -> float | None:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9 or None


def _beside(image_topic: str) -> str:
    """Where image_transport puts an image's camera_info."""
    base = image_topic.rpartition("/")[0] if image_topic.endswith(_COMPRESSED) else image_topic
    return base[: base.rfind("/") + 1] + "camera_info"


def _sockets(node: str) -> tuple[str, str]:
    """The addresses of a node's maps and its status."""
    host, _, port = node.rpartition(":")
    return node, f"{node}.status" if node.startswith("ipc://") else f"{host}:{int(port) + 1}"


def _publishing(port: int, queue: int) -> zmq.Socket:
    socket = zmq.Context.instance().socket(zmq.PUB)
    socket.linger, socket.sndhwm = 0, queue
    socket.bind(f"tcp://127.0.0.1:{port}")
    return socket


def _subscribed(address: str, keys: str | None) -> zmq.Socket:
    socket = zmq.Context.instance().socket(zmq.SUB)
    socket.linger, socket.rcvhwm = 0, 2
    if keys:
        own = zmq.auth.load_certificate(os.path.join(keys, "own.key_secret"))
        socket.curve_publickey, socket.curve_secretkey = own
        socket.curve_serverkey = zmq.auth.load_certificate(os.path.join(keys, "node.key"))[0]
    socket.subscribe(b"")
    socket.connect(address)
    return socket


def _newest(socket: zmq.Socket) -> Message | None:
    data = None
    while socket.poll(0):
        data = socket.recv()
    return msgpack.unpackb(data) if data else None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--image", metavar="TOPIC", action="append", default=[], help="once for each camera")
    add("--imu", metavar="TOPIC")
    add("--port", type=int, default=5590, help="the IMU's; each camera has the next one")
    add("--node", metavar="ENDPOINT", default="tcp://127.0.0.1:5570", help="the node's --bind")
    add("--keys", metavar="DIR", help="if the node has --keys")
    add("--set-camera-info", metavar="SERVICE", help="store one camera's calibration in its driver")
    args = parser.parse_args(remove_ros_args(sys.argv)[1:])
    if args.set_camera_info and len(args.image) > 1:
        parser.error("--set-camera-info is for one camera: for a rig, use `jigsaw export`")
    rclpy.init()
    try:
        bridge = Bridge(args)
    except (OSError, ValueError, zmq.ZMQError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(bridge)


if __name__ == "__main__":
    main()
