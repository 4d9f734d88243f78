"""The commands with the real engine."""

import json
import re
import urllib.request

import numpy as np
import pytest
from node_support import PATIENCE_S, status_with

from jigsaw_node import PixelMap, Subscriber
from jigsaw_node.scoring import neighbours_percent
from jigsaw_node.simulate import record


@pytest.fixture(scope="module")
def recording():
    from jigsaw_node.calibrator import warm_up

    warm_up()  # Here, so that no node has to compile while a test waits for it.
    return record(size=(48, 36), frames=400)


@pytest.fixture
def clip(recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", recording.cameras[0])
    return "clip.npy"


def test_replay_is_right_and_repeatable(jigsaw, clip, recording, tmp_path):
    status, out, _ = jigsaw("replay", clip, "--scramble", 1, "--out", "a.npz", "--json")
    jigsaw("replay", clip, "--scramble", 1, "--out", "b.npz", "--report", "report.png")
    first, second = PixelMap.load("a.npz"), PixelMap.load("b.npz")
    assert status == 0 and json.loads(out)["state"] == first.state != "learning"
    assert neighbours_percent(first.positions, recording.positions) > 90
    assert np.array_equal(first.positions, second.positions, equal_nan=True)
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


def test_replay_of_a_few_named_signals_with_gaps_writes_a_learning_map(jigsaw, clip, tmp_path):
    names = tuple("abcdefghijkl")
    (tmp_path / "few.csv").write_text(",".join(names) + "\n" + "1,,3,4,5,6,7,8,9,1,2,3\n" * 3)
    status, out, _ = jigsaw("replay", "few.csv", "--dims", 1, "--out", "map.npz")
    assert status == 0 and out.startswith("learning")
    assert PixelMap.load("map.npz").signal_names == names


def test_run_serves_a_page_and_a_map_that_survives_a_restart(spawn_node, endpoint, clip, recording):
    options = "--scramble", 1, "--fps", 400, "--view", "--view-port", 0, "--json"
    node = spawn_node(clip, *options, real=True)
    url = next(match[0] for line in node.stdout if (match := re.search(r"http://\S+", line)))
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        assert b"<title>" in page.read()
    next(x for x in node.stdout if x.startswith("{") and json.loads(x)["source"] == "ended")
    with Subscriber(endpoint) as latecomer:
        served, preview = latecomer.latest(PATIENCE_S), latecomer.preview(PATIENCE_S)
    assert served.state != "learning"
    assert neighbours_percent(served.positions, recording.positions) > 90
    assert np.array_equal(preview.frames[0], recording.cameras[0][-1])
    assert not np.array_equal(preview.seen[0], preview.frames[0])
    node.terminate()
    assert node.wait(PATIENCE_S) == 0

    spawn_node(clip, "--fps", 1, real=True)
    with Subscriber(endpoint) as newcomer:
        resumed = newcomer.latest(PATIENCE_S)
        status_with(newcomer, state=served.state, frames=resumed.frames + 1, epoch=0)
    assert np.array_equal(resumed.positions, served.positions, equal_nan=True)
