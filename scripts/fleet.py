"""PostgreSQL and Temporal on loopback, for trying a fleet and for its tests. `make fleet` runs this."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
_PATH = os.pathsep.join(
    [
        os.environ.get("PATH", ""),
        str(CHECKOUT / ".tools/temporal/bin"),
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
    ]
)
PG_CTL, TEMPORAL = (shutil.which(name, path=_PATH) for name in ("pg_ctl", "temporal"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder: Path, port: int) -> None:
        self.port, self.url = port, f"postgresql://rebut@127.0.0.1:{port}"
        self._data = folder / "data"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._control("initdb", "-o", "--username=rebut --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync")

    def _control(self, *arguments: str) -> None:
        command = [str(PG_CTL), *arguments, "--silent", "-D", str(self._data)]
        subprocess.run(command, user=self._user, cwd=self._data.parent, env={"PATH": os.defpath}, check=True)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200"
        self._control("start", "--wait", "-l", str(self._data / "log"), "-o", options)

    def crash(self) -> None:
        self._control("stop", "--wait", "--mode=immediate")


@contextmanager
def postgres(port: int = 0) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="rebut-postgres-") as folder:
        (server := Postgres(Path(folder), port or free_port())).start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def temporal(port: int = 0) -> Iterator[str]:
    port = port or free_port()
    command = [
        str(TEMPORAL),
        "server",
        "start-dev",
        "--headless",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--log-level=error",
    ]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, env={"HOME": home}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            # It prints its address once it is serving.
            if not server.stdout or not any(b"Server:" in line for line in server.stdout):
                raise RuntimeError("Temporal did not start")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


if __name__ == "__main__":
    if not (PG_CTL and TEMPORAL):
        sys.exit("Install PostgreSQL, and Temporal's `temporal` command (conda-forge's temporalio-cli).")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), postgres(54329) as database, temporal(7233):
        print(f"export REBUT_JOURNAL_URL={database.url}/postgres\nCtrl-C stops both, and drops their data.", flush=True)
        while True:
            time.sleep(3600)
