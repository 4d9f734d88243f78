"""The receiving end."""

import math
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import zmq

from ..errors import InputError
from ..pixel_map import PixelMap
from . import messages
from .endpoints import DEFAULT_ENDPOINT, Channel, Endpoint
from .sockets import connect, new_socket

FRESH_S = 1.5  # A living node says something every second, so anything older is not about now.
RECONNECT_PAUSE_S = 0.25

_STATUS_KINDS = {"state": str, "source": str, "advice": str, "frames": int, "fps": float}


@dataclass(frozen=True)
class Preview:
    """One frame a camera at the working size, or None for a camera that has dropped out.

    Attributes:
        seen: As the engine gets them, scrambled if the node scrambles.
        frames: In the source's own order, which is the map's.
        corners: Each camera's (n, 2) tracked corners in its full frame, or None.
    """

    seen: list[Any]
    frames: list[Any]
    corners: list[Any] = field(default_factory=list)


class Subscriber:
    """Maps, status and previews from a node. Either end may start first, or restart.

    Each socket is opened on first use, and from then on only its newest message is kept, however
    seldom you ask. Timeouts are in seconds, None for no limit, and raise `TimeoutError`.

    Args:
        endpoint: The node's `--bind` address.
        keys: This client's folder from `jigsaw keys`, if the node has `--keys`.

    Attributes:
        envelope: The `run`, `seq`, `stamp` and `epoch` of the map last returned.
    """

    def __init__(
        self, endpoint: str = DEFAULT_ENDPOINT, keys: str | os.PathLike[str] | None = None
    ) -> None:
        self.endpoint = endpoint
        self.envelope: dict[str, Any] = {}
        self._address = Endpoint.parse(endpoint)
        self._keys = keys
        self._inboxes: dict[Channel, _Inbox] = {}
        self._opening = threading.Lock()
        self._map: PixelMap | None = None
        self._closed = threading.Event()
        weakref.finalize(self, self._closed.set)

    def latest(self, timeout: float | None = None) -> PixelMap:
        """The newest map. Only the first call waits; `status` tells whether the node lives."""
        if self._map is None or self._inbox("map").has_news:
            return self._next_map(timeout)
        return self._map

    def __iter__(self) -> Iterator[PixelMap]:
        """The newest map, and then each new one, until `close`."""
        try:
            previous = self.latest()
            yield previous
            while True:
                if (current := self._next_map(None)) is not previous:
                    yield (previous := current)
        except TimeoutError:
            return

    def status(self, timeout: float | None = None) -> dict[str, Any]:
        """A status that is fresh and has not been returned before."""
        status = self._inbox("status").take(timeout, FRESH_S)
        if not all(isinstance(status.get(key), kind) for key, kind in _STATUS_KINDS.items()):
            raise InputError(f"{self._address.of('status')} does not carry a node's status")
        return status

    def preview(self, timeout: float | None = None) -> Preview:
        """A fresh preview. The node makes them from the first call until `close`."""
        message = self._inbox("preview").take(timeout, FRESH_S)
        frames: Any = message.get("frames")
        seen, corners = message.get("seen", frames), message.get("corners", [])
        if not all(map(_holds_arrays, (frames, seen, corners))):
            raise InputError(f"{self._address.of('preview')} does not carry a node's previews")
        return Preview(seen, frames, corners)

    def close(self) -> None:
        """Disconnect. Calls that are waiting, on any thread, raise `TimeoutError`."""
        self._closed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next_map(self, timeout: float | None) -> PixelMap:
        message = self._inbox("map").take(timeout)
        envelope = {key: message.get(key) for key in ("run", "seq", "stamp", "epoch")}
        if any(isinstance(value, np.ndarray | list) for value in envelope.values()):
            raise InputError(f"{self.endpoint} does not carry a node's maps")
        if self._map is None or envelope != self.envelope:
            self._map, self.envelope = PixelMap.from_arrays(message), envelope
        return self._map

    def _inbox(self, channel: Channel) -> "_Inbox":
        with self._opening:
            if channel not in self._inboxes:
                silence = f"no {channel} from {self.endpoint}"
                opener = partial(_open, self._address.of(channel), self._keys)
                self._inboxes[channel] = _Inbox(opener, self._closed, silence)
            return self._inboxes[channel]


def _holds_arrays(value: object) -> bool:
    return isinstance(value, list) and all(x is None or isinstance(x, np.ndarray) for x in value)


def _open(address: Endpoint, keys: str | os.PathLike[str] | None) -> tuple[zmq.Socket, zmq.Socket]:
    """A SUB socket, and one that tells when it has been disconnected."""
    context: zmq.Context = zmq.Context.instance()
    socket = new_socket(context, zmq.SUB, queue=2, max_bytes=messages.MAX_MESSAGE_BYTES)
    socket.heartbeat_ivl = 2_000
    socket.heartbeat_timeout = 60_000  # The answer may queue behind a large map.
    socket.subscribe(b"")
    # A name of its own: pyzmq's default is that of the descriptor, which is soon used again.
    events = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED, f"inproc://{secrets.token_hex(8)}")
    try:
        if keys is not None:
            from .keys import secure_client

            secure_client(socket, keys)
        connect(socket, address)
    except InputError:
        _close(socket, events)
        raise
    return socket, events


def _close(socket: zmq.Socket, events: zmq.Socket) -> None:
    socket.disable_monitor()
    events.close(0)
    socket.close()


class _Inbox:
    """Drains a socket on a thread of its own, and keeps the newest message.

    ZeroMQ's CONFLATE does the same, but aborts the process if a peer sends a multipart message.
    A socket that is disconnected is replaced, since after a failed handshake it never tries again.
    """

    def __init__(
        self,
        opener: Callable[[], tuple[zmq.Socket, zmq.Socket]],
        closed: threading.Event,
        silence: str,
    ) -> None:
        self._opener, self._silence = opener, silence
        self._closed = closed
        self._changed = threading.Condition()
        self._data: bytes | None = None
        self._arrival = 0.0
        threading.Thread(target=self._run, args=opener(), daemon=True).start()

    @property
    def has_news(self) -> bool:
        return self._data is not None

    def take(self, timeout: float | None, max_age_s: float = math.inf) -> dict[str, Any]:
        timeout = timeout and min(timeout, threading.TIMEOUT_MAX)
        with self._changed:
            if time.monotonic() - self._arrival > max_age_s:
                self._data = None
            self._changed.wait_for(lambda: self.has_news or self._closed.is_set(), timeout)
            data, self._data = self._data, None
        if data is None:
            raise TimeoutError(f"{self._silence}: is the node running there, with these keys?")
        return messages.unpack(data)

    def _run(self, socket: zmq.Socket, events: zmq.Socket) -> None:
        self._drain(socket, events)
        while not self._closed.wait(RECONNECT_PAUSE_S):
            with suppress(InputError):  # Its keys are being replaced.
                self._drain(*self._opener())
        with self._changed:
            self._changed.notify_all()

    def _drain(self, socket: zmq.Socket, events: zmq.Socket) -> None:
        while not self._closed.is_set():
            if socket.poll(100):
                data = socket.recv()
                with self._changed:
                    self._data, self._arrival = data, time.monotonic()
                    self._changed.notify_all()
            elif events.poll(0):
                break
        _close(socket, events)
