"""Chooses the workflow and the variant for a request, by rules. Nothing here calls a model."""

import re
from dataclasses import dataclass

from rebut.core.errors import InputError, suggest
from rebut.core.records import Record
from rebut.text.strings import listed, one_line
from rebut.workflows import keywords
from rebut.workflows.definitions import AUTO, Roster, Workflow

# `/command`, `/command:variant` or `/command/variant`; or `command:variant` with no slash.
_TYPED_COMMAND = re.compile(
    r"\s*(?:/(?P<command>[\w-]+)(?:[:/](?P<variant>[\w-]+))?|(?P<bare_command>[\w-]+):(?P<bare_variant>[\w-]+))"
    r"(?:[:,]?\s+|\Z)"
)
_LIST_ITEM = re.compile(r"^\s*(?:[-*]|\d+[.)]) ", re.MULTILINE)
_COMMON_VARIANTS = ("fast", "hard", "team")

_PHRASE_POINTS = 4
_OPENER_POINTS = 3
_WORD_POINTS = 1
_MOST_POINTS_FOR_FURTHER_MATCHES = 2
_POINTS_TO_BE_SURE = 3
_POINTS_TO_BE_SURE_UNRIVALLED = 2


class Route(Record):
    """The workflow and variant that a request goes to, and why."""

    command: str
    variant: str
    why: str
    sure: bool = True
    """If not, a model is asked."""
    typed: bool = False
    """The user named the command and its variant."""
    unattended: bool = False
    simple: bool = False
    """The request is one small, clear step."""


@dataclass(frozen=True)
class _Score:
    """How strongly a request's words point to one command."""

    command: str
    points: int
    matched: list[str]


def route_request(text: str, roster: Roster) -> tuple[Route, str]:
    """The route for what the user typed, and the request that is left once any command is taken off."""
    workflows = roster.workflows
    match = _TYPED_COMMAND.match(text)
    if not match:
        return _route_by_words(text, workflows), text

    commands = _commands_by_name(workflows)
    name = (match["command"] or match["bare_command"]).lower()
    if name not in commands:
        suggestion = suggest(name, commands)
        # "note:this" may open a sentence and "/api/orders" a bug report, so neither is taken for a mistyped command.
        is_path = "/" in match[0][1:] and not suggestion.startswith("Did")
        if match["bare_command"] or is_path:
            return _route_by_words(text, workflows), text
        raise InputError(f"There is no command /{one_line(name, 40)}.", suggestion)

    command = commands[name]
    variant = (match["variant"] or match["bare_variant"] or "").lower()
    request = text[match.end() :].strip()
    if command == AUTO:
        return _route_unattended(request, workflows, variant), request
    return _route_as_typed(request, workflows[command], command=command, variant=variant)


def _commands_by_name(workflows: dict[str, Workflow]) -> dict[str, str]:
    """The command for every name that can be typed."""
    commands = {}
    for command, workflow in workflows.items():
        for name in (*workflow.also_called, command):
            commands[name] = command
    commands[AUTO] = AUTO
    return commands


def _route_unattended(request: str, workflows: dict[str, Workflow], variant: str) -> Route:
    """For `/auto`: the request's words choose the workflow, in the variant given if it has that one."""
    if variant and variant not in _COMMON_VARIANTS:
        raise InputError(f"/auto has no variant {one_line(variant, 40)!r}.", "Choose from: fast, hard, team.")
    chosen = _route_by_words(request, workflows)
    if variant not in workflows[chosen.command].variants:
        variant = chosen.variant
    return chosen.model_copy(update={"unattended": True, "variant": variant})


def _route_as_typed(request: str, workflow: Workflow, *, command: str, variant: str) -> tuple[Route, str]:
    """The route for a named command, and its request. A variant such as `preview` may be the request's first word."""
    if variant and variant not in workflow.variants:
        raise InputError(f"/{command} has no variant {one_line(variant, 40)!r}.", suggest(variant, workflow.variants))
    # A first word does not count as typed unless it is all there is: "/deploy rollback plan: is there one?"
    typed = bool(variant) or request.lower() in workflow.variants
    first_word, _, rest = request.partition(" ")
    first_word = first_word.lower()
    if not variant and first_word in workflow.variants and first_word not in _COMMON_VARIANTS:
        variant = first_word
        request = rest.strip()
    if variant:
        why = "You named this workflow."
    else:
        variant, reason = choose_variant(request, workflow, command)
        why = f"You named this workflow; {reason}."
    return Route(command=command, variant=variant, why=why, typed=typed, simple=_is_simple(request)), request


def _route_by_words(request: str, workflows: dict[str, Workflow]) -> Route:
    """The route for a request that names no command. Of commands that score the same, the first wins."""
    text = keywords.normalise(request)
    order = keywords.correct_first_word(keywords.strip_courtesies(text))
    scores = [_score(order, command, workflow) for command, workflow in workflows.items()]
    best, runner_up = sorted(scores, key=lambda score: score.points, reverse=True)[:2]
    if best.points == 0:
        return Route(command="ask", variant=workflows["ask"].default_variant, why="No rule matched.", sure=False)
    variant, reason = choose_variant(request, workflows[best.command], best.command)
    quoted = [f'"{words}"' for words in dict.fromkeys(best.matched)]
    return Route(
        command=best.command,
        variant=variant,
        why=f"Your request says {listed(quoted, 3)}; {reason}.",
        sure=_is_sure(best, runner_up, text),
        simple=_is_simple(request),
    )


def _score(text: str, command: str, workflow: Workflow) -> _Score:
    signs = keywords.signs()["commands"].get(command, {})
    phrases = keywords.find_all(signs.get("phrases", []) + workflow.words, text)
    openers = keywords.find_all(signs.get("openers", []), text, at_start=True)
    words = keywords.find_all(signs.get("words", []), text)
    points = _points_for(phrases, _PHRASE_POINTS) + _points_for(words, _WORD_POINTS)
    if openers:
        points += _OPENER_POINTS

    # A verb that does not open the request still counts for something. A question's opening word does not.
    later_verbs = []
    if command != "ask":
        later_verbs = [verb for verb in keywords.find_all(signs.get("openers", []), text) if not text.startswith(verb)]
    if later_verbs:
        points += _WORD_POINTS
    return _Score(command=command, points=points, matched=phrases + openers + words + later_verbs)


def _points_for(matches: list[str], first_is_worth: int) -> int:
    """After the first, each match is worth a point."""
    if not matches:
        return 0
    return first_is_worth + min(len(matches) - 1, _MOST_POINTS_FOR_FURTHER_MATCHES)


def _is_sure(best: _Score, runner_up: _Score, text: str) -> bool:
    if best.command == "ask" and re.search(r"[?.] +\w", text):
        # A question that goes on to another sentence is often a request for something else.
        return False
    if runner_up.points == 0:
        return best.points >= _POINTS_TO_BE_SURE_UNRIVALLED
    return best.points >= _POINTS_TO_BE_SURE and best.points > runner_up.points


def choose_variant(request: str, workflow: Workflow, command: str) -> tuple[str, str]:
    """The variant that a request calls for, and the reason."""
    text = keywords.normalise(request)
    for variant in reversed(workflow.variants):
        matched = keywords.find_all(keywords.signs()["variants"].get(variant, []), text)
        if matched and not (variant == "hard" and _is_simple(request)):
            return variant, f'"{matched[0]}" calls for {variant}'
    if "hard" in workflow.variants and _has_many_parts(request, command):
        return "hard", "it has many parts"
    return workflow.default_variant, f"nothing calls for more than {workflow.default_variant}"


def _has_many_parts(request: str, command: str) -> bool:
    if len(_LIST_ITEM.findall(request)) >= 3:
        return True
    # The length of a bug report says little about the work.
    return len(request.split()) > 80 and command not in ("fix", "debug")


def _is_simple(request: str) -> bool:
    """Whether the request is one small, clear step."""
    is_short = len(request.split()) <= 15 and not re.search(r"\band\b|;|\n", request)
    return is_short and mentions("simple", request)


def mentions(topic: str, request: str) -> bool:
    """Whether the request has any keyword of a topic in `signs.yaml`, such as a domain or an optional phase."""
    return bool(keywords.find_all(keywords.signs()["topics"].get(topic, []), keywords.normalise(request)))
