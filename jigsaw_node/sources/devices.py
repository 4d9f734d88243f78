"""Which camera is behind a device's path, where the system tells."""

import os
import sys
from contextlib import suppress
from pathlib import Path

CHARACTER_DEVICES = Path("/sys/dev/char")


def identify(path: str) -> str | None:
    """On USB its vendor, product and serial number, and otherwise its name. Never its port."""
    if sys.platform != "linux":
        return None
    try:
        number = os.stat(path).st_rdev
    except OSError:
        return None
    entry = CHARACTER_DEVICES / f"{os.major(number)}:{os.minor(number)}"
    facts = []
    for name in ("device/../idVendor", "device/../idProduct", "device/../serial"):
        with suppress(OSError):
            facts.append((entry / name).read_text(errors="replace").strip())
    if not facts:
        with suppress(OSError):
            facts.append((entry / "name").read_text(errors="replace").strip())
    return ":".join(facts) or None
