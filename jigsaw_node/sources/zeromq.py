"""Frames and IMU samples that another process sends."""

import time
from contextlib import ExitStack

import zmq

from ..errors import InputError
from ..model.camera import with_channels
from ..wire.endpoints import Endpoint
from ..wire.sockets import bind, connect, new_socket
from .arrays import MAX_SENT_BYTES
from .feed import POLL_S, Feed, Source
from .message_fields import MessageFields, read_fields, read_frame, read_imu_sample

QUEUE = 16  # The socket is drained all the time, so this only has to take up bursts.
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
        socket = new_socket(context, kind, queue=QUEUE, max_bytes=MAX_SENT_BYTES)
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
            if not socket.poll(round(1000 * POLL_S)):
                if not self._replies and time.monotonic() - heard_at > RECONNECT_AFTER_S:
                    return
                continue
            parts = socket.recv_multipart()
            heard_at = time.monotonic()
            if self._replies:
                socket.send(b"OK")
            try:
                self._deliver(read_fields(parts), feed)
            except InputError as error:
                feed.refuse(str(error))

    def _deliver(self, fields: MessageFields, feed: Feed) -> None:
        if "gyro" in fields:
            feed.put_imu(read_imu_sample(fields))
        elif "camera_info" in fields:
            if not isinstance(fields["camera_info"], dict):
                raise InputError("`camera_info` is not a map of a CameraInfo's fields")
            self.camera_info = fields["camera_info"]
        else:
            frame, stamp, command = read_frame(fields)
            # A skin that nothing touches may well repeat itself; a camera does not.
            is_image = with_channels(frame).ndim == 3
            if not (is_image and feed.repeats(frame) and command is None):
                feed.put(frame, stamp, command)
