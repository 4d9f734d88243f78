"""The map on disk, so that a restart carries on where the node left off."""

import errno
import hashlib
import itertools
import logging
import math
import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import filelock
import platformdirs

from ..errors import InputError
from ..model.map_format import STATES
from ..pixel_map import PixelMap

log = logging.getLogger(__name__)

INTERVAL_S = 20.0  # Leaves time for a slow write within the 30 s that are promised.
URGENT_INTERVAL_S = 1.0  # After a change of state or epoch.

# Newest first. One is missing or unfinished only for a moment, so a crash always leaves a map.
_INCOMING, _CURRENT, _PREVIOUS = "incoming.npz", "map.npz", "previous.npz"


class Checkpoints:
    """One folder for one source or rig, written on a thread so that a slow disk stalls nothing.

    Args:
        identities: What tells these sources from any others. Free of secrets.
        state_dir: A folder for this node alone. By default the user's, which all nodes share.

    Attributes:
        problem: Why the map is not being saved, if it is not.
    """

    def __init__(self, identities: Sequence[str], state_dir: Path | None = None) -> None:
        digest = hashlib.sha256("\n".join(identities).encode(errors="replace")).hexdigest()[:12]
        label = re.sub(r"[^A-Za-z0-9]+", "-", Path(identities[0]).name)[:32].strip("-")
        root = state_dir or platformdirs.user_state_path("jigsaw", appauthor=False)
        self.folder = root / f"{label or 'source'}-{digest}"
        self.problem: str | None = None
        self._changed = threading.Condition()
        self._latest: PixelMap | None = None
        self._saved: PixelMap | None = None
        self._to_keep: dict[str, PixelMap] = {}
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

    def load(self) -> PixelMap | None:
        """The newest sound checkpoint. Any that cannot be read is renamed, never deleted."""
        for name in (_INCOMING, _CURRENT, _PREVIOUS):
            path = self.folder / name
            if not os.path.isfile(path):
                continue
            try:
                self._latest = self._saved = PixelMap.load(path)
            except InputError as error:
                log.warning("%s; %s", error, self._set_aside(path))
            else:
                return self._latest
        return None

    def unused_epoch(self) -> int:
        """An epoch above that of every map here."""
        kept = (re.match(r"epoch-([0-9]+)-", path.name) for path in self.folder.glob("epoch-*"))
        epochs = [int(match[1]) for match in kept if match]
        return max([*epochs, self._latest.epoch if self._latest else -1]) + 1

    def offer(self, pixel_map: PixelMap) -> None:
        """Save this soon. A usable map is kept for good if this one is worse, or of a new epoch."""
        with self._changed:
            old, self._latest = self._latest, pixel_map
            if old is not None and old.state != "learning":
                is_worse = STATES.index(pixel_map.state) < STATES.index(old.state)
                if is_worse or pixel_map.epoch != old.epoch:
                    self._to_keep[f"epoch-{old.epoch}-{old.state}.npz"] = old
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
                folder.mkdir(parents=True, exist_ok=True)
                lock = filelock.FileLock(folder / "lock", timeout=0, thread_local=False)
                locks.enter_context(lock)
            for leftover in self.folder.glob(".partial-*"):
                leftover.unlink()
            self._locks = locks.pop_all()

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
                latest, is_last = self._latest, self._is_closing
                to_keep, self._to_keep = self._to_keep, {}
            tried_at = time.monotonic()
            try:
                if latest is not None and latest is not self._saved:
                    self._write(latest, to_keep)
            except OSError as error:
                self._complain(error)
                with self._changed:
                    self._to_keep = to_keep | self._to_keep
            if is_last:
                return

    def _interval_s(self) -> float:
        new, old = self._latest, self._saved
        is_news = new and old and (new.state, new.epoch) != (old.state, old.epoch)
        return URGENT_INTERVAL_S if is_news and not self.problem else INTERVAL_S

    def _write(self, latest: PixelMap, to_keep: dict[str, PixelMap]) -> None:
        if self._locks is None:
            self._claim()
        for name, old in to_keep.items():
            old.save(self.folder / name)
            log.info("the earlier map is kept as %s", self.folder / name)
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
