import os
import subprocess
import sys
import zipfile
from dataclasses import fields, replace

import numpy as np
import pytest
import true_maps

from jigsaw_node import InputError, PixelMap
from jigsaw_node.model import map_format
from jigsaw_node.numerics.geometry import pixel_grid


def full_map():
    pixel_map, _, _ = true_maps.rig([(0, 0, 0), (30, 0, 0)], (16, 12), dead=[3, 200], frames=70)
    return replace(
        pixel_map,
        epoch=2,
        doubt=np.linspace(0, 1, 384, dtype=np.float32),
        camera_related=np.array([True, True]),
        motor_ids=np.array([7, -3]),
        motor_positions=np.float32([[0, 0], [0.1, 0.2]]),
        signal_names=tuple(f"ü{index}" for index in range(384)),
    )


@pytest.mark.parametrize("pixel_map", [full_map(), true_maps.mapped(np.eye(5))])
def test_a_saved_map_comes_back_whole(tmp_path, pixel_map):
    pixel_map.save(tmp_path / "no suffix")
    loaded = PixelMap.load(tmp_path / "no suffix")
    for field in fields(PixelMap):
        np.testing.assert_equal(getattr(loaded, field.name), getattr(pixel_map, field.name))
    assert os.listdir(tmp_path) == ["no suffix"]


def test_plain_numpy_reads_the_file(tmp_path):
    full_map().save(tmp_path / "map.npz")
    with np.load(tmp_path / "map.npz") as file:
        assert (int(file["format"]), str(file["state"])) == (1, "calibrated")
        assert file["positions"].dtype == file["rays"].dtype == np.float32
        assert np.isnan(file["rays"][~file["valid"]]).all()
        assert file["camera_rotations"][1] @ [0, 0, 1] == pytest.approx([0.5, 0, 0.866], abs=1e-3)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    full_map().save(tmp_path / "map.npz")

    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        true_maps.mapped(np.eye(5)).save(tmp_path / "map.npz")
    assert PixelMap.load(tmp_path / "map.npz").frames == 70
    assert os.listdir(tmp_path) == ["map.npz"]


def test_saving_follows_a_link(tmp_path):
    (tmp_path / "link.npz").symlink_to(tmp_path / "real.npz")
    full_map().save(tmp_path / "link.npz")
    assert (tmp_path / "link.npz").is_symlink() and (tmp_path / "real.npz").is_file()


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("format", 99, "format 99"),
        ("state", "perfect", "`state`"),
        ("rays", np.ones((384, 3)), "unit"),
        ("positions", np.full((384, 2), np.inf), "finite"),
        ("error_deg", np.nan, "angle"),
        ("camera_signals", [192, 191], "add up"),
        ("working_sizes", [[16, 12], [-16, -12]], "fit"),
        ("motor_positions", np.zeros((2, 3)), "shape"),
    ],
)
def test_unsound_arrays_are_refused_by_name(key, value, complaint):
    with pytest.raises(InputError, match=complaint):
        PixelMap.from_arrays(full_map().to_arrays() | {key: value})


def test_no_value_under_any_key_raises_anything_else():
    arrays = full_map().to_arrays()
    del arrays["camera_rotations"]
    for key in arrays:
        for value in (None, {}, b"x", [[1], [1, 2]], 2**70, np.zeros((0, 2, 2)), 1j):
            with pytest.raises(InputError, match=key):
                PixelMap.from_arrays(arrays | {key: value})


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    path, rng = tmp_path / "map.npz", np.random.default_rng(0)
    (original := true_maps.mapped(np.eye(5))).save(path)
    whole, refused = path.read_bytes(), 0
    for trial in range(400):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 4 == 0 else whole)
        if damaged:
            damaged[rng.integers(len(damaged))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(PixelMap.load(path).positions, original.positions)
        except InputError:
            refused += 1
    assert refused > 250


def test_pickles_and_oversized_files_are_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "pickle.npz", format=np.array([print], object))
    with pytest.raises(InputError, match="plain arrays"):
        PixelMap.load(tmp_path / "pickle.npz")
    with zipfile.ZipFile(tmp_path / "large.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("valid.npy", bytes(3 << 20))
    monkeypatch.setattr(map_format, "MAX_ARCHIVE_BYTES", 2 << 20)
    with pytest.raises(InputError, match="limit of 2 MB"):
        PixelMap.load(tmp_path / "large.npz")


def test_command_for_finds_the_nearest_command():
    positions = pixel_grid((8, 6)).reshape(-1, 2)
    positions[9] = np.nan
    plain = true_maps.mapped(positions, (true_maps.camera((8, 6), (80, 60)),))
    motors = {"motor_ids": np.array([5, 9, 2]), "motor_positions": [[0, 0], [7, 0], [3, 5]]}
    pixel_map = replace(plain, **motors)
    assert [pixel_map.command_for(p) for p in [(0, 0), (79, 3), (30.5, 59), 6, 43]] == [
        5,
        9,
        2,
        9,
        2,
    ]
    for pixel in [(80, 0), (-1, 5), (np.nan, 0), 48, -1, 9]:
        with pytest.raises(InputError, match="pixel"):
            pixel_map.command_for(pixel)
    with pytest.raises(InputError, match="no motor"):
        plain.command_for(0)


def test_using_a_map_does_not_load_numba(tmp_path):
    true_maps.simulated().save(tmp_path / "map.npz")
    script = """
import sys, numpy, jigsaw_node
pixel_map = jigsaw_node.PixelMap.load("map.npz")
assert "scipy" not in sys.modules
pixel_map.apply(numpy.zeros((72, 96)))
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
