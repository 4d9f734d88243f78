"""What the text that names a source means, and how it may be shown."""

import hashlib
import os
import re
from typing import Literal

from ..errors import InputError

Kind = Literal["device", "stream", "zeromq", "pipe", "recording"]

_SCHEMES: dict[str, Kind] = {
    "v4l2": "device",
    **dict.fromkeys(("rtsp", "rtsps", "rtmp", "http", "https", "udp"), "stream"),
    **dict.fromkeys(("tcp", "ipc", "rep+tcp", "rep+ipc"), "zeromq"),
}
# A password may hold any character, so these run to the last @ and to the next field. They leave
# what is hidden already, and with it the rest of a message.
_LOGIN = re.compile(r"(?is)((?<!ipc)://|\b(?:rtsps?|https?)[:/]++)(?!\*\*\*@).*@")
_SECRET_FIELD = re.compile(
    r"(?is)([?&;/_][a-z]*?(?:pas|pw|token|key|secret|auth|sig)[a-z]*=)"
    r"(?!\*\*\*).*?(?=&|_channel=|$)"
)
_PATH = re.compile(r"(?i)(\b(?:rtsps?|rtmps?|https?|udp|srt):/++[^\s/?#]*)[/?#]\S+")
_HOST = re.compile(r"(?s)\w+://(?:[^/?#]*@)?([\w.:\[\]-]+)(?:[/?#][^@]*)?")


def kind_of(text: str) -> Kind:
    """Classify by the text alone, so that an absent camera is still a camera."""
    scheme, separator, _ = text.partition("://")
    if separator and re.fullmatch(r"[\w+]+", scheme):
        if scheme.lower() not in _SCHEMES:
            raise InputError(
                f"{scheme}:// is none of the known sources ({', '.join(_SCHEMES)}):"
                " have another program pipe it into `jigsaw run -`"
            )
        return _SCHEMES[scheme.lower()]
    if text == "-":
        return "pipe"
    if re.fullmatch(r"[0-9]{1,3}", text) and not os.path.isdir(text):
        return "device"
    is_device = text.startswith("/dev/") and not text.startswith("/dev/shm/")
    return "device" if is_device else "recording"


def redact(text: str) -> str:
    """Hide the login, the path and the query of any stream's URL in `text`."""
    return _PATH.sub(r"\1/***", _without_passwords(text))


def stream_name(url: str) -> str:
    """Its host and a short digest. With an @ after a slash, no part is surely the host."""
    host = _HOST.fullmatch(url)
    return f"{host[1] if host else 'stream'}#{digest(identity(url))[:6]}"


def identity(text: str) -> str:
    """The same for every spelling of one source, whatever its password. Never to be shown."""
    return os.path.realpath(text) if kind_of(text) == "recording" else _without_passwords(text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _without_passwords(text: str) -> str:
    if "://" in text:
        text = _SECRET_FIELD.sub(r"\1***", text)
    return _LOGIN.sub(r"\1***@", text)
