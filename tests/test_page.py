"""The page, served from a real publisher's messages and shown in a real browser."""

import http.client
import io
import json
import shutil
import threading
import time
import zipfile
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
import true_maps
import yaml
from scipy.spatial.transform import Rotation

from jigsaw_node import InputError
from jigsaw_node.simulate import Scene, lens_rays
from jigsaw_node.view import pictures, server, watcher
from jigsaw_node.wire.publisher import Publisher

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


class ScriptedNode:
    """Publishes whatever the test sets, for as long as `is_running`."""

    def __init__(self, endpoint):
        self.endpoint, self.is_running, self.is_watched = endpoint, True, False
        self.status = {"state": "calibrated", "source": "moving", "advice": "done", "dropped": 0}
        self.status |= {"frames": 1234, "error_deg": 0.05, "fov_deg": [70.0, 55.4], "fps": 30.0}
        self.pixel_map = true_maps.simulated()
        self.frames = [Scene().photograph(lens_rays((96, 72)), Rotation.identity())]
        self.thread = threading.Thread(target=self._run)
        self.thread.start()

    def _run(self):
        offered = None
        with closing(Publisher(self.endpoint)) as publisher:
            while self.is_running:
                if offered is not self.pixel_map:
                    publisher.offer_map(offered := self.pixel_map, 0.0)
                publisher.serve(0.05, hurry=True)
                publisher.send_status(self.status)
                publisher.send_preview({"frames": self.frames})
                self.is_watched = publisher.is_watched("preview")

    def close(self):
        self.is_running = False
        self.thread.join()


@pytest.fixture
def node(endpoint):
    with closing(ScriptedNode(endpoint)) as node:
        yield node


@pytest.fixture
def page(node, monkeypatch):
    monkeypatch.setattr(watcher, "UNWATCHED_AFTER_S", 0.5)
    with closing(server.start(node.endpoint, port=0)) as page:
        yield page


def get(page, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(page.url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def wait_until(holds):
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_previews_are_asked_for_only_while_someone_watches(node, page):
    wait_until(lambda: json.loads(get(page, "/status")[1])["map"])
    assert not node.is_watched
    wait_until(lambda: b"recovered" in get(page, "/frames")[1] and node.is_watched)
    wait_until(lambda: not node.is_watched)


def test_only_the_page_is_served_and_only_under_its_own_name(page):
    assert page.url.startswith("http://127.0.0.1:")
    assert get(page, "/", Host="localhost:1")[0] == 200
    assert get(page, "/frames", Host="elsewhere.invalid")[0] == 403
    assert get(page, "/static/../server.py")[0] == 404
    assert get(page, "/download/nothing")[0] == 409


def test_a_busy_port_is_one_clear_error(node, page):
    with pytest.raises(InputError, match="cannot serve the page"):
        server.start(node.endpoint, port=urlsplit(page.url).port)


def test_a_rigs_ros_files_come_as_one_archive(node, page):
    node.pixel_map = true_maps.rig([(0, 0, 0), (30, 0, 0)])[0]
    wait_until(lambda: get(page, "/download/ros")[1].startswith(b"PK"))
    archive = zipfile.ZipFile(io.BytesIO(get(page, "/download/ros")[1]))
    assert archive.namelist() == ["ros.yaml", "ros_cam1.yaml"]


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("signals", [12, 4000])
def test_every_kind_of_map_has_its_pictures(dims, signals):
    rng = np.random.default_rng(0)
    positions, values = rng.random((signals, dims)), rng.normal(size=signals)
    positions[0] = values[1] = np.nan
    pixel_map = true_maps.mapped(positions, doubt=rng.random(signals))
    for picture in [
        pictures.as_given([values]),
        pictures.through_map(pixel_map, [values]),
        pictures.coloured_grid(pixel_map),
        pictures.uncertainty(pixel_map),
    ]:
        assert picture.dtype == np.uint8 and picture.shape[2] == 3 and len(np.unique(picture)) > 5


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_a_person_follows_a_node_from_learning_to_gone(node, page):
    playwright = pytest.importorskip("playwright.sync_api")
    expect, finished = playwright.expect, (node.pixel_map, node.status)
    expect.set_options(timeout=20_000)
    node.pixel_map = true_maps.mapped(node.pixel_map.positions, node.pixel_map.cameras)
    node.status = node.status | {"state": "mapped", "advice": "<b>roll</b>", "needs": ["roll"]}
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=BROWSER, args=QUIET).new_page()
        requests, errors = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(page.url)
        expect(tab.locator("#advice")).to_have_text("<b>roll</b>")
        expect(tab.locator("li.needed")).to_contain_text("Roll")
        expect(tab.get_by_role("button", name="Remap")).to_be_enabled()
        expect(tab.get_by_role("button", name="ROS")).to_be_disabled()

        node.pixel_map, node.status = finished
        with tab.expect_download() as download:
            tab.get_by_role("button", name="ROS").click()
        assert yaml.safe_load(download.value.path().read_text())["image_width"] == 96
        expect(tab.locator("#fov")).to_contain_text("70.0°")
        for name in ("input", "recovered", "grid", "doubt"):
            expect(tab.locator(f"#{name}")).to_be_visible()
        shot = np.frombuffer(tab.locator("#recovered").screenshot(), np.uint8)
        shown = cv2.resize(
            cv2.imdecode(shot, cv2.IMREAD_COLOR), (24, 18), None, 0, 0, cv2.INTER_AREA
        )
        wanted = cv2.resize(node.frames[0], (24, 18), None, 0, 0, cv2.INTER_AREA)
        assert cv2.absdiff(shown, wanted).mean() < 10

        node.pixel_map = true_maps.calibrated(
            lens_rays((96, 72))[::-1], node.pixel_map.cameras, dead=0
        )
        expect(tab.locator("#grid-note")).to_contain_text("6,911 of")
        tab.get_by_role("button", name="Kalibr").click()
        expect(tab.locator("#refusal")).to_contain_text("no pinhole or fisheye lens fits")

        tab.set_viewport_size({"width": 340, "height": 700})
        assert tab.locator("html").evaluate("html => html.scrollWidth") <= 340
        node.close()
        expect(tab.locator("#advice")).to_contain_text("The node is gone")
    assert not errors and all(url.startswith((page.url, "data:", "blob:")) for url in requests)
