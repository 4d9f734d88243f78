import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.simulate import Movement, record
from jigsaw_node.simulate.optics import BARREL_K1, BARREL_K2
from jigsaw_node.simulate.scene import ROOM_M

SMALL = (48, 36)
PAIR = ((0, 0, 0), (0, 0, 0))


def alike(first, second):
    """Whether pictures differ by no more than the sensor's noise."""
    return np.abs(first.astype(int) - second).mean() < 2.5


def tracks(first, second):
    first, second = (cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in (first, second))
    corners = cv2.goodFeaturesToTrack(first, 200, 0.02, first.shape[1] / 30)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, None, winSize=(11, 11))
    return corners[found > 0], moved[found > 0]


@pytest.mark.parametrize("size", [(128, 96), (640, 480)])
@pytest.mark.parametrize("motion", ["walk", "drive", "slide", "circle"])
def test_tracks_obey_the_true_epipolar_geometry(motion, size):
    footage, movement = record(size, 3, motion=motion, start=100), Movement(motion)
    times = np.array([100, 102])
    rays = [
        pose.apply(np.c_[(p - footage.intrinsics[0, 2:]) / footage.intrinsics[0, 0], [1] * len(p)])
        for pose, p in zip(movement.rotations(times), tracks(*footage.cameras[0][::2]), strict=True)
    ]
    normals = np.cross(np.diff(movement.positions(times), axis=0), rays[0])
    residuals = (normals * rays[1]).sum(1) / np.linalg.norm(normals, axis=1)
    assert (abs(residuals) * footage.intrinsics[0, 0] < 0.3).sum() > 50


def test_a_wheeled_robot_goes_where_it_points_all_the_way_round():
    movement, times = Movement("drive"), np.arange(840)
    yaw, pitch, roll = movement.rotations(times).as_euler("YXZ", degrees=True).T
    assert np.ptp(np.unwrap(yaw, period=360)) > 680
    assert [pitch.std(), roll.std()] == pytest.approx([2, 2], rel=0.15)
    steps = np.gradient(movement.positions(times), axis=0)
    forward = movement.rotations(times).inv().apply(steps)[:, 2]
    assert (forward > 0.98 * np.linalg.norm(steps, axis=1)).all()


def test_the_gyroscope_integrates_to_the_rotation():
    gyro = record((8, 6), 30, motion="walk", tremor=1, start=50).gyro
    assert np.diff(gyro[:, 0]) == pytest.approx(1 / 200)
    pose, last = Movement("walk", tremor=1).rotations(30 * gyro[[0, -1], 0])
    for rate in (gyro[1:, 1:] + gyro[:-1, 1:]) / 2:
        pose = pose * Rotation.from_rotvec(rate / 200)
    assert np.degrees((pose.inv() * last).magnitude()) < 0.02
    assert np.abs(gyro - record((8, 6), 30, motion="walk", start=50).gyro).max() > 0.05


def test_dropped_frames_take_their_stamps_with_them():
    whole, gappy = (record(SMALL, 20, dropped=share) for share in (0, 0.25))
    assert len(gappy.stamps) == 15
    assert np.array_equal(gappy.cameras[0], whole.cameras[0][np.isin(whole.stamps, gappy.stamps)])


def test_a_delayed_camera_shows_an_earlier_instant():
    prompt, late = record(SMALL, 6, mounts=PAIR, motion="walk", delays_s=(0, 2 / 30)).cameras
    assert alike(late[2:], prompt[:-2]) and not alike(late, prompt)
    assert alike(record(SMALL, 2, motion="walk", start=4).cameras[0], prompt[4:])


def test_an_offset_gives_the_disparity_of_the_far_wall():
    footage = record((320, 240), 1, 0, 50, mounts=PAIR, motion="still", offsets=np.eye(2, 3) * 0.1)
    first, second = tracks(*(camera[0] for camera in footage.cameras))
    disparity = footage.intrinsics[0, 0] * 0.1 / ROOM_M[2]
    assert np.median(second - first, 0) == pytest.approx([disparity, -disparity], abs=0.1)


def test_a_zoomed_barrel_lens_is_what_opencv_takes_it_for():
    footage = record(SMALL, 4, lens="barrel", motion="still", zoom=[1, 1, 1.2, 1.2])
    fx, fy, cx, cy = footage.intrinsics[0]
    matrix, none = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.zeros(3)
    distortion = np.array([BARREL_K1, BARREL_K2, 0, 0])
    pixels = cv2.projectPoints(footage.rays, none, none, matrix, distortion)[0]
    assert np.abs(pixels.ravel() - pixel_grid(SMALL).ravel()).max() < 1e-3 and cx > 24.5
    frames = footage.cameras[0]
    assert alike(frames[0], frames[1]) and not alike(frames[1], frames[2])
