"""Carries allowed ports into a sandbox that has no network, over Unix sockets.

The same file runs inside it, as a script, so it uses only the standard library.
"""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(near: socket.socket, connect: Callable[[], socket.socket]) -> None:
    with near, suppress(OSError), connect() as far:
        (back := threading.Thread(target=_pour, args=(far, near), daemon=True)).start()
        _pour(near, far)
        back.join()


def _serve(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_join, args=(listener.accept()[0], connect), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


@contextmanager
def offering(ports: list[int], folder: Path) -> Iterator[None]:
    """The outer half: a socket in `folder` for each port of this machine."""
    with ExitStack() as stack:
        for port in dict.fromkeys(ports):
            folder.mkdir(exist_ok=True)
            (folder / str(port)).unlink(missing_ok=True)
            # By descriptor, since a socket's path may have only about a hundred characters.
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(f"/proc/self/fd/{descriptor}/{port}")
            listener.listen()
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            _serve(listener, partial(socket.create_connection, ("localhost", port)))
        yield


def _outward(path: Path) -> socket.socket:
    (connection := socket.socket(socket.AF_UNIX)).connect(str(path))
    return connection


if __name__ == "__main__":
    for offered in Path(sys.argv[1]).iterdir():
        _serve(socket.create_server(("127.0.0.1", int(offered.name))), partial(_outward, offered))
    sys.exit(subprocess.call(sys.argv[2:]))
