"""Helpers for trying a deployment on one machine."""

import socket
from collections import deque

_recent: deque[int] = deque(maxlen=512)


def free_address() -> str:
    """A loopback address on which nothing listens, and that was not given out lately."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _recent:
            _recent.append(port)
            return f"127.0.0.1:{port}"
