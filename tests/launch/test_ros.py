"""The launch file's commands, run against a real rclpy where only loopback exists."""

import ast
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import stand_in
from node_support import PATIENCE_S, image, leave_checkpoint, lensed_map

from jigsaw_node.view import DEFAULT_PORT

LAUNCH = Path(__file__).parents[2] / "launch"
ROS_PYTHON = os.environ.get("JIGSAW_ROS_PYTHON")
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def launched(monkeypatch):
    """The commands that the launch file starts. ROS's `launch` is not on PyPI, so it is mocked."""
    actions = Mock()
    monkeypatch.setitem(sys.modules, "launch", Mock())
    monkeypatch.setitem(sys.modules, "launch.actions", actions)
    runpy.run_path(str(LAUNCH / "jigsaw.launch.py"))["generate_launch_description"]()
    declared = actions.DeclareLaunchArgument.call_args_list
    defaults = {call.args[0]: call.kwargs["default_value"] for call in declared}

    def commands(**given):
        context = SimpleNamespace(launch_configurations=defaults | given)
        actions.OpaqueFunction.call_args.kwargs["function"](context)
        return [call.kwargs["cmd"] for call in actions.ExecuteProcess.call_args_list]

    return commands


def test_with_settings_alone_the_node_reads_its_own_sources(launched):
    node, bridge = launched(config="webcam.toml")
    assert node == ["jigsaw", "run", "--config", "webcam.toml"]
    assert Path(bridge[1]).is_file() and not {"--image", "--set-camera-info"} & set(bridge)


def test_the_bridge_leaves_the_pages_port_free(launched):
    node, _ = launched(images="/left,/right", imu="/imu")
    ports = {int(word.rpartition(":")[2]) for word in node if word.startswith("tcp://")}
    assert len(ports) >= 3 and DEFAULT_PORT not in ports


def test_the_bridge_is_python_3_10():
    tree = ast.parse((LAUNCH / "ros_bridge.py").read_text(), feature_version=(3, 10))
    assert "jigsaw_node" not in ast.dump(tree) and "numpy" not in ast.dump(tree)


@pytest.mark.skipif(not ROS_PYTHON, reason="set JIGSAW_ROS_PYTHON to a Python that has rclpy")
@pytest.mark.parametrize(
    ("topic", "zoom", "service", "verdict", "level"),
    [
        ("/camera/image_raw", 1.0, "", "ok", 0),
        ("/camera/image_raw/compressed", 1.05, "/camera/set_camera_info", "drifted", 2),
    ],
)
def test_topics_go_in_and_the_calibration_and_its_verdict_come_out(
    launched, tmp_path, topic, zoom, service, verdict, level
):
    pixel_map = lensed_map()
    (width, height), (fx, fy, cx, cy) = pixel_map.lens().size, pixel_map.lens_intrinsics[0]
    for number in range(3):
        frame = image(number, (width, height))
        data = cv2.imencode(".jpg", frame)[1] if "compressed" in topic else frame
        (tmp_path / str(number)).write_bytes(data.tobytes())
    node, bridge = launched(images=topic, imu="/imu", set_camera_info=service)
    leave_checkpoint(pixel_map, sources=[node[2]])
    task = {
        "commands": [[sys.executable, stand_in.__file__, *node[1:]], [ROS_PYTHON, *bridge[1:]]],
        "k": [zoom * fx, 0.0, cx, 0.0, zoom * fy, cy, 0.0, 0.0, 1.0],
        "d": pixel_map.lens_distortions[0].tolist(),
        "size": [width, height],
        "pictures": str(tmp_path),
        "topic": topic,
        "patience_s": PATIENCE_S,
    }
    robot = [*ONLY_LOOPBACK, ROS_PYTHON, Path(__file__).with_name("ros_robot.py"), json.dumps(task)]
    private = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    private["ROS_LOG_DIR"] = private["XDG_STATE_HOME"]
    heard = json.loads(subprocess.check_output(robot, env=private))

    matrix = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    assert np.allclose(heard["info"]["k"], matrix) and heard["info"]["size"] == [width, height]
    assert (heard["info"]["model"], heard["info"]["frame"]) == ("plumb_bob", "optical")
    state = heard["jigsaw: calibration"]
    assert (state["level"], state["state"], state["dropped"]) == (0, "calibrated", "0")
    assert "IMU" not in state["advice"]
    assert {"level": level, "verdict": verdict}.items() <= heard["jigsaw: reference"].items()
    assert heard.get("stored") == (heard["info"]["k"] if service else None)
    assert heard["exits"] == [0, 0]
