"""The sending end. It never blocks, and all of it belongs to one thread."""

import math
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zmq

from ..pixel_map import PixelMap
from . import messages
from .endpoints import CHANNELS, Channel, Endpoint
from .sockets import bind, new_socket

QUEUE = 2  # Messages held for a subscriber that is not reading; newer ones are dropped.
MAX_SUBSCRIPTION_BYTES = 4096
MIN_MAP_INTERVAL_S = 0.25
SIGNALS_A_SECOND = 150_000  # About 4 MB a second: a changing 640x480 map goes out every 2 s.
MAX_REPEAT_INTERVAL_S = 60.0


class Publisher:
    """Binds a node's three sockets, or raises `InputError`.

    Args:
        endpoint: Where maps go out. All three are served on loopback as well.
        keys: The node's folder from `jigsaw keys`, to encrypt and admit only listed clients.
        share_previews: Serve previews at `endpoint` too, and not only on loopback.
    """

    def __init__(self, endpoint: str, keys: Path | None = None, share_previews: bool = False):
        self.endpoint = Endpoint.parse(endpoint)
        self.run = secrets.token_hex(8)
        self._sockets: dict[Channel, zmq.Socket] = {}
        self._watched: set[Channel] = set()
        self._offered: tuple[PixelMap, float] | None = None
        self._current: tuple[PixelMap, float] | None = None
        self._packed: bytes | None = None
        self._status: bytes | None = None
        self._seq = 0
        self._changed_at = self._sent_at = -math.inf
        with ExitStack() as cleanup:
            context: zmq.Context = cleanup.enter_context(zmq.Context())
            if keys is not None:
                from .keys import admit_allowed, secure_server

                admit_allowed(context, keys, cleanup)
            for channel in CHANNELS:
                socket = self._sockets[channel] = cleanup.enter_context(
                    new_socket(context, zmq.XPUB, queue=QUEUE, max_bytes=MAX_SUBSCRIPTION_BYTES)
                )
                socket.xpub_verbose = True  # Or a second subscriber would go unnoticed.
                if keys is not None:
                    secure_server(socket, keys)
                for address in self._addresses(channel != "preview" or share_previews):
                    bind(socket, address.of(channel), cleanup)
            self._cleanup = cleanup.pop_all()

    def is_watched(self, channel: Channel) -> bool:
        return channel in self._watched

    def offer_map(self, pixel_map: PixelMap, stamp: float) -> None:
        """Make this the map to serve. `serve` sends it, as often as its size warrants."""
        self._offered = pixel_map, stamp

    def send_status(self, status: Mapping[str, Any]) -> None:
        self._status = messages.pack({**status, "run": self.run, "seq": self._seq})
        self._sockets["status"].send(self._status)

    def send_preview(self, preview: Mapping[str, Any]) -> None:
        self._sockets["preview"].send(messages.pack(preview), copy=False)

    def serve(self, wait_s: float, hurry: bool = False) -> None:
        """Wait for newcomers for `wait_s`, and send what is due; in a hurry, what is new."""
        zmq.select(list(self._sockets.values()), [], [], wait_s)
        joined = {channel for channel in CHANNELS if self._note_subscriptions(channel)}
        if "status" in joined and self._status:
            self._sockets["status"].send(self._status)
        now = time.monotonic()
        hurry = hurry or "map" in joined
        if self._offered and (hurry or self._offer_is_due(self._offered[0], now)):
            self._current, self._offered, self._packed = self._offered, None, None
            self._seq += 1
            self._changed_at = now
        if self._current and self.is_watched("map"):
            pixel_map, stamp = self._current
            # A full queue drops the newest message, so repeat it, ever more seldom.
            pause = max(4 * _interval_s(pixel_map), 3 * (self._sent_at - self._changed_at))
            repeat = now - self._sent_at >= min(pause, MAX_REPEAT_INTERVAL_S)
            if self._packed is None:
                envelope = {"run": self.run, "seq": self._seq, "stamp": stamp}
                self._packed, repeat = messages.pack(pixel_map.to_arrays() | envelope), True
            if repeat or "map" in joined:
                self._sockets["map"].send(self._packed, copy=False)
                self._sent_at = now

    def close(self) -> None:
        self._cleanup.close()

    def _addresses(self, shared: bool) -> set[Endpoint]:
        if not shared:
            return {self.endpoint.local}
        if self.endpoint.is_wildcard:
            return {self.endpoint}
        return {self.endpoint, self.endpoint.local}

    def _offer_is_due(self, offered: PixelMap, now: float) -> bool:
        if self._current is None:
            return True
        current = self._current[0]
        is_news = (offered.state, offered.epoch) != (current.state, current.epoch)
        return is_news or now - self._changed_at >= _interval_s(offered)

    def _note_subscriptions(self, channel: Channel) -> bool:
        """Whether anyone joined. ZeroMQ reports every arrival, and the last departure."""
        joined = False
        socket = self._sockets[channel]
        for _ in range(1000):  # Bounded, so that no peer can hold up the status.
            if not socket.poll(0):
                break
            notice = socket.recv()
            if notice == b"\x01":
                joined = True
                self._watched.add(channel)
            elif notice == b"\x00":
                self._watched.discard(channel)
        return joined


def _interval_s(pixel_map: PixelMap) -> float:
    return max(MIN_MAP_INTERVAL_S, len(pixel_map.valid) / SIGNALS_A_SECOND)
