"""Stand-in cameras, and ways to wait for what should happen."""

import http.server
import itertools
import queue
import threading
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import true_maps

from jigsaw_node.model.camera import Camera
from jigsaw_node.model.lens_keys import with_lenses
from jigsaw_node.node.checkpoint import Checkpoint
from jigsaw_node.node.store import CheckpointStore
from jigsaw_node.pixel_map import PixelMap
from jigsaw_node.sources.feed import Source

PATIENCE_S = 40  # Only a failing test ever waits this long.


def until(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def status_with(subscriber, saying="", **fields):
    """The first status that has these fields, and this text in its advice."""

    def matching():
        status = subscriber.status(PATIENCE_S)
        return fields.items() <= status.items() and saying in status["advice"] and status

    return until(matching)


def image(number, size=(32, 24)):
    return np.random.default_rng(number).integers(0, 256, (size[1], size[0], 3), np.uint8)


def some_map(state="mapped", frames=1, epoch=0, signals=20):
    positions = np.random.default_rng(frames).random((signals, 2), np.float32)
    cameras = (Camera("skin", signals),)
    return PixelMap(state, np.ones(signals, bool), positions, cameras, frames, epoch)


def lensed_map(size=(32, 24), fov_deg=70, **fields):
    """A calibrated map of one camera, with its lens's keys."""
    pixel_map = true_maps.simulated(size, fov_deg, **fields)
    return with_lenses(pixel_map, [pixel_map.rays], [0.01], [np.array([0.5, 0.5, 0.25, 0.25])])


def leave_checkpoint(pixel_map, state_dir=None, devices=(), sources=("camera",)):
    """Save a map as an earlier node would have, and return its folder."""
    earlier = CheckpointStore(sources, state_dir)
    earlier.offer(Checkpoint(pixel_map, devices))
    earlier.close()
    return earlier.folder


def write_video(path, frames, codec="ffv1", stored="bgr0", given="bgr24", times_ms=None, **options):
    """At 12 frames a second, or at these times."""
    with av.open(str(path), "w", **options) as container:
        stream = container.add_stream(codec, rate=12)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *frames[0].shape[:2], stored
        if times_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(array, format=given)
            if times_ms is not None:
                frame.pts, frame.time_base = times_ms[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def jpegs(frames):
    """Bare motion JPEG."""
    return b"".join(cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames)


class Manual(Source):
    """Gives exactly the frames that the test sends."""

    def __init__(self, name="manual"):
        self.name = name
        self._feeds = queue.Queue()
        self._feed = None

    def run(self, feed):
        self._feeds.put(feed)

    @property
    def feed(self):
        self._feed = self._feed or self._feeds.get(timeout=PATIENCE_S)
        return self._feed


class NetworkCamera(http.server.ThreadingHTTPServer):
    """Motion JPEG on loopback. Its `mode` is live, repeating, frozen, hanging or gone."""

    def __init__(self, mode):
        super().__init__(("127.0.0.1", 0), _Stream)
        self.mode, self.connections, self.viewers = mode, 0, 0
        self.url = f"http://127.0.0.1:{self.server_port}/video.mjpg"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # Viewers are killed mid-frame.

    def close(self):
        self.mode = "gone"
        self.shutdown()
        self.server_close()


class _Stream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        camera.connections += 1
        while camera.mode == "hanging":
            time.sleep(0.02)
        if camera.mode == "gone":
            return self.send_error(503)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        camera.viewers += 1
        try:
            self._stream(camera)
        finally:
            camera.viewers -= 1

    def _stream(self, camera):
        for number in itertools.count():
            time.sleep(0.01)
            if camera.mode == "gone":
                return
            if camera.mode != "frozen":
                frame = image(0 if camera.mode == "repeating" else number, (64, 48))
                jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")

    def log_message(self, *_):
        pass
