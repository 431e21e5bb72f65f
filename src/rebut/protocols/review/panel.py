"""Who reviews a change: one reviewer and those that the change calls for, or the full panel."""

import re
from dataclasses import dataclass
from typing import Literal

from rebut.checks.weakening import is_about_tests
from rebut.core.seat import Seat
from rebut.core.settings import Settings
from rebut.protocols.review.models import Depth, ReviewInput
from rebut.protocols.review.replies import Referral
from rebut.repo.diffs import FileChange
from rebut.repo.symbols.languages import family_of
from rebut.text.strings import one_line

GENERAL = "general"
INTEGRATION = "integration"
Specialty = Literal["security", "performance"]
SPECIALTIES: tuple[Specialty, ...] = ("security", "performance")

# Up to this many changed lines of source, one reviewer can keep all of a change in mind.
_MOST_LINES_FOR_ONE = 300

_PROSE = re.compile(r"\.(?:md|rst|txt|adoc)$", re.IGNORECASE)
# The general reviewer looks for these faults too, so only what plainly is a specialist's work calls for one.
_PATH_SIGNS = {
    "security": re.compile(
        r"(?:^|[/_.-])(?:auth[nz]?|authentication|authori[sz]ation|oauth|login|crypto|security|permissions?|acl)[/_.-]",
        re.IGNORECASE,
    ),
    "performance": re.compile(r"(?:^|/)migrations?/"),
}
_LINE_SIGNS = {
    "security": re.compile(
        r"shell\s*=\s*True|\bos\.system\(|\bchild_process\b|(?<![.\w])(?:eval|exec)\(|\bpickle\.loads?\(|\byaml\.load\("
        r"|[iI]nnerHTML|\bmark_safe\b|\|\s*safe\b|verify\s*=\s*False|InsecureSkipVerify|rejectUnauthorized"
        r"|\b(?:csrf|jwt|hmac|bcrypt)\b|\b(?:login|permission)_required\b|\bis_(?:authenticated|admin)\b"
        r"""|\.(?:execute|query|raw)\(\s*(?:f["']|`[^`]*\$\{|"[^"]*"\s*[%+])"""
    ),
    "performance": re.compile(r"\b(?:CREATE|DROP) (?:UNIQUE )?INDEX\b|\b(?:select|prefetch)_related\b"),
}


@dataclass(frozen=True, kw_only=True)
class Reviewer:
    """One of the agents that inspect a change."""

    lens: str
    """What it looks for: correctness, security, performance, scenarios, integration, or general for everything."""
    role: str
    place: int
    """With `role`, this chooses its seat."""
    reason: str = ""
    """Why a specialist was called."""
    paths: frozenset[str] | None = None
    """It reads only the parts of the change that have one of these files. None is all of it."""


def choose_depth(settings: Settings, seat: Seat) -> Depth:
    """The depth that the user set, or else the one that suits the seat of the first reviewer."""
    if settings.review.depth:
        return settings.review.depth
    if seat.traits.tools and not seat.traits.small and seat._expects(f"inspect/{GENERAL}"):
        return "auto"
    return "full"


def first_reviewers(run_input: ReviewInput, settings: Settings, depth: Depth) -> list[Reviewer]:
    """Those who begin the review."""
    if run_input.one_reviewer:
        return [_reviewer(settings, GENERAL)]
    if depth == "full":
        lenses = ["correctness", *SPECIALTIES]
        if run_input.scenarios:
            lenses.append("scenarios")
        return [_reviewer(settings, lens) for lens in lenses]

    reviewers = [_reviewer(settings, GENERAL)]
    for lens in SPECIALTIES:
        if lens in settings.roles:
            reviewers.append(_reviewer(settings, lens, reason="it was given a seat of its own"))
        elif signs := _signs_in(run_input.change.files, lens):
            reviewers.append(_reviewer(settings, lens, reason=next(iter(signs.values())), paths=frozenset(signs)))
    return reviewers


def integration_reviewer(run_input: ReviewInput, settings: Settings) -> Reviewer | None:
    """The one who takes a large change whole, after the others have read it in parts. A small change has none."""
    # Lock files and other data can run to thousands of lines in a small change.
    source = [file for file in run_input.change.files if _is_source(file) and family_of(file.path)]
    changed_lines = sum(len(file.marked("+")) + len(file.marked("-")) for file in source)
    if run_input.one_reviewer or changed_lines <= _MOST_LINES_FOR_ONE:
        return None
    return _reviewer(settings, INTEGRATION, reason=f"it changes {changed_lines:,} lines of source")


def specialists(settings: Settings) -> list[Reviewer]:
    """Those who could be called in."""
    return [_reviewer(settings, lens) for lens in SPECIALTIES]


def referred_reviewers(settings: Settings, referrals: list[tuple[Referral, list[str]]]) -> list[Reviewer]:
    """The specialists that the general reviewer asked for. Each referral comes with the files of its part."""
    reviewers = []
    for lens in SPECIALTIES:
        wanted = [(referral, paths) for referral, paths in referrals if referral.specialist == lens]
        if wanted:
            reason = f"the first reviewer asked: {one_line(wanted[0][0].reason, 200)}"
            all_paths = frozenset(path for _, paths in wanted for path in paths)
            reviewers.append(_reviewer(settings, lens, reason=reason, paths=all_paths))
    return reviewers


def _reviewer(settings: Settings, lens: str, *, reason: str = "", paths: frozenset[str] | None = None) -> Reviewer:
    places = {INTEGRATION: 1, "security": 1, "performance": 2, "scenarios": 3}
    role = lens if lens in SPECIALTIES and lens in settings.roles else "reviewer"
    return Reviewer(lens=lens, role=role, place=places.get(lens, 0), reason=reason, paths=paths)


def has_security_sign(path: str, code: str) -> bool:
    """Whether changing this code would call for the security specialist."""
    return bool(_PATH_SIGNS["security"].search(path) or _LINE_SIGNS["security"].search(code))


def _is_source(file: FileChange) -> bool:
    return not (file.unread or is_about_tests(file.path) or _PROSE.search(file.path))


def _signs_in(files: list[FileChange], lens: Specialty) -> dict[str, str]:
    """The source files whose change calls for this specialist, each with the reason."""
    signs = {}
    for file in files:
        if not _is_source(file):
            continue
        changed_lines = "\n".join(file.marked(" " if file.status == "whole" else "+") + file.marked("-"))
        if sign := _LINE_SIGNS[lens].search(changed_lines):
            signs[file.path] = f"{file.path} has `{one_line(sign[0], 40)}`"
        elif _PATH_SIGNS[lens].search(file.path):
            signs[file.path] = f"it changes {file.path}"
    return signs
