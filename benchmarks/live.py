"""A real `jigsaw run`, fed over ZeroMQ at 30 frames a second: its load, its losses, its start."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zmq
from llvmlite.binding import get_host_cpu_features
from scipy.interpolate import make_interp_spline

from jigsaw_node import Subscriber
from jigsaw_node.calibrator import warm_up
from jigsaw_node.simulate import record
from jigsaw_node.simulate.footage import GYRO_HZ
from jigsaw_node.simulate.movement import MotionKind
from jigsaw_node.view.terminal import COMPILING
from jigsaw_node.wire.messages import pack

from .harness import (
    JIGSAW,
    Films,
    Size,
    best_s,
    command_s,
    label,
    load,
    new_parser,
    open_films,
    show,
    to_and_fro,
)

FPS = 30
PATIENCE_S = 300
MASKED = ("avx512", "avxvnni")
FILM_BYTES = 1 << 30  # A longer film is cut, and played to and fro all the same.


class Case(NamedTuple):
    size: Size
    options: tuple[str, ...] = ()
    is_masked: bool = False  # Whether numba is kept from VNNI and AVX-512, as on most processors.
    is_stereo: bool = False  # A pair with an IMU.


CASES = {
    "vga": Case((640, 480)),
    "1080p": Case((1920, 1080)),
    "stereo-imu": Case((752, 480), is_stereo=True),
    "vga-masked": Case((640, 480), is_masked=True),
    "scrambled": Case((640, 480), ("--scramble", "1")),
    "scrambled-masked": Case((640, 480), ("--scramble", "1"), True),
}
PARTS = (*CASES, "start")


class Plan(NamedTuple):
    size: Size | None = None  # In place of each case's own.
    film_frames: int = 450
    learning_s: float = 90  # At most.
    settled_s: float = 30  # From the first frame. Until then, solves go on improving the map.
    moving_s: float = 30  # Long enough for several blocks to be judged.
    still_s: float = 5


QUICK = Plan((96, 72), 60, 2, 3, 1, 1)


class Instant(NamedTuple):
    """Each camera's frame, and (n, 4) samples of a gyroscope: seconds before it, and rates."""

    frames: Sequence[np.ndarray]
    gyro: np.ndarray = np.empty((0, 4))


def alone(frames: np.ndarray) -> Iterator[Instant]:
    return (Instant([frame]) for frame in to_and_fro(frames))


def stereo(size: Size, count: int, motion: MotionKind) -> Iterator[Instant]:
    """Forwards, and then backwards with the rates reversed. So the shutters cannot roll."""
    rig = {"mounts": [(0, 0, 0), (2, -1, 1)], "offsets": [(0, 0, 0), (0.1, 0, 0)]}
    footage = record(size, count, motion=motion, **rig)
    rates = make_interp_spline(footage.gyro[:, 0], footage.gyro[:, 1:])
    before_s = np.linspace(1 / FPS, 0, GYRO_HZ // FPS + 1)[1:]
    order = [*((t, 1) for t in range(1, count)), *((t, -1) for t in range(count - 2, -1, -1))]
    return itertools.cycle(
        Instant(
            [frames[t] for frames in footage.cameras],
            np.c_[before_s, way * rates(footage.stamps[t] - way * before_s)],
        )
        for t, way in order
    )


def masked_environment() -> dict[str, str]:
    features = get_host_cpu_features().items()
    kept = ("-+"[on and not name.startswith(MASKED)] + name for name, on in features)
    return {"NUMBA_CPU_FEATURES": ",".join(kept)}


def compile_kernels(film: Path, options: Sequence[str], environment: dict[str, str]) -> None:
    """By a replay, since some kernels are compiled only when they are first needed."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*JIGSAW, "replay", film, "--out", f"{folder}/map.npz", *options]
        subprocess.run(command, stdout=subprocess.DEVNULL, env=os.environ | environment, check=True)


class Node(ExitStack):
    """The node's process, a camera that never waits for it, and a subscriber to its status."""

    def start(
        self, frames: Iterator[Instant], *options: str, is_cold: bool = False, **environment: str
    ) -> None:
        """Return once a status counts a frame, which is after the kernels are ready."""
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.endpoint, context = f"ipc://{self.folder}/node", self.enter_context(zmq.Context())
        sources = [f"ipc://{self.folder}/camera{k}" for k in range(len(next(frames).frames))]
        self.cameras = [self.enter_context(context.socket(zmq.PUB)) for _ in sources]
        for camera, source in zip(self.cameras, sources, strict=True):
            camera.linger, camera.sndhwm = 0, GYRO_HZ
            camera.bind(source)
        self.stamp = time.time()
        self.subscriber = self.enter_context(Subscriber(self.endpoint))
        places = "--bind", self.endpoint, "--state-dir", self.folder / "state"
        cache = {"NUMBA_CACHE_DIR": str(self.folder / "numba")} if is_cold else {}
        start = time.perf_counter()
        command = [*JIGSAW, "run", *sources, *places, "--json", *options]
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env=os.environ | environment | cache
        )
        self.process = self.enter_context(process)
        self.callback(process.terminate)
        self.status = self.subscriber.status(30)
        self.first_status_s, self.said_compiling = time.perf_counter() - start, False
        while not self.listen()["frames"]:
            self.said_compiling |= COMPILING in self.status["advice"]
            self.send(next(frames))
            time.sleep(1 / FPS)
            if time.perf_counter() - start > PATIENCE_S:
                raise TimeoutError("the node took no frames")
        self.ready_s = time.perf_counter() - start

    def send(self, instant: Instant) -> None:
        """The stamps are even, as a camera's are, whatever keeps this process waiting."""
        self.stamp += 1 / FPS
        for before_s, *rates in instant.gyro.tolist():
            self.cameras[0].send(pack({"stamp": self.stamp - before_s, "gyro": rates}))
        for camera, frame in zip(self.cameras, instant.frames, strict=True):
            fields = {"dtype": frame.dtype.str, "shape": frame.shape, "data": frame.tobytes()}
            camera.send(pack(fields | {"stamp": self.stamp}))

    def listen(self) -> dict:
        if self.process.poll() is not None:
            raise RuntimeError(f"the node ended with status {self.process.returncode}")
        with suppress(TimeoutError):
            self.status = self.subscriber.status(0)
        return self.status

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        """The most resident memory so far, with the code's."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6

    def play(self, frames: Iterator[Instant], seconds: float, until: str = "") -> list[str]:
        """Send for so long, or until that state. The cells of a row."""
        before, cpu_s, start, sent = self.status, self.cpu_s(), time.perf_counter(), 0
        while sent < max(seconds * FPS, 1) and self.listen()["state"] != until:
            self.send(next(frames))
            sent += 1
            time.sleep(max(start + sent / FPS - time.perf_counter(), 0))
        seconds = time.perf_counter() - start
        share = (self.cpu_s() - cpu_s) / seconds
        self.wait_for(before["frames"] + before["dropped"] + sent)
        dropped = self.status["dropped"] - before["dropped"]
        counts = (f"{count:,}" for count in (sent, dropped, self.status["frames"]))
        return [
            self.status["state"],
            f"{sent / seconds:.1f}",
            *counts,
            f"{share:.2f}",
            f"{self.peak_mb():.0f}",
        ]

    def wait_for(self, frames: float = np.inf) -> None:
        """Until the status accounts for so many frames, or has stopped counting."""
        counts: list[int] = []
        while len(counts) < 3 or counts[-1] != counts[-3]:
            self.status = self.subscriber.status(30)
            counts.append(self.status["frames"] + self.status["dropped"])
            if counts[-1] >= frames:
                return


def stages(
    node: Node, played: Iterator[Instant], still: Iterator[Instant], plan: Plan
) -> Iterator[list[str]]:
    node.wait_for()
    start = time.perf_counter()
    yield ["learning", *node.play(played, plan.learning_s, until="calibrated")]
    if (left_s := start + plan.settled_s - time.perf_counter()) > 1:
        yield ["refining", *node.play(played, left_s)]
    yield ["moving", *node.play(played, plan.moving_s)]
    yield ["still", *node.play(still, plan.still_s)]


def against(work: str, seconds: float, yardstick: str, its_s: float) -> list[str]:
    return [work, yardstick, f"{seconds:.3f}", f"{seconds / its_s:.1f}"]


def starts(bare: tuple[str, float]) -> Iterator[list[str]]:
    for is_cold, name in ((False, "Warm start"), (True, "First run")):
        with Node() as node:
            node.start(alone(record((64, 48), FPS).cameras[0]), is_cold=is_cold)
        said = "says" if node.said_compiling else "does not say"
        ready = f"{name} to a status that counts frames" + f" ({said} that it compiles)" * is_cold
        yield against(f"{name} to first status", node.first_status_s, *bare)
        yield against(ready, node.ready_s, *bare)


def main(arguments: Sequence[str] = ()) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, help="of each stage once calibrated, at most")
    args = parser.parse_args(arguments)
    plan = QUICK if args.quick else Plan()
    if args.seconds:
        stints = ("settled_s", "moving_s", "still_s")
        plan = plan._replace(**{name: min(args.seconds, getattr(plan, name)) for name in stints})
    warm_up()
    bare_s = best_s(lambda: command_s(sys.executable, "-c", "import numpy, zmq"))
    bare = "Python importing NumPy and pyzmq", bare_s
    loads, waits = [], list(starts(bare)) if "start" in args.only else []
    with open_films(args.cache) as films:
        for name in (name for name in args.only if name in CASES):
            rows, more = measure(films, name, plan, bare)
            loads += rows
            waits += more * (CASES[name] == Case(CASES[name].size))
    has_any = any(on and name.startswith(MASKED) for name, on in get_host_cpu_features().items())
    lacking = "" if has_any else ", which this processor lacks anyway"
    show(
        "`jigsaw run` on colour frames. Learning lasts until a status says `calibrated`. Masked"
        f" keeps numba from VNNI and AVX-512{lacking}. The sender shares the machine, and its work"
        " is not counted. A still camera keeps its noise.",
        [
            *("Case", "Size", "Stage", "Ends", "Sent a second", "Sent", "Dropped"),
            *("Frames so far", "Cores", "Peak MB so far"),
        ],
        loads,
        text=4,
    )
    show("Starting, fetching and saving.", ["Work", "Against", "Seconds", "Ratio"], waits, text=2)


def measure(
    films: Films, name: str, plan: Plan, bare: tuple[str, float]
) -> tuple[list[list[str]], list[list[str]]]:
    """One node's rows for the table of loads, and for that of waits."""
    case = CASES[name]
    size, environment = plan.size or case.size, masked_environment() if case.is_masked else {}
    count = min(plan.film_frames, FILM_BYTES // (3 * size[0] * size[1]))
    if case.is_stereo:
        moving, still = stereo(size, count, "wave"), stereo(size, FPS, "still")
    else:
        moving, still = (alone(load(films.path(size, *x))) for x in ((count,), (FPS, "still")))
    compile_kernels(
        films.path(plan.size or (200, 150), plan.film_frames), case.options, environment
    )
    with Node() as node:
        node.start(moving, *case.options, **environment)
        loads = [[name, label(size), *row] for row in stages(node, moving, still, plan)]
        path = node.folder / "map.npz"
        get_s = command_s(*JIGSAW, "get", "--connect", node.endpoint, "--out", path)
        found = node.subscriber.latest(30)
        save_s, arrays = best_s(lambda: found.save(path)), found.to_arrays()
        plain_s = best_s(lambda: np.savez(path, **arrays))
    return loads, [
        against(f"`jigsaw get`, {label(size)}", get_s, *bare),
        against(f"Saving a checkpoint, {label(size)}", save_s, "`numpy.savez`, no fsync", plain_s),
    ]


if __name__ == "__main__":
    main(sys.argv[1:])
