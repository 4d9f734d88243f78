"""The addresses of a node's three sockets."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import InputError

Channel = Literal["map", "status", "preview"]

CHANNELS: tuple[Channel, ...] = ("map", "status", "preview")
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5570"
LOOPBACK = "127.0.0.1"

_EVERY_INTERFACE = ("*", "0.0.0.0", "[::]")


@dataclass(frozen=True)
class Endpoint:
    """A TCP host and port, or an `ipc://` path with no port."""

    place: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        if match := re.fullmatch(r"ipc://(.+)", text):
            return cls(match[1])
        match = re.fullmatch(r"tcp://([\w.*-]+|\[[\w:.%]+\]):([0-9]{1,5})", text)
        if not match or not 0 < int(match[2]) < 2**16:
            raise InputError(f"{text!r} is not an endpoint like {DEFAULT_ENDPOINT} or ipc://PATH")
        return cls(LOOPBACK if match[1] == "localhost" else match[1], int(match[2]))

    def __str__(self) -> str:
        return f"ipc://{self.place}" if self.port is None else f"tcp://{self.place}:{self.port}"

    def of(self, channel: Channel) -> "Endpoint":
        """Where a node whose maps go out here serves `channel`."""
        if self.port is None:
            return self if channel == "map" else Endpoint(f"{self.place}.{channel}")
        if self.port + len(CHANNELS) > 2**16:
            raise InputError(f"{self} leaves no room for the two ports that follow it")
        return replace(self, port=self.port + CHANNELS.index(channel))

    @property
    def local(self) -> "Endpoint":
        """The address that only this machine can reach."""
        is_local = self.port is None or self.place.startswith(("127.", "[::1]"))
        return self if is_local else replace(self, place=LOOPBACK)

    @property
    def is_wildcard(self) -> bool:
        return self.port is not None and self.place in _EVERY_INTERFACE
