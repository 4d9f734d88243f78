"""`jigsaw replay` on a video and on one ten times as long: its time, and its peak memory."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from jigsaw_node import PixelMap
from jigsaw_node.calibrator import warm_up

from .harness import JIGSAW, label, load, new_parser, open_films, show, to_and_fro

TIMES = 10


def write_video(path: Path, frames: np.ndarray, count: int) -> None:
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"mp4v"), 30, frames.shape[2:0:-1])
    for frame in itertools.islice(to_and_fro(frames), count):
        writer.write(frame)
    writer.release()


def replay(video: Path) -> tuple[str, np.ndarray]:
    """The state that it ends in; and its seconds, CPU seconds and peak megabytes."""
    out, start = video.with_suffix(".npz"), time.perf_counter()
    command = [*JIGSAW, "replay", video, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak_kb = 0  # The peak in `getrusage` would count this process's own, from before the fork.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak_kb = int(status.split()[0]) if status else peak_kb
            time.sleep(0.02)
    cpu_s = ended[2].ru_utime + ended[2].ru_stime
    return PixelMap.load(out).state, np.array([time.perf_counter() - start, cpu_s, peak_kb / 977])


def main(arguments: Sequence[str] = ()) -> None:
    args = new_parser(__doc__).parse_args(arguments)
    size, count = ((96, 72), 60) if args.quick else ((640, 480), 450)
    warm_up()
    with open_films(args.cache) as films, tempfile.TemporaryDirectory() as folder:
        frames, video, runs = load(films.path(size, count)), Path(folder, "video.mp4"), {}
        for length in (count, TIMES * count):
            write_video(video, frames, length)
            runs[length] = replay(video)
    rows = [
        [f"{length:,}", state, *map("{:.1f} ({:.2f}x)".format, costs, costs / runs[count][1])]
        for length, (state, costs) in runs.items()
    ]
    caption = f"A {label(size)} video, played to and fro."
    show(caption, ["Frames", "Ends", "Seconds", "CPU seconds", "Peak MB"], rows, text=2)


if __name__ == "__main__":
    main(sys.argv[1:])
