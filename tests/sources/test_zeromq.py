import json

import cv2
import imagezmq
import msgpack
import numpy as np
import pytest
import zmq
from node_support import image, status_with, until

from jigsaw_node import InputError
from jigsaw_node.sources import feed, zeromq
from jigsaw_node.sources.message_fields import read_fields, read_frame
from jigsaw_node.sources.zeromq import ZeroMQSource


def read_message(parts):
    return read_frame(read_fields(parts))


def ours(array, **extras):
    fields = {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}
    return msgpack.packb(fields | extras)


@pytest.fixture
def sender(start_node, new_endpoint, cleanup):
    address = new_endpoint()
    socket = cleanup.enter_context(zmq.Context.instance().socket(zmq.PUB))
    socket.bind(address)
    start_node(ZeroMQSource(address))
    return socket


def test_signals_travel_with_their_stamp_and_command(sender, subscriber, engines):
    status_with(subscriber, "has sent nothing", source="absent")
    signals = np.array([1.5, np.nan, *range(12)], ">f4")
    message = ours(signals, stamp=1234.5, command=7)
    until(lambda: sender.send(message) or len(engines[0].updates) > 3)
    (frame,), command = engines[0].updates[-1]
    assert np.array_equal(frame, signals, equal_nan=True) and frame.dtype.isnative and command == 7
    subscriber.latest(10)
    assert subscriber.envelope["stamp"] == 1234.5


@pytest.mark.parametrize("waits_for_reply", [True, False])
def test_imagezmq_sends_arrays_and_jpegs(start_node, new_endpoint, engines, waits_for_reply):
    address = new_endpoint()
    start_node(ZeroMQSource("rep+" * waits_for_reply + address))
    numbers = iter(range(10**6))
    with imagezmq.ImageSender(address, REQ_REP=waits_for_reply) as sender:
        until(lambda: (sender.send_image("pi", image(next(numbers))), engines)[1])
        until(lambda: (sender.send_image("pi", image(next(numbers))), engines[0].updates)[1])
        sender.send_image("pi", image(1))
        until(lambda: np.array_equal(engines[0].updates[-1][0][0], image(1)))
        jpeg = cv2.imencode(".jpg", image(2))[1]
        sender.send_jpg({"command": 3}, jpeg)
        until(lambda: engines[0].updates[-1][1] == 3)
    assert np.array_equal(engines[0].updates[-1][0][0], cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def test_bad_messages_are_counted_and_explained_and_good_ones_still_arrive(
    monkeypatch, request, subscriber, engines
):
    monkeypatch.setattr(feed, "STALLED_AFTER_S", 0.3)
    monkeypatch.setattr(zeromq, "RECONNECT_AFTER_S", 0.3)
    monkeypatch.setattr(zeromq, "MAX_MESSAGE_BYTES", 10_000)
    sender = request.getfixturevalue("sender")
    until(lambda: sender.send(b"\xc1") or "not msgpack" in subscriber.status(10)["advice"])
    assert subscriber.status(10)["dropped"] > 0
    sender.send(ours(np.zeros(10_000)))
    until(lambda: sender.send(ours(np.ones(20))) or engines[0].updates)
    assert engines[0].updates[0][0][0].shape == (20,)


def huge_jpeg():
    data = bytearray(cv2.imencode(".jpg", image(0))[1])
    size_at = data.index(b"\xff\xc0") + 5
    data[size_at : size_at + 4] = b"\x7f\xff\x7f\xff"
    return bytes(data)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b""], "not msgpack"),
        ([msgpack.packb([1, 2])], "not a msgpack map"),
        ([ours(np.zeros(9), dtype="|O")], "dtype"),
        ([ours(np.zeros(9), shape=[10**5, 10**5])], "`data`"),
        ([ours(np.zeros(9), shape=[-1])], "`shape`"),
        ([ours(np.zeros((2, 2, 9)))], "channels"),
        ([ours(np.zeros(0))], "shape"),
        ([ours(np.zeros(9), command="left")], "command"),
        ([ours(np.zeros(9), stamp=float("nan"))], "stamp"),
        ([b"a", b"b", b"c"], "3 parts"),
        ([b"[" * 10**6, b""], "JSON"),
        ([json.dumps({"dtype": "object", "shape": [1]}).encode(), b"12345678"], "dtype"),
        ([b"{}", b"not a picture"], "not a JPEG"),
        ([b"{}", huge_jpeg()], "unpacks to more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_messages_are_refused_by_name(parts, cause):
    with pytest.raises(InputError, match=cause):
        read_message(parts)


def test_no_corruption_of_a_message_raises_anything_else():
    rng = np.random.default_rng(0)
    jpeg = cv2.imencode(".jpg", image(0, (8, 8)))[1].tobytes()
    refused = 0
    for _ in range(1500):
        parts = [[ours(np.arange(5.0), stamp=1.0, command=2)], [b"{}", jpeg]][rng.integers(2)]
        data = bytearray(parts[-1])
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            assert read_message([*parts[:-1], bytes(data)])[0].size
        except InputError:
            refused += 1
    assert 100 < refused < 1400
