"""Fixtures that keep every test away from the user's state folder and from other nodes."""

import itertools
import os
import random
import socket
import tempfile

import pytest
import zmq

# Before NumPy loads. The matrices are small, so more threads would only spin on the other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = ["node_fixtures"]


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """The default state folder, and no service manager."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: folder / "jigsaw")
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    return folder / "jigsaw"


@pytest.fixture
def free_port():
    """Returns a function that finds three free ports in a row, below the ephemeral range."""

    def find():
        while True:
            port = random.SystemRandom().randrange(20_000, 32_000, 3)
            try:
                for offset in range(3):
                    socket.create_server(("127.0.0.1", port + offset)).close()
            except OSError:
                continue
            return port

    return find


@pytest.fixture
def new_endpoint(free_port):
    """Returns a function that makes an endpoint that nothing else has."""
    if not zmq.has("ipc"):
        yield lambda: f"tcp://127.0.0.1:{free_port()}"
        return
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket.
        yield lambda: f"ipc://{folder}/{next(numbers)}"


@pytest.fixture
def endpoint(new_endpoint):
    return new_endpoint()
