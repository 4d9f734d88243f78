"""A rig's exports work as written, in OpenCV's hands and by ROS's and Kalibr's conventions."""

import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import true_maps
import yaml
from stereo_support import depths_through_opencv, opencv_file, photograph_wall, written

from jigsaw_node import InputError
from jigsaw_node.formats import read_calibration
from jigsaw_node.formats.export import export

POINTS = np.random.default_rng(0).uniform([-0.6, -0.4, 2], [0.6, 0.4, 5], (20, 3))


def test_depth_through_the_opencv_file_is_within_two_percent_at_three_metres():
    truth = true_maps.stereo((320, 240), position=(0.2, 0.005, -0.006))
    unscaled = replace(truth, camera_positions=truth.camera_positions * 5, metric=False)
    pixel_map = unscaled.with_baseline(np.linalg.norm(truth.camera_positions[1]))
    depths = depths_through_opencv(pixel_map, photograph_wall(truth, 3))
    assert len(depths) > 0.8 * 320 * 240 and np.quantile(abs(depths / 3 - 1), 0.9) < 0.02


def seen_by(pixel_map, index):
    lens = pixel_map.lens(index)
    return lens.project((POINTS - pixel_map.camera_positions[index]) @ lens.rotation)


@pytest.mark.parametrize("fisheye", [False, True])
@pytest.mark.parametrize("position", [(0.12, 0.003, -0.004), (-0.12, 0, 0), (0.01, 0.1, 0)])
def test_ros_files_put_points_where_their_projection_matrices_say(fisheye, position):
    pair = true_maps.stereo(position=position, fisheye=fisheye)
    infos = [yaml.safe_load(text) for text in export(pair, "ros", "out")[0].values()]
    keys = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
    matrices = [[np.reshape(i[k]["data"], (i[k]["rows"], -1)) for k in keys] for i in infos]
    points = np.c_[POINTS @ matrices[0][2].T, np.ones(len(POINTS))]
    undistort = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
    for index, (matrix, distortion, rotation, projection) in enumerate(matrices):
        pixels = seen_by(pair, index)[:, None]
        found = undistort(pixels, matrix, distortion, R=rotation, P=projection[:, :3].copy())
        expected = points @ projection.T
        assert found[:, 0] == pytest.approx(expected[:, :2] / expected[:, 2:], abs=0.01)
    assert np.count_nonzero(matrices[1][3][:, 3]) == 1


def test_opencv_can_rectify_the_pair_itself():
    file = opencv_file(true_maps.stereo())
    keys = "camera_matrix", "distortion_coefficients"
    lenses = [file[key + ending] for ending in ("", "_1") for key in keys]
    first, second, _, projection, *_ = cv2.stereoRectify(*lenses, (96, 72), file["R"], file["T"])
    assert first == pytest.approx(file["R1"]) and second == pytest.approx(file["R2"])
    assert projection[0, 3] / projection[0, 0] == pytest.approx(file["P2"][0, 3] / file["P2"][0, 0])


def test_the_rectified_view_and_tables_align_rows_and_leave_no_border():
    pair = true_maps.stereo()
    frames = [pair.rays[pair.rows(index)].reshape(72, 96, 3) for index in range(2)]
    left, right = np.hsplit(pair.apply(frames, "rectified"), 2)
    assert abs(left - right)[1:-1, 1:-1].max() < 1e-3 and min(
        left[..., 2].min(), right[..., 2].min()
    )
    tables = np.load(io.BytesIO(written(pair, "remap")))
    again = cv2.remap(frames[1], tables["rectified_map_x_1"], tables["rectified_map_y_1"], 1)
    assert again == pytest.approx(right) and tables["Q"] == pytest.approx(opencv_file(pair)["Q"])
    assert pair.apply(frames, "rectified", (100, 30)).shape == (30, 100, 3)


def test_kalibr_gets_the_chain_the_overlaps_and_the_imu():
    pair = true_maps.stereo()
    text = written(pair, "kalibr").decode()
    first, second = yaml.safe_load(text).values()
    in_second = np.c_[POINTS, np.ones(len(POINTS))] @ np.transpose(second["T_cn_cnm1"])
    assert pair.lens(1).project(in_second[:, :3]) == pytest.approx(seen_by(pair, 1))
    assert (first["cam_overlaps"], second["cam_overlaps"]) == ([1], [0])
    assert np.array(first["T_cam_imu"])[:3] == pytest.approx(np.c_[pair.imu_rotation, [0, 0, 0]])
    assert second["T_cam_imu"] == pytest.approx(np.array(second["T_cn_cnm1"]) @ first["T_cam_imu"])
    # An instant that the first camera stamps 0 is 0.004 to the second, and 0.01 to the IMU.
    assert (first["timeshift_cam_imu"], 0.004 + second["timeshift_cam_imu"]) == (0.01, 0.01)
    assert "IMU's translation was not estimated" in text and "+/- 0.70" in text


@pytest.mark.parametrize("form", ["ros", "opencv", "kalibr"])
def test_a_missing_scale_and_an_open_axis_are_said_and_read_back(tmp_path, form):
    sigmas = np.array([[0, 0, 0], [0.01, np.inf, 0.01]])
    pair = replace(true_maps.stereo(), metric=False, camera_position_sigmas=sigmas)
    files, summary = export(pair, form, "out.yaml")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for text in ("\n".join(summary), content.decode()):
        assert "no scale" in text and "y open" in text and "no rectification" in text
    again = read_calibration(tmp_path)
    assert not again.metric and np.isnan(again.known_positions()[1]).tolist() == [0, 1, 0]
    assert not {"T", "Q"} & opencv_file(pair).keys()
    with pytest.raises(InputError, match="open"):
        pair.with_baseline(0.1)


def test_opencvs_json_stays_json():
    content = export(true_maps.stereo(), "opencv", "out.json")[0]["out.json"]
    assert "+/- 0.50" in json.loads(content)["note_1"]


def test_cameras_that_are_no_pair_are_not_rectified():
    back_to_back = true_maps.stereo(position=(0, 0, -0.2), mount=(180, 0, 0))
    assert yaml.safe_load(written(back_to_back, "kalibr"))["cam0"]["cam_overlaps"] == []
    assert "T" in opencv_file(back_to_back) and "Q" not in opencv_file(back_to_back)
    for pixel_map, reason in [
        (back_to_back, "across their baseline"),
        (replace(back_to_back, camera_positions=None), "not estimated"),
        (true_maps.simulated(), "two cameras"),
    ]:
        with pytest.raises(InputError, match=reason):
            pixel_map.apply([np.zeros((72, 96))] * len(pixel_map.cameras), "rectified")


def test_two_cameras_of_one_file_get_different_names_in_ros():
    pair = true_maps.stereo()
    halves = tuple(replace(c, name=f"both.mp4 part {i}") for i, c in enumerate(pair.cameras))
    files = export(replace(pair, cameras=halves), "ros", "out")[0].values()
    assert [yaml.safe_load(text)["camera_name"] for text in files] == ["both", "both_cam1"]
