import json
import time

import cv2
import imagezmq
import msgpack
import numpy as np
import pytest
import zmq
from node_support import image, status_with, until

from jigsaw_node import InputError
from jigsaw_node.sources import feed, zeromq
from jigsaw_node.sources.message_fields import read_fields, read_frame, read_imu_sample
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
    monkeypatch.setattr(zeromq, "MAX_SENT_BYTES", 10_000)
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
        ([ours(np.zeros(9), encoding=8)], "`encoding`"),
        ([ours(np.zeros((6, 6)), encoding="mono8")], "not a picture in mono8"),
        ([msgpack.packb({"encoding": "mono8", "width": "9", "data": b""})], "`width`"),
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


def test_an_encoding_goes_with_an_array_with_rows_or_with_a_file():
    frame = image(0)
    rows = {"encoding": "bgr8", "width": 32, "height": 24, "data": frame.tobytes()}
    png = cv2.imencode(".png", frame)[1]
    for message in (
        ours(frame[..., ::-1], encoding="rgb8"),
        msgpack.packb(rows),
        msgpack.packb({"encoding": "png", "data": png.tobytes()}),
        ours(png, encoding="png"),
    ):
        assert np.array_equal(read_message([message])[0], frame)


def test_imu_samples_reach_the_engine_in_order_and_another_clock_is_named(
    sender, subscriber, engines
):
    until(
        lambda: sender.send(ours(np.ones(20), stamp=time.time())) or subscriber.status(9)["frames"]
    )
    now = time.time()
    for step in (1, 2, 0, 2, 3):
        sender.send(msgpack.packb({"stamp": now + step / 100, "gyro": [step, 0, 0]}))
    until(lambda: sender.send(ours(np.ones(20), stamp=time.time())) or len(engines[0].imu) == 3)
    assert [gyro[0] for _, gyro, *_ in engines[0].imu] == [1, 2, 3]
    assert "IMU" not in subscriber.status(9)["advice"]
    sender.send(msgpack.packb({"stamp": now + 500, "gyro": [0, 0, 0]}))
    status_with(subscriber, "clock does not overlap")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"gyro": [0, 0, 0]}, "no `stamp`"),
        ({"gyro": [0, 0], "stamp": 1}, "`gyro`"),
        ({"gyro": [0, 0, 0], "accel": [0, 0, float("nan")], "stamp": 1}, "`accel`"),
    ],
)
def test_malformed_imu_samples_are_refused_by_name(fields, cause):
    with pytest.raises(InputError, match=cause):
        read_imu_sample(fields)
