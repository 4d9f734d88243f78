"""Start the node, and its bridge to ROS 2, with the rest of a robot.

ros2 launch launch/jigsaw.launch.py images:=/camera/image_raw imu:=/imu
ros2 launch launch/jigsaw.launch.py config:=launch/webcam.toml
"""

import sys
from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

from launch import LaunchDescription

ARGUMENTS = {
    "images": ("", "image topics, with commas between; without any, `config` names the sources"),
    "imu": ("", "an IMU's topic"),
    "config": ("", "the node's TOML settings"),
    "set_camera_info": ("", "a driver's service, to be given the calibration"),
    "jigsaw": ("jigsaw", "the program"),
    "node": ("", "where maps go out, if not the default; it overrides the settings' `bind`"),
    "keys": ("", "the node's folder of keys, if it has any"),
    "port": ("5590", "the first of the ports from the bridge to the node"),
}


def commands(given):
    """The command lines of the node and the bridge."""
    port = int(given["port"])
    node = [given["jigsaw"], "run"]
    bridge = [sys.executable, str(Path(__file__).with_name("ros_bridge.py")), "--port", str(port)]
    for camera, topic in enumerate(filter(None, given["images"].split(","))):
        node.append(f"tcp://127.0.0.1:{port + 1 + camera}")
        bridge += ["--image", topic.strip()]
    if given["imu"]:
        node += ["--imu", f"tcp://127.0.0.1:{port}"]
        bridge += ["--imu", given["imu"]]
    for command, name, option in (
        (node, "config", "--config"),
        (node, "node", "--bind"),
        (node, "keys", "--keys"),
        (bridge, "node", "--node"),
        (bridge, "keys", "--keys"),
        (bridge, "set_camera_info", "--set-camera-info"),
    ):
        if given[name]:
            command += [option, given[name]]
    return node, bridge


def processes(context):
    # Not launch_ros's Node, which would append arguments that only ROS programs know.
    return [
        ExecuteProcess(cmd=command, output="screen", respawn=True, respawn_delay=5.0)
        for command in commands(context.launch_configurations)
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=processes)])
