"""Every file is read back by code that is not ours, and its rays are compared with the truth."""

import csv
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import true_maps
import yaml
from scipy.spatial.transform import Rotation
from true_maps import WEBCAM, calibrated, camera, opencv_rays, whole_frame

from jigsaw_node import InputError
from jigsaw_node.cli import main
from jigsaw_node.formats import FORMATS
from jigsaw_node.formats.export import export as export_files
from jigsaw_node.model.camera import Camera
from jigsaw_node.numerics.geometry import angles_deg
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import Scene, lens_rays
from jigsaw_node.sources.layout_file import read_layout

ROS_PARSER = Path("/usr/lib/camera_calibration_parsers/convert")  # Where Debian puts it.
PIXELS = whole_frame((640, 480))
TRUTH = opencv_rays(PIXELS, *WEBCAM)


@pytest.fixture
def export(tmp_path):
    def run(pixel_map, form, name="out.yaml", *options, status=0):
        pixel_map.save(tmp_path / "map.npz")
        out = tmp_path / name
        command = ["export", str(tmp_path / "map.npz"), "--format", form, "--out", str(out)]
        assert main([*command, *options]) == status
        return out

    return run


def read_ros(path):
    info = yaml.safe_load(path.read_text())
    matrix, distortion = info["camera_matrix"]["data"], info["distortion_coefficients"]["data"]
    assert all(isinstance(value, float) for value in matrix + distortion)
    size = info["image_width"], info["image_height"]
    return size, matrix, distortion, info["distortion_model"] == "equidistant"


def read_opencv(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    get = storage.getNode
    size = get("image_width").real(), get("image_height").real()
    matrix, distortion = get("camera_matrix").mat(), get("distortion_coefficients").mat()
    assert distortion.shape[0] == 1
    return size, matrix, distortion, get("model").string() == "fisheye"


def read_kalibr(path):
    cam = yaml.safe_load(path.read_text())["cam0"]
    fx, fy, cx, cy = cam["intrinsics"]
    assert cam["camera_model"] == "pinhole" and len(cam["distortion_coeffs"]) == 4
    matrix, is_fisheye = [fx, 0, cx, 0, fy, cy, 0, 0, 1], cam["distortion_model"] == "equidistant"
    return tuple(cam["resolution"]), matrix, cam["distortion_coeffs"], is_fisheye


READERS = [
    ("ros", "out.yaml", read_ros),
    ("opencv", "out.yaml", read_opencv),
    ("opencv", "out.XML", read_opencv),
    ("kalibr", "out.yaml", read_kalibr),
]


@pytest.mark.parametrize(("form", "name", "read"), READERS)
def test_a_binned_webcam_is_exported_in_its_full_frame(export, form, name, read):
    size, *intrinsics = read(export(true_maps.webcam(noise_deg=0.02), form, name))
    assert size == (640, 480) and not intrinsics[2]
    # No turn is forgiven here: the principal point has to be right. Kalibr has no k3.
    misses = angles_deg(opencv_rays(PIXELS, *intrinsics), TRUTH)
    assert misses.mean() < (0.15 if form == "kalibr" else 0.04)
    assert ray_error_deg(opencv_rays(PIXELS, *intrinsics), TRUTH) < (
        0.04 if form == "kalibr" else 0.03
    )


@pytest.mark.parametrize(("form", "name", "read"), READERS)
def test_a_fisheye_is_exported_as_one(export, form, name, read):
    lens = [[280.0, 0, 325], [0, 281, 236], [0, 0, 1]], [0.03, -0.01, 0.003, 0], True
    sensor = camera((80, 60), (640, 480))
    pixel_map = calibrated(opencv_rays(sensor.source_pixels(), *lens), (sensor,), noise_deg=0.03)
    _, *intrinsics = read(export(pixel_map, form, name))
    assert intrinsics[2]
    assert angles_deg(opencv_rays(PIXELS, *intrinsics), opencv_rays(PIXELS, *lens)).max() < 0.15


def unusable_maps():
    rays, sensor = lens_rays((48, 36)), (camera((48, 36)),)
    flat = rays.reshape(-1, 3)
    return [
        (true_maps.mapped(flat[:, :2], sensor), "mapped, not calibrated"),
        (calibrated(np.random.default_rng(0).permutation(flat), sensor), "no pinhole or fisheye"),
        (calibrated(rays[:, ::-1], sensor), "mirrored"),
        (calibrated(0 * flat + [0, 0, 1], sensor), "no pinhole or fisheye"),
        (calibrated(flat, (Camera("fibres", len(flat)),)), "list of signals"),
        (calibrated(flat, sensor, dead=np.s_[20:]), "only 20 pixels"),
    ]


@pytest.mark.parametrize(("pixel_map", "reason"), unusable_maps())
def test_intrinsics_are_refused_with_the_reason(export, capsys, pixel_map, reason):
    for form in ("ros", "opencv", "kalibr"):
        assert not export(pixel_map, form, status=2).exists()
        message = capsys.readouterr().err
        assert reason in message and message.count("\n") == 1


def test_an_export_never_overwrites_its_map(export):
    assert np.load(export(true_maps.simulated(), "remap", "map.npz", status=2))["format"] == 1


def test_a_rigs_rotations_reach_every_format(export, capsys):
    pixel_map, _, turns = true_maps.rig([(-50, 0, 0), (20, 5, 30), (140, -10, 0)], (48, 36))
    in_first = (turns[0].inv() * turns).as_matrix()
    assert pixel_map.camera_rotations == pytest.approx(in_first, abs=1e-4)

    chain = yaml.safe_load(export(pixel_map, "kalibr").read_text())
    first_to_last = np.array(chain["cam2"]["T_cn_cnm1"]) @ chain["cam1"]["T_cn_cnm1"]
    assert first_to_last[:3] == pytest.approx(np.c_[in_first[2].T, [0, 0, 0]], abs=1e-4)
    printed = capsys.readouterr().out
    assert "yaw 70, pitch 5, roll 30" in printed and "not estimated" in printed

    storage = cv2.FileStorage(str(export(pixel_map, "opencv")), cv2.FILE_STORAGE_READ)
    assert storage.getNode("rotation_in_rig_2").mat() == pytest.approx(in_first[2], abs=1e-4)
    info = yaml.safe_load(export(pixel_map, "ros").with_name("out_cam1.yaml").read_text())
    assert info["rotation_in_rig"]["data"] == pytest.approx(in_first[1].ravel(), abs=1e-4)


def test_an_unrelated_camera_is_named_and_the_other_can_still_be_exported(export, capsys):
    related = np.array([True, False])
    mounts = [(0, 0, 0), (90, 0, 0)]
    pixel_map = true_maps.rig(mounts, (48, 36), dead=np.s_[1728:], camera_related=related)[0]
    assert np.isnan(pixel_map.camera_rotations[1]).all()
    export(pixel_map, "kalibr", status=2)
    assert "cam1, cannot be related" in capsys.readouterr().err
    assert read_ros(export(pixel_map, "ros", "out.yaml", "--camera", "0"))[0] == (48, 36)
    export(pixel_map, "ros", "out.yaml", "--camera", "2", status=2)


@pytest.mark.skipif(not ROS_PARSER.exists(), reason="needs camera-calibration-parsers-tools")
def test_ros_itself_reads_the_file(export, tmp_path):
    written = export(true_maps.rig([(0, 0, 0), (30, 0, 0)])[0], "ros")
    subprocess.run([ROS_PARSER, written, tmp_path / "again.yml"], check=True)
    again = yaml.safe_load((tmp_path / "again.yml").read_text())["camera_matrix"]["data"]
    assert again == pytest.approx(read_ros(written)[1])


def test_remap_tables_are_opencvs_own_undistortion(export):
    tables = np.load(export(true_maps.webcam(), "remap", "out.npz"))
    matrix, distortion = WEBCAM[0], np.array(WEBCAM[1])
    expected = cv2.initUndistortRectifyMap(
        matrix, distortion, None, tables["new_camera_matrix"], (640, 480), cv2.CV_32FC1
    )
    for table, wanted in zip((tables["map_x"], tables["map_y"]), expected, strict=True):
        assert table.dtype == np.float32 and abs(table - wanted)[2:-2, 2:-2].max() < 0.05


@pytest.mark.parametrize("is_scrambled", [True, False])
def test_remap_tables_need_no_lens(export, is_scrambled):
    rays = lens_rays((96, 72))
    frame = Scene().photograph(rays, Rotation.identity())
    order = np.random.default_rng(0).permutation(96 * 72) if is_scrambled else np.arange(96 * 72)
    pixel_map = true_maps.mapped(whole_frame((96, 72), 1)[order], (camera((96, 72)),))
    tables = np.load(export(pixel_map, "remap", "out.npz"))
    given = frame.reshape(-1, 3)[order].reshape(frame.shape)
    restored = cv2.remap(given, tables["map_x"], tables["map_y"], cv2.INTER_LINEAR)
    assert cv2.absdiff(restored, frame).mean() < 1
    export(replace(pixel_map, state="learning"), "remap", "out.npz", status=2)


def test_csv_holds_full_frame_pixels_and_rays(export):
    pixel_map = true_maps.webcam((16, 12), dead=[1])
    path = export(pixel_map, "csv", "out.csv")
    table = np.genfromtxt(path, delimiter=",", names=True)
    assert (table["pixel_x"][17], table["pixel_y"][17]) == (59.5, 59.5)
    rays = np.c_[table["ray_x"], table["ray_y"], table["ray_z"]]
    np.testing.assert_allclose(rays, pixel_map.rays, atol=1e-6)
    np.testing.assert_allclose(read_layout(path)[0], pixel_map.positions, atol=1e-6)


def test_names_stay_text_in_a_spreadsheet(export):
    names = ("=1+1", 'a,"b"', "-x", "Cz")
    path = export(true_maps.mapped(np.eye(4), signal_names=names), "csv", "out.csv")
    with path.open(newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", 'a,"b"', "'-x", "Cz"]


def test_the_model_and_the_name_can_be_chosen(export, capsys):
    pixel_map, truth = true_maps.simulated(), lens_rays((96, 72))[::8, ::8].reshape(-1, 3)
    path = export(pixel_map, "ros", "out.yaml", "--model", "fisheye", "--name", "no: 1e3")
    _, *lens = read_ros(path)
    assert lens[2] and angles_deg(opencv_rays(whole_frame((96, 72)), *lens), truth).max() < 0.05
    assert yaml.safe_load(path.read_text())["camera_name"] == "no: 1e3"
    for form, option, reason in [
        ("ros", "--model=pinhole", "no pinhole lens fits"),
        ("csv", "--model=pinhole", "no lens model"),
        ("kalibr", "--name=left", "only the ros format"),
        ("ros", "--baseline=0.1", "no translations"),
    ]:
        export(true_maps.simulated(fov_deg=170, lens="fisheye"), form, "no", option, status=2)
        assert reason in capsys.readouterr().err


def test_colmap_counts_pixels_from_their_corner(export):
    line = export(true_maps.webcam(), "colmap", "cameras.txt").read_text().splitlines()[-1].split()
    assert line[:4] == ["1", "FULL_OPENCV", "640", "480"]
    expected = [520, 517, 314.5, 251.5, *WEBCAM[1], 0, 0, 0]
    assert np.array(line[4:], float) == pytest.approx(expected, abs=0.02)


def test_a_baseline_gives_metres(export, capsys):
    pair = replace(true_maps.stereo(position=(1, 0, 0)), metric=False)
    chain = yaml.safe_load(export(pair, "kalibr", "out.yaml", "--baseline", "0.06").read_text())
    assert np.linalg.norm(np.array(chain["cam1"]["T_cn_cnm1"])[:3, 3]) == pytest.approx(0.06)
    printed = capsys.readouterr().out
    assert (
        "metres: x 0.06, y 0, z 0" in printed and "+/- 0.50" in printed and "scale" not in printed
    )


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("camera", [-1, 2])
def test_a_camera_that_the_rig_lacks_is_refused_by_every_format(form, camera):
    pair = replace(true_maps.stereo(), camera_related=np.ones(2, bool))
    with pytest.raises(InputError, match=f"no camera {camera}"):
        export_files(pair, form, "out", camera)
