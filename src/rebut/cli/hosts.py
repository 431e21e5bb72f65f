"""Commands that put Rebut inside coding agents."""

import asyncio
import os
import secrets
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, print_json
from rebut.core.errors import InputError

if TYPE_CHECKING:
    from rebut.install.hosts import Host
    from rebut.install.installer import HostReport

_SHORTEST_TOKEN = 16

Hosts = Annotated[
    list[str] | None,
    typer.Argument(metavar="HOST", help="claude, codex, cursor, copilot, gemini, antigravity or opencode."),
]
All = Annotated[bool, typer.Option("--all", help="Every coding agent in that list.")]
Project = Annotated[bool, typer.Option("--project", help="For this project only, not for all of yours.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change; write nothing.")]


def mcp(
    http: Annotated[bool, typer.Option("--http", help="Serve on 127.0.0.1 with a token, not over stdio.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --http. 0 takes a free one.")] = 0,
) -> None:
    """Serve Rebut's tools to an MCP client."""
    from rebut.mcp import server

    if http:
        _serve_over_http(port)
    elif port:
        raise InputError("--port needs --http.")
    else:
        asyncio.run(server.serve_stdio())


def _serve_over_http(port: int) -> None:
    from rebut.core.loopback import listen_on_loopback
    from rebut.mcp import server

    token = os.environ.get("REBUT_MCP_TOKEN", "").strip()
    if not token:
        token = shown_token = secrets.token_urlsafe()
    elif len(token) >= _SHORTEST_TOKEN:
        shown_token = "$REBUT_MCP_TOKEN"
    else:
        raise InputError(
            f"REBUT_MCP_TOKEN is shorter than {_SHORTEST_TOKEN} characters.", "Unset it to get a random one."
        )
    with listen_on_loopback(port) as listener:
        print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
        print(f"Authorization: Bearer {shown_token}", file=sys.stderr, flush=True)
        asyncio.run(server.serve_http(listener, token))


def install(
    hosts: Hosts = None,
    every: All = False,
    project: Project = False,
    dry_run: DryRun = False,
    listing: Annotated[
        bool, typer.Option("--list", help="List the coding agents, and where Rebut is installed.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Let a coding agent use Rebut.

    This adds Rebut's skills and MCP server to the agent's settings.

    Examples:
      rebut install claude
      rebut install --all --dry-run
    """
    from rebut.install import installer

    if listing:
        _list_hosts(as_json=as_json)
        return 0
    chosen = _choose_hosts(hosts, every=every)
    folder = _project_root() if project else None
    reports = installer.install(chosen, folder, dry_run=dry_run)
    advice = _advice_after_install([report.host for report in reports if not report.error], project=project)
    _print_reports(reports, advice=advice, dry_run=dry_run, as_json=as_json)
    return max(report.exit_code for report in reports)


def uninstall(
    hosts: Hosts = None, every: All = False, project: Project = False, dry_run: DryRun = False, as_json: Json = False
) -> int:
    """Take out what `install` put in."""
    from rebut.install import installer

    chosen = _choose_hosts(hosts, every=every)
    folder = _project_root() if project else None
    reports = installer.uninstall(chosen, folder, dry_run=dry_run)
    _print_reports(reports, advice=[], dry_run=dry_run, as_json=as_json)
    return max(report.exit_code for report in reports)


def _choose_hosts(names: list[str] | None, *, every: bool) -> list["Host"]:
    from rebut.install.hosts import HOSTS, find_host
    from rebut.process.nesting import refuse_inside_seat

    refuse_inside_seat()
    if every and not names:
        return list(HOSTS.values())
    if names and not every:
        distinct_names = dict.fromkeys(find_host(name).name for name in names)
        return [HOSTS[name] for name in distinct_names]
    raise InputError("Name a host, or give --all.", f"The hosts are {', '.join(HOSTS)}.")


def _project_root() -> Path:
    from rebut.repo.project import find_root

    root = find_root()
    if root == Path.home().resolve():
        raise InputError("The home folder is not a project.", "Leave out --project, or run this in the project.")
    return root


def _advice_after_install(installed: list[str], *, project: bool) -> list[str]:
    from rebut.seats.offers import second_opinion

    if not installed:
        return []
    advice = ['Restart the agent, then ask it, for example: "Debate whether we should move the cache to Redis."']
    if project:
        advice.append("The server's entry holds a path of this machine, so do not commit it. The skills can be shared.")
    if len(installed) == 1:
        reviewer = second_opinion(f"cli:{installed[0]}")
        if reviewer:
            advice.append(f"To have another vendor review plans: rebut init --user --role reviewer={reviewer}")
    return advice


def _print_reports(reports: list["HostReport"], *, advice: list[str], dry_run: bool, as_json: bool) -> None:
    from rebut.cli.output import print_line
    from rebut.install.hosts import HOSTS

    for report in reports:
        title = HOSTS[report.host].title
        if report.error:
            print(f"Error: {title}: {report.error}", file=sys.stderr)
        elif not as_json:
            _print_changes(title, report, dry_run=dry_run)
    if as_json:
        print_json(dry_run=dry_run, hosts=reports, advice=advice)
    elif dry_run:
        print_line("Dry run: nothing was written.")
    else:
        for line in advice:
            print_line(line)


def _print_changes(title: str, report: "HostReport", *, dry_run: bool) -> None:
    from rebut.cli.output import print_line

    print_line(title if report.changes else f"{title}: Rebut is not installed there.", "bold")
    for change in report.changes:
        why = f" ({change.why})" if change.why else ""
        action = f"would be {change.action:<9}" if dry_run else f"{change.action:<9}"
        print_line(f"  {action} {_shorten_home(change.path)}{why}")


def _list_hosts(*, as_json: bool) -> None:
    from rebut.cli.output import print_table
    from rebut.install.installer import list_installs

    hosts = list_installs()
    if as_json:
        print_json(hosts=hosts)
        return
    rows = []
    for host in hosts:
        places = "; ".join(_shorten_home(place) for place in host.installed)
        rows.append([host.host, _shorten_home(host.settings), places or "no"])
    print_table(["Host", "Its settings", "Installed"], rows)


def _shorten_home(path: str) -> str:
    """The path, with `~` for the home folder."""
    home = str(Path.home()) + os.sep
    return f"~{os.sep}{path.removeprefix(home)}" if path.startswith(home) else path
