"""`rebut doctor --checks`."""

import asyncio
from typing import TYPE_CHECKING

from rebut.cli.command import print_json

if TYPE_CHECKING:
    from rebut.api.check_doctor import CheckDiagnosis

_NO_RESULTS = "it exits with status 0; Rebut can read no test results from it"
_LAST_LINES = 12
_NO_CHECKS = 'No check is set, and none was detected. Name one in rebut.toml:\n\n[checks]\ntests = "YOUR COMMAND"'


def try_project_checks(*, trust_project: bool, as_json: bool) -> int:
    """Returns the exit code."""
    from rebut.api.check_doctor import diagnose_checks
    from rebut.checks.diagnosis.advice import about_stale_builds
    from rebut.cli.live import progress_display
    from rebut.cli.output import print_line

    with progress_display() as display:
        diagnosis = asyncio.run(diagnose_checks(trust_project=trust_project, on_progress=display.update))
    if as_json:
        print_json(**dict(diagnosis))
    elif not diagnosis.checks:
        print_line(_NO_CHECKS)
    else:
        for check in diagnosis.checks:
            _print_check(check)
            if check.stale_builds:
                print_line(f"      {about_stale_builds(check)}")
        if diagnosis.setting:
            # Not through the console, which would break long lines.
            print(f"\nAdd or change this in rebut.toml, then pass --trust-project once:\n\n{diagnosis.setting}")
    return 0 if diagnosis.ok else 1


def _print_check(check: "CheckDiagnosis") -> None:
    from rebut.cli.output import print_line

    if check.status == "passed":
        print_line(f"ok    {check.name}: {check.counts or _NO_RESULTS}")
        return
    print_line(f"FAIL  {check.name}: {'; '.join(filter(None, [check.counts, check.reason]))}", "red")
    if not any(obstacle.is_confirmed for obstacle in check.obstacles):
        for line in check.output.splitlines()[-_LAST_LINES:]:
            print_line(f"      | {line}", "dim")
    for obstacle in check.obstacles:
        print_line(f"      {obstacle.problem} {obstacle.remedy}".rstrip())
