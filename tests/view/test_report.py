"""`replay --report`, with the real engine."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from films import film

from jigsaw_node import PixelMap
from jigsaw_node.cli import main
from jigsaw_node.simulate import record


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report_of(frames, *options, out="report.svg"):
    np.save("$^$ 左.npy", frames)
    assert main(["replay", "$^$ 左.npy", "--out", "map.npz", "--report", out, *options]) == 0
    return Path(out).read_text(encoding="utf-8", errors="replace")


def test_a_cameras_report_holds_its_calibration():
    text = report_of(film().cameras[0][:200])
    pixel_map = PixelMap.load("map.npz")
    fx = f"{pixel_map.lens_intrinsics[0, 0]:.2f} ± {pixel_map.lens_sigmas[0, 0]:.2f}"
    for wanted in (fx, "corners tracked", "Undistorted", " px", "expected error, degrees"):
        assert wanted in text
    assert "Through the map" not in text


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (lambda: record((32, 24), 200).cameras[0], ["--scramble", "1"]),
        (lambda: record((40, 2), 200).cameras[0][:, 0, :, 1], ["--dims", "1"]),
    ],
    ids=["scrambled", "a line"],
)
def test_signals_in_no_order_get_their_layout(frames, options):
    text = report_of(frames(), *options)
    assert "Through the map" in text and "distance from the last map" in text


def test_a_rig_with_nothing_to_learn_still_gets_a_picture():
    report_of(np.zeros((3, 30, 40), np.uint8), "--split", "2x1", out="report.png")
    assert cv2.imread("report.png")[100:330, :800].std() > 20
