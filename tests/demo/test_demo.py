"""The demos, with the real engine."""

import re
import socket
from dataclasses import replace

import cv2
import numpy as np
import pytest

from jigsaw_node.cli import demo as command
from jigsaw_node.cli import main
from jigsaw_node.demo import camera, motor
from jigsaw_node.node import loop


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def roughness(picture):
    return np.abs(np.diff(picture.astype(float), axis=1)).mean()


def test_the_demo_calibrates_its_cameras_in_turn_beside_another_node(
    monkeypatch, capsys, private_state
):
    sizes = {"walk": (160, 120), "drive": (160, 120), "unscramble": (64, 48)}
    acts = {name: replace(camera.ACTS[name], size=size) for name, size in sizes.items()}
    monkeypatch.setattr(camera, "ACTS", acts)
    monkeypatch.setattr(camera, "SPEED", 20)
    monkeypatch.setattr(loop, "STATUS_INTERVAL_S", 0.05)
    monkeypatch.setattr(camera, "MAX_FRAMES", 350)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(command, "DEFAULT_PORT", port)
        assert main(["demo", "--no-browser"]) == 0
    printed = capsys.readouterr().out
    assert f":{port}/" not in printed and not private_state.exists()
    errors_deg = [float(found) for found in re.findall(r"rays are (\S+) degrees", printed)]
    assert len(errors_deg) == 3 and max(errors_deg) < 0.5
    before, after = np.array_split(cv2.imread("jigsaw-demo.png")[:, -250:-50], 2)
    assert roughness(after[50:-30]) < roughness(before[50:-30]) / 2


def test_the_motor_demo_ends_up_looking_at_its_targets(monkeypatch, capsys):
    monkeypatch.setattr(motor, "BABBLES", 600)
    assert main(["demo", "motor"]) == 0
    medians = [float(found) for found in re.findall(r"median +(\S+),", capsys.readouterr().out)]
    assert medians[0] > 10 and medians[1] < 5 and medians[3] < 1.2
    assert cv2.imread("jigsaw-motor.png").std() > 20


def test_the_demo_refuses_a_bad_name_before_it_starts(capsys):
    assert main(["demo", "--out", "missing/demo.png"]) == main(["demo", "--out", "demo"]) == 2
    assert not capsys.readouterr().out
