"""The map on disk, so that a restart carries on where the node left off."""

import errno
import itertools
import logging
import math
import os
import re
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import filelock
import platformdirs

from ..errors import InputError
from ..model.map_format import STATES
from ..sources.address import digest, identity, kind_of, stream_name
from .checkpoint import Checkpoint

log = logging.getLogger(__name__)

INTERVAL_S = 20.0  # Leaves time for a slow write within the 30 s that are promised.
URGENT_INTERVAL_S = 1.0  # After a change of state or epoch.
MAX_KEPT = 8  # Maps of earlier epochs.

# Newest first. One is missing or unfinished only for a moment, so a crash always leaves a map.
_INCOMING, _CURRENT, _PREVIOUS = "incoming.npz", "map.npz", "previous.npz"


class CheckpointStore:
    """One folder for one source or rig, written on a thread so that a slow disk stalls nothing.

    Args:
        sources: As the user wrote them.
        state_dir: A folder for this node alone. By default the user's, which all nodes share.
        topics: Those that are read, if the sources are bags.

    Attributes:
        problem: Why the map is not being saved, if it is not.
    """

    def __init__(
        self, sources: Sequence[str], state_dir: Path | None = None, topics: Sequence[str] = ()
    ) -> None:
        self._digest = digest("\n".join([*map(identity, sources), *topics]))[:12]
        first = sources[0]
        name = stream_name(first) if kind_of(first) == "stream" else Path(identity(first)).name
        label = re.sub(r"[^A-Za-z0-9]+", "-", name)[:32].strip("-")
        root = state_dir or platformdirs.user_state_path("jigsaw", appauthor=False)
        self.folder = root / f"{label or 'source'}-{self._digest}"
        self.problem: str | None = None
        self._changed = threading.Condition()
        self._latest: Checkpoint | None = None
        self._saved: Checkpoint | None = None
        self._standby: Sequence[Checkpoint] = []
        self._saved_standby: Sequence[Checkpoint] | None = None
        self._to_keep: dict[str, Checkpoint] = {}
        self._is_closing = False
        self._writer = threading.Thread(target=self._write_on, name="checkpoints", daemon=True)
        self._folders = [state_dir, self.folder] if state_dir else [self.folder]
        self._locks: ExitStack | None = None
        try:
            self._claim()
        except filelock.Timeout as error:
            busy = Path(error.lock_file).parent
            raise InputError(f"another node is using {busy}: give each a --state-dir") from None
        except OSError as error:
            if state_dir and error.errno != errno.ENOSPC:
                raise InputError(f"cannot keep state in {state_dir}: {error.strerror}") from error
            self._complain(error)
        self._writer.start()

    def load(self) -> list[Checkpoint]:
        """The newest sound checkpoint, if there is one, and then those on standby.

        Any that cannot be read is renamed.
        """
        newest = map(self._read, (self.folder / name for name in (_INCOMING, _CURRENT, _PREVIOUS)))
        self._latest = self._saved = next(filter(None, newest), None)
        standby = map(self._read, sorted(self.folder.glob("standby-*.npz")))
        return list(filter(None, [self._latest, *standby]))

    def unused_epoch(self) -> int:
        """An epoch above that of every map here."""
        latest = self._latest.pixel_map.epoch if self._latest else -1
        return max([latest, *map(_epoch_of, self._kept())]) + 1

    def offer(self, checkpoint: Checkpoint, standby: Sequence[Checkpoint] = ()) -> None:
        """Save these soon. A usable map is kept if this one is worse, or of a new epoch."""
        with self._changed:
            before, self._latest, self._standby = self._latest, checkpoint, standby
            if before is not None and before.pixel_map.state != "learning":
                old, new = before.pixel_map, checkpoint.pixel_map
                if STATES.index(new.state) < STATES.index(old.state) or new.epoch != old.epoch:
                    self._to_keep[f"epoch-{old.epoch}-{old.state}.npz"] = before
                    for name in _surplus(self._to_keep):
                        del self._to_keep[name]
            self._changed.notify()

    def close(self, timeout_s: float | None = None) -> None:
        """Save what is unsaved, and let go of the folder."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._writer.join(timeout_s)
        if self._writer.is_alive():
            log.warning("the disk is too slow to save now; the last checkpoint stands")
        elif self._locks is not None:
            self._locks.close()

    def _claim(self) -> None:
        """Make and lock the folders, and sweep up after a crash."""
        with ExitStack() as locks:
            for folder in self._folders:
                if folder == self.folder and not folder.exists():
                    self._adopt_relabelled()
                folder.mkdir(parents=True, exist_ok=True)
                lock = filelock.FileLock(folder / "lock", timeout=0, thread_local=False)
                locks.enter_context(lock)
            for leftover in self.folder.glob(".partial-*"):
                leftover.unlink()
            self._locks = locks.pop_all()

    def _adopt_relabelled(self) -> None:
        """Version 0.1 labelled a stream's folder by its URL's path, which may hold a secret."""
        if (old := next(self.folder.parent.glob(f"*-{self._digest}"), None)) is not None:
            with filelock.FileLock(old / "lock", timeout=0):
                pass
            old.rename(self.folder)

    def _kept(self) -> list[str]:
        names = (path.name for path in self.folder.glob("epoch-*"))
        return [name for name in names if re.fullmatch(r"epoch-[0-9]+-[a-z]+\.npz", name)]

    def _read(self, path: Path) -> Checkpoint | None:
        try:
            return Checkpoint.load(path) if os.path.isfile(path) else None
        except InputError as error:
            log.warning("%s; %s", error, self._set_aside(path))
            return None

    def _set_aside(self, path: Path) -> str:
        names = (path.with_name(f"unreadable-{number}.npz") for number in itertools.count(1))
        try:
            return f"set aside as {path.rename(next(n for n in names if not n.exists())).name}"
        except OSError as error:
            return f"it cannot be set aside: {error.strerror}"

    def _write_on(self) -> None:
        tried_at = -math.inf
        while True:
            with self._changed:
                while not self._is_closing:
                    wait_s = tried_at + self._interval_s() - time.monotonic()
                    if self._latest is not self._saved and wait_s <= 0:
                        break
                    self._changed.wait(None if self._latest is self._saved else wait_s)
                latest, standby, is_last = self._latest, self._standby, self._is_closing
                to_keep, self._to_keep = self._to_keep, {}
            tried_at = time.monotonic()
            try:
                if latest is not None and latest is not self._saved:
                    self._write(latest, standby, to_keep)
            except OSError as error:
                self._complain(error)
                with self._changed:
                    self._to_keep = to_keep | self._to_keep
            if is_last:
                return

    def _interval_s(self) -> float:
        new, old = (each and each.pixel_map for each in (self._latest, self._saved))
        is_news = new and old and (new.state, new.epoch) != (old.state, old.epoch)
        return URGENT_INTERVAL_S if is_news and not self.problem else INTERVAL_S

    def _write(
        self, latest: Checkpoint, standby: Sequence[Checkpoint], to_keep: dict[str, Checkpoint]
    ) -> None:
        if self._locks is None:
            self._claim()
        for name, old in to_keep.items():
            old.save(self.folder / name)
            log.info("the earlier map is kept as %s", self.folder / name)
        for name in _surplus(self._kept()):
            (self.folder / name).unlink()
        if standby is not self._saved_standby:
            paths = [self.folder / f"standby-{number}.npz" for number in range(len(standby))]
            for checkpoint, path in zip(standby, paths, strict=True):
                checkpoint.save(path)
            for path in set(self.folder.glob("standby-*.npz")) - set(paths):
                path.unlink()
            self._saved_standby = standby
        latest.save(self.folder / _INCOMING)
        if (self.folder / _CURRENT).exists():
            (self.folder / _CURRENT).replace(self.folder / _PREVIOUS)
        (self.folder / _INCOMING).replace(self.folder / _CURRENT)
        self._saved, self.problem = latest, None

    def _complain(self, error: OSError) -> None:
        problem = f"cannot save checkpoints in {self.folder}: {error.strerror or error}"
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem


def _epoch_of(name: str) -> int:
    return int(name.split("-")[1])


def _surplus(names: Iterable[str]) -> list[str]:
    """The kept maps that are over the limit: the oldest, but never the newest calibrated one."""
    newest_first = sorted(names, key=_epoch_of, reverse=True)
    calibrated = [name for name in newest_first if "calibrated" in name]
    return list(dict.fromkeys(calibrated[:1] + newest_first))[MAX_KEPT:]
