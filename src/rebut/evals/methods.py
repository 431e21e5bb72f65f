"""The ways in which a case is answered, and what an answer cost."""

from typing import Literal

from rebut.core.records import Record

Method = Literal["one", "vote", "protocol", "agent", "agents"]
METHODS: tuple[Method, ...] = ("one", "vote", "protocol", "agent", "agents")
LONE_METHODS: tuple[Method, ...] = ("agent", "agents")
# These go on until they have cost as much as the protocol did, so they cannot be run without it.
MATCHED_METHODS: tuple[Method, ...] = ("vote", "agents")
# What each is called in a sentence. The protocol is called by the name of its own kind.
BASELINE_NAMES: dict[Method, str] = {
    "one": "one call",
    "vote": "the vote",
    "agent": "the lone agent",
    "agents": "the repeated agent",
}


def title_of(name: str) -> str:
    """A method's name as it heads a row, such as "Lone agent"."""
    return name.removeprefix("the ").capitalize()


def joined(scores: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(scores[:-1]), scores[-1]]))


class Spent(Record):
    """What some calls cost. The cost in dollars is None if any of them has no known price."""

    calls: int = 0
    """Calls to models."""
    tokens: int = 0
    """Tokens in and out."""
    input_tokens: int = 0
    """Those of them that went in, whether or not from a cache."""
    output_tokens: int = 0
    """Those that came out."""
    cost_usd: float | None = 0
    """The cost in US dollars."""
    seconds: float = 0
    """Models' time, added over the calls, so that it does not depend on how many ran at once."""

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            calls=self.calls + other.calls,
            tokens=self.tokens + other.tokens,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
            seconds=self.seconds + other.seconds,
        )
