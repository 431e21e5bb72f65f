"""Rebut's servers listen only on this machine."""

import socket

from rebut.core.errors import InputError


def listen_on_loopback(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}.", "Choose another with --port.") from error
