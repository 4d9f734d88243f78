"""Which reader each input needs. A reader is imported only when it is used."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .address import kind_of, redact
from .recording import IMAGE_SUFFIXES, Recording

if TYPE_CHECKING:
    from .bags import Bag
    from .feed import Source
    from .imu import ImuRecording

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]

_BAG_OPENINGS = {b"#ROSBAG": ".bag", b"\x89MCAP": ".mcap", b"SQLite format": ".db3"}


@dataclass(frozen=True)
class Recordings:
    """What was recorded together: one recording a camera, on one clock, and perhaps an IMU."""

    cameras: list[Recording]
    imu: "ImuRecording | None" = None


def open_recordings(
    locations: Sequence[Location], topics: Sequence[str] = (), imu: Path | None = None
) -> Recordings:
    """Open a rig's inputs, and check their beginnings.

    Args:
        locations: Each is one camera, but a bag or an EuRoC folder may hold several.
        topics: The image topics to read: all from the one bag, or one from each of several.
        imu: A CSV, or a topic of the first bag. By default an EuRoC folder's own.
    """
    from .moments import on_one_clock

    paths = [_existing(location) for location in locations]
    bags = _bags(paths, topics)
    cameras: list[Recording] = []
    for index, path in enumerate(paths):
        if index in bags:
            bag, chosen = bags[index]
            cameras += map(bag.recording, chosen)
        elif folders := _euroc_cameras(path):
            cameras += [replace(_open_file(each), name=each.parent.name) for each in folders]
            if (own := folders[0].parents[1] / "imu0" / "data.csv").is_file():
                imu = imu or own
        else:
            cameras.append(_open_file(path))
    samples = _open_imu(imu, next((bag for bag, _ in bags.values()), None))
    if samples is not None:
        samples.check_overlap(cameras[0])
        if cameras[0].start_s is None:
            log.warning(
                "%s has no times: the IMU is matched to %g frames a second, from 0",
                cameras[0].name,
                cameras[0].fps,
            )
        cameras = [each.starting_at(0.0) if each.start_s is None else each for each in cameras]
    return Recordings(on_one_clock(cameras), samples)


def open_recording(location: Location, topic: str | None = None) -> Recording:
    """Open one camera's video, images, array, table or bag, and check its beginning."""
    first, *others = open_recordings([location], [topic] if topic else []).cameras
    if others:
        raise InputError(f"{os.fspath(location)} holds several cameras: name one's folder")
    return first


def read_camera_infos(
    locations: Sequence[Location], topics: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """Each camera's camera_info from the bags that `open_recordings` reads, as in ROS's YAML."""
    paths = [_existing(location) for location in locations]
    bags = _bags(paths, topics)
    for index, path in enumerate(paths):
        if index not in bags:
            raise InputError(f"{path} is not a bag, so it holds no calibration of its own")
    return [bag.camera_info(topic) for bag, chosen in bags.values() for topic in chosen]


def open_source(
    text: str, capture_size: tuple[int, int] | None = None, fps: float | None = None
) -> "Source":
    """A live source. It is not touched yet, and need not be there."""
    kind = kind_of(text)
    if kind == "zeromq":
        from .zeromq import ZeroMQSource

        return ZeroMQSource(text)
    if kind == "pipe":
        from .pipe import Pipe

        return Pipe(fps)
    from .capture import Capture

    return Capture(text, capture_size)


def _existing(location: Location) -> Path:
    text = os.fspath(location)
    path, kind = Path(text), kind_of(text)
    if kind == "pipe":
        return path
    if kind != "recording" and not path.is_file():
        raise InputError(f"{redact(text)} is a live source, not a recording: use `jigsaw run`")
    if not text or not path.exists():
        raise InputError(f"{text}: no such file or folder")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    return path


def _open_file(path: Path) -> Recording:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        from .images import open_images

        return open_images(path)
    if suffix in (".npy", ".npz"):
        from .arrays import open_array

        return open_array(path)
    if suffix in (".csv", ".tsv"):
        from .arrays import open_signal_table

        return open_signal_table(path)
    from .video import open_standard_input, open_video

    return open_standard_input() if kind_of(str(path)) == "pipe" else open_video(path)


def _euroc_cameras(path: Path) -> list[Path]:
    """The folders of images in `mav0`, in the folder that holds it, or in one of its cameras'."""
    if re.fullmatch(r"cam[0-9]", path.name) and (path / "data").is_dir():
        return [path / "data"]
    root = path / "mav0" if (path / "mav0").is_dir() else path
    return sorted(root.glob("cam[0-9]/data"))


def _bags(paths: list[Path], topics: Sequence[str]) -> dict[int, tuple["Bag", list[str]]]:
    """The bags among `paths`, by index, each with the image topics to read from it."""
    indices = [index for index, path in enumerate(paths) if _is_bag(path)]
    if topics and not indices:
        raise InputError("--topic is for bags, and no input is one")
    if not indices:
        return {}
    if topics and len(indices) not in (1, len(topics)):
        raise InputError(f"give --topic once for each of the {len(indices)} bags")
    from .bags import Bag

    bags = {}
    for count, index in enumerate(indices):
        bag = Bag(paths[index])
        wanted = topics if len(indices) == 1 else topics[count : count + 1]
        bags[index] = bag, bag.image_topics(wanted)
    return bags


def _is_bag(path: Path) -> bool:
    """By its content too, since FFmpeg would read a bag's JPEGs as one video."""
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(
            {".db3", ".mcap"} & set(file.suffixes) for file in path.iterdir()
        )
    if path.suffix in _BAG_OPENINGS.values():
        return True
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(16)
        for magic, suffix in _BAG_OPENINGS.items():
            if opening.startswith(magic):
                raise InputError(f"{path} is a bag: rename it to end in {suffix}")
    return False


def _open_imu(imu: Path | None, bag: "Bag | None") -> "ImuRecording | None":
    if bag is not None and (imu is None or not imu.is_file()):
        if imu is not None:
            return bag.imu(imu.as_posix())
        if found := bag.imu_topics():
            log.info("to calibrate the bag's IMU too, add --imu %s", " or ".join(found))
    if imu is None:
        return None
    from .imu import read_imu

    return read_imu(imu)
