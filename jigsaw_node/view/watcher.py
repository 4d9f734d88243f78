"""What the page shows. Maps and previews are fetched only when a browser asks for them."""

import base64
import io
import os
import threading
import time
import zipfile
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from ..formats import FORMATS
from ..formats.export import export
from ..pixel_map import PixelMap
from ..wire.subscriber import Preview, Subscriber
from . import pictures

GONE_AFTER_S = 3.0  # Three missed status messages.
UNWATCHED_AFTER_S = 3.0  # Longer than a slow browser takes between two pictures.
PATIENCE_S = 1.5  # A living node says something every second.


class Watcher:
    """Safe to call from any thread. Silence from the node raises `TimeoutError`."""

    def __init__(self, endpoint: str, keys: str | os.PathLike[str] | None = None) -> None:
        self._node = Subscriber(endpoint, keys)
        self._keys = keys
        self._status: dict[str, Any] = {}
        self._heard_at = -np.inf
        self._previews: Subscriber | None = None
        self._preview: Preview | None = None
        self._watched_at = 0.0
        self._map_pictures: dict[str, Any] = {}
        self._receiving, self._previewing, self._drawing = (threading.Lock() for _ in range(3))
        self._closed = threading.Event()
        self._hear(0)  # Bad keys are refused now, not at the first visit.
        threading.Thread(target=self._listen, name="watcher", daemon=True).start()

    def status(self) -> dict[str, Any]:
        """The node's status, or None for it if the node is gone, and which map is the newest."""
        if self._receiving.acquire(blocking=False):
            try:
                with suppress(TimeoutError):
                    self._node.latest(0)
            finally:
                self._receiving.release()
        is_there = time.monotonic() - self._heard_at < GONE_AFTER_S
        status = self._status if is_there else None
        return {"endpoint": self._node.endpoint, "status": status, "map": self._map_name()}

    def frames(self) -> dict[str, Any]:
        """The newest input, as the engine gets it and as drawn through the newest map."""
        with self._previewing:
            self._previews = self._previews or Subscriber(self._node.endpoint, self._keys)
            try:
                self._preview = self._previews.preview(PATIENCE_S)
            except TimeoutError:
                if self._preview is None:
                    raise
            finally:
                self._watched_at = time.monotonic()
            preview = self._preview
        shown = {"input": _data_url(pictures.as_given(preview.seen), ".jpg")}
        # After a change of resolution, the frames and the map disagree for a moment.
        with self._drawing, suppress(TimeoutError, InputError):
            picture = pictures.through_map(self._latest(), preview.frames)
            shown["recovered"] = _data_url(picture, ".jpg")
        return shown

    def map(self) -> dict[str, Any]:
        """Pictures of the newest map, and what can be exported from it."""
        with self._drawing:
            name, pixel_map = self._map_name(), self._latest()
            if self._map_pictures.get("name") != name:
                self._map_pictures = {
                    "name": name,
                    "state": pixel_map.state,
                    "signals": len(pixel_map.valid),
                    "unplaced": int((~pixel_map.valid).sum()),
                    "are_images": all(camera.source_size for camera in pixel_map.cameras),
                    "grid": _data_url(pictures.coloured_grid(pixel_map), ".png"),
                    "doubt": _data_url(pictures.uncertainty(pixel_map), ".png"),
                }
            return self._map_pictures

    def download(self, form: str) -> tuple[str, bytes]:
        """The name and content of an export, or of the `map` itself. Several files are zipped."""
        pixel_map, content = self._latest(), io.BytesIO()
        if form == "map":
            arrays: dict[str, Any] = pixel_map.to_arrays()
            np.savez(content, **arrays)
            return "map.npz", content.getvalue()
        files, _ = export(pixel_map, form, form + FORMATS.get(form, ""))
        if len(files) == 1:
            return files.popitem()
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return f"{form}.zip", content.getvalue()

    def rest(self) -> None:
        """Call now and then: once nobody watches, the node is told to stop making previews."""
        if self._previewing.acquire(blocking=False):
            if self._previews and time.monotonic() - self._watched_at > UNWATCHED_AFTER_S:
                self._previews.close()
                self._previews = self._preview = None
            self._previewing.release()

    def close(self) -> None:
        self._closed.set()
        self._node.close()
        if previews := self._previews:
            previews.close()

    def _listen(self) -> None:
        while not self._closed.is_set():
            with suppress(InputError):  # Whatever sent that is no node.
                self._hear(PATIENCE_S)

    def _hear(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            self._status = self._node.status(timeout_s)
            self._heard_at = time.monotonic()

    def _latest(self) -> PixelMap:
        with self._receiving:
            return self._node.latest(PATIENCE_S)

    def _map_name(self) -> str | None:
        envelope = self._node.envelope
        return f"{envelope['run']}/{envelope['seq']}" if envelope else None


def _data_url(picture: np.ndarray, suffix: str) -> str:
    kind = "jpeg" if suffix == ".jpg" else "png"
    return f"data:image/{kind};base64,{base64.b64encode(cv2.imencode(suffix, picture)[1]).decode()}"
