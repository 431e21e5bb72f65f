"""The one way to call the async API from code that is not async."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def blocking(call: Coroutine[Any, Any, T]) -> T:
    """`rebut.blocking(rebut.debate(...))`. It also works where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, call).result()
    return asyncio.run(call)
