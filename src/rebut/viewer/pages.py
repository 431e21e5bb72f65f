"""Gathers what a run's page shows."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from rebut.api.decisions import check_record_of
from rebut.api.drafts import drafts_to_publish, drafts_version
from rebut.api.options import Root
from rebut.api.project import find_run, open_driver
from rebut.api.revisions import can_be_revised
from rebut.core.errors import RebutError
from rebut.core.results import Result, RunSummary
from rebut.evals.commits import report as commit_report
from rebut.evals.report import cost_table
from rebut.journal.history import History
from rebut.journal.store import Journal
from rebut.protocols.debate.documents import role_title
from rebut.protocols.debate.rules import CRITERIA
from rebut.viewer.annotations import MAX_LINES, annotate
from rebut.viewer.choices import choices_of, without_choices
from rebut.viewer.code import RunCode
from rebut.viewer.fixing_teams import fixing_team_statuses, fixing_teams
from rebut.viewer.html import render_page
from rebut.viewer.next_steps import next_steps
from rebut.viewer.timeline import timeline

_KINDS_WITH_A_TEMPLATE = ("debate", "design", "plan", "team", "review", "run", "eval")
# Makes the address of one of the viewer's pages from its path.
Link = Callable[..., str]


async def run_page(
    run: str, root: Root, link: Link | None = None, *, error: str = "", typed: dict[str, str] | None = None
) -> str:
    """A run's page as HTML. With no `link` it is the report for sharing: it holds everything, and has no forms.

    `typed` is the form that was refused with `error`.
    """
    async with open_driver({"root": root}) as driver:
        summary = await find_run(driver.journal, run)
        version = await page_version(driver.journal, summary)
        history = await driver.history(summary.run_id)
        result = driver.result(summary.run_id, history, summary.status)
        teams = await fixing_teams(driver, summary)
        return await asyncio.to_thread(
            _render,
            driver.journal.root,
            history,
            result,
            summary=summary,
            revisions=await driver.journal.revisions_of(summary.run_id),
            fixing_teams=teams,
            next_steps=next_steps(result, history, has_fixing_team=bool(teams)),
            version=version,
            link=link,
            error=error,
            typed=typed or {},
        )


async def page_version(journal: Journal, run: RunSummary) -> str:
    """A text that changes whenever the run's page would."""
    statuses: list[str] = [each.status for each in (run, *await journal.revisions_of(run.run_id))]
    statuses += (await fixing_team_statuses(journal, run)).values()
    return "-".join([str(await journal.length(run.run_id)), *statuses, drafts_version(journal.root, run.run_id)])


def _render(root: Path, history: History, result: Result[Any], **variables: Any) -> str:
    template = "base_run.html"
    if result.outcome and result.kind in _KINDS_WITH_A_TEMPLATE:
        template = f"{result.kind}.html"
    calls = timeline(history)
    last_end = max((call.start + (call.seconds or 0) for call in calls), default=0)
    with closing(RunCode(root, history)) as code:
        return render_page(
            template,
            project=root.name,
            result=result,
            outcome=result.outcome,
            history=history,
            request=history.started.brief.get("request", ""),
            can_be_revised=can_be_revised(result),
            calls=calls,
            # The template divides by it.
            total_seconds=last_end or 1,
            texts={document.path: document.text for document in history.wrote.values()},
            code=code,
            annotate=annotate,
            max_lines=MAX_LINES,
            role_title=role_title,
            criteria=CRITERIA,
            costs=cost_table,
            commits=commit_report,
            choices_of=choices_of,
            without_choices=without_choices,
            **_standing(root, history, result),
            **variables,
        )


def _standing(root: Path, history: History, result: Result[Any]) -> dict[str, Any]:
    """What the run would publish, or what has become of what it published. The project's files say, not the journal."""
    record, record_fault = None, ""
    try:
        record = check_record_of(root, result)
    except RebutError as error:
        record_fault = str(error)
    approvals = [
        answer.value for key, answer in history.answers.items() if history.asked[key].pending.kind == "approval"
    ]
    return {
        # Taken before the drafts are read, so that an edit in between counts as one that the page has not shown.
        "drafts_version": drafts_version(root, result.run_id),
        "drafts": drafts_to_publish(root, history, result),
        "published": [document for document in history.documents.values() if not document.path.startswith(".rebut/")],
        "approval_notes": [
            answer["text"] for answer in approvals if answer["choice"] == "approve" and answer.get("text")
        ],
        "record": record,
        "record_fault": record_fault,
    }
