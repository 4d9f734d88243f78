"""CURVE keys. Each end has a folder with its own secret and the node's public key.

The node's folder also has `allowed/`, with the public key of each client that may subscribe.
"""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator

from ..errors import InputError

NODE = "node"

_OWN_SECRET, _OWN_PUBLIC, _NODE_PUBLIC = "own.key_secret", "own.key", "node.key"
_ALLOWED = "allowed"


def create(root: Path, clients: Sequence[str]) -> None:
    """Make `root/node` and a folder for each client, and allow them. Existing keys are kept."""
    for name in clients:
        if name.lower() == NODE or not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a client: use a word other than `{NODE}`")
    allowed = root / NODE / _ALLOWED
    root.mkdir(parents=True, exist_ok=True)
    for name in (NODE, *clients):
        folder, entry = root / name, allowed / f"{name}.key"
        if not (folder / _OWN_SECRET).exists():
            if name != NODE and entry.exists():
                raise InputError(f"{name} has a key already; delete {entry} to replace it")
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / _OWN_SECRET).touch(mode=0o600)
            zmq.auth.create_certificates(folder, "own")
        allowed.mkdir(exist_ok=True)
        shutil.copyfile(root / NODE / _OWN_PUBLIC, folder / _NODE_PUBLIC)
        shutil.copyfile(folder / _OWN_PUBLIC, entry)


def admit_allowed(context: zmq.Context, folder: Path, cleanup: ExitStack) -> None:
    """Turn away unlisted keys until `cleanup` closes. CURVE alone would let any key in."""
    allowed = folder / _ALLOWED
    try:
        # Not pyzmq's own reader, which takes a folder's path for a pattern.
        admitted = {_load(path)[0] for path in allowed.iterdir() if path.suffix == ".key"}
    except FileNotFoundError:
        admitted = set()
    if not admitted:
        raise InputError(f"{folder} has no `{_ALLOWED}` keys: give the `{NODE}` folder")
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    cleanup.callback(authenticator.stop)
    judge = SimpleNamespace(callback=lambda _domain, key: key in admitted)
    authenticator.configure_curve_callback(credentials_provider=judge)


def secure_server(socket: zmq.Socket, folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = _load(folder / _OWN_SECRET, secret=True)
    socket.curve_server = True


def secure_client(socket: zmq.Socket, folder: str | os.PathLike[str]) -> None:
    socket.curve_publickey, socket.curve_secretkey = _load(Path(folder, _OWN_SECRET), secret=True)
    socket.curve_serverkey = _load(Path(folder, _NODE_PUBLIC))[0]


def _load(path: Path, secret: bool = False) -> tuple[bytes, bytes]:
    try:
        public, private = zmq.auth.load_certificate(path)
    except PermissionError as error:
        raise InputError(f"{path} may not be read by this user") from error
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"{path} is missing or is not a key; `jigsaw keys` makes them") from error
    if len(public) != 40 or (secret and len(private or b"") != 40):
        raise InputError(f"{path} is damaged")
    return public, private or b""
