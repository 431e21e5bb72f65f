"""Results on standard output. Everything is printed as `Text`, so nothing in it is read as markup."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rebut.core.results import Pending, Preview, Result, RunSummary, Usage
from rebut.core.text import counted, listed, one_line, printable
from rebut.workspace.project import find_root, shown_path

if TYPE_CHECKING:
    from rebut.protocols.debate.outcome import Decision

_STYLES = {"completed": "bold green", "waiting": "bold yellow", "running": "bold"}


def say(text: str = "", style: str = "") -> None:
    if sys.stdout.isatty():
        Console().print(Text(printable(text), style))
    else:
        print(printable(text))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, numbers_from: int = 99) -> None:
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if position >= numbers_from else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    if sys.stdout.isatty():
        return Console().print(grid)
    console = Console(width=1000, color_system=None)
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def spend(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.{2 if usage.cost_usd >= 0.1 else 4}f}"
    tokens = usage.input_tokens + usage.output_tokens
    return counted(usage.calls, "call") + (
        f", {tokens:,} tokens, {'free' if usage.cost_usd == 0 else cost}" * bool(tokens)
    )


def print_runs(runs: list[RunSummary]) -> None:
    if not runs:
        return say('No runs yet. Try: rebut debate "your question"')
    rows = [
        [
            run.run_id,
            run.started[:16].replace("T", " "),
            run.kind,
            run.status,
            one_line(run.title, 50),
            one_line(run.headline, 50),
        ]
        for run in runs
    ]
    table(["Run", "Started (UTC)", "Kind", "Status", "Request", "Result"], rows)


def print_accepted(result: Result[Any], *, as_json: bool) -> None:
    if as_json:
        return print_result(result, as_json=True)
    say(f"Accepted: {result.headline}", _STYLES["completed"])
    say("\n".join(map(_from_here, result.artifacts)))


def print_result(result: Result[Any], *, as_json: bool) -> None:
    if as_json:
        # Escaped to ASCII, so that it survives any terminal's encoding.
        return print(json.dumps(result.model_dump(mode="json")))
    outcome = result.outcome
    is_answer = result.kind == "ask" and outcome is not None and outcome.answer
    say(
        outcome.answer if outcome and is_answer else result.headline,
        "" if is_answer else _STYLES.get(result.status, "bold red"),
    )
    for absence in outcome.absent if outcome else []:
        say(f"Absent: {absence.role}. {absence.reason}", "yellow")
    if result.preview:
        _print_preview(result.preview)
    if outcome and result.kind == "debate":
        _print_decision(outcome)
    for pending in result.pending:
        _print_pending(result.run_id, pending)
    say()
    for warning in result.warnings:
        say(f"Note: {warning}", "dim")
    if result.run_id:
        _print_footer(result)


def _print_footer(result: Result[Any]) -> None:
    say(f"Run {result.run_id}: {spend(result.usage)}", "dim")
    is_draft = result.status == "completed" and getattr(result.outcome, "status", "") == "draft"
    for path in result.artifacts:
        say(f"{'Draft' if is_draft else 'Record'}: {_from_here(path)}")
    if is_draft:
        say(f"To publish it: rebut accept {result.run_id}")
    if result.status in ("interrupted", "failed"):
        say(f"To go on: rebut resume {result.run_id}")


def _print_decision(decision: "Decision") -> None:
    from rebut.protocols.debate.record import role_title
    from rebut.protocols.debate.scoring import CRITERIA
    from rebut.render.markdown import points

    for missing in decision.missing:
        say(f"Missing: {one_line(missing)}")
    if decision.sharper_question:
        say(f"Try asking: {one_line(decision.sharper_question)}")
    if decision.rationale:
        say(f"\n{one_line(decision.rationale)}")
    if not decision.scores:
        return
    say()
    table(
        ["Argument", "For", "Tech", "Align", "Sec", "Maint", "Feas", "Total"],
        [
            [
                role_title(s.role),
                one_line(s.recommendation, 40),
                *(points(getattr(s, c)) for c in (*CRITERIA, "total")),
            ]
            for s in decision.scores
        ],
        numbers_from=2,
    )
    say()
    for argument in decision.dissent:
        say(
            one_line(f"Dissent: {role_title(argument.role)}, for {argument.recommendation}. {argument.deciding_factor}")
        )
    if not decision.dissent:
        say("Dissent: none on the panel.")
    changes = ["leaving out one judging pass"] * bool(decision.sensitivity.passes) + decision.sensitivity.weights
    if changes:
        say(f"The winner would change with: {', '.join(changes)}.", "yellow")
    if decision.evidence:
        false = sum(quote.status == "not_found" for quote in decision.evidence)
        say(f"Quotes: {len(decision.evidence) - false} found in the project, {false} not found.")


def _print_pending(run_id: str, pending: Pending) -> None:
    say(f"\n--- {pending.step} ({pending.kind}) ---", "bold")
    say(pending.prompt)
    if pending.kind == "turn":
        say(f"\nThe reply's JSON Schema: {json.dumps(pending.answer_schema, ensure_ascii=False)}")
    given = "--file REPLY.json" if pending.kind == "turn" else "ANSWER"
    say(f"\nTo answer: rebut answer {run_id} {pending.step} {given}")


def _print_preview(preview: Preview) -> None:
    say()
    table(["Role", "Seat"], list(preview.seats.items()))
    say(f"\nFiles to be sent, in whole or part: {listed(preview.files, 100) or 'none'}")
    say("Calls: {} to {}, without retries and tool turns".format(*preview.calls))
    say("Cost: about ${:.2f} to ${:.2f}".format(*preview.cost_usd) if preview.cost_usd else "Cost: unknown")


def _from_here(path: str) -> str:
    return shown_path(find_root() / path, Path.cwd().resolve())
