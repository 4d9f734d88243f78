"""The engine is a stand-in that ends with a known map, so that each verdict is certain."""

import json
from dataclasses import replace

import numpy as np
import pytest
import stand_in
import true_maps
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

from jigsaw_node.cli import main

FOCAL = 48 / np.tan(np.radians(35))


@pytest.fixture
def check(engines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", np.zeros((8, 72, 96), np.uint8))

    def run(*arguments, learned=None, focal=FOCAL, size="96 72"):
        (tmp_path / "cameras.txt").write_text(f"1 SIMPLE_PINHOLE {size} {focal} 48 36")
        if learned is not None:
            monkeypatch.setattr(stand_in.Calibrator, "finish", lambda c: setattr(c, "map", learned))
        return main(["check", *arguments])

    return run


def test_the_exit_status_is_the_verdict(check, capsys):
    arguments, learned = ("cameras.txt", "clip.npy"), replace(true_maps.simulated(), error_deg=0.1)
    assert check(*arguments) == 3
    assert capsys.readouterr().out.startswith("unknown: the map is mapped")
    assert check(*arguments, learned=learned) == 0
    assert capsys.readouterr().out.startswith("ok")
    assert check(*arguments, focal=1.02 * FOCAL) == 1
    assert "moved: focal length by -2.0%" in capsys.readouterr().out
    assert check(*arguments, "--tolerance", "1", "--json", focal=1.02 * FOCAL) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["verdict"] == "ok" and found["deviation_deg"] == pytest.approx(0.39, abs=0.03)
    assert found["deviation_px"] == pytest.approx(0.5, abs=0.05)


def test_another_resolution_is_refused_at_the_first_frame(check, engines, capsys):
    assert check("cameras.txt", "clip.npy", size="640 480") == 2
    assert "640x480 pixels, but clip.npy has 96x72" in capsys.readouterr().err
    assert len(engines[0].updates) == 1


def test_a_missing_argument_is_named(check, capsys):
    for alone, complaint in [("cameras.txt", "name the footage"), ("clip.npy", "not a bag")]:
        assert check(alone) == 2
        assert complaint in capsys.readouterr().err


def test_a_split_frame_is_checked_as_a_rig(check):
    (pair := true_maps.stereo()).save("pair.npz")
    np.save("both.npy", np.zeros((8, 72, 192), np.uint8))
    assert check("pair.npz", "both.npy", "--split", "2x1", learned=pair) == 0
    assert check("pair.npz", "both.npy") == 2


def write_bag(path, focal):
    store = get_typestore(Stores.ROS1_NOETIC)
    kinds = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    kinds["Time"] = store.types["builtin_interfaces/msg/Time"]
    matrix = np.array([[focal, 0, 47.5], [0, focal, 35.5], [0, 0, 1]])
    lens = np.zeros(5), matrix.ravel(), np.eye(3).ravel(), (matrix @ np.eye(3, 4)).ravel()
    roi, pixels = kinds["RegionOfInterest"](0, 0, 0, 0, False), np.full(96 * 72, 90, np.uint8)
    with Writer(path) as bag:
        links = [
            bag.add_connection(f"/cam/{topic}", f"sensor_msgs/msg/{kind}", typestore=store)
            for topic, kind in (("image_raw", "Image"), ("camera_info", "CameraInfo"))
        ]
        for second in range(1, 4):
            header = kinds["Header"](second, kinds["Time"](second, 0), "cam")
            image = kinds["Image"](header, 72, 96, "mono8", 0, 96, pixels)
            info = kinds["CameraInfo"](header, 72, 96, "plumb_bob", *lens, 0, 0, roi)
            for link, message in zip(links, (image, info), strict=True):
                bag.write(link, second * 10**9, store.serialize_ros1(message, link.msgtype))


@pytest.mark.parametrize(("zoom", "status"), [(1, 0), (1.03, 1), (0, 2)])
def test_a_bag_alone_is_checked_against_its_own_camera_info(check, zoom, status):
    write_bag("drive.bag", zoom * FOCAL)
    assert check("drive.bag", learned=true_maps.simulated()) == status


def test_a_bag_is_drawn_through_the_file_that_was_checked(check):
    write_bag("drive.bag", FOCAL)
    arguments = "cameras.txt", "drive.bag", "--topic", "/cam/image_raw"
    assert check(*arguments, learned=true_maps.simulated()) == 0
    assert main(["apply", *arguments, "--out", "out.npy"]) == 0
    assert np.array_equal(np.load("out.npy"), np.full((3, 72, 96), 90))
