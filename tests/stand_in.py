"""An engine that a test can control, in place of `jigsaw_node.calibrator`.

Run as a script, this is the `jigsaw` command with that engine. Its positions are random, so two
maps agree only if one was resumed from the other.
A calibrated map is kept, and any frame verifies it.
"""

import os
import sys
import time
from dataclasses import replace

import numpy as np

from jigsaw_node.model.camera import Camera
from jigsaw_node.model.report import Report
from jigsaw_node.pixel_map import PixelMap

MAPPED_AFTER = 5
instances = []


def is_compiled():
    return True


def warm_up():
    pass


class Calibrator:
    def __init__(self, *, names, resume=None, epoch=0, dims=2, size=None, **options):
        self.names, self.dims, self.size, self.options = names, dims, size, options
        self.map, self.epoch = resume, resume.epoch if resume else epoch
        self.revision = 0
        self.updates, self.stamps, self.imu = [], [], []
        self.is_finished, self.verified_at = False, None
        instances.append(self)

    def update(self, frames, command=None, stamp=None):
        if self.map is None:
            cameras = tuple(map(Camera.for_frame, self.names, frames, [self.size] * len(frames)))
            count = sum(camera.signals for camera in cameras)
            positions = np.random.default_rng().random((count, self.dims), np.float32)
            seen = 0
        else:
            cameras, positions, seen = self.map.cameras, self.map.positions, self.map.frames
        for camera, frame in zip(cameras, frames, strict=True):
            if frame is not None:
                camera.to_signals(frame)
        self.stamps.append(stamp)
        self.updates.append((frames, command))
        state = "mapped" if seen + 1 >= MAPPED_AFTER else "learning"
        valid = np.ones(len(positions), bool)
        if self.map is not None and self.map.state == "calibrated":
            self.map = replace(self.map, frames=seen + 1)
            self.verified_at = stamp[0]
        else:
            self.map = PixelMap(state, valid, positions, cameras, seen + 1, self.epoch)
        self.revision += 1
        if len(self.updates) == int(os.environ.get("STAND_IN_HANGS_AT", 0)):
            time.sleep(600)

    def update_imu(self, seconds, gyro, accel=None):
        self.imu.append((seconds, gyro, accel, len(self.updates)))

    def corners(self):
        return [np.float32([[1, 2]]) for _ in self.names]

    def finish(self):
        self.is_finished = True

    def pixel_map(self):
        return self.map

    def report(self):
        if self.map is None:
            return Report()
        return Report(
            self.map.state, "keep going", self.map.frames, moving=True, verified_at=self.verified_at
        )

    def as_seen(self, frames):
        if self.options.get("scramble") is None:
            return list(frames)
        return [frame[::-1] for frame in frames]

    def close(self):
        pass


if __name__ == "__main__":
    from jigsaw_node.cli import main
    from jigsaw_node.node import store

    store.INTERVAL_S = store.URGENT_INTERVAL_S = 0.02
    sys.modules["jigsaw_node.calibrator"] = sys.modules[__name__]
    sys.exit(main())
