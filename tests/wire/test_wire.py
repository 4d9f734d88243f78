import math
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq
from node_support import PATIENCE_S, lensed_map, some_map, until

from jigsaw_node import InputError, Subscriber
from jigsaw_node.model.camera import MAX_SIGNALS
from jigsaw_node.wire import keys, messages
from jigsaw_node.wire import publisher as publishing
from jigsaw_node.wire.publisher import Publisher

needs_ipc = pytest.mark.skipif(not zmq.has("ipc"), reason="no ipc:// here")


@pytest.fixture
def publish(endpoint, cleanup):
    def publish(address=endpoint, **options):
        publisher = Publisher(address, **options)
        cleanup.callback(publisher.close)
        publisher.offer_map(some_map(), 12.5)
        return publisher

    return publish


@pytest.fixture
def plain_socket(cleanup):
    def connect(address, **options):
        socket = cleanup.enter_context(zmq.Context.instance().socket(zmq.SUB))
        for name, value in {"linger": 0, **options}.items():
            setattr(socket, name, value)
        socket.connect(address)
        socket.subscribe(b"")
        return socket

    return connect


def received(publisher, subscriber, frames=1, tries=None):
    """The map with that many frames, once it arrives; None if it has not after so many tries."""

    def attempt():
        publisher.serve(0.01)
        try:
            return (found := subscriber.latest(0.01)).frames == frames and found
        except TimeoutError:
            return None

    if tries is None:
        return until(attempt)
    return next(filter(None, (attempt() for _ in range(tries))), None)


def test_the_message_is_as_documented(publish, plain_socket, free_port):
    address = f"tcp://127.0.0.1:{free_port()}"
    publisher, socket = publish(address), plain_socket(address)
    until(lambda: publisher.serve(0.01) or socket.poll(0))
    (data,) = socket.recv_multipart()
    message = msgpack.unpackb(data)
    expected = {"format": 1, "state": "mapped", "seq": 1, "stamp": 12.5, "epoch": 0}
    assert expected.items() <= message.items() and message["run"] == publisher.run
    positions = some_map().positions.tobytes()
    assert message["positions"] == {"dtype": "<f4", "shape": [20, 2], "data": positions}


def test_fifty_subscribers_each_get_the_map_without_a_repeat(
    publish, endpoint, cleanup, monkeypatch
):
    monkeypatch.setattr(publishing, "MIN_MAP_INTERVAL_S", 1e6)
    publisher = publish()
    for subscriber in [cleanup.enter_context(Subscriber(endpoint)) for _ in range(50)]:
        assert np.array_equal(received(publisher, subscriber).positions, some_map().positions)


def test_a_subscriber_that_does_not_read_holds_up_nobody_and_ends_with_the_newest(
    publish, plain_socket, subscriber, endpoint, monkeypatch
):
    monkeypatch.setattr(publishing, "MIN_MAP_INTERVAL_S", 0.01)
    monkeypatch.setattr(publishing, "SIGNALS_A_SECOND", 1e9)
    publisher, sleeper = publish(), plain_socket(endpoint, rcvhwm=1)
    until(lambda: publisher.serve(0.01) or sleeper.poll(0))
    for frames in range(2, 61):
        publisher.offer_map(some_map(frames=frames, signals=100_000), 0.0)
        publisher.serve(0, hurry=True)
    received(publisher, subscriber, 60)
    backlog = []
    while 60 not in backlog:
        until(lambda: publisher.serve(0.01) or sleeper.poll(0))
        backlog.append(msgpack.unpackb(sleeper.recv())["frames"])
    assert len(backlog) < 15


def test_a_large_map_is_held_back_unless_its_state_changes(publish, subscriber, monkeypatch):
    monkeypatch.setattr(publishing, "SIGNALS_A_SECOND", 1e-3)
    publisher = publish()
    received(publisher, subscriber)
    publisher.offer_map(some_map(frames=2), 0.0)
    assert received(publisher, subscriber, 2, tries=10) is None
    publisher.offer_map(some_map("learning", frames=3), 0.0)
    assert received(publisher, subscriber, 3).state == "learning"


def test_a_subscriber_starts_first_outlives_a_node_and_yields_each_map_once(
    publish, subscriber, endpoint
):
    with pytest.raises(TimeoutError, match="is the node running"):
        subscriber.latest(0.05)
    seen = []
    thread = threading.Thread(target=lambda: seen.extend(each.frames for each in subscriber))
    thread.start()
    for frames in (1, 2):
        publisher = publish()
        publisher.offer_map(some_map(frames=frames), 0.0)
        until(lambda p=publisher, n=frames: p.serve(0.01) or n in seen)
        with Subscriber(endpoint) as newcomer:  # For whom the map is sent again, to all.
            received(publisher, newcomer, frames)
        publisher.close()
    subscriber.close()
    thread.join(PATIENCE_S)
    assert seen == [1, 2] and not thread.is_alive()


@pytest.mark.parametrize("parts", [[b"\xc1"], [b"{}", b"pixels"], [msgpack.packb({"format": 99})]])
def test_a_peer_that_is_no_node_raises_an_error_and_no_more(subscriber, endpoint, cleanup, parts):
    other = cleanup.enter_context(zmq.Context.instance().socket(zmq.PUB))
    other.bind(endpoint)

    def is_refused():
        other.send_multipart(parts)
        with pytest.raises((InputError, TimeoutError)) as raised:
            subscriber.latest(0.02)
        return raised.type is InputError

    until(is_refused)


@pytest.mark.parametrize(
    "data",
    [
        b"\x91" * 10**5,
        b"\xdd\xff\xff\xff\xff",
        msgpack.packb({"a": [[]] * 20_000}),
        msgpack.packb({"a": msgpack.ExtType(1, b"")})[:-1],
    ],
    ids=["deep", "long", "many", "cut"],
)
def test_messages_that_would_cost_far_more_than_their_size_are_refused(data):
    with pytest.raises(InputError):
        messages.unpack(data)


def test_arrays_survive_the_wire():
    rng = np.random.default_rng(0)
    for dtype in ("?", "u1", ">u2", "i8", "f2", "f4", ">f8"):
        array = (rng.random(rng.integers(0, 5, rng.integers(1, 4))) * 99).astype(dtype).T
        back = messages.unpack(messages.pack({"one": array, "list": [array, None]}))
        assert back["one"].dtype == dtype and np.array_equal(back["one"], array)
        assert np.array_equal(back["list"][0], array) and back["list"][1] is None


@pytest.mark.parametrize("offset", range(3))
def test_a_busy_port_is_named_and_the_others_are_let_go(publish, free_port, offset):
    port = free_port()
    with socket.create_server(("127.0.0.1", port + offset)):  # noqa: SIM117
        with pytest.raises(InputError, match=f"{port + offset}: Address"):
            publish(f"tcp://localhost:{port}")
    publish(f"tcp://localhost:{port}")


@needs_ipc
def test_an_ipc_path_is_taken_from_neither_a_file_nor_a_live_socket(publish, new_endpoint, cleanup):
    precious, node, other = new_endpoint(), new_endpoint(), new_endpoint()
    Path(precious[6:]).write_text("keep")
    publish(node)
    cleanup.enter_context(zmq.Context.instance().socket(zmq.PUB)).bind(other)
    for address, cause in ((precious, "not a socket"), (node, "another node"), (other, "program")):
        with pytest.raises(InputError, match=cause):
            publish(address)
    assert Path(precious[6:]).read_text() == "keep"


@pytest.mark.parametrize("host", ["*", "192.0.2.7"])
@pytest.mark.parametrize("shared", [False, True])
def test_previews_stay_on_loopback_unless_shared(publish, monkeypatch, host, shared):
    bound = set()
    monkeypatch.setattr(publishing, "bind", lambda _, address, __: bound.add(str(address)))
    publish(f"tcp://{host}:7000", share_previews=shared)
    assert {f"tcp://{host}:7000", f"tcp://{host}:7001"} <= bound
    assert (f"tcp://{host}:7002" in bound) == shared
    assert "tcp://127.0.0.1:7002" in bound or (host == "*" and shared)


def test_keys_admit_only_listed_clients(publish, tmp_path, free_port, cleanup, jigsaw):
    assert jigsaw("keys", tmp_path, "laptop")[0] == 0
    secret = (tmp_path / "node" / "own.key_secret").read_bytes()
    keys.create(tmp_path, ["revoked"])
    (tmp_path / "node" / "allowed" / "revoked.key").unlink()
    assert (tmp_path / "node" / "own.key_secret").read_bytes() == secret
    address = f"tcp://127.0.0.1:{free_port()}"
    publisher = publish(address, keys=tmp_path / "node")
    for folder in ("laptop", "node"):
        assert received(publisher, cleanup.enter_context(Subscriber(address, tmp_path / folder)))
    for folder in (tmp_path / "revoked", None):
        stranger = cleanup.enter_context(Subscriber(address, folder))
        assert received(publisher, stranger, tries=15) is None


def test_keys_are_private_and_never_silently_replaced(publish, tmp_path, refusal):
    keys.create(tmp_path, ["laptop"])
    if sys.platform != "win32":
        assert (tmp_path / "laptop" / "own.key_secret").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="no `allowed` keys"):
        publish(keys=tmp_path / "laptop")
    shutil.rmtree(tmp_path / "laptop")
    assert "has a key already" in refusal("keys", tmp_path, "laptop")
    assert "cannot name a client" in refusal("keys", tmp_path, "../up")


def test_the_example_subscriber_needs_nothing_of_ours(publish, endpoint, cleanup):
    script = Path(__file__).parents[2] / "launch" / "subscriber.py"
    assert "import jigsaw" not in script.read_text() and "from jigsaw" not in script.read_text()
    publisher = publish()
    command = [sys.executable, script, endpoint]
    example = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    cleanup.callback(example.kill)
    until(lambda: publisher.serve(0.01) or publisher.is_watched("map"))
    assert "mapped: 20 of 20 signals" in example.stdout.readline()
    pixel_map = lensed_map()
    publisher.offer_map(pixel_map, 0.0)
    publisher.serve(0)
    assert example.stdout.readline().startswith("calibrated")
    assert f"pinhole: fx {pixel_map.lens_intrinsics[0, 0]:.1f}" in example.stdout.readline()


def test_a_subscriber_that_was_refused_connects_once_it_is_allowed(publish, tmp_path, free_port):
    folder = tmp_path / "keys [1]"
    keys.create(folder, ["laptop"])
    (folder / "node" / "allowed" / "laptop.key").unlink()
    address = f"tcp://127.0.0.1:{free_port()}"
    with Subscriber(address, folder / "laptop") as laptop:
        strict = publish(address, keys=folder / "node")
        assert received(strict, laptop, tries=15) is None
        strict.close()
        keys.create(folder, ["laptop"])
        assert received(publish(address, keys=folder / "node"), laptop)


def test_a_message_has_room_for_a_name_for_every_signal():
    message = lensed_map().to_arrays() | {"signal_names": [""] * MAX_SIGNALS}
    assert len(messages.unpack(messages.pack(message))["signal_names"]) == MAX_SIGNALS


def test_an_endless_timeout_waits_like_none(publish, subscriber):
    publisher = publish()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(subscriber.latest, math.inf)
        until(lambda: publisher.serve(0.01) or waiting.done())
    assert waiting.result().state == "mapped"
