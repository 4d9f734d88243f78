"""Making, binding and connecting sockets, with ZeroMQ's unsafe defaults changed."""

import socket as system_sockets
from contextlib import ExitStack
from pathlib import Path

import filelock
import zmq

from ..errors import InputError
from .endpoints import Endpoint


def new_socket(context: zmq.Context, kind: int, *, queue: int, max_bytes: int) -> zmq.Socket:
    """A socket that holds `queue` messages a peer, and hangs up on one larger than `max_bytes`."""
    socket = context.socket(kind)
    socket.linger = 0
    socket.hwm = queue
    socket.maxmsgsize = max_bytes
    # Forget within half a minute a peer that lost power.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 10
    socket.tcp_keepalive_intvl = 5
    socket.tcp_keepalive_cnt = 3
    return socket


def connect(socket: zmq.Socket, endpoint: Endpoint) -> None:
    """The peer need not be there yet."""
    socket.ipv6 = endpoint.place.startswith("[")
    try:
        socket.connect(str(endpoint))
    except zmq.ZMQError as error:
        reason = zmq.strerror(error.errno or 0)
        raise InputError(f"cannot connect to {endpoint}: {reason}") from error


def bind(socket: zmq.Socket, endpoint: Endpoint, cleanup: ExitStack) -> None:
    """Take the address until `cleanup` closes, unless something else has it."""
    socket.ipv6 = endpoint.place.startswith("[")
    try:
        if endpoint.port is None and not endpoint.place.startswith("@"):
            _claim_path(Path(endpoint.place), cleanup)
        socket.bind(str(endpoint))
    except filelock.Timeout as error:
        raise InputError(f"cannot bind {endpoint}: another node is using it") from error
    except zmq.ZMQError as error:
        raise InputError(f"cannot bind {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    except OSError as error:
        raise InputError(f"cannot bind {endpoint}: {error.strerror or error}") from error


def _claim_path(path: Path, cleanup: ExitStack) -> None:
    """ZeroMQ would delete whatever is at an `ipc://` path, a live socket included."""
    if not path.parent.is_dir():
        raise OSError(f"there is no folder {path.parent}")
    if path.exists() and not path.is_socket():
        raise OSError("a file that is not a socket is there")
    cleanup.enter_context(filelock.FileLock(f"{path}.lock", timeout=0, thread_local=False))
    if path.exists():
        with system_sockets.socket(system_sockets.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == 0:
                raise OSError("another program is using it")
