"""The commands' options, output and refusals."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from node_support import Manual, image, status_with

from jigsaw_node import PixelMap
from jigsaw_node.cli import COMMANDS
from jigsaw_node.view.terminal import StatusDisplay

LAUNCH = Path(__file__).parents[2] / "launch"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", [image(number) for number in range(6)])


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_help_has_an_example(jigsaw, command):
    status, out, _ = jigsaw(*command.split(), "--help")
    assert status == 0 and f"jigsaw {command}" in out.lower().partition("\nexample")[2]


def test_help_loads_nothing_slow_and_a_node_binds_before_numba_loads():
    script = """if True:
        import contextlib, sys
        from jigsaw_node.cli import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        assert not {"numpy", "cv2", "zmq", "rich"} & sys.modules.keys()
        from jigsaw_node.cli import summary
        from jigsaw_node.node import epochs
        assert "zmq" not in sys.modules
        from jigsaw_node import PixelMap, Subscriber
        from jigsaw_node.node.loop import Node
        assert not {"numba", "scipy", "matplotlib"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay missing.mp4 --out map.npz", "no such file"),
        ("replay empty.mp4 --out map.npz", "is empty"),
        ("replay notes.txt --out map.npz", "not a video"),
        ("replay . --out map.npz", "no images"),
        ("replay 0 --out map.npz", "jigsaw run"),
        ("replay clip.npy --out nowhere/map.npz", "cannot write"),
        ("replay clip.npy --out .", "folder"),
        ("replay clip.npy --out clip.npy", "overwritten"),
        ("replay clip.npy --out map.npz --report r.doc", "--report"),
        ("replay clip.npy --out map.npz --size 320", "640x480"),
        ("replay clip.npy --out map.npz --dims 0", "--dims"),
        ("replay clip.npy --out map.npz --half-life nan", "above zero"),
        ("replay clip.npy --out map.npz --motor notes.txt", "--fovea"),
        ("replay clip.npy --out map.npz --start-from missing.npy", "missing.npy"),
        ("replay clip.npy", "--out"),
        ("replay rtsp://me:hunter2@camera/1 --out map.npz", "rtsp://***@camera/***"),
        ("status rtsp://me:hunter2@camera/1", "rtsp://***@camera/***"),
        ("run", "name a source"),
        ("run missing.mp4", "no such file"),
        ("run ftp://camera", "known sources"),
        ("run clip.npy --bind 5570", "not an endpoint"),
        ("run clip.npy --bind tcp://127.0.0.1:65535", "no room"),
        ("run --config missing.toml", "missing.toml"),
        ("get --out nowhere/map.npz", "cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(refusal, engines, arguments, cause):
    Path("empty.mp4").touch()
    Path("notes.txt").write_text("Not a video.\n" * 500)
    assert cause in refusal(*arguments.split())
    assert not engines and not Path("map.npz").exists()


def test_replay_hands_every_option_frame_and_command_to_the_engine(jigsaw, engines):
    np.save("layout.npy", np.ones((8 * 6 * 2, 3)))
    Path("moves.csv").write_text("command\n\n1\n2\n\n4\n5\n")
    options = "--dims 3 --size 8x6 --half-life 50 --scramble 0 --method paper --seed 4 --json"
    files = "--start-from layout.npy --motor moves.csv --fovea 0 --out map.npz"
    status, out, _ = jigsaw("replay", "clip.npy", "clip.npy", *options.split(), *files.split())
    (engine,) = engines
    assert engine.options.pop("start_from").shape == (96, 3) and engine.is_finished
    assert engine.options == dict(half_life=50, scramble=0, method="paper", seed=4, fovea=0)
    assert [command for _, command in engine.updates] == [None, 1, 2, None, 4, 5]
    assert status == 0 and {"state": "mapped", "frames": 6}.items() <= json.loads(out).items()
    assert PixelMap.load("map.npz").positions.shape == (96, 3)


def test_status_and_get(jigsaw, refusal, start_node, subscriber, endpoint):
    connect = "--connect", endpoint
    assert "is the node running" in refusal("status", *connect, "--timeout", 0.05)
    camera = Manual()
    start_node(camera)
    camera.feed.report("absent", "is not plugged in")
    status_with(subscriber, "plugged")
    assert "no map yet: manual is not" in refusal("get", *connect, "--timeout", 0.1, "--out", "m")
    while subscriber.status(10)["state"] != "mapped":
        camera.feed.put(image(0))
    assert jigsaw("status", *connect)[1].startswith("mapped: keep going")
    assert json.loads(jigsaw("status", *connect, "--json")[1])["state"] == "mapped"
    assert jigsaw("get", *connect, "--out", "map.npz")[1].startswith("mapped: 768 of 768")
    assert PixelMap.load("map.npz").state == "mapped"


@pytest.fixture
def settings_of(jigsaw, monkeypatch):
    """The options that `jigsaw run` would start a node with."""

    def read(*arguments):
        found = []
        monkeypatch.setattr("jigsaw_node.cli.run._build", lambda a: sys.exit(found.append(a)))
        assert jigsaw("run", *arguments)[2] == ""
        return found[0]

    return read


def test_settings_convert_like_options_and_yield_to_them(settings_of, tmp_path):
    Path("etc").mkdir()
    text = 'sources = [1, "a.mp4"]\r\nSize = "64X48"\r\nhalf-life = 9\r\ndims = 3\r\nkeys = "k"'
    Path("etc/node.toml").write_bytes(("\ufeff" + text).encode())
    args = settings_of("--config", "etc/node.toml", "--dims", 2)
    assert args.sources == ["1", str(tmp_path / "etc" / "a.mp4")] and args.keys == Path("etc/k")
    assert (args.size, args.half_life, args.dims) == ((64, 48), 9, 2)


def test_a_setting_that_repeats_takes_one_value_or_a_list(settings_of):
    text = 'topic = ["/a", "/b"]\nmask = "m.png"\nimu = "/imu"\nsplit = "2x1"'
    Path("node.toml").write_text(text)
    args = settings_of("--config", "node.toml")
    assert (args.topic, args.mask, args.split) == (["/a", "/b"], [Path("m.png")], (2, 1))
    assert args.imu == Path("/imu")


@pytest.mark.parametrize("name", ["webcam.toml", "rig.toml"])
def test_the_example_settings_are_valid_with_every_line_switched_on(settings_of, name):
    assert settings_of("--config", LAUNCH / name).sources
    lines = (LAUNCH / name).read_text().splitlines()
    Path(name).write_text("\n".join(x.removeprefix("# ") if " = " in x else x for x in lines))
    assert settings_of("--config", name).size == (320, 240)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("halflife = 3", "did you mean `half_life`"),
        ("source = 0", "did you mean `sources`"),
        ("[node]\ndims = 2", "top level"),
        ("dims = true", "`dims`"),
        ('view = "no"', "true or false"),
        ('method = "slow"', "fast or paper"),
        ("half_life = 1\nhalf-life = 2", "twice"),
        ("sources = rtsp://me:hunter2@camera", "line 1"),
    ],
)
def test_bad_settings_are_named(refusal, text, cause):
    Path("node.toml").write_text(text)
    line = refusal("run", "--config", "node.toml")
    assert cause in line and "hunter2" not in line


STATUS = {"state": "learning", "source": "moving", "advice": "[red]wave\x1b]0;", "frames": 1}


def test_a_log_gets_a_plain_line_only_when_something_happens(capsys):
    changes = [{}, {"frames": 2}, {"source": "still"}, {"source": "absent"}, {"state": "mapped"}]
    with StatusDisplay() as display:
        for change in changes:
            display.show(STATUS | change)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "learning: [red]wave ]0; (moving, 1 frames)"
    assert len(lines) == 3 and "absent" in lines[1] and lines[2].startswith("mapped")


def test_a_terminal_gets_one_display_that_is_redrawn(monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with StatusDisplay() as display:
        display.show(STATUS | {"progress": 0.25})
        display.show(STATUS | {"total": 2, "error_deg": 0.123})
    drawn = terminal.getvalue()
    assert all(text in drawn for text in ("25%", "50%", "error 0.12 deg", "[red]wave", "\x1b[1A"))
    assert "\x1b]0;" not in drawn
