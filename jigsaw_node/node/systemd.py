"""The few words that a service says to systemd."""

import os
import socket
import sys
from contextlib import suppress


def notify(message: str) -> None:
    """Send one sd_notify datagram. It does nothing outside systemd, and never blocks."""
    address = os.environ.get("NOTIFY_SOCKET")
    if address and sys.platform != "win32":
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
