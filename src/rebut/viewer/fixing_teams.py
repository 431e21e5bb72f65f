"""The teams that were started to fix a review's findings. The review's own record does not name them."""

from typing import Any

from rebut.api.project import find_run
from rebut.core.results import Result, RunSummary
from rebut.engine.driver import Driver
from rebut.journal.store import Journal


async def fixing_team_statuses(journal: Journal, run: RunSummary) -> dict[str, str]:
    """Each team's status by its id, oldest first. Empty unless the run is a review."""
    if run.kind != "review":
        return {}
    statuses = {}
    for team_id, status, started in await journal.starts_of("team"):
        handed = started.brief.get("review") or {}
        if handed.get("run_id") == run.run_id:
            statuses[team_id] = status
    return statuses


async def fixing_teams(driver: Driver, run: RunSummary) -> list[Result[Any]]:
    teams = []
    for team_id in await fixing_team_statuses(driver.journal, run):
        summary = await find_run(driver.journal, team_id)
        teams.append(driver.result(team_id, await driver.history(team_id), summary.status))
    return teams
