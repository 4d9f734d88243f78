"""Serve the live page."""

import ipaddress
import json
import os
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from ..errors import InputError
from ..wire.endpoints import LOOPBACK
from . import DEFAULT_PORT
from .watcher import Watcher

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Page(ThreadingTCPServer):
    """A page that is being served at `url`, until `close`."""

    allow_reuse_address = os.name == "posix"  # Elsewhere it would share a port that is in use.
    daemon_threads = True

    def __init__(self, watcher: Watcher, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.watcher = watcher
        machine = socket.gethostname().lower()
        self.names = {"localhost", host.lower(), machine, f"{machine}.local"}
        shown = machine if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.server_address[1]}/"

    def service_actions(self) -> None:
        self.watcher.rest()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.watcher.close()


def start(
    connect_endpoint: str,
    host: str = LOOPBACK,
    port: int = DEFAULT_PORT,
    keys: str | os.PathLike[str] | None = None,
) -> Page:
    """Serve a node's page on a daemon thread. Port 0 takes any free port."""
    if not host:  # A socket would take that for every interface.
        raise InputError("the page's host is empty")
    watcher = Watcher(connect_endpoint, keys)
    try:
        page = Page(watcher, host, port)
    except (OSError, TypeError) as error:
        watcher.close()
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot serve the page on {host}:{port}: {reason}") from error
    threading.Thread(target=page.serve_forever, args=(0.2,), name="page", daemon=True).start()
    return page


class _Handler(BaseHTTPRequestHandler):
    server: Page
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # The browser has left.
            super().handle()

    def do_GET(self) -> None:
        if not self._is_addressed_here():
            return self._refuse(HTTPStatus.FORBIDDEN, "open this page by its IP address")
        try:
            self._answer(self.path.partition("?")[0])
        except TimeoutError as error:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except InputError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))

    def log_message(self, format: str, *args: Any) -> None:
        """Several requests a second would bury the node's own log."""

    def _answer(self, path: str) -> None:
        watcher = self.server.watcher
        queries = {"/status": watcher.status, "/frames": watcher.frames, "/map": watcher.map}
        if path in _FILES:
            name, kind = _FILES[path]
            self._send((files(__package__) / "static" / name).read_bytes(), kind)
        elif path in queries:
            self._send(json.dumps(queries[path](), default=str).encode(), "application/json")
        elif path.startswith("/download/"):
            name, content = watcher.download(path.removeprefix("/download/"))
            self._send(content, "application/octet-stream", name)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "no such page")

    def _is_addressed_here(self) -> bool:
        """Any web site can point a name of its own at this address, and then watch the room."""
        try:
            name = urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
            return name in self.server.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(reason.encode(errors="replace"), "text/plain; charset=utf-8", status=status)

    def _send(
        self, content: bytes, kind: str, name: str = "", status: HTTPStatus = HTTPStatus.OK
    ) -> None:
        self.send_response(status)
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(content))}
        if name:
            headers["Content-Disposition"] = f'attachment; filename="{name}"'
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content)
