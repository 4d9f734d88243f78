"""Feed a real node 100,000 frames with faults injected, and watch its memory and its accuracy.

    python -m benchmarks soak [--frames N] [--size WxH] [--fps RATE]

Linux only: memory is read from /proc. Both results are ratios within the one run.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq

from jigsaw_node import Subscriber
from jigsaw_node.cli.options import size
from jigsaw_node.numerics.geometry import to_equidistant
from jigsaw_node.scoring import neighbours_percent, ray_error_deg
from jigsaw_node.simulate import Scene, lens_rays, trajectory
from jigsaw_node.wire.messages import pack

STAGES = 20
CRASH_AFTER_STAGE = 2  # Early, so that the memory of one process is followed for most of the run.
FAULT_FRAMES = 200
SILENCE_S = 3


class Soak:
    """A node in a process of its own, a camera that feeds it, and the things that go wrong."""

    def __init__(self, folder, cleanup, fps):
        self.folder, self.cleanup, self.period_s = folder, cleanup, 1 / fps
        self.endpoint = f"ipc://{folder}/node"
        self.context = cleanup.enter_context(zmq.Context())
        self.camera = self.socket(zmq.REQ)
        self.camera.rcvtimeo = 60_000
        self.camera.connect(f"ipc://{folder}/camera")
        self.subscriber = cleanup.enter_context(Subscriber(self.endpoint))
        self.due = 0.0

    def socket(self, kind):
        socket = self.cleanup.enter_context(self.context.socket(kind))
        socket.linger = 0
        return socket

    def start_node(self, frame):
        command = [sys.executable, "-m", "jigsaw_node", "run", f"rep+ipc://{self.folder}/camera"]
        options = ["--bind", self.endpoint, "--state-dir", self.folder, "--scramble", "1"]
        node = subprocess.Popen([*command, *options, "--json"], stdout=subprocess.DEVNULL)
        self.node = self.cleanup.enter_context(node)
        self.cleanup.callback(self.node.terminate)
        shifts = itertools.cycle((0, 1))
        with Subscriber(self.endpoint) as newcomer:  # Frames count once the kernels are loaded.
            before = newcomer.status(30)["frames"]
            while newcomer.status(30)["frames"] == before:
                self.send(np.roll(frame, next(shifts), axis=1))

    def send(self, frame):
        self.due = max(self.due + self.period_s, time.monotonic() - 0.1)
        time.sleep(max(self.due - time.monotonic(), 0))
        fields = {"dtype": frame.dtype.str, "shape": frame.shape, "data": frame.tobytes()}
        self.send_bytes(pack(fields))

    def send_bytes(self, data):
        self.camera.send(data)
        self.camera.recv()

    def memory_mb(self):
        lines = Path(f"/proc/{self.node.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024

    def unplugged(self, frame):
        time.sleep(SILENCE_S)

    def frozen(self, frame):
        for _ in range(FAULT_FRAMES):
            self.send(frame)

    def dark(self, frame):
        for seed in range(FAULT_FRAMES):
            self.send(np.random.default_rng(seed).poisson(2, frame.shape).astype(np.uint8))

    def garbage(self, frame):
        for seed in range(FAULT_FRAMES):
            self.send_bytes(np.random.default_rng(seed).bytes(1000))
        self.send(frame[::2])

    def deaf_subscribers(self, frame):
        for channel in ("", ".status", ".preview") * 4:
            socket = self.socket(zmq.SUB)
            socket.rcvhwm = 1
            socket.connect(self.endpoint + channel)
            socket.subscribe(b"")

    def killed(self, frame):
        self.node.kill()
        self.node.wait()
        self.start_node(frame)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--size", type=size, default=(128, 96))
    parser.add_argument("--fps", type=float, default=200)
    args = parser.parse_args()
    rays = lens_rays(args.size)
    truth = rays.reshape(-1, 3)
    frames = Scene(0).film(rays, trajectory(args.frames + 1))
    rows = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        soak = Soak(Path(folder), cleanup, args.fps)
        soak.start_node(next(frames))
        faults = [soak.unplugged, soak.frozen, soak.dark, soak.garbage, soak.deaf_subscribers]
        print("| Frames | Dropped | State | Epoch | MB | Neighbours, % | Rays, degrees | Then |")
        print("|---:|---:|---|---:|---:|---:|---:|---|")
        for stage, fault in zip(range(1, STAGES + 1), itertools.cycle(faults), strict=False):
            for frame in itertools.islice(frames, args.frames // STAGES):
                soak.send(frame)
            status, found = soak.subscriber.status(30), soak.subscriber.latest(30)
            error_deg = np.nan if found.rays is None else ray_error_deg(found.rays, truth)
            is_usable = found.state != "learning"
            near = neighbours_percent(found.positions, to_equidistant(truth)) if is_usable else 0
            rows.append((soak.memory_mb(), error_deg))
            fault = soak.killed if stage == CRASH_AFTER_STAGE else fault
            print(
                f"| {status['frames']} | {status['dropped']} | {found.state} | {found.epoch} |"
                f" {rows[-1][0]:.0f} | {near:.1f} | {error_deg:.3f} | {fault.__name__} |",
                flush=True,
            )
            fault(frame)
    _, second, _, last = np.mean(np.reshape(rows, (4, -1, 2)), axis=1)
    memory, error = last / second
    print(f"\nLast quarter over second quarter: memory {memory:.2f}, ray error {error:.2f}")


if __name__ == "__main__":
    main()
