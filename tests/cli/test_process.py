"""`jigsaw run` as a process: signals, crashes, secrets and homes."""

import json
import os
import signal
import sys

import numpy as np
import pytest
from node_support import PATIENCE_S, image, status_with, until

from jigsaw_node import PixelMap, Subscriber

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_solve_saves_exits_0_and_leaves_no_child(
    spawn_node, subscriber, network_camera, tmp_path, number
):
    hanging = os.environ | {"STAND_IN_HANGS_AT": "9"}
    node = spawn_node(network_camera.url, "--state-dir", tmp_path, env=hanging)
    status_with(subscriber, frames=9)
    node.send_signal(number)
    assert node.wait(PATIENCE_S) == 0 and "Traceback" not in node.stdout.read()
    assert PixelMap.load(next(tmp_path.glob("*/map.npz"))).frames == 9
    until(lambda: network_camera.viewers == 0)


def test_after_kill_9_the_same_map_is_served_before_any_frame(
    spawn_node, subscriber, network_camera, endpoint, private_state
):
    node = spawn_node(network_camera.url)
    until(lambda: subscriber.status(PATIENCE_S)["frames"] > 30)
    until(lambda: list(private_state.glob("*/previous.npz")))
    before = subscriber.latest(PATIENCE_S)
    node.kill()
    until(lambda: network_camera.viewers == 0)  # The child let the camera go.
    network_camera.mode = "gone"
    spawn_node(network_camera.url)
    with Subscriber(endpoint) as newcomer:
        after = newcomer.latest(PATIENCE_S)
        status_with(newcomer, source="absent", state="mapped")
    assert np.array_equal(after.positions, before.positions) and after.epoch == before.epoch


def test_a_password_reaches_no_log_message_or_file(
    spawn_node, subscriber, network_camera, private_state
):
    node = spawn_node(network_camera.url.replace("//", "//admin:hunter2@") + "/hunter3?x=hunter4")
    said = [status_with(subscriber, state="mapped"), subscriber.latest(PATIENCE_S).cameras]
    network_camera.mode = "gone"
    said.append(status_with(subscriber, "127.0.0.1", source="absent"))
    node.terminate()
    said += [node.communicate()[0], list(private_state.rglob("*"))]
    said += [dict(np.load(path)) for path in private_state.rglob("*.npz")]
    assert "camera_names" in str(said) and "hunter" not in str(said)


def test_it_runs_with_no_writable_home_and_prints_json(spawn_node, tmp_path):
    np.save(tmp_path / "clip.npy", [image(number) for number in range(10)])
    homeless = os.environ | dict.fromkeys(("HOME", "XDG_STATE_HOME"), os.devnull)
    node = spawn_node(tmp_path / "clip.npy", "--json", "--fps", 500, env=homeless)
    statuses = (json.loads(line) for line in node.stdout if line.startswith("{"))
    last = next(status for status in statuses if status["source"] == "ended")
    assert last["frames"] == 10 and "cannot save checkpoints" in last["warning"]


def test_a_second_node_on_one_state_folder_is_refused(
    spawn_node, subscriber, tmp_path, new_endpoint
):
    spawn_node(new_endpoint(), "--state-dir", tmp_path)
    subscriber.status(PATIENCE_S)
    second = spawn_node(new_endpoint(), "--state-dir", tmp_path, bind=new_endpoint())
    assert second.wait(PATIENCE_S) == 2
    (line,) = second.stdout.readlines()
    assert "another node is using" in line
