"""Follow a node for the page. Nothing outlives the run of the node that sent it."""

import base64
import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cv2

from ..errors import InputError
from ..pixel_map import PixelMap
from ..wire.subscriber import FRESH_S, Preview, Subscriber
from . import downloads, facts, pictures
from .panels import Panel, Panels, is_ordered
from .thinned_log import ThinnedLog

SILENCE_S = 3.0  # After this a node is gone, or a browser has left.


@dataclass
class _Run:
    """What is known of one process. `errors` are (frames, degrees)."""

    name: str
    status: dict[str, Any]
    heard_at: float = -math.inf
    errors: ThinnedLog[tuple[int, float]] = field(default_factory=ThinnedLog)
    panels: Panels | None = None


@dataclass
class _Previews:
    run: _Run
    node: Subscriber
    watched_at: float = 0.0


class Watcher:
    """Safe to call from any thread. Asking for what no living node has raises `TimeoutError`."""

    def __init__(self, endpoint: str, keys: str | os.PathLike[str] | None = None) -> None:
        self._node, self._keys = Subscriber(endpoint, keys), keys
        self._run: _Run | None = None
        self._previews: _Previews | None = None
        self._receiving, self._previewing, self._drawing = (threading.Lock() for _ in range(3))
        self._closed = threading.Event()
        self._hear(0)  # Bad keys are refused now, not at the first visit.
        threading.Thread(target=self._listen, name="watcher", daemon=True).start()

    def status(self) -> dict[str, Any]:
        """All of the page's text, and the names of the `run` and the `map` that it is about."""
        shown = {"endpoint": self._node.endpoint}
        try:
            run = self._living()
        except TimeoutError as error:
            return shown | {
                "state": "gone",
                "label": "no node",
                "advice": f"{error}; this page carries on as soon as one runs",
                "offers": downloads.no_offers(str(error)),
            }
        status, pixel_map, name = run.status, None, None
        offers = downloads.no_offers("the node has no map yet")
        with suppress(TimeoutError):
            pixel_map, seq = self._map_of(run, 0)
            offers, name = downloads.offers(pixel_map), f"{seq}/{is_ordered(pixel_map, status)}"
        cameras = facts.cameras(status, pixel_map)
        if pixel_map is not None and len(cameras) == len(pixel_map.cameras) > 1:
            for index, camera in enumerate(cameras):
                camera["offers"] = downloads.offers(pixel_map, index)
        return {
            **shown,
            **facts.headline(status),
            "run": run.name,
            "map": name,
            "facts": facts.overall(status, pixel_map, time.time()),
            "cameras": cameras,
            "errors": run.errors.entries,
            "offers": offers,
        }

    def frames(self) -> dict[str, Any]:
        """The newest input, as the engine gets it and as the newest map puts it right."""
        run = self._living()
        preview = self._preview_of(run)
        with self._drawing:
            try:
                panels = self._panels_of(run, 0).of_frames(preview)
            except TimeoutError:
                panels = [Panel("Input", pictures.as_given(preview.seen))]
        return {"run": run.name, "panels": [_encoded(panel, "jpeg") for panel in panels]}

    def map(self) -> dict[str, Any]:
        """Pictures of the newest map."""
        run = self._living()
        with self._drawing:
            panels = self._panels_of(run, FRESH_S).of_map
        return {"run": run.name, "panels": [_encoded(panel, "png") for panel in panels]}

    def download(self, path: str) -> tuple[str, bytes]:
        return downloads.download(self._map_of(self._living(), FRESH_S)[0], path)

    def rest(self) -> None:
        """Call now and then: once nobody watches, the node is told to stop making previews."""
        if self._previewing.acquire(blocking=False):
            if self._previews and time.monotonic() - self._previews.watched_at > SILENCE_S:
                self._previews.node.close()
                self._previews = None
            self._previewing.release()

    def close(self) -> None:
        self._closed.set()
        self._node.close()
        if previews := self._previews:
            previews.node.close()

    def _listen(self) -> None:
        while not self._closed.is_set():
            with suppress(InputError):  # Whatever sent that is no node.
                self._hear(FRESH_S)

    def _hear(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            status: dict[str, Any] = {"cameras": [], **self._node.status(timeout_s)}
            run, name = self._run, str(status.get("run"))
            if run is None or run.name != name:
                run = _Run(name, status)
            if status.get("epoch") != run.status.get("epoch"):
                run.errors = ThinnedLog()
            point = status["frames"], status.get("error_deg", 0)
            if 0 < point[1] < math.inf and [point] != run.errors.entries[-1:]:
                run.errors.add(point)
            run.status, run.heard_at = status, time.monotonic()
            self._run = run

    def _living(self) -> _Run:
        if (run := self._run) is None:
            raise TimeoutError("no node answers")
        if time.monotonic() - run.heard_at > SILENCE_S:
            raise TimeoutError("the node is gone")
        return run

    def _map_of(self, run: _Run, timeout_s: float) -> tuple[PixelMap, int]:
        """The newest map and its number. A `Subscriber` would keep that of an earlier node."""
        with self._receiving:
            pixel_map, envelope = self._node.latest(timeout_s), self._node.envelope
        if str(envelope["run"]) != run.name:
            raise TimeoutError("the node has no map yet")
        return pixel_map, envelope["seq"]

    def _panels_of(self, run: _Run, timeout_s: float) -> Panels:
        pixel_map = self._map_of(run, timeout_s)[0]
        ordered = is_ordered(pixel_map, run.status)
        if not run.panels or (run.panels.pixel_map, run.panels.ordered) != (pixel_map, ordered):
            run.panels = Panels(pixel_map, ordered)
        return run.panels

    def _preview_of(self, run: _Run) -> Preview:
        """Previews do not name their run, so each run gets a connection of its own."""
        with self._previewing:
            previews = self._previews
            if previews is None or previews.run is not run:
                if previews is not None:
                    previews.node.close()
                node = Subscriber(self._node.endpoint, self._keys)
                previews = self._previews = _Previews(run, node)
            try:
                return previews.node.preview(SILENCE_S)
            except TimeoutError:
                raise TimeoutError("no pictures come from the node") from None
            finally:
                previews.watched_at = time.monotonic()


def _encoded(panel: Panel, kind: str) -> dict[str, Any]:
    content = base64.b64encode(cv2.imencode(f".{kind}", panel.picture)[1]).decode()
    return vars(panel) | {"picture": f"data:image/{kind};base64,{content}", "wide": panel.is_wide}
