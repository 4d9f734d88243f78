import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import true_maps
from view_support import skin, stereo, uncalibrated, unrelated_pair, webcam

from jigsaw_node import InputError
from jigsaw_node.simulate import lens_rays
from jigsaw_node.view.downloads import download, offers

MAPS = {
    "webcam": webcam,
    "stereo": stereo,
    "unrelated": unrelated_pair,
    "mapped": uncalibrated,
    "learning": lambda: uncalibrated("learning"),
    "skin": skin,
    "a line": lambda: true_maps.mapped(np.arange(12)[:, None], (true_maps.camera((6, 2)),)),
    "no lens": lambda: true_maps.calibrated(
        np.random.default_rng(0).permutation(lens_rays((32, 24)).reshape(-1, 3)),
        (true_maps.camera((32, 24)),),
    ),
}


@pytest.mark.parametrize("kind", MAPS)
def test_a_button_is_enabled_exactly_when_its_download_works(kind):
    pixel_map = MAPS[kind]()
    for camera in (None, *range(len(pixel_map.cameras))):
        for offer in offers(pixel_map, camera):
            if offer["refusal"]:
                with pytest.raises(InputError):
                    download(pixel_map, offer["path"])
            else:
                assert download(pixel_map, offer["path"])[1]


def test_files_are_named_after_their_cameras():
    name, content = download(stereo(), "ros")
    assert name == "left-right-ros.zip" and len(zipfile.ZipFile(io.BytesIO(content)).filelist) == 2
    assert download(stereo(), "colmap/1")[0] == "right-colmap.txt"
    awkward = replace(stereo().cameras[0], name='/dev/a"b\r\nX: é.mp4')
    twins = replace(stereo(), cameras=(awkward, awkward))
    assert download(twins, "map")[0] == "a_b_X-map.npz"
    assert download(twins, "ros/1")[0] == "a_b_X_cam1-ros.yaml"
