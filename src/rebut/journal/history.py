"""A run's events, arranged for replay and for display."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rebut.core import events as e
from rebut.core.records import fingerprint
from rebut.core.results import Usage

Key = tuple[str, str]


class History:
    def __init__(self, events: Iterable[e.Event]) -> None:
        self.started: e.RunStarted
        self.settings: dict[str, Any] = {}
        self.yes = False
        self.stopped: e.RunStopped | None = None
        self.steps: dict[Key, e.StepDone] = {}
        self.calls: dict[int, e.CallStarted] = {}
        self.endings: dict[int, e.CallReplied | e.CallFailed] = {}
        self.turns: dict[Key, list[e.CallReplied | e.CallFailed]] = defaultdict(list)
        self.asked: dict[Key, e.Asked] = {}
        self.answers: dict[Key, e.Answered] = {}
        self.sent: dict[Key, e.Sent] = {}
        self.wrote: dict[Key, e.Wrote] = {}
        self.noted: dict[Key, e.Noted] = {}
        self.accepted: e.Accepted | None = None
        self.appended: dict[Key, e.Appended] = {}
        self.applied = False
        self.submitted: e.Submitted | None = None
        self.warnings: list[str] = []
        for event in events:
            self.add(event)

    def add(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self.started, self.settings, self.yes = event, event.settings, event.yes
            case e.RunResumed():
                self.stopped, self.settings = None, event.settings or self.settings
                self.yes |= event.yes
            case e.RunStopped():
                self.stopped = event
            case e.CallStarted():
                self.calls[event.number] = event
            case e.CallReplied() | e.CallFailed():
                self.endings[event.number] = event
                self.turns[event.step, event.inputs].append(event)
            case e.Warned():
                self.warnings.append(event.text)
            case e.Accepted():
                self.accepted = event
            case e.Submitted():
                self.submitted = event
            case e.Applied():
                self.applied = True
            case _:
                shelves: dict[str, dict[Key, Any]] = {
                    "step_done": self.steps,
                    "asked": self.asked,
                    "answered": self.answers,
                    "sent": self.sent,
                    "wrote": self.wrote,
                    "noted": self.noted,
                    "appended": self.appended,
                }
                shelves[event.type][event.step, event.inputs] = event

    @property
    def host_answers(self) -> list[e.Answered]:
        return [answer for key, answer in self.answers.items() if self.asked[key].pending.kind == "turn"]

    @property
    def usage(self) -> Usage:
        replies = [call.reply for call in self.endings.values() if isinstance(call, e.CallReplied)]
        costs = [reply.cost_usd for reply in replies if reply.cost_usd is not None]
        hosted = len(self.host_answers)
        return Usage(
            calls=len(self.calls) + hosted,
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
            cost_usd=round(sum(costs), 6) if replies and len(costs) == len(replies) and not hosted else None,
        )

    @property
    def active_seconds(self) -> float:
        return max((call.clock for call in self.endings.values()), default=0)

    @property
    def documents(self) -> dict[str, e.Wrote]:
        """The latest version of each, by name."""
        return {wrote.document: wrote for wrote in self.wrote.values()}

    @property
    def mailboxes(self) -> dict[str, list[str]]:
        """The run's messages in each, by path."""
        found: dict[str, list[str]] = {}
        for message in self.appended.values():
            found.setdefault(message.path, []).append(message.text)
        return found

    def answer_to(self, step: str, inputs: Any) -> e.Answered | None:
        return self.answers.get((step, fingerprint(inputs)))

    def open_questions(self) -> list[e.Asked]:
        """A step asked again with other inputs supersedes its earlier question."""
        latest = {asked.step: asked for asked in self.asked.values()}
        return [asked for asked in latest.values() if (asked.step, asked.inputs) not in self.answers]
