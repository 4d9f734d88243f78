"""Choosing a mode and naming a device, against imitations of V4L2 and of sysfs."""

import os
import sys
import time

import cv2
import numpy as np
import pytest

from jigsaw_node.sources import devices
from jigsaw_node.sources.webcam import Webcam

YUYV, MJPG = (cv2.VideoWriter.fourcc(*name) for name in ("YUYV", "MJPG"))
VGA, HD = (640, 480), (1280, 720)


class Driver:
    """Gives the nearest mode of its present format. A frame holds that format."""

    def __init__(self, modes):
        self.modes, self.asked = modes, {cv2.CAP_PROP_FOURCC: YUYV, cv2.CAP_PROP_FRAME_WIDTH: 640}

    def set(self, name, value):
        if name != cv2.CAP_PROP_FOURCC or value in self.modes:
            self.asked[name] = value

    def get(self, name):
        rates = self.modes[self.asked[cv2.CAP_PROP_FOURCC]]
        size = min(rates, key=lambda size: abs(size[0] - self.asked[cv2.CAP_PROP_FRAME_WIDTH]))
        facts = {
            cv2.CAP_PROP_FRAME_WIDTH: size[0],
            cv2.CAP_PROP_FRAME_HEIGHT: size[1],
            cv2.CAP_PROP_FPS: rates[size],
            cv2.CAP_PROP_POS_MSEC: 1000 * time.monotonic() - 300,
        }
        return (self.asked | facts)[name]

    def read(self):
        return True, np.full(int(self.get(cv2.CAP_PROP_FRAME_WIDTH)), self.get(cv2.CAP_PROP_FOURCC))

    def release(self):
        pass


@pytest.mark.parametrize(
    ("modes", "width", "fourcc"),
    [
        ({YUYV: {VGA: 30}, MJPG: {VGA: 30, HD: 30}}, 1280, MJPG),
        ({YUYV: {VGA: 30, HD: 10}, MJPG: {HD: 30}}, 1280, MJPG),
        ({YUYV: {VGA: 30, HD: 30}, MJPG: {HD: 30}}, 1280, YUYV),
        ({YUYV: {VGA: 30, HD: 10}, MJPG: {VGA: 30}}, 1280, YUYV),
        ({YUYV: {VGA: 30}}, 640, YUYV),
    ],
)
def test_the_size_comes_first_then_the_rate_then_raw_frames(monkeypatch, modes, width, fourcc):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: Driver(modes))
    monkeypatch.setattr(cv2, "setNumThreads", lambda _: None)
    frame, stamp = next(Webcam("0", HD).frames())
    assert (len(frame), frame[0]) == (width, fourcc)
    assert 0.29 < time.time() - stamp < 1  # The driver's stamp, not the time of reading.


@pytest.mark.skipif(sys.platform != "linux", reason="sysfs")
def test_a_device_is_known_by_its_usb_numbers_or_else_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "CHARACTER_DEVICES", tmp_path)
    assert devices.identify(os.devnull) is None and devices.identify("/dev/no-camera") is None
    for folder in ("1:3", "usb/interface"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "1:3/name").write_text("imx219\n")
    assert devices.identify(os.devnull) == "imx219"
    (tmp_path / "1:3/device").symlink_to(tmp_path / "usb/interface")
    for name, text in {"idVendor": "046d", "idProduct": "0825", "serial": "A1"}.items():
        (tmp_path / "usb" / name).write_text(f"{text}\n")
    assert devices.identify(os.devnull) == "046d:0825:A1"
