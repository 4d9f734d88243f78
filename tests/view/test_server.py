"""The page's server, fed by a real publisher."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from node_support import until
from view_support import webcam

from jigsaw_node import InputError
from jigsaw_node.view import server, watcher


def get(page, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(page.url).netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def status(page):
    return json.loads(get(page, "/status")[1])


def test_previews_are_asked_for_only_while_someone_watches(node, page, monkeypatch):
    monkeypatch.setattr(watcher, "SILENCE_S", 0.5)
    node.start(webcam())
    until(lambda: status(page).get("map"))
    assert not node.is_watched
    until(lambda: b"Undistorted" in get(page, "/frames")[1] and node.is_watched)
    until(lambda: not node.is_watched)


def test_nothing_of_an_earlier_node_is_served(node, page, monkeypatch):
    node.start(webcam())
    paths = "/frames", "/map", "/download/ros", "/download/map"
    until(lambda: all(get(page, path)[0] == 200 for path in paths))
    node.start(None)
    until(lambda: status(page)["state"] == "learning")
    monkeypatch.setattr(watcher, "SILENCE_S", 0.5)
    assert [get(page, path)[0] for path in paths] == [503] * 4
    assert not status(page).get("map") and not status(page).get("errors")


def test_the_error_over_time_starts_again_with_each_epoch(node, page):
    node.start(webcam(), frames=10, error_deg=0.5)
    until(lambda: status(page).get("errors"))
    node.status = node.status | {"frames": 20, "error_deg": 0.2}
    until(lambda: status(page)["errors"] == [[10, 0.5], [20, 0.2]])
    node.status = node.status | {"frames": 5, "epoch": 1}
    until(lambda: status(page)["errors"] == [[5, 0.2]])


def test_only_the_page_is_served_and_only_under_its_own_name(node, page):
    node.start(webcam())
    until(lambda: status(page).get("map"))
    assert page.url.startswith("http://127.0.0.1:")
    assert get(page, "/", Host="localhost:1")[0] == 200
    assert get(page, "/frames", Host="elsewhere.invalid")[0] == 403
    assert get(page, "/static/../server.py")[0] == 404
    for path in ("nothing", "ros/1", "ros/-1", "ros/x", "map/0"):
        assert get(page, f"/download/{path}")[0] == 409


def test_a_busy_port_is_one_clear_error(node, page):
    with pytest.raises(InputError, match="cannot serve the page"):
        server.start(node.endpoint, port=urlsplit(page.url).port)
