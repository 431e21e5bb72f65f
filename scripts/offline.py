"""Runs a command with no network but loopback. Where that cannot be arranged, it runs it as it is."""

import os
import shutil
import socket
import struct
import subprocess
import sys

_INSIDE = "--inside"
_UNSHARE = ["unshare", "--map-root-user", "--net"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def main(command: list[str]) -> int:
    if command[0] == _INSIDE:
        import fcntl

        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        os.execvp(command[1], command[1:])
    if shutil.which("unshare") and subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0:
        command = [*_UNSHARE, sys.executable, __file__, _INSIDE, *command]
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
