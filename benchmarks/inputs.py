"""Small and other inputs, through Python and through the command. A part of the speed benchmark."""

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from operator import mul
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator, PixelMap
from jigsaw_node.demo.motor import FOV_DEG, STEPS_DEG
from jigsaw_node.simulate import Scene, lens_rays, record

from .harness import JIGSAW, Size, command_s, label, show, timed


@dataclass(frozen=True)
class Case:
    name: str
    recordings: list[np.ndarray]
    as_csv: bool = False
    commands: list[int] | None = None
    fovea: int | None = None

    def learn(self) -> PixelMap:
        calibrator = Calibrator(fovea=self.fovea)
        for index, frames in enumerate(zip(*self.recordings, strict=True)):
            calibrator.update(list(frames), self.commands[index] if self.commands else None)
        calibrator.finish()
        return calibrator.pixel_map()

    def save(self, folder: Path) -> Iterator[object]:
        """Write the files, and yield the arguments that replay them."""
        for index, frames in enumerate(self.recordings):
            path = folder / f"{index}.{'csv' if self.as_csv else 'npy'}"
            if self.as_csv:
                names = ",".join(f"s{column}" for column in range(frames.shape[1]))
                np.savetxt(path, frames, "%.2f", ",", header=names, comments="")
            else:
                np.save(path, frames)
            yield path
        if self.commands:
            np.savetxt(folder / "motor.csv", self.commands, "%d", header="command", comments="")
            yield from ("--motor", folder / "motor.csv", "--fovea", self.fovea)


def light_meters(size: Size, count: int) -> np.ndarray:
    """(count, signals) floats from a coarse array that is waved about."""
    return record(size, count, fov_deg=30).cameras[0].mean(-1, np.float32).reshape(count, -1)


def babbling(side: int, count: int) -> Case:
    moves = Rotation.from_euler("YX", list(itertools.product(STEPS_DEG, STEPS_DEG)), degrees=True)
    commands = np.random.default_rng(0).integers(len(moves), size=count).tolist()
    poses = Rotation.concatenate(list(itertools.accumulate((moves[c] for c in commands), mul)))
    frames = np.stack(list(Scene().film(lens_rays((side, side), FOV_DEG), poses)))
    name = f"{len(moves)} motor commands, {side}x{side}"
    return Case(name, [frames], commands=commands, fovea=side * side // 2)


def cases(quick: bool) -> Iterator[Case]:
    rows, size, count = (100, (24, 18), 100) if quick else (5000, (128, 96), 900)
    yield Case("30 signals, `.npy`", [light_meters((6, 5), rows)])
    yield Case("300 signals, CSV", [light_meters((20, 15), rows)], as_csv=True)
    rig = record(size, count, mounts=((-20, 0, 0), (20, 0, 0)))
    yield Case(f"A rig of two, {label(size)}", rig.cameras)
    yield babbling(25, 100) if quick else babbling(97, 1500)


def report(quick: bool) -> None:
    rows = []
    for case in cases(quick):
        found, python_s = timed(case.learn)
        with tempfile.TemporaryDirectory() as name:
            replay_s = command_s(
                *JIGSAW, "replay", *case.save(Path(name)), "--out", f"{name}/m.npz"
            )
        figures = f"{python_s:.2f}", f"{replay_s:.2f}", f"{replay_s / python_s:.1f}"
        rows.append([case.name, found.state, f"{found.frames:,}", *figures])
    show(
        "Other inputs. Python is warm and has its arrays; the command starts, reads and writes.",
        ["Input", "State", "Frames", "Python, s", "`jigsaw replay`, s", "Ratio"],
        rows,
        text=2,
    )
