"""The always-on process: sources in, maps out, and a checkpoint to come back to."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .loop import Node

__all__ = ["Node"]


def __getattr__(name: str) -> Any:
    """Import on first use: `replay` needs this package's epochs, and none of its sockets."""
    if name != "Node":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".loop", __name__).Node
