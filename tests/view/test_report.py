"""`replay --report`, with the real engine."""

import cv2
import numpy as np
import pytest

from jigsaw_node.cli import main
from jigsaw_node.simulate import record


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (lambda: record((48, 36), 200).cameras[0], ["--scramble", "1"]),
        (lambda: record((40, 2), 200).cameras[0][:, 0, :, 1], ["--dims", "1"]),
        (lambda: np.zeros((3, 30, 40), np.uint8), ["--split", "2x1"]),
    ],
    ids=["scrambled", "a line", "a rig with nothing to learn"],
)
def test_replay_draws_its_report(frames, options):
    np.save("$^$ 左.npy", frames())
    assert main(["replay", "$^$ 左.npy", "--out", "map.npz", "--report", "r.png", *options]) == 0
    report = cv2.imread("r.png")
    assert report.shape[1] == 1200 and report[100:330, :800].std() > 20
