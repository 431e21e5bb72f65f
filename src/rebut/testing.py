"""A scripted seat, for testing code that uses Rebut without calling a model."""

import inspect
import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Self

from rebut.core.seat import Reply, Request, Seat, Traits

__all__ = ["ScriptError", "ScriptedSeat"]


class ScriptError(AssertionError):
    """The run and the script disagree."""


class ScriptedSeat(Seat):
    """Answers by step name, such as `argue/dev` or `score/*`, since parallel turns come in any order.

    A script's entry is a dict (sent as JSON), a text, a `Reply`, an exception to raise, or a list of these, each
    used once; or a function of the `Request`, plain or async, which may be used many times. The first pattern
    that matches and has something left answers. A call with no answer raises `ScriptError`, and so does leaving
    a `with` block while an entry is unused.
    """

    def __init__(self, script: Mapping[str, Any], *, name: str = "scripted", traits: Traits | None = None) -> None:
        super().__init__(name, traits)
        self.requests: list[Request] = []
        self._left = {step: list(entry) if isinstance(entry, list) else [entry] for step, entry in script.items()}
        self._called: set[str] = set()

    async def reply(self, request: Request) -> Reply:
        self.requests.append(request)
        pattern = next((step for step, left in self._left.items() if left and fnmatchcase(request.step, step)), None)
        if pattern is None:
            raise ScriptError(f"{self.name} has no reply left for the step {request.step!r}")
        if callable(entry := self._left[pattern][0]):
            self._called.add(pattern)
            entry = await made if inspect.isawaitable(made := entry(request)) else made
        else:
            self._left[pattern].pop(0)
        if isinstance(entry, BaseException):
            raise entry
        return entry if isinstance(entry, Reply) else Reply(text=entry if isinstance(entry, str) else json.dumps(entry))

    def assert_finished(self) -> None:
        if unused := [step for step, left in self._left.items() if len(left) > (step in self._called)]:
            raise ScriptError(f"{self.name} has unused replies for {', '.join(unused)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self.assert_finished()
