"""What `replay` and `run` hand to the engine, and what `replay` says at the end."""

import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import stand_in
import true_maps
from node_support import PATIENCE_S, image, jpegs, lensed_map, status_with, write_video

from jigsaw_node import PixelMap
from jigsaw_node.cli import run
from jigsaw_node.cli.summary import as_lines, summarise
from jigsaw_node.model.lens_keys import with_lenses
from jigsaw_node.model.report import Report
from jigsaw_node.sources.imu import LEAD_S

TIMES_MS = [0, 100, 200, 500, 600, 700, 1000, 1100]
FRAMES = [image(number) for number in range(8)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("clip.mkv", FRAMES, times_ms=TIMES_MS)
    np.save("clip.npy", FRAMES)
    np.save("skin.npy", np.eye(20))
    rows = np.c_[np.arange(-10, 200) / 100 + 0.005, np.full((210, 3), 0.25)]
    np.savetxt("imu.csv", rows, delimiter=",", header="time,gyro_x,gyro_y,gyro_z", comments="")
    mask = np.full((24, 32), 255, np.uint8)
    mask[:, :4] = 0
    cv2.imwrite("mask.png", mask)
    cv2.imwrite("black.png", 0 * mask)


@pytest.fixture(params=["replay", "run"])
def fed(request, jigsaw, engines, endpoint, subscriber, monkeypatch):
    """The stand-in engine, once either command has played its inputs through."""
    monkeypatch.setattr("jigsaw_node.node.loop.STATUS_INTERVAL_S", 0.02)

    def feed(line):
        if request.param == "replay":
            assert jigsaw("replay", *line.split(), "--out", "map.npz")[0] == 0
            return engines[0]
        nodes, build = [], run._build
        monkeypatch.setattr(run, "_build", lambda args: sys.exit(nodes.append(build(args))))
        assert jigsaw("run", *line.split(), "--fps", 200, "--bind", endpoint)[2] == ""
        thread = threading.Thread(target=nodes[0].run, daemon=True)
        thread.start()
        assert len(status_with(subscriber, source="ended")["cameras"]) == len(engines[0].names)
        nodes[0].stop()
        thread.join(PATIENCE_S)
        return engines[0]

    return feed


def test_frames_keep_their_times_and_the_imu_runs_a_little_ahead(fed):
    engine = fed("clip.mkv --imu imu.csv")
    stamps = np.ravel(engine.stamps)
    assert np.allclose(stamps - stamps[0], np.divide(TIMES_MS, 1000), atol=1e-5)
    times, gyros, accels, frames_before = zip(*engine.imu, strict=True)
    assert np.allclose(np.array(times) - stamps[0], np.arange(-10, 160) / 100 + 0.005, atol=1e-5)
    assert np.array_equal(frames_before, np.searchsorted(stamps + LEAD_S, times))
    assert set(gyros) == {(0.25, 0.25, 0.25)} and set(accels) == {None}


def test_a_rig_pairs_by_time_when_one_camera_drops_frames(fed):
    write_video("gappy.mkv", FRAMES[::2], times_ms=TIMES_MS[::2])
    engine = fed("clip.mkv gappy.mkv")
    lefts, rights = zip(*(frames for frames, _ in engine.updates), strict=True)
    assert np.array_equal(lefts, FRAMES) and np.array_equal(rights[::2], FRAMES[::2])
    assert rights[1::2] == (None,) * 4 and engine.stamps[1][1] is None


def test_split_cuts_frames_and_masks_alike(fed):
    engine = fed("clip.npy --split 2x2 --mask mask.png --baseline 0.1 --start-from Nothing")
    assert engine.names == [f"clip.npy part {part}" for part in range(4)]
    assert np.array_equal(engine.updates[3][0][2], FRAMES[3][12:, :16])
    assert [mask.sum() for mask in engine.options["mask"]] == [12 * 12, 12 * 16] * 2
    assert (engine.options["baseline"], engine.options["start_from"]) == (0.1, "nothing")


def test_an_array_has_no_times_and_any_calibration_is_a_start(jigsaw, engines):
    lensed_map().save("own.npz")
    assert jigsaw("export", "own.npz", "--format", "ros", "--out", "camera.yaml")[0] == 0
    Path("camera.txt").write_bytes(Path("camera.yaml").read_bytes())
    for start in ("own.npz", "camera.yaml", "camera.txt"):
        assert jigsaw("replay", "clip.npy", "--start-from", start, "--out", "map.npz")[0] == 0
        assert engines[-1].options["start_from"].lens().fov_deg[0] == pytest.approx(70, abs=0.5)
        assert engines[-1].stamps == [None] * 8


def test_only_a_map_may_be_replaced_by_what_starts_from_it(jigsaw, refusal, engines):
    lensed_map().save("own.npz")
    np.savez("layout.npz", positions=lensed_map().positions)
    jigsaw("export", "own.npz", "--format", "ros", "--out", "camera.yaml")
    for start in ("camera.yaml", "layout.npz"):
        assert "overwritten" in refusal("replay", "clip.npy", "--start-from", start, "--out", start)
    assert jigsaw("replay", "clip.npy", "--start-from", "own.npz", "--out", "own.npz")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay clip.npy --split 2", "such as 2x1"),
        ("replay clip.npy --split 3x1", "does not divide 32x24"),
        ("replay skin.npy --split 2x1", "is for images"),
        ("replay clip.npy --baseline 0.1", "two cameras"),
        ("replay clip.npy --mask black.png", "all black"),
        ("replay clip.npy --mask imu.csv", "not a readable image"),
        ("replay clip.npy --mask mask.png --mask mask.png", "not 2 times"),
        ("replay clip.npy --topic /camera", "is for bags"),
        ("replay clip.npy --imu missing.csv", "missing.csv"),
        ("replay clip.npy --imu ipc://imu", "jigsaw run"),
        ("run ipc://frames --imu imu.csv", "for recordings"),
        ("run clip.npy --reference imu.csv", "imu.csv"),
        ("run srt://127.0.0.1:9000", "jigsaw run -"),
    ],
)
def test_options_that_do_not_suit_get_one_line(refusal, engines, arguments, cause):
    out = ["--out", "map.npz"] * arguments.startswith("replay")
    assert cause in refusal(*arguments.split(), *out)


@pytest.mark.parametrize(
    "exhaust",
    [lambda: np.zeros(1 << 60, "u1"), lambda: cv2.resize(np.zeros((2, 2)), (1 << 28, 1 << 28))],
    ids=["numpy", "opencv"],
)
def test_running_out_of_memory_gets_one_line(refusal, engines, monkeypatch, exhaust):
    monkeypatch.setattr(stand_in.Calibrator, "update", lambda *_: exhaust())
    assert "out of memory" in refusal("replay", "clip.npy", "--out", "map.npz")


def test_a_change_of_resolution_starts_an_epoch_and_keeps_the_earlier_map(jigsaw, engines):
    Path("a.mjpeg").write_bytes(jpegs(FRAMES + [frame[:16, :16] for frame in FRAMES]))
    status, _, errors = jigsaw("replay", "a.mjpeg", "--out", "map.npz")
    assert status == 0 and "had 32x24 pixels, and now has 16x16" in errors
    assert "4 frames of another size" in errors
    last, earlier = map(PixelMap.load, ("map.npz", "map-epoch-0-mapped.npz"))
    assert (last.epoch, len(last.valid), len(earlier.valid)) == (1, 16 * 16, 32 * 24)
    assert all(engine.is_finished for engine in engines)


@pytest.mark.parametrize("form", ["mjpeg", "h264"])
def test_a_video_comes_in_on_standard_input(spawn_node, subscriber, form):
    frames = [image(number, (64, 48)) for number in range(60)]
    path = write_video(Path("a.h264"), frames, "libx264", "yuv420p")
    video = jpegs(frames) if form == "mjpeg" else path.read_bytes()
    reading, writing = os.pipe()
    spawn_node("-", stdin=reading)
    os.close(reading)
    with open(writing, "wb") as pipe:
        status_with(subscriber, "no video yet", source="absent")
        pipe.write(video)
    assert {"frames": 60, "dropped": 0}.items() <= status_with(subscriber, source="ended").items()
    command = [sys.executable, stand_in.__file__, "replay", "-", "--out", "map.npz", "--json"]
    assert json.loads(subprocess.check_output(command, input=video))["frames"] == 60


def test_the_summary_has_each_lens_and_how_the_rig_is_mounted():
    rig, _, _ = true_maps.rig([(0, 0, 0), (2, 0, 0)], (32, 24))
    rig = with_lenses(rig, np.split(rig.rays, 2), [0.01] * 2, [np.array([0.5, 0.5, 0.2, 0.2])] * 2)
    rig = replace(
        rig,
        readouts_s=np.array([0.02, np.nan]),
        camera_positions=np.array([[0, 0, 0], [0.12, 0, 0]]),
        camera_delays_s=np.array([0, 0.004]),
        metric=True,
        imu_rotation=np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]),
        imu_delay_s=0.037,
    )
    summary = json.loads(json.dumps(summarise(rig, Report("calibrated", "done")), allow_nan=False))
    assert summary["cameras"][1]["fx"] == rig.lens_intrinsics[1, 0]
    assert list(as_lines(summary))[1:] == [
        f"cam{index}: pinhole, fx {fx:.2f} +/- 0.50, fy {fy:.2f} +/- 0.50,"
        f" cx {cx:.2f} +/- 0.20, cy {cy:.2f} +/- 0.20" + ", readout 20.0 ms" * (index == 0)
        for index, (fx, fy, cx, cy) in enumerate(rig.lens_intrinsics)
    ] + [
        "cam1 from cam0: baseline 0.1200 m (x 0.1200, y 0.0000, z 0.0000), delay 4.0 ms",
        "IMU: rotation vector to the camera (0.00, 0.00, 90.00) deg, delay 37.0 ms",
    ]
    flat = replace(rig, camera_position_sigmas=np.array([[0, 0, 0], [0, np.inf, 0]]), metric=False)
    assert "baseline with no scale (x 0.1200, y open" in str(
        list(as_lines(summarise(flat, Report())))
    )


@pytest.mark.parametrize("final", [False, True])
def test_an_uncalibrated_end_is_said_plainly_unless_nothing_more_was_possible(final):
    report = Report("mapped", "turn a corner", final=final)
    line = next(as_lines(summarise(true_maps.mapped(np.eye(9, 2)), report)))
    assert "turn a corner" in line and ("ended uncalibrated" in line) != final
