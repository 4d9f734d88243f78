"""Fixtures that run nodes and commands."""

import functools
import http.server
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import stand_in
from node_support import PATIENCE_S, NetworkCamera

import jigsaw_node
from jigsaw_node import Subscriber
from jigsaw_node.cli import main
from jigsaw_node.node import learner, loop
from jigsaw_node.node.loop import Node


@pytest.fixture
def cleanup(endpoint):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def engines(monkeypatch):
    """Puts the stand-in engine in place, and lists its instances."""
    monkeypatch.setitem(sys.modules, "jigsaw_node.calibrator", stand_in)
    monkeypatch.setattr(jigsaw_node, "calibrator", stand_in, raising=False)
    monkeypatch.setattr(stand_in, "instances", [])
    return stand_in.instances


@pytest.fixture
def subscriber(endpoint):
    with Subscriber(endpoint) as subscriber:
        yield subscriber


@pytest.fixture
def start_node(engines, start_real_node):
    """`start_real_node` with the `engines` fixture's engine, and a fovea."""
    return lambda *sources, engine=None, **options: start_real_node(
        *sources, engine={"fovea": 0} | (engine or {}), **options
    )


@pytest.fixture
def start_real_node(endpoint, cleanup, monkeypatch):
    """Runs a node on a thread, and returns a function that stops it."""
    monkeypatch.setattr(loop, "TICK_S", 0.02)
    monkeypatch.setattr(learner, "POLL_S", 0.02)
    monkeypatch.setattr(loop, "STATUS_INTERVAL_S", 0.04)

    def start(*sources, **options):
        node = Node(sources, bind=endpoint, **options)
        thread = threading.Thread(target=node.run, daemon=True)
        thread.start()

        def stop():
            node.stop()
            thread.join(PATIENCE_S)
            assert not thread.is_alive()

        cleanup.callback(stop)
        return stop

    return start


@pytest.fixture
def spawn_node(endpoint, cleanup):
    """Runs `jigsaw run` as a process, with the stand-in engine unless `real`."""

    def spawn(*arguments, real=False, bind=endpoint, **options):
        program = ["-m", "jigsaw_node"] if real else [stand_in.__file__]
        command = [sys.executable, *program, "run", *map(str, arguments), "--bind", bind]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = cleanup.enter_context(subprocess.Popen(command, **pipes, **options))
        cleanup.callback(process.kill)
        return process

    return spawn


@pytest.fixture
def network_camera(cleanup):
    camera = NetworkCamera("live")
    cleanup.callback(camera.close)
    return camera


@pytest.fixture
def serve_folder(cleanup):
    """Serves a folder on loopback, and returns its URL."""

    def serve(folder):
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        server = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    return serve


@pytest.fixture
def jigsaw(capsys, monkeypatch):
    """Runs the command in this process: its exit status, output and errors."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as leaving:
            status = leaving.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def refusal(jigsaw):
    """Runs a command that must exit 2 with one line, and returns the line."""

    def call(*arguments):
        status, out, errors = jigsaw(*arguments)
        assert (status, out, errors.count("\n")) == (2, "", 1), errors
        return errors

    return call
