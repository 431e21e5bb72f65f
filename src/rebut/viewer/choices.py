"""Turns a question that was written for a terminal into the choices that a page offers."""

import re
from dataclasses import dataclass

from rebut.core.results import Pending

_LABELS = {
    "round": "Another round",
    "concede-only": "Concede",
    # Only a run that has been waiting since before there was `concede-only` offers it on a page.
    "concede": "Concede and publish",
    "A": "Try again",
    "B": "Skip it",
    "C": "Supply this",
    "D": "Change the requirement",
    "mine": "The change is mine",
}
_TEXT_LABELS = {
    "approve": "A note for the run's record",
    "revise": "What to change",
    "round": "What the team should look at",
    "override": "Your own decision",
    "decline": "Why you decline",
    "concede-only": "Only these blockers, as F1, F2",
    "concede": "Only these blockers, as F1, F2",
    "C": "What is missing",
    "D": "The new requirement",
}
_NEED_TEXT = ("revise", "override", "C", "D")
# Such as `, as "revise: your text"`, or a whole sentence that starts with what to type.
_HOW_TO_TYPE = re.compile(r', as "[^"]*"|(?<=\.) "[^"]*"[^.]*\.')


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One button, with what it will do and the text that it takes."""

    value: str
    label: str
    effect: str
    text_label: str
    """Empty if it takes no text."""
    needs_text: bool


def choices_of(pending: Pending) -> list[Choice]:
    """None if the question is answered with a text or a number alone."""
    values = _values(pending)
    effects = {line["value"]: line["effect"] for line in _choice_lines(values).finditer(pending.prompt)}
    takes_text = "text" in pending.answer_schema["properties"]
    choices = []
    for value in values:
        # A page keeps conceding and approving apart.
        if value == "concede" and "concede-only" in values:
            continue
        label = _LABELS.get(value, value.capitalize() if value in _TEXT_LABELS else value)
        choices.append(
            Choice(
                value=value,
                label=label,
                effect=_HOW_TO_TYPE.sub("", effects.get(value, "")),
                text_label=_TEXT_LABELS.get(value, "") if takes_text else "",
                needs_text=value in _NEED_TEXT,
            )
        )
    return choices


def without_choices(pending: Pending) -> str:
    """The question without the lines that tell a terminal's user what to type."""
    return _choice_lines(_values(pending)).sub("", pending.prompt).strip().removesuffix("\napprove or decline")


def _values(pending: Pending) -> list[str]:
    first_field = next(iter(pending.answer_schema["properties"].values()))
    return list(first_field.get("enum", []))


def _choice_lines(values: list[str]) -> re.Pattern[str]:
    """Matches a line such as `approve  Publish it.`"""
    any_value = "|".join(map(re.escape, values)) or "(?!)"
    return re.compile(rf"^(?P<value>{any_value})  +(?P<effect>.*)$", re.MULTILINE)
