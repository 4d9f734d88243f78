import numpy as np
import pytest
from node_support import image, write_video

from jigsaw_node import InputError
from jigsaw_node.sources import open_recordings


@pytest.fixture
def read(tmp_path):
    """The samples of a CSV that goes with a second of video."""
    clip = write_video(tmp_path / "clip.mkv", [image(0)] * 12)

    def read(header, rows):
        np.savetxt(tmp_path / "imu.csv", rows, "%.6f", ",", header=header, comments="")
        return list(open_recordings([clip], imu=tmp_path / "imu.csv").imu)

    return read


ROWS = np.c_[np.arange(100) / 100, np.tile([0.1, 0.2, 0.3], (100, 1))]
HEADER = "time,gyro_x,gyro_y,gyro_z"


def test_columns_in_any_order_and_rows_sorted_without_repeats_or_gaps(read):
    rows = np.r_[ROWS[::-1], ROWS[:5], [[0.505, np.nan, 0, 0]]] * [1000, 1, 1, 1]
    samples = read("Gyro Z,gyro.y,gyro_x (rad/s),Time [ms]", rows[:, ::-1])
    assert np.allclose([sample.stamp for sample in samples], ROWS[:, 0])
    assert {sample[1:] for sample in samples} == {((0.1, 0.2, 0.3), None)}


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        (HEADER, ROWS * [1, 57.3, 57.3, 57.3], "degrees a second"),
        ("time,gyro_x (deg/s),gyro_y,gyro_z", ROWS, "degrees a second"),
        (HEADER, np.add(ROWS, [1.7e9, 0, 0, 0]), "does not overlap"),
        (HEADER, np.add(ROWS, [-5, 0, 0, 0]), "does not overlap"),
        (HEADER, ROWS * [1000, 1, 1, 1], "not in seconds"),
        (HEADER, ROWS * [0, 1, 1, 1], "different times"),
        ("t,x,y,z", ROWS, "needs columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_plainly_wrong_is_refused_by_its_cause(read, header, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(header, rows)
