"""The embedded model's process. It takes one order on standard input, and ends when that input closes.

So it goes with its parent however the parent dies, and a download can be cancelled by killing it.
"""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from rebut.core.errors import RebutError
from rebut.seats.embedded.models import obtain


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    # llama.cpp logs to standard output, which is the channel to the parent.
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    watch = threading.Thread(target=_end_with_parent)
    watch.start()

    def tell(**news: object) -> None:
        print(json.dumps(news), file=channel)

    try:
        model = obtain(order["source"], lambda doing, fraction: tell(doing=doing, fraction=fraction))
        tell(doing=f"Loading {model.name}", fraction=None)
        server = _serve(model.path, order["key"], order["window"])
        tell(address=server.listening_address, model=model.name, notice=model.notice)
    except RebutError as error:
        tell(error=str(error))
    except Exception as error:
        tell(error=f"The embedded model did not start: {error}. Check that it is a whole GGUF chat model.")
    watch.join()


def _end_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def _serve(path: Path, key: str, window: int) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.n_ctx = window
    # One slot, so that every call finds the shared start of the prompt already read.
    params.n_parallel = 1
    params.cache_ram_mib = 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    params.sampling.temp = 0
    params.warmup = params.ui = False
    params.verbosity = 1
    return xllamacpp.Server(params)


def _cores() -> int:
    """Beyond a few threads memory is the limit, and hyperthreads only get in the way."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return usable if usable <= 4 else min(max(4, usable // 2), 16)


if __name__ == "__main__":
    main()
