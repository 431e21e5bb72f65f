"""Starting a review."""

import asyncio
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from pydantic import TypeAdapter

from rebut.api.fixes import fix_if_asked, require_fixable, with_team_in_preview
from rebut.api.inputs import read_file_argument
from rebut.api.options import RunOptions, as_list, check_keywords, settings_layer
from rebut.api.posting import require_postable, with_posted_findings, with_posting
from rebut.api.project import open_driver
from rebut.api.review_change import BaseBranch, find_base_branch, find_change, read_project_file
from rebut.api.review_pull_request import fetch_pull_request, without_secrets
from rebut.api.settings import require_chosen_seat, with_executor_timeout, with_project_agents
from rebut.api.start import read_common_input, start_run
from rebut.api.teams import clean_checks
from rebut.checks.commands import UNSANDBOXED_HINT
from rebut.config import PROJECT_FILE, load_settings, parse_layer
from rebut.core.errors import InputError
from rebut.core.results import Result
from rebut.core.settings import Settings
from rebut.engine.protocol import RunInput
from rebut.engine.seat_pool import SeatPool
from rebut.protocols.review.models import Change, Finding, Review, ReviewInput
from rebut.protocols.review.panel import choose_depth
from rebut.protocols.review.protocol import REVIEW
from rebut.protocols.team.models import Team
from rebut.roster.specialists import parse_agent
from rebut.sandbox.isolation import find_sandbox
from rebut.text.masks import mask
from rebut.text.strings import listed, one_line

DISMISSED_FILE = ".rebutdismiss"
_MAX_PREVIOUS_BYTES = 50_000_000
_DISMISSAL = re.compile(r"[-*` ]*(?P<fingerprint>[0-9a-f]{12}(?:-\d+)?)\b[`:#,; ]*(?P<reason>.*)", re.IGNORECASE)


@overload
async def review(
    paths: Sequence[str] = (),
    *,
    base: str | None = None,
    diff: str | Path | None = None,
    pr: str | int | None = None,
    depth: str | None = None,
    fail_on: str | None = None,
    previous: str | Path | None = None,
    sarif: str | Path | None = None,
    post: bool = False,
    fix: Literal[False] = False,
    allow_unsandboxed: bool = False,
    **shared: Unpack[RunOptions],
) -> Result[Review]: ...


@overload
async def review(paths: Sequence[str] = (), *, fix: bool, **options: Any) -> Result[Review | Team]: ...


async def review(  # type: ignore[misc]  # The second overload does not spell out its keywords.
    paths: Sequence[str] = (),
    *,
    base: str | None = None,
    diff: str | Path | None = None,
    pr: str | int | None = None,
    depth: str | None = None,
    fail_on: str | None = None,
    previous: str | Path | None = None,
    sarif: str | Path | None = None,
    post: bool = False,
    fix: bool = False,
    checks: Sequence[str] = (),
    allow_unsandboxed: bool = False,
    **shared: Unpack[RunOptions],
) -> Result[Review | Team]:
    """Reviews uncommitted work, a branch against `base`, a `diff` file, the pull request `pr`, or whole `paths`.

    `pr` is a number or a URL. Beside `base`, `diff` or `pr`, `paths` narrow the change. `post` posts the review.
    With `fix`, a team then fixes the open findings, held to `checks`. If one starts, the result is the team's.
    """
    check_keywords(shared, RunOptions)
    if checks and not fix:
        raise InputError("--check is for --fix.", "A review runs the checks in the settings.")
    if base and diff:
        raise InputError("Give --base or --diff, not both.")
    if pr is not None and (base or diff):
        raise InputError("A pull request has its own base and diff.", f"Leave out {'--base' if base else '--diff'}.")
    async with open_driver(shared) as driver:
        root = driver.journal.root
        if post:
            require_postable(root, pr, dry_run=shared.get("dry_run", False))
        pull = None if pr is None else await asyncio.to_thread(fetch_pull_request, root, pr)
        base_branch = find_base_branch(root, base) if base else None
        if pull:
            base_branch = pull.base
        settings = _load_review_settings(root, base_branch, shared, depth=depth, fail_on=fail_on)
        settings = _with_depth(settings, SeatPool(settings, driver.seats))
        is_fork = bool(pull and pull.reviewed.is_fork)
        if is_fork:
            settings = without_secrets(settings)
            allow_unsandboxed = False

        paths = [_path_in_project(root, path) for path in as_list(paths)]
        change = await asyncio.to_thread(
            find_change, root, paths=paths, base=base_branch, diff=diff, reports_folder=settings.paths.reports
        )
        if settings.review.fail_on == "reproduced" and change.files:
            if settings.no_run:
                raise InputError("--fail-on reproduced could never fail with --no-run.", "Leave out one of the two.")
            needs_sandbox = not (allow_unsandboxed or shared.get("remote"))
            _require_runnable_tests(change, needs_sandbox=needs_sandbox, is_fork=is_fork)

        title = one_line(f"Review of {pull.name if pull else _describe_change(paths=paths, base=base, diff=diff)}")
        whole_files = [file.path for file in change.files if file.status == "whole"]
        common = await read_common_input(driver, title, shared, unsearched=whole_files)
        run_input = ReviewInput(
            **dict(_with_commits(common, base_branch)),
            change=change,
            pull_request=pull.reviewed if pull else None,
            description=pull.description if pull else "",
            previous=None if previous is None else _read_open_findings(root, previous),
            says_why_fixed=True,
            dismissed=parse_dismissals(_read_trusted_file(root, DISMISSED_FILE, base_branch)),
            sarif=_sarif_path(root, sarif) if sarif else "",
            unsandboxed=allow_unsandboxed,
            fix=fix,
            fix_checks=clean_checks(checks),
        )
        run_input = await with_posted_findings(root, run_input)
        if fix:
            require_fixable(driver, run_input, settings, shared)
        result = await start_run(driver, REVIEW, run_input, settings, shared)
        if post:
            result = await with_posting(driver, run_input, result)
        if fix and result.preview:
            return await with_team_in_preview(driver, result, run_input, settings)
        return await fix_if_asked(driver, result, shared)


def _load_review_settings(
    root: Path, base: BaseBranch | None, options: RunOptions, *, depth: str | None, fail_on: str | None
) -> Settings:
    project_layer = None
    if base:
        project_layer = parse_layer(_read_trusted_file(root, PROJECT_FILE, base), f"{PROJECT_FILE} in {base.name}")
    settings = load_settings(
        root,
        settings_layer(options, {"review.depth": depth, "review.fail_on": fail_on}),
        trust_project=options.get("trust_project", False),
        runs_commands=True,
        project=project_layer,
    )
    require_chosen_seat(settings)
    settings = with_executor_timeout(settings)
    reviewer_path = f"{settings.paths.roster}/agents/reviewer.md"
    if definition := _read_trusted_file(root, reviewer_path, base):
        return with_project_agents(settings, {"reviewer": parse_agent("reviewer", definition, reviewer_path)})
    return settings


def _with_depth(settings: Settings, seats: SeatPool) -> Settings:
    """Settles the depth before the run starts, so that a dry run shows who would sit."""
    depth = choose_depth(settings, seats[settings.seat_for("reviewer")])
    return settings.model_copy(update={"review": settings.review.model_copy(update={"depth": depth})})


def _read_trusted_file(root: Path, name: str, base: BaseBranch | None) -> str:
    """Reads from the base branch when there is one, so that a change cannot appoint its own reviewers."""
    return read_project_file(root, name, commit=base.tip if base else None)


def _with_commits(common: RunInput, base: BaseBranch | None) -> RunInput:
    """Has the run read a pull request's head in place of the checkout, and take the project's rules from the base."""
    if base is None:
        return common
    sources = common.sources.model_copy(update={"commit": base.head, "base": base.tip})
    return common.model_copy(update={"sources": sources})


def _describe_change(*, paths: list[str], base: str | None, diff: str | Path | None) -> str:
    if base:
        return f"the changes since {base}"
    if diff:
        return Path(diff).name
    if paths:
        return listed(paths)
    return "uncommitted changes"


def _require_runnable_tests(change: Change, *, needs_sandbox: bool, is_fork: bool) -> None:
    """`--fail-on reproduced` would pass every change if no finding's test could be run."""
    if not change.after:
        raise InputError(
            "--fail-on reproduced could never fail: tests need a git repository that the change applies to."
        )
    _, why_no_sandbox = find_sandbox()
    if needs_sandbox and why_no_sandbox:
        remedy = "A fork's code runs only in a sandbox." if is_fork else UNSANDBOXED_HINT
        raise InputError(f"--fail-on reproduced could never fail. {why_no_sandbox}", remedy)


def _read_open_findings(root: Path, file: str | Path) -> list[Finding]:
    """The findings that an earlier review, saved with `--json`, left open."""
    name, text = read_file_argument(root, file, flag="--previous", limit=_MAX_PREVIOUS_BYTES)
    not_a_review = InputError(f"{name} is not the result of a review.", "Save one with `rebut review --json > FILE`.")
    try:
        result = json.loads(text)
        if "review" in result:
            # With `--fix`, the result is the team's.
            result = result["review"]
        if result["kind"] != "review":
            raise not_a_review
        stored = [*result["outcome"].get("findings", []), *result["outcome"].get("known", [])]
        findings = TypeAdapter(list[Finding]).validate_python(stored)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise not_a_review from None
    return [finding for finding in findings if finding.is_open]


def parse_dismissals(text: str) -> dict[str, str]:
    """The reason for each finding that a `.rebutdismiss` file lists, by the finding's fingerprint."""
    reasons = {}
    for number, raw_line in enumerate(text.split("\n"), 1):
        line = one_line(raw_line)
        if dismissal := _DISMISSAL.fullmatch(line):
            reasons[dismissal["fingerprint"].lower()] = mask(dismissal["reason"]) or f"Listed in {DISMISSED_FILE}."
        elif line and not line.startswith("#"):
            raise InputError(f"{DISMISSED_FILE}, line {number}: a line is a finding's fingerprint, then the reason.")
    return reasons


def _path_in_project(root: Path, given: str | Path) -> str:
    """The path from the project's root. A relative one is tried from the working folder, and then from the root."""
    path = _resolve(root, given)
    from_root = (root / Path(given).expanduser()).resolve()
    if not path.exists() and from_root.exists():
        path = from_root
    if not path.is_relative_to(root):
        raise InputError(f"{given} is outside the project, {root}.")
    return path.relative_to(root).as_posix()


def _sarif_path(root: Path, given: str | Path) -> str:
    """The absolute path to write SARIF to."""
    path = _resolve(root, given)
    if path.exists() and not _is_empty_or_sarif(path):
        raise InputError(f"{given} exists and is not a SARIF file, so it is not overwritten.", "Name another file.")
    return str(path)


def _is_empty_or_sarif(path: Path) -> bool:
    if not path.is_file():
        return False
    return path.stat().st_size == 0 or b'"runs"' in path.read_bytes()[:2000]


def _resolve(root: Path, given: str | Path) -> Path:
    """An absolute path, from the working folder if that is in the project, and otherwise from the root."""
    folder = Path.cwd() if Path.cwd().resolve().is_relative_to(root) else root
    return (folder / Path(given).expanduser()).resolve()
