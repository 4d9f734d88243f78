"""The page in a real browser at a phone's size, fed by a real publisher."""

import re
import shutil
import time

import cv2
import numpy as np
import pytest
import yaml
from view_support import skin, stereo, uncalibrated, unrelated_pair, webcam

from jigsaw_node import InputError
from jigsaw_node.view import downloads, watcher

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

PHONE = {"width": 340, "height": 700}
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=20_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def tab(browser, page):
    """Whatever a test does, the page must fit, raise nothing, and ask only its own server."""
    tab, requests, errors = browser.new_page(viewport=PHONE), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(page.url)
    yield tab
    assert tab.locator("html").evaluate("html => html.scrollWidth") <= tab.viewport_size["width"]
    tab.close()
    assert not errors and all(url.startswith((page.url, "data:", "blob:")) for url in requests)


def fact(within, name):
    return within.locator(f"dt:text-is('{name}') + dd")


def button(within, name):
    return within.get_by_role("button", name=name)


def save(tab, clicked):
    with tab.expect_download() as download:
        clicked.click()
    return download.value.suggested_filename, download.value.path().read_text()


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1200, "height": 800}], ids=["phone", "desk"])
def test_a_webcam_is_followed_to_its_calibration(node, tab, viewport):
    tab.set_viewport_size(viewport)
    advice = "left.mp4 <b>" + "long" * 30
    node.start(uncalibrated(), advice=advice, needs=["roll"])
    expect(tab.locator("#advice")).to_have_text(advice)
    style = "p => getComputedStyle(p, '::first-letter').textTransform"
    assert tab.locator("#advice").evaluate(style) == "none"
    expect(tab.locator("#needs li")).to_have_text(["roll needed"])
    expect(button(tab, "Remap")).to_be_enabled()
    expect(button(tab, "ROS")).to_be_disabled()
    expect(tab.locator("#downloads")).to_contain_text("COLMAP: the camera is not calibrated yet")

    reference = {"verdict": "drifted", "reason": "too far", "deviation_deg": 0.4, "deviation_px": 3}
    node.show(webcam(), verified_at=time.time() - 200, reference=reference)
    node.preview = node.preview | {"corners": [np.float32([[5, 5], [50, 40]])]}
    expect(tab.locator("figure:visible b")).to_have_text(["Input", "Undistorted", "Expected error"])
    node.status = node.status | {"frames": 2000, "error_deg": 0.005}
    expect(tab.locator("#error-line")).to_have_attribute("points", "0,0 1,0.5")
    expect(tab.locator("#errors")).to_be_visible()
    expect(tab.locator("#frames")).to_contain_text("2 corners tracked")
    expect(tab.locator("#map .scale")).to_have_text("05 px")
    expect(tab.locator("#error-top")).to_have_text("0.010°")
    expect(fact(tab, "fx")).to_have_text("68.55 ± 0.50")
    expect(fact(tab, "Last verified")).to_have_text("3 min ago")
    expect(fact(tab, "Reference")).to_have_text("drifted, 0.400° (3.00 px) off")
    expect(tab.locator("#alerts")).to_have_text("too far")
    name, text = save(tab, button(tab, "ROS"))
    assert name == "cam-ros.yaml" and yaml.safe_load(text)["image_width"] == 96
    assert "1 OPENCV 96 72" in save(tab, button(tab, "COLMAP"))[1]
    shot = np.frombuffer(tab.get_by_alt_text("Undistorted").screenshot(), np.uint8)
    shown, wanted = (
        cv2.resize(picture, (24, 18), interpolation=cv2.INTER_AREA)
        for picture in (cv2.imdecode(shot, cv2.IMREAD_COLOR), node.preview["frames"][0])
    )
    assert cv2.absdiff(shown, wanted).mean() < 10


def test_a_new_node_shows_nothing_of_the_old_one(node, tab, monkeypatch):
    def refuse(*_):
        raise InputError("not this time")

    monkeypatch.setattr(downloads, "export", refuse)
    node.start(webcam())
    expect(tab.locator("img")).to_have_count(3)
    button(tab, "Kalibr").click()
    expect(tab.locator("#downloads .refusal")).to_have_text("not this time")
    node.start(None)
    for _ in ("as it is", "reloaded"):
        expect(tab.locator("#downloads")).to_contain_text("the node has no map yet")
        assert not tab.locator("img, button:enabled, #errors:visible").count()
        assert not re.search("fx|not this time", tab.locator("body").inner_text())
        tab.reload()


def test_a_rig_names_its_unrelated_camera_and_gives_the_other(node, tab):
    node.start(unrelated_pair())
    left, right = (tab.locator("#cameras section").nth(index) for index in (0, 1))
    expect(right.locator("h2")).to_have_text("Camera 1: right")
    expect(fact(right, "In the rig")).to_have_text("not related yet")
    expect(fact(right, "Source")).to_have_text("moving, 7 dropped")
    expect(tab.locator("#cameras .pill")).to_have_text(["calibrated", "mapped"])
    expect(button(right, "ROS")).to_be_disabled()
    expect(tab.locator("#downloads")).to_contain_text("camera 1 is not calibrated yet")
    assert save(tab, button(left, "Kalibr"))[0] == "left-kalibr.yaml"

    node.show(stereo())
    expect(fact(right, "x, y, z (m)")).to_have_text("0.120, 0.003, -0.004")
    for title in ("Rectified", "The rig"):
        expect(tab.get_by_alt_text(title)).to_be_visible()
    node.status["cameras"][1]["source"] = "stalled"
    expect(tab.locator("#trouble")).to_have_text("camera 1 stalled")


def test_trouble_and_endings_show_without_scrolling(node, tab):
    node.start(webcam(), source="stalled", warning="cannot save checkpoints")
    expect(tab.locator(".frozen").first).to_have_text("stalled")
    for shown in ("#trouble", "#alerts p", ".stale img >> nth=0"):
        expect(tab.locator(shown)).to_be_in_viewport()
    node.show(uncalibrated(), source="ended", needs=["pan"])
    expect(tab.locator("#state")).to_have_text("mapped, final")
    assert not tab.locator(".stale, #needs li, #alerts p, #trouble:visible").count()
    node.start(skin(), final=True)
    expect(tab.locator("#meaning")).to_contain_text("Mapped is the end")
    expect(tab.locator("button")).to_have_text(["CSV", "Map"])


def test_a_node_that_is_gone_is_told_from_a_viewer_that_has_stopped(node, page, tab, monkeypatch):
    expect(tab.locator("#advice")).to_contain_text("no node answers")
    node.start(webcam())
    expect(tab.locator("img")).to_have_count(3)
    node.stop()
    monkeypatch.setattr(watcher, "SILENCE_S", 0.5)
    expect(tab.locator("#advice")).to_contain_text("the node is gone")
    assert not tab.locator("img, button:enabled").count()
    page.close()
    expect(tab.locator("#advice")).to_contain_text("the viewer has stopped")
    expect(tab.locator("#downloads")).to_contain_text("Map: the viewer has stopped")
