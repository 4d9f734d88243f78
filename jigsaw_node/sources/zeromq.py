"""Frames that another process sends, in our array form or imagezmq's."""

import io
import json
import math
import time
from contextlib import ExitStack

import numpy as np
import zmq

from ..errors import InputError
from ..model.camera import with_channels
from ..wire import messages
from ..wire.endpoints import Endpoint
from ..wire.sockets import bind, connect, new_socket
from .arrays import checked_frame
from .feed import Feed, Source
from .motor_file import MAX_COMMAND

MAX_MESSAGE_BYTES = 64 << 20  # A 4K colour frame takes 25 MB.
MAX_HEADER_BYTES = 1 << 16
MAX_STAMP_S = 1e11  # The year 5138. A larger stamp is in milliseconds or nanoseconds.
QUEUE = 8  # The socket is drained all the time, so this only has to take up bursts.
RECONNECT_AFTER_S = 10.0


class ZeroMQSource(Source):
    """Subscribes to a PUB socket; or, after `rep+`, binds the REP socket that imagezmq expects."""

    is_open_to_others = True

    def __init__(self, location: str) -> None:
        self.name = location
        self._replies = location.startswith("rep+")
        self._endpoint = Endpoint.parse(location.removeprefix("rep+"))
        if self._endpoint.is_wildcard and not self._replies:
            raise InputError(f"name the sender's host in {location}, or listen with rep+{location}")

    def run(self, feed: Feed) -> None:
        feed.report("absent", "has sent nothing yet")
        while not feed.stopping.is_set():
            with ExitStack() as cleanup:
                self._receive(self._open(cleanup), feed)

    def _open(self, cleanup: ExitStack) -> zmq.Socket:
        context: zmq.Context = cleanup.enter_context(zmq.Context())
        kind = zmq.REP if self._replies else zmq.SUB
        socket = new_socket(context, kind, queue=QUEUE, max_bytes=MAX_MESSAGE_BYTES)
        cleanup.enter_context(socket)
        if self._replies:
            bind(socket, self._endpoint, cleanup)
        else:
            socket.subscribe(b"")
            connect(socket, self._endpoint)
        return socket

    def _receive(self, socket: zmq.Socket, feed: Feed) -> None:
        """Return when it is time to reconnect: after an oversized message, ZeroMQ never would."""
        heard_at = time.monotonic()
        while not feed.stopping.is_set():
            if not socket.poll(200):
                if not self._replies and time.monotonic() - heard_at > RECONNECT_AFTER_S:
                    return
                continue
            parts = socket.recv_multipart()
            heard_at = time.monotonic()
            if self._replies:
                socket.send(b"OK")
            try:
                frame, stamp, command = read_message(parts)
            except InputError as error:
                feed.refuse(str(error))
                continue
            # A skin that nothing touches may well repeat itself; a camera does not.
            is_image = with_channels(frame).ndim == 3
            if not (is_image and feed.repeats(frame) and command is None):
                feed.put(frame, stamp, command)


def read_message(parts: list[bytes]) -> tuple[np.ndarray, float | None, int | None]:
    """The frame, its capture time and its command, or `InputError`."""
    if len(parts) == 1:
        fields = messages.unpack(parts[0])
        frame = messages.to_array(fields.get("dtype"), fields.get("shape"), fields.get("data"))
    elif len(parts) == 2:
        fields, frame = _read_imagezmq(*parts)
    else:
        raise InputError(f"a message has {len(parts)} parts, not one or two")
    stamp, command = fields.get("stamp"), fields.get("command")
    if stamp is not None and not (isinstance(stamp, int | float) and abs(stamp) < MAX_STAMP_S):
        raise InputError("`stamp` is not a time in seconds")
    if command is not None and not (type(command) is int and 0 <= command < MAX_COMMAND):
        raise InputError("`command` is not a whole number from 0")
    return checked_frame(frame), None if stamp is None else float(stamp), command


def _read_imagezmq(header: bytes, body: bytes) -> tuple[dict, np.ndarray]:
    """Its `msg` may be a map with our `stamp` and `command`."""
    try:
        fields = json.loads(header[:MAX_HEADER_BYTES])
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("the first of two parts is not imagezmq's JSON header")
    extras = fields["msg"] if isinstance(fields.get("msg"), dict) else {}
    if "dtype" in fields:
        return extras, messages.to_array(fields["dtype"], fields.get("shape"), body)
    return extras, _read_jpeg(body)


def _read_jpeg(data: bytes) -> np.ndarray:
    from PIL.JpegImagePlugin import JpegImageFile

    from .images import decode_image

    try:
        size = JpegImageFile(io.BytesIO(data)).size  # From its header: a small file can be huge.
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError("the second of two parts is not a JPEG") from error
    if 3 * math.prod(size) > MAX_MESSAGE_BYTES:
        raise InputError(f"a JPEG unpacks to more than {MAX_MESSAGE_BYTES >> 20} MB")
    return decode_image(data, "the JPEG")
