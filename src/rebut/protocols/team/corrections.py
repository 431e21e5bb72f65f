"""What a user's correction does to a team's criteria and findings. Nothing here does I/O."""

import re

from rebut.protocols.team.models import TeamFinding, TeamTask
from rebut.protocols.team.rules import NO_HARM

_REWRITES_A_CRITERION = re.compile(r"\s*(?P<id>C\d+)\s*:\s*(?P<text>\S.*)", re.IGNORECASE | re.DOTALL)
_FINDING_ID = re.compile(r"\bF\d+\b", re.IGNORECASE)
_ONLY_NAMES_FINDINGS = re.compile(r"(?:\W|\b(?:fix|also|and|too|F\d+)\b)*", re.IGNORECASE)


def rewritten_criterion(correction: str, criteria: dict[str, str]) -> dict[str, str]:
    """For `C2: text`, that criterion with its new text. Empty for any other correction."""
    rewrite = _REWRITES_A_CRITERION.match(correction)
    if rewrite and rewrite["id"].upper() in criteria:
        return {rewrite["id"].upper(): rewrite["text"]}
    return {}


def findings_named_in(correction: str, findings: list[TeamFinding]) -> list[TeamFinding]:
    named = {name.upper() for name in _FINDING_ID.findall(correction)}
    return [finding for finding in findings if finding.id in named]


def only_findings_named_in(text: str) -> list[str]:
    """The ids in a text such as "Fix F1 and F3". Empty if it says anything else."""
    if not _ONLY_NAMES_FINDINGS.fullmatch(text):
        return []
    return [name.upper() for name in _FINDING_ID.findall(text)]


def unknown_ids(correction: str, criteria: dict[str, str], findings: list[TeamFinding]) -> list[str]:
    """The criterion or findings that a correction plainly means, and that do not exist. In prose, F5 may be a key."""
    if rewrite := _REWRITES_A_CRITERION.match(correction):
        meant = [rewrite["id"]]
    else:
        meant = only_findings_named_in(correction)
    known = {*criteria, *(finding.id for finding in findings)}
    return [name.upper() for name in meant if name.upper() not in known]


def as_criterion(correction: str, criteria: dict[str, str], findings: list[TeamFinding]) -> dict[str, str]:
    """The one criterion that a correction rewrites or adds, by its id. It spells out any finding that it names."""
    if rewritten := rewritten_criterion(correction, criteria):
        return rewritten
    named = [f"({finding.id}: {finding.problem})" for finding in findings_named_in(correction, findings)]
    return {next_criterion_id(criteria): " ".join([correction, *named])}


def next_criterion_id(criteria: dict[str, str]) -> str:
    return f"C{max(int(criterion_id[1:]) for criterion_id in criteria) + 1}"


def with_criteria(criteria: dict[str, str], changed: dict[str, str]) -> dict[str, str]:
    """Both, with the one that every assignment has still last."""
    return dict(sorted((criteria | changed).items(), key=lambda criterion: criterion[0] == NO_HARM))


def task_for(correction: str, tasks: list[TeamTask]) -> TeamTask:
    return TeamTask(id=f"T{len(tasks) + 1}", task=f"Make the user's correction: {correction}", priority="high")


def reopened(finding: TeamFinding, criterion: str) -> TeamFinding:
    """The finding as one that the executor must answer afresh."""
    return finding.model_copy(update={"status": "open", "criterion": criterion, "answer": None})
