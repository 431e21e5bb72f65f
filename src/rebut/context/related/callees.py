"""Leads to the definitions of what a change calls or uses, or has stopped calling, and to what those use."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rebut.context.changed_code import ChangedCode
from rebut.context.related import leads
from rebut.context.related.indirect import functions_assigned_to, registrations_of
from rebut.context.related.leads import Lead, Surroundings, is_code_in_template
from rebut.context.related.overrides import overrides_run_by
from rebut.repo.symbols.matching import Matcher
from rebut.repo.symbols.model import Definition, Reference
from rebut.repo.symbols.source import SourceFile

_MOST_MEANINGS = 3
_MOST_HOPS = 3
_MOST_FOLLOWED = 8
_MOST_UNEXPLAINED = 60
_FOLLOWED_LINES = 50
_SHORT_CONSTANT_LINES = 6
_WORTH_FOLLOWING = 0.3
_LIKELY = 0.3
_SAYS_LITTLE = 0.5
_ALIAS = re.compile(r"[\w$ ]+=\s*(?:[\w$]+\.)*([A-Za-z_$][\w$]*);?\s*")
# Such as `RED = auto()` or `Red,`. Its name, which the change shows already, is all that there is to it.
_BARE_ENUM_MEMBER = re.compile(r"\s*\w+\s*(?:=\s*(?:enum\.)?auto\(\)|,)?\s*")
_VERBS = {"call": "calls", "base": "extends"}


class UsedName(NamedTuple):
    """A name that the change uses, and what its definition would be worth."""

    score: float
    use: Reference
    file: SourceFile
    subject: str
    """The start of the reason for showing it."""
    if_only_read: float = leads.ONLY_READ

    @property
    def worth(self) -> float:
        return self.score if self.use.role in _VERBS else self.score * self.if_only_read

    @property
    def reason(self) -> str:
        return f"{self.subject} {_VERBS.get(self.use.role, 'uses')} {self.use.name}"


def names_used_by(code: ChangedCode, weight: float) -> Iterator[UsedName]:
    added = {use.name for use in code.added}
    removed = {use.name for use in code.removed}
    for use in _distinct(code.added):
        score = leads.CALL_ON_A_CHANGED_LINE if use.name in removed else leads.NEW_OR_DROPPED_CALL
        yield UsedName(score * weight, use, code.new, "the change")
    for use in _distinct(code.removed):
        if use.name not in added:
            yield UsedName(leads.NEW_OR_DROPPED_CALL * weight, use, code.old, "a removed line")
    changed_lines = sorted(number for numbers in code.changed.values() for number in numbers)
    for use in _distinct(sorted(code.nearby, key=lambda use: _distance_factor(use.line, changed_lines))):
        score = leads.CALL_NEARBY * _distance_factor(use.line, changed_lines)
        yield UsedName(score * weight, use, code.new, "a changed function")


def names_used_by_template(code: ChangedCode) -> Iterator[UsedName]:
    for use in _distinct(use for use in code.added if is_code_in_template(use, code.new)):
        yield UsedName(leads.NEW_OR_DROPPED_CALL, use, code.new, "a changed template")


def callees_of(names: list[UsedName], around: Surroundings) -> Iterator[Lead]:
    """What the names mean, and then what the best of those definitions use in turn."""
    found = _leads_for_all(names, around.matcher, around)
    found += [lead for used in names for lead in _overrides_for(used, around)]
    followed: set[Definition] = set()
    for _ in range(_MOST_HOPS):
        yield from found
        best: list[tuple[Definition, float]] = []
        for lead in sorted(found, key=lambda lead: -lead.score):
            if lead.definition and lead.definition not in followed and len(best) < _MOST_FOLLOWED:
                followed.add(lead.definition)
                best.append((lead.definition, lead.score))
        inner = [used for definition, score in best for used in _names_used_in(definition, score, around)]
        found = _leads_for_all(inner, around.nearby_matcher, around)


def _leads_for_all(names: list[UsedName], matcher: Matcher, around: Surroundings) -> list[Lead]:
    found: list[Lead] = []
    unexplained = []
    for used in names:
        meanings = matcher.meanings(used.use, used.file)
        found += _definitions_of(used, meanings, around)
        likely = [definition for definition, likelihood in meanings if likelihood >= _LIKELY]
        if used.score >= _WORTH_FOLLOWING and all(definition.kind == "field" for definition in likely):
            unexplained.append((used, bool(likely)))
    for used, is_a_field in unexplained[:_MOST_UNEXPLAINED]:
        # However such a name is mentioned, it matters as much as a call.
        for function in functions_assigned_to(used.use, used.file, around):
            reason = f"{used.use.name} may be {function.name}"
            found.append(Lead(used.score * leads.THROUGH_A_VARIABLE, reason, function.path, function))
        if used.use.receiver and not is_a_field:
            entries = registrations_of(used.use, used.file, around)
            found += [Lead(used.score, used.reason, entry.path, entry) for entry in entries]
    return found


def _overrides_for(used: UsedName, around: Surroundings) -> Iterator[Lead]:
    if used.use.role == "call" and used.score >= _WORTH_FOLLOWING:
        for meant, _ in around.matcher.meanings(used.use, used.file)[:1]:
            # Not divided among the namesakes: any of a hierarchy's may run.
            score = used.score * around.matcher.likelihood(used.use, used.file, meant)
            yield from overrides_run_by(used.use, used.file, meant, score, around)


def _definitions_of(used: UsedName, meanings: list[tuple[Definition, float]], around: Surroundings) -> Iterator[Lead]:
    for definition, likelihood in [one for one in meanings if not around.shows(one[0])][:_MOST_MEANINGS]:
        file = around.index.file(definition.path)
        if _BARE_ENUM_MEMBER.fullmatch(file.lines[definition.name_line - 1]) and len(definition.lines) == 1:
            continue
        lead = Lead(used.worth * likelihood, used.reason, definition.path, definition)
        is_named_as_a_type = definition.kind in ("class", "type") and used.use.role == "read"
        if is_named_as_a_type or file.is_stub(definition):
            yield lead._replace(score=lead.score * _SAYS_LITTLE)
        elif definition.kind == "variable":
            yield from _past_alias(lead, definition, around)
        elif definition.kind != "module":
            yield lead


def _past_alias(lead: Lead, variable: Definition, around: Surroundings) -> Iterator[Lead]:
    """The lead itself, unless its line is like `Str = String`: then a lead to what that names."""
    file = around.index.file(variable.path)
    alias = _ALIAS.fullmatch(file.lines[variable.name_line - 1]) if variable.last_line == variable.name_line else None
    if alias and alias[1] == variable.name:
        return
    values = [use for use in file.references_on([variable.name_line]) if use.name == alias[1]] if alias else []
    targets = [target for use in values for target, _ in around.nearby_matcher.meanings(use, file)]
    if not targets:
        yield lead
    for target in targets[:1]:
        yield Lead(lead.score * leads.PART_OF_A_CONSTANT, f"{lead.reason}, which is {target.name}", target.path, target)


def _names_used_in(definition: Definition, score: float, around: Surroundings) -> Iterator[UsedName]:
    """What a short constant is built from, or what a function calls and which constants it reads."""
    is_constant = definition.kind in ("variable", "field", "macro")
    length = definition.last_line - definition.name_line + 1
    score *= leads.PART_OF_A_CONSTANT if is_constant else leads.CALLEE_OF_A_CALLEE
    if score < _WORTH_FOLLOWING or around.shows(definition):
        return
    if not (length <= _SHORT_CONSTANT_LINES if is_constant else definition.kind == "function"):
        return
    file = around.index.file(definition.path)
    for use in _distinct(file.references_on(range(definition.name_line, definition.last_line + 1)[:_FOLLOWED_LINES])):
        if use.role == "call":
            # In a table, the same call makes every entry.
            yield UsedName(score * _SAYS_LITTLE if is_constant else score, use, file, definition.name)
        elif use.role == "read" and (is_constant or use.name.isupper()):
            yield UsedName(score, use, file, definition.name, if_only_read=1 if is_constant else leads.ONLY_READ)


def _distance_factor(line: int, changed_lines: list[int]) -> float:
    """Less than 1, the further the line is from those that changed, which are in order."""
    after = bisect(changed_lines, line)
    factors = [leads.EACH_LINE_AFTER ** (line - changed) for changed in changed_lines[:after][-1:]]
    factors += [leads.EACH_LINE_BEFORE ** (changed - line) for changed in changed_lines[after : after + 1]]
    return max(factors)


def _distinct(uses: Iterable[Reference]) -> list[Reference]:
    """The last of each way of using each name."""
    return list({(use.name, use.receiver, use.role): use for use in uses if len(use.name) > 1}.values())
