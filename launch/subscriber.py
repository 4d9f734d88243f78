"""Print each new map from a running node, using only pyzmq, msgpack and numpy.

python subscriber.py [tcp://127.0.0.1:5570]
"""

import sys

import msgpack
import numpy as np
import zmq


def array(field):
    return np.frombuffer(field["data"], field["dtype"]).reshape(field["shape"])


socket = zmq.Context().socket(zmq.SUB)
socket.rcvhwm = 2  # Maps are large, and only the newest matters.
socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 10  # Notice a node that lost power.
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5570")
socket.subscribe(b"")

last = None
while True:
    message = msgpack.unpackb(socket.recv())
    if (message["run"], message["seq"]) == last:
        continue  # The node repeats its map for each newcomer.
    last = message["run"], message["seq"]
    valid = array(message["valid"])
    print(f"{message['state']}: {valid.sum()} of {len(valid)} signals placed", flush=True)
    if message["state"] == "calibrated":
        for camera, model in enumerate(message.get("lens_models", ())):
            if model:
                fx, fy, cx, cy = array(message["lens_intrinsics"])[camera]
                print(f"  {model}: fx {fx:.1f}, fy {fy:.1f}, cx {cx:.1f}, cy {cy:.1f}", flush=True)
        ray = array(message["rays"])[valid.argmax()]
        print(f"  signal {valid.argmax()} looks along {ray}, within {message['error_deg']:.2f} deg")
