"""A robot on a real rclpy: it publishes what drivers do, and prints what the bridge gives back.

The argument is JSON: the `commands` to start, the image `topic`, and the driver's `k` and `d`.
"""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu
from sensor_msgs.srv import SetCameraInfo

given = json.loads(sys.argv[1])
pictures = [path.read_bytes() for path in sorted(Path(given["pictures"]).iterdir())]
heard = {}


def on_info(info):
    heard["info"] = {"k": list(info.k), "d": list(info.d), "model": info.distortion_model}
    heard["info"] |= {"size": [info.width, info.height], "frame": info.header.frame_id}


def on_diagnostics(array):
    for each in array.status:
        level = each.level[0] if isinstance(each.level, bytes) else each.level
        heard[each.name] = {"level": level, **{pair.key: pair.value for pair in each.values}}


def on_store(request, response):
    heard["stored"] = list(request.camera_info.k)
    response.success = True
    return response


def is_done():
    is_judged = heard.get("jigsaw: reference", {}).get("verdict") in ("ok", "drifted")
    is_stored = "stored" in heard or "--set-camera-info" not in given["commands"][1]
    has_imu = "IMU" not in heard.get("jigsaw: calibration", {}).get("advice", "IMU")
    return is_judged and is_stored and has_imu and heard.get("info", {}).get("frame")


rclpy.init()
robot = rclpy.create_node("robot")
is_compressed = given["topic"].endswith("compressed")
kind = CompressedImage if is_compressed else Image
images = robot.create_publisher(kind, given["topic"], qos_profile_sensor_data)
infos = robot.create_publisher(CameraInfo, "/camera/camera_info", qos_profile_sensor_data)
imus = robot.create_publisher(Imu, "/imu", qos_profile_sensor_data)
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
robot.create_subscription(CameraInfo, "/jigsaw/camera0/camera_info", on_info, latched)
robot.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
robot.create_service(SetCameraInfo, "/camera/set_camera_info", on_store)

width, height = given["size"]
processes = [subprocess.Popen(command, stdout=sys.stderr) for command in given["commands"]]
deadline, count = time.monotonic() + given["patience_s"], 0
try:
    while time.monotonic() < deadline and not is_done():
        data, count = pictures[count % len(pictures)], count + 1
        if is_compressed:
            image = CompressedImage(format="rgb8; jpeg compressed bgr8", data=data)
        else:
            image = Image(width=width, height=height, encoding="rgb8", step=3 * width, data=data)
        info = CameraInfo(width=width, height=height, distortion_model="plumb_bob", d=given["d"])
        info.k, imu = given["k"], Imu()
        for publisher, message in ((imus, imu), (infos, info), (images, image)):
            message.header.stamp = robot.get_clock().now().to_msg()
            message.header.frame_id = "optical"
            publisher.publish(message)
        rclpy.spin_once(robot, timeout_sec=0)
        time.sleep(0.03)
finally:
    for process in processes:
        process.send_signal(signal.SIGINT)
print(json.dumps(heard | {"exits": [process.wait() for process in processes]}))
