"""`rebut decisions`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, as_command, print_json, text_or_stdin
from rebut.cli.flags import RunFlags, TrustProject
from rebut.cli.help import PlainCommand, PlainGroup
from rebut.text.strings import one_line

if TYPE_CHECKING:
    from rebut.api.decisions import PastDecision

app = typer.Typer(cls=PlainGroup, help="List past decisions, and check that they still hold.")

DecisionName = Annotated[str, typer.Argument(metavar="DECISION", help="The decision's number, or its file.")]
Rerun = Annotated[bool, typer.Option("--rerun", help="Also run the decisions' experiments again, in the sandbox.")]


def list_all(as_json: Json = False) -> None:
    """List the repository's decision records."""
    from rebut.api import decisions
    from rebut.cli.decision_report import print_shared_numbers
    from rebut.cli.output import print_line, print_table

    found = asyncio.run(decisions.decisions())
    if as_json:
        print_json(decisions=found)
    elif found:
        print_table(["Id", "Date", "Status", "Title"], [_decision_row(decision) for decision in found])
        print_shared_numbers(found)
    else:
        print_line("No decision records yet. `rebut accept` publishes a debate's.")


def _decision_row(decision: "PastDecision") -> list[str]:
    status = f"{decision.status}, due for review" if decision.due else decision.status
    return [decision.id, decision.date, status, one_line(decision.title, 80)]


def check(flags: RunFlags, rerun: Rerun = False) -> int:
    """Check that the code behind each decision is unchanged.

    It exits 1 if code that a decision rested on has changed or gone. It needs no model. With --model, it also asks
    whether the code follows each decision.

    Examples:
      rebut decisions check
      rebut decisions check --rerun --trust-project    # in CI
      rebut decisions check --model cli:claude
    """
    from rebut.api import decisions
    from rebut.cli.decision_report import print_check
    from rebut.cli.live import progress_display
    from rebut.cli.report import print_result
    from rebut.core.results import EXIT_CODES

    with progress_display() as display:
        result = asyncio.run(decisions.check_decisions(rerun=rerun, **flags.api_options(), on_progress=display.update))
    if flags.as_json:
        print_json(**dict(result))
    else:
        print_check(result.decisions)
        if result.conformance:
            print_result(result.conformance, as_json=False)
    if any(decision.lost for decision in result.decisions):
        return EXIT_CODES["changes_requested"]
    if not result.ok:
        return EXIT_CODES["inconclusive"]
    return result.conformance.exit_code if result.conformance else 0


def reaffirm(
    decision: DecisionName,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also run its experiments, and excuse any that fail.")] = False,
    trust_project: TrustProject = False,
    as_json: Json = False,
) -> None:
    """Say that a decision still holds with the code as it is now.

    This edits the decision's record, and sets the date of its next review.
    """
    from rebut.api import decisions
    from rebut.cli.decision_report import print_reaffirmed
    from rebut.cli.live import progress_display

    with progress_display() as display:
        work = decisions.reaffirm(decision, rerun=rerun, trust_project=trust_project, on_progress=display.update)
        amended = asyncio.run(work)
    if not as_json:
        print_reaffirmed(amended)
    _print_amended(amended, as_json=as_json)


def outcome(
    decision: DecisionName,
    text: Annotated[str, typer.Argument(help="How it turned out.")] = "",
    superseded_by: Annotated[
        str | None, typer.Option(metavar="DECISION", help="The decision that replaces it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Record how a decision turned out, or what replaces it."""
    from rebut.api import decisions

    amended = asyncio.run(decisions.record_outcome(decision, text_or_stdin(text), superseded_by=superseded_by))
    _print_amended(amended, as_json=as_json)


def _print_amended(decision: "PastDecision", *, as_json: bool) -> None:
    if as_json:
        print_json(decision=decision)
    else:
        print(f"Updated {decision.path}. Commit it to share that.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        as_command(list_all)(debug=False, as_json=as_json)
    elif as_json:
        # `rebut decisions --json check` means `rebut decisions check --json`.
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


app.command("list", cls=PlainCommand)(as_command(list_all))
app.command(cls=PlainCommand)(as_command(check))
app.command(cls=PlainCommand)(as_command(reaffirm))
app.command(cls=PlainCommand)(as_command(outcome))
