"""Prints a run's result: the parts that every kind of run has. `outcomes.py` prints the rest."""

import json
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent
from typing import Any

from rebut.cli.output import print_line, print_table
from rebut.cli.post import print_posting, print_posting_error
from rebut.core.results import FINISHED, Pending, PhasePreview, Preview, Result, RunSummary, Usage
from rebut.render.usage import describe_tokens
from rebut.repo.project import find_root, shown_path
from rebut.text.strings import counted, listed, one_line
from rebut.text.yaml import without_front_matter

_HEADLINE_STYLES = {"completed": "bold green", "waiting": "bold yellow", "running": "bold"}
_MOST_DRAFT_LINES = 300


def describe_usage(usage: Usage) -> str:
    """Such as `7 calls, 12,000 tokens (none cached), $0.12`."""
    calls = counted(usage.calls, "call")
    if not usage.input_tokens + usage.output_tokens:
        return calls
    return f"{calls}, {describe_tokens(usage)}, {_describe_cost(usage.cost_usd)}"


def _describe_cost(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "cost unknown"
    if cost_usd == 0:
        return "free"
    return f"${cost_usd:.2f}" if cost_usd >= 0.1 else f"${cost_usd:.4f}"


def print_runs(runs: list[RunSummary]) -> None:
    if not runs:
        print_line('No runs yet. Try: rebut debate "your question"')
        return
    rows = []
    for run in runs:
        started = run.started[:16].replace("T", " ")
        request = f"Revises {run.revises}: {run.title}" if run.revises else run.title
        rows.append([run.run_id, started, run.kind, run.status, one_line(request, 50), one_line(run.headline, 50)])
    print_table(["Run", "Started (UTC)", "Kind", "Status", "Request", "Result"], rows)


def print_accepted(result: Result[Any], *, as_json: bool) -> None:
    if as_json or result.status != "completed":
        print_result(result, as_json=as_json)
        return
    headline = f"Accepted: {result.headline}" if result.kind == "debate" else result.headline
    print_line(headline, _HEADLINE_STYLES["completed"])
    _print_paths(result)
    if result.kind == "debate" and result.outcome:
        for path in result.outcome.supersedes:
            print_line(f"Superseded: {_from_working_folder(path)}")


def print_result(result: Result[Any], *, as_json: bool, drafts: Mapping[str, str] | None = None) -> None:
    """`drafts` are the texts, by path, that the user is about to be asked to approve."""
    if as_json:
        # Escaped to ASCII, so that it survives any terminal's encoding.
        print(json.dumps(result.model_dump(mode="json")))
        if posting := (result.review or result).posting:
            print_posting_error(posting)
        return
    if result.review:
        print_result(result.review, as_json=False)
        print_line()
    _print_headline(result)
    if result.preview:
        _print_preview(result.preview, kind=result.kind)
    if result.outcome:
        # It loads every protocol, which `rebut runs` has no need of.
        from rebut.cli.outcomes import print_outcome

        print_outcome(result.outcome)
    for path, text in (drafts or {}).items():
        _print_draft(path, text)
    for pending in result.pending:
        _print_pending(result.run_id, pending)
    print_line()
    for warning in result.warnings:
        print_line(f"Note: {warning}", "dim")
    if result.run_id:
        print_line(f"Run {result.run_id}: {describe_usage(result.usage)}", "dim")
        _print_paths(result)
        _print_next_commands(result)
    if result.posting:
        print_line()
        print_posting(result.posting)
        print_posting_error(result.posting)


def _print_headline(result: Result[Any]) -> None:
    """With the agents that were absent, since a reader must not miss them."""
    outcome = result.outcome
    if result.kind == "ask" and outcome and outcome.answer:
        print_line(outcome.answer)
    else:
        print_line(result.headline, _HEADLINE_STYLES.get(result.status, "bold red"))
    if outcome:
        for absence in outcome.absent:
            print_line(f"Absent: {absence.role}. {absence.reason}", "yellow")
        if outcome.revises:
            print_line(f"Revises run {outcome.revises}.")
        for correction in outcome.corrections:
            print_line(f"Correction: {one_line(correction, 300)}")


def _print_draft(path: str, text: str) -> None:
    lines = without_front_matter(text).strip().splitlines()
    print_line(f"\n--- {_from_working_folder(path)} ---", "bold")
    print_line(indent("\n".join(lines[:_MOST_DRAFT_LINES]), "  "))
    if rest := lines[_MOST_DRAFT_LINES:]:
        print_line(f"The file has {counted(len(rest), 'more line')}.", "yellow")


def _print_next_commands(result: Result[Any]) -> None:
    # It loads every protocol, which `rebut runs` has no need of.
    from rebut.api.revisions import can_be_revised, takes_correction

    is_draft = result.status == "completed" and getattr(result.outcome, "status", "") == "draft"
    if is_draft or any(_asks_to_publish(pending) for pending in result.pending):
        print_line(f"To publish it: rebut accept {result.run_id}")
    if push_command := getattr(result.outcome, "push_command", ""):
        print_line(f"To put the fixes on the pull request: {push_command}")
        print_line(f"Or, with its branch checked out: rebut apply {result.run_id}")
    elif result.status == "completed" and getattr(result.outcome, "branch", None):
        print_line(f"To take the change: rebut apply {result.run_id}")
    is_of_pull_request = result.kind == "review" and result.outcome and result.outcome.pull_request
    if is_of_pull_request and result.status in FINISHED and not result.posting:
        print_line(f"To post it: rebut post {result.run_id}")
    if can_be_revised(result) or any(map(takes_correction, result.pending)):
        print_line(f'To correct it: rebut revise {result.run_id} "what to change"')
    if result.kind == "team" and can_be_revised(result) and result.outcome:
        noted = [finding.id for finding in result.outcome.findings if finding.status == "noted"]
        if noted:
            print_line(f'To fix what was only noted: rebut revise {result.run_id} "Fix {", ".join(noted)}"')
    if result.status == "running":
        print_line(f"To follow it: rebut resume {result.run_id}")
    if result.status in ("interrupted", "failed"):
        print_line(f"To go on: rebut resume {result.run_id}")


def _asks_to_publish(pending: Pending) -> bool:
    if pending.kind != "approval" or "approve" not in pending.step:
        return False
    return "approve" in pending.answer_schema["properties"]["choice"]["enum"]


def _print_paths(result: Result[Any]) -> None:
    """A workflow's report points to its other documents, so it is the only one listed."""
    reports = [path for path in result.artifacts if path.endswith(f"/{result.run_id}/report.md")]
    for path in reports or result.artifacts:
        print_line(f"{_document_label(path)}: {_from_working_folder(path)}")


def _from_working_folder(path: str) -> str:
    return shown_path(find_root() / path, Path.cwd().resolve())


def _document_label(path: str) -> str:
    if "/MAILBOX-" in path:
        return "The agents' messages"
    if not path.startswith(".rebut/"):
        return "Record"
    if path.endswith("-review.md"):
        return "Review"
    return "Draft"


def _print_pending(run_id: str, pending: Pending) -> None:
    print_line(f"\n--- {pending.step} ({pending.kind}) ---", "bold")
    print_line(pending.prompt)
    if pending.kind == "turn":
        print_line(f"\nThe reply's JSON Schema: {json.dumps(pending.answer_schema, ensure_ascii=False)}")
        print_line(f"\nTo answer: rebut answer {run_id} {pending.step} --file REPLY.json")
    else:
        print_line(f"\nTo answer: rebut answer {run_id} {pending.step} ANSWER")


def _print_preview(preview: Preview, *, kind: str) -> None:
    print_line()
    if preview.phases:
        print_table(["Phase", "Agents", "Skills"], [_phase_row(phase) for phase in preview.phases])
        print_line()
    windows = {seat: f"{tokens:,} tokens" for seat, tokens in preview.windows.items()}
    rows = [[role, seat, windows.get(seat, "")] for role, seat in preview.seats.items()]
    print_table(["Role", "Seat", "Context window"], rows)
    if kind == "review":
        print_line(f"\n{_about_review_roles(preview)}")
    print_line(f"\nFiles to be sent, in whole or part: {listed(preview.files, 100) or 'none'}")
    fewest_calls, most_calls = preview.calls
    print_line(f"Calls: {fewest_calls} to {most_calls}, without retries and tool turns")
    if preview.cost_usd:
        lowest, highest = preview.cost_usd
        print_line(f"Cost: about ${lowest:.2f} to ${highest:.2f}")
    else:
        print_line("Cost: unknown")


def _about_review_roles(preview: Preview) -> str:
    sentences = ["A reviewer is named for what it looks for."]
    if "general" in preview.seats:
        sentences = ["The general reviewer looks for every kind of fault."]
    sentences.append("The refuter tries to show that each finding is wrong.")
    if any(role.startswith("lead ") for role in preview.seats):
        sentences.append("In the team that fixes, the executor changes the code and the lead settles disputes.")
    return " ".join(sentences)


def _phase_row(phase: PhasePreview) -> list[str]:
    name = f"{phase.name}?" if phase.optional else phase.name
    return [name, ", ".join(phase.agents), ", ".join(phase.skills)]
