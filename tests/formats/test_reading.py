"""Files are written here as the other tools write them, and their rays are checked."""

import struct

import cv2
import numpy as np
import pytest
import true_maps
import yaml
from scipy.spatial.transform import Rotation
from true_maps import opencv_rays

from jigsaw_node import InputError
from jigsaw_node.formats import from_camera_info, is_foreign_calibration, read_calibration
from jigsaw_node.formats.export import export
from jigsaw_node.numerics.geometry import angles_deg

MATRIX = np.array([[80.0, 0, 46.5], [0, 79, 37.25], [0, 0, 1]])
RADTAN = [-0.2, 0.05, 0.002, 1e-05]
PIXELS = true_maps.whole_frame((96, 72), 1)
ROTATION = Rotation.from_euler("YXZ", [3, -2, 1], degrees=True).as_matrix()

ROS = """image_width: 96
image_height: 72
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [80.   , 0.   , 46.5,
          0.   , 79.  , 37.25,
          0.   , 0.   , 1.   ]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0.05, 0.002, 1e-05, 0]}
"""
ECHO = """header: {frame_id: camera}
height: 72
width: 96
distortion_model: "plumb_bob"
D: [-0.2, 0.05, 0.002, 1e-05, 0.0]
K: [80.0, 0.0, 46.5, 0.0, 79.0, 37.25, 0.0, 0.0, 1.0]
R: [0, 0, 0, 0, 0, 0, 0, 0, 0]
P: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
---
header: {}
"""
EUROC = """sensor_type: camera
resolution: [96, 72]
camera_model: pinhole
intrinsics: [80, 79, 46.5, 37.25] #fu, fv, cu, cv
distortion_model: radial-tangential
distortion_coefficients: [-0.2, 0.05, 0.002, 1e-05]
"""
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [80, 79, 46.5, 37.25]
  distortion_model: radtan
  distortion_coeffs: [-0.2, 0.05, 0.002, 1.0e-05]
  resolution: [96, 72]
"""
OPENCV_4 = """%YAML:1.0
---
cameraResolution: [ 96, 72 ]
cameraMatrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 80., 0., 4.65e+01, 0., 79., 3.725e+01, 0., 0., 1. ]
dist_coeffs: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -0.2, 0.05, 0.002, 1.e-05, 0. ]
"""
COLMAP = "# Number of cameras: 1\n1 OPENCV 96 72 80 79 47 37.75 -0.2 0.05 0.002 1e-05\n"
FILES = {
    "ros.yaml": ROS,
    "echo.yaml": ECHO,
    "sensor.yaml": EUROC,
    "headed.yaml": "%YAML:1.0\n" + EUROC,
    "camchain.yaml": KALIBR,
    "opencv.yml": OPENCV_4,
    "cameras.txt": COLMAP,
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="file.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_calibration(tmp_path / name)

    return write_and_read


def storage(suffix, **fields):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in {"image_width": 96, "image_height": 72, **fields}.items():
        file.write(key, np.array(value, float) if np.ndim(value) else value)
    return file.releaseAndGetString()


def assert_is_the_lens(pixel_map):
    assert pixel_map.lens().intrinsics == pytest.approx([80, 79, 46.5, 37.25])
    assert angles_deg(pixel_map.rays[:6912], opencv_rays(PIXELS, MATRIX, RADTAN)).max() < 0.01


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("from_windows", [False, True])
def test_every_tools_file_gives_the_same_lens(read, tmp_path, name, from_windows):
    text = f"\ufeff# Größe\n{FILES[name]}".replace("\n", "\r\n") if from_windows else FILES[name]
    assert_is_the_lens(read(text, name))
    assert is_foreign_calibration(tmp_path / name)


def test_colmaps_binary_file(read):
    content = struct.pack("<QIiQQ8d", 1, 7, 4, 96, 72, 80, 79, 47, 37.75, *RADTAN)
    assert_is_the_lens(read(content, "cameras.bin"))
    with pytest.raises(InputError, match="not a whole"):
        read(content[:-1], "cameras.bin")


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
def test_a_stereo_pair_as_opencv_writes_it(read, suffix):
    terms = [[*RADTAN, 0]]
    text = storage(
        suffix, M1=MATRIX, D1=terms, M2=MATRIX, D2=terms, R=ROTATION, T=[[-0.1], [0], [0]]
    )
    pair = read(text, "stereo" + suffix)
    assert_is_the_lens(pair)
    assert pair.camera_rotations[1] == pytest.approx(ROTATION.T)
    assert pair.metric and pair.camera_positions[1] == pytest.approx(ROTATION.T @ [0.1, 0, 0])


def test_four_coefficients_with_no_model_are_not_guessed_at_in_silence(read, caplog):
    assert_is_the_lens(read(storage(".yaml", K=MATRIX, D=[RADTAN])))
    assert "model: fisheye" in caplog.text
    assert read(storage(".yaml", K=MATRIX, D=[RADTAN], fisheye_model=1)).lens().model == "fisheye"


def test_the_rational_model(read):
    terms = np.array([0.5, -2.6, 0.0007, -0.0002, 1.5, 0.38, -2.4, 1.45])
    rays = read(storage(".yaml", camera_matrix=MATRIX, distCoeffs=[terms])).rays.astype(float)
    seen = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), MATRIX, terms)[0][:, 0]
    # The map's axes are those of the nearest lens that it can store, which shifts them a little.
    assert abs(seen - PIXELS).max() < 0.2 and np.ptp(seen - PIXELS, axis=0).max() < 0.1


def project_wide(model, intrinsics, rays):
    """The projections as their papers give them."""
    (*own, fx, fy, cx, cy), across, z = intrinsics, np.hypot(*rays[:, :2].T), rays[:, 2]
    if model == "omni":
        depth = z + own[0]
    elif model == "eucm":
        depth = own[0] * np.sqrt(own[1] * across**2 + z**2) + (1 - own[0]) * z
    else:
        depth = own[1] * np.hypot(across, own[0] + z) + (1 - own[1]) * (own[0] + z)
    return rays[:, :2] / depth[:, None] * [fx, fy] + [cx, cy]


@pytest.mark.parametrize(
    ("model", "own"), [("ds", [-0.2, 0.59, 24]), ("eucm", [0.62, 1.05, 30]), ("omni", [1.2, 60])]
)
def test_kalibrs_wide_models(read, model, own):
    intrinsics = [*own, own[-1], 47, 36]
    camera = {"camera_model": model, "intrinsics": intrinsics, "distortion_model": "none"}
    found = read(yaml.safe_dump({"cam0": camera | {"resolution": [96, 72]}}))
    assert found.rays[found.valid, 2].min() < 0 and found.lens().model == "fisheye"
    seen = project_wide(model, intrinsics, found.rays[found.valid].astype(float))
    assert abs(seen - PIXELS[found.valid]).max() < 0.1


def test_the_fov_model(read):
    rays = read("1 FOV 96 72 60 60 48 36 0.9", "cameras.txt").rays
    radii = np.arctan(2 * np.tan(np.arccos(rays[:, 2])) * np.tan(0.45)) / 0.9
    assert 60 * radii == pytest.approx(np.hypot(*(PIXELS - [47.5, 35.5]).T), abs=0.01)


def test_a_lens_beyond_180_degrees_goes_to_kalibr_as_a_model_that_reaches_there():
    inside = true_maps.simulated((72, 72), 200, "fisheye").rays[:, 2] > np.cos(np.radians(100))
    pixel_map = true_maps.simulated((72, 72), 200, "fisheye", dead=~inside)
    camera = yaml.safe_load(export(pixel_map, "kalibr", "out")[0]["out"])["cam0"]
    assert camera["camera_model"] in ("ds", "eucm") and camera["distortion_coeffs"] == []
    seen = project_wide(camera["camera_model"], camera["intrinsics"], pixel_map.rays[inside])
    assert seen == pytest.approx(true_maps.whole_frame((72, 72), 1)[inside], abs=0.05)


def test_a_folder_is_a_rig(tmp_path):
    body = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    for index, (rotation, place) in enumerate([(body, [1, 2, 3]), (body @ ROTATION, [1, 2.1, 3])]):
        pose = np.r_[np.c_[rotation, place], [[0, 0, 0, 1]]].ravel().tolist()
        (tmp_path / f"cam{index}").mkdir()
        (tmp_path / f"cam{index}/sensor.yaml").write_text(f"{EUROC}T_BS: {{data: {pose}}}")
    rig = read_calibration(tmp_path)
    assert rig.camera_rotations[1] == pytest.approx(ROTATION)
    assert rig.camera_positions[1] == pytest.approx([0.1, 0, 0])


def test_cameras_may_be_related_through_their_imu_alone(read):
    pair = true_maps.stereo()
    chain = yaml.safe_load(export(pair, "kalibr", "out")[0]["out"])
    del chain["cam1"]["T_cn_cnm1"]
    chain["cam1"]["T_imu_cam"] = np.linalg.inv(chain["cam1"].pop("T_cam_imu")).tolist()
    again = read(yaml.safe_dump(chain))
    assert again.camera_rotations == pytest.approx(pair.camera_rotations, abs=1e-6)
    assert again.camera_positions == pytest.approx(pair.camera_positions, abs=1e-6)


def test_camera_info_messages():
    info = {"width": 96, "height": 72, "distortion_model": "plumb_bob", "d": RADTAN}
    info |= {"k": MATRIX.ravel(), "r": np.eye(3).ravel(), "p": MATRIX @ np.eye(3, 4)}
    assert_is_the_lens(from_camera_info(info))
    assert from_camera_info([info, info]).camera_related.tolist() == [True, False]
    pair = from_camera_info([info, info | {"r": ROTATION, "p": np.c_[MATRIX, [-8, 0, 0]]}])
    assert pair.camera_rotations[1] == pytest.approx(ROTATION)
    assert pair.camera_positions[1] == pytest.approx([0.1, 0, 0])

    roi = {"x_offset": 8, "y_offset": 4, "width": 80, "height": 60}
    lens = from_camera_info(info | {"binning_x": 2, "binning_y": 2, "roi": roi}).lens()
    assert lens.size == (40, 30) and lens.intrinsics == pytest.approx([40, 39.5, 19, 16.375])
    with pytest.raises(InputError, match="has not been calibrated"):
        from_camera_info(info | {"k": np.zeros(9)})


@pytest.mark.parametrize("fisheye", [False, True])
@pytest.mark.parametrize(
    ("form", "name"),
    [("ros", "out.yaml"), ("kalibr", "out.yaml"), ("colmap", "cameras.txt")]
    + [("opencv", f"out.{suffix}") for suffix in ("yaml", "xml", "json")],
)
def test_every_export_reads_back_the_same(tmp_path, form, name, fisheye):
    pair = true_maps.stereo(fisheye=fisheye)
    for file, content in export(pair, form, name)[0].items():
        (tmp_path / file).write_bytes(content)
    again = read_calibration(tmp_path if form == "ros" else tmp_path / name)
    assert again.lens_models == pair.lens_models
    keys = ["lens_intrinsics", "lens_distortions"]
    keys += ["rays", "camera_positions", "metric"] * (form != "colmap")
    keys += ["imu_rotation", "imu_delay_s", "camera_delays_s"] * (form == "kalibr")
    for key in keys:
        np.testing.assert_allclose(getattr(again, key), getattr(pair, key), atol=1e-4, err_msg=key)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not a map"),
        ("- 1\n- 2", "not a map"),
        ("a: [1,", "line 1"),
        ("<a><b></a>", "OpenCV cannot read"),
        ("%YAML:1.0\na: [1,\n}", "OpenCV cannot read"),
        ("\0\0\0 ftyp", "UTF-8"),
        (ROS.replace("image_width: 96\n", ""), "`image_width` is missing"),
        (ROS.replace("96", "96.5"), "not the size"),
        (ROS.replace("plumb_bob", "mei"), "'mei' is not supported"),
        (ROS.replace("46.5", "46,5"), "10 numbers"),
        (ROS.replace("80.", ".nan"), "not finite"),
        (ROS.replace("80.", "-80"), "focal length"),
        (ROS.replace("80.   , 0.", "80, 3."), "skew"),
        (ROS.replace("-0.2", "-900"), "no ray for most"),
        (KALIBR.replace("46.5", "cx"), "cam0: `intrinsics` does not hold numbers"),
        (KALIBR + "  T_cam_imu: " + str(np.ones((4, 4)).tolist()), "rotation"),
        (OPENCV_4.replace("cameraResolution", "board"), "image_width"),
        (COLMAP.replace("OPENCV", "PINHOLE"), "line 2: `PINHOLE` has 8 numbers"),
        (COLMAP.replace("OPENCV", "THIN_PRISM_FISHEYE"), "not supported"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(read, text, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        read(text)
    assert "file.yaml" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize("name", FILES)
def test_no_damage_raises_anything_else(read, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        at = rng.integers(len(FILES[name]))
        try:
            read(FILES[name][:at] + rng.choice(list("[]{}:-#9e,!\n")) + FILES[name][at + 3 :])
        except InputError:
            refused += 1
    assert refused > 10
