"""Starting an evaluation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack, cast

from rebut.api.inputs import read_file_argument
from rebut.api.options import ResumeOptions, RunOptions, as_list, check_keywords
from rebut.api.project import open_driver
from rebut.api.settings import load_run_settings, with_executor_timeout
from rebut.api.start import start_run
from rebut.api.teams import require_sandbox
from rebut.core.errors import InputError, suggest
from rebut.core.results import Result
from rebut.engine.seat_pool import SeatPool
from rebut.evals import lone_agent
from rebut.evals.cases import Case, Choice
from rebut.evals.loading import CASE_TYPES, MAX_BYTES, built_in_cases, read_cases
from rebut.evals.methods import LONE_METHODS, MATCHED_METHODS, METHODS, Method
from rebut.evals.models import EvalInput, Evaluation, methods_for
from rebut.evals.protocol import EVAL
from rebut.text.strings import fold_case, listed


async def evaluate(
    file: str | Path | None = None,
    *,
    kinds: Sequence[str] = (),
    cases: Sequence[str] = (),
    methods: Sequence[str] = (),
    limit: int | None = None,
    allow_unsandboxed: bool = False,
    dry_run: bool = False,
    trust_project: bool = False,
    **options: Unpack[ResumeOptions],
) -> Result[Evaluation]:
    """Compares the protocols with a lone agent and other baselines, on the cases in `file` or on Rebut's own.

    `kinds` and `cases`, which are ids, choose among the cases. `methods` chooses among the ways of answering them.
    """
    check_keywords(options, ResumeOptions)
    wanted_kinds = _clean_kinds(kinds)
    wanted_methods = _clean_methods(methods)
    if options.get("detach"):
        raise InputError("An evaluation runs on this machine, so it cannot be detached.")
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    shared = cast(RunOptions, {**options, "dry_run": dry_run, "trust_project": trust_project})

    async with open_driver(shared) as driver:
        root = driver.journal.root
        name, text = _read_case_file(root, file)
        named = _with_ids(read_cases(text, name), as_list(cases), source=name)
        chosen = [case for case in named if not wanted_kinds or case.kind in wanted_kinds][:limit]
        if not chosen:
            raise InputError(f"{name} has no case of the kind {listed(sorted(wanted_kinds))}.")

        has_commits = any(case.kind == "commit" for case in chosen)
        settings = load_run_settings(root, shared, runs_commands=has_commits, needs_chosen_seat=has_commits)
        if not wanted_methods:
            has_tools = SeatPool(settings, driver.seats)[settings.seat_for(lone_agent.ROLE)].traits.tools
            wanted_methods = [method for method in METHODS if has_tools or has_commits or method not in LONE_METHODS]
        for case in chosen:
            if not set(wanted_methods).intersection(methods_for(case.kind)):
                remedy = f"Its methods are {listed(list(methods_for(case.kind)))}."
                raise InputError(f"{name}, {case.id}: a {case.kind} has no method {wanted_methods[0]!r}.", remedy)
            if isinstance(case, Choice) and case.topic and case.topic not in settings.debate.panels:
                remedy = suggest(case.topic, settings.debate.panels)
                raise InputError(f"{name}, {case.id}: there is no topic {case.topic[:40]!r}.", remedy)
        runs_code = any(case.kind != "choice" for case in chosen) and not dry_run
        if runs_code and not allow_unsandboxed:
            require_sandbox()
        if any(case.kind in ("repair", "commit") for case in chosen) or set(wanted_methods).intersection(LONE_METHODS):
            settings = with_executor_timeout(settings)

        run_input = EvalInput(
            request=f"Evaluation on {Path(name).name}",
            cases=chosen,
            methods=wanted_methods,
            unsandboxed=allow_unsandboxed,
        )
        return await start_run(driver, EVAL, run_input, settings, shared)


def _clean_kinds(kinds: Sequence[str]) -> set[str]:
    cleaned = [fold_case(kind) for kind in as_list(kinds)]
    for kind in cleaned:
        if kind not in CASE_TYPES:
            raise InputError(f"There is no kind of case {kind!r}.", suggest(kind, CASE_TYPES))
    return set(cleaned)


def _clean_methods(methods: Sequence[str]) -> list[Method]:
    cleaned = [fold_case(method) for method in as_list(methods)]
    for method in cleaned:
        if method not in METHODS:
            raise InputError(f"There is no method {method[:40]!r}.", f"The methods are {listed(list(METHODS))}.")
        if method in MATCHED_METHODS and "protocol" not in cleaned:
            raise InputError(f"The method {method} spends as much as the protocol did.", "Give --method protocol too.")
    return [method for method in METHODS if method in cleaned]


def _with_ids(cases: list[Case], ids: Sequence[str], *, source: str) -> list[Case]:
    """The cases that have these ids, or all of them if none is given."""
    known = [case.id for case in cases]
    for wanted in ids:
        if wanted not in known:
            raise InputError(f"{source} has no case with the id {wanted[:80]!r}.", suggest(wanted[:80], known))
    return [case for case in cases if not ids or case.id in ids]


def _read_case_file(root: Path, file: str | Path | None) -> tuple[str, str]:
    """A name to show for the cases, and their text."""
    if file is None:
        return "Rebut's decisions", built_in_cases()
    return read_file_argument(root, file, flag="FILE", limit=MAX_BYTES)
