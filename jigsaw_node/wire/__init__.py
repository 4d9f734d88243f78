"""The node's messages, and both ends of the sockets that carry them. See docs/wire.md."""
