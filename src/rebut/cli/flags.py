"""The flags of every command that starts or continues a run."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from rebut.cli.command import is_interactive
from rebut.core.errors import InputError


def _flag(group: str, name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=group, show_default=False)


Many = list[str] | None
Checks = Annotated[Many, typer.Option("--check", metavar="CMD", help="A command that must pass. Repeatable.")]
DryRun = Annotated[bool, _flag("Mode", "--dry-run", None, "Show seats, files and cost; call nothing.")]
TrustProject = Annotated[
    bool, _flag("Mode", "--trust-project", None, "Let this project's rebut.toml name endpoints and commands.")
]
Unsandboxed = Annotated[
    bool, _flag("Mode", "--allow-unsandboxed", None, "Run models' code even though this machine has no sandbox.")
]


@dataclass
class ResumeFlags:
    models: Annotated[Many, _flag("Seats", "--model", "SEAT", "Repeatable; dealt to the roles in order.")] = None
    judges: Annotated[Many, _flag("Seats", "--judge", "SEAT", "Repeatable. The default is the first model.")] = None
    roles: Annotated[Many, _flag("Seats", "--role", "ROLE=SEAT", "Seat one role.")] = None
    max_cost: Annotated[float | None, _flag("Limits", "--max-cost", "USD", "Wait rather than spend more.")] = None
    max_tokens: Annotated[int | None, _flag("Limits", "--max-tokens", "N", "Input and output, in all.")] = None
    max_calls: Annotated[int | None, _flag("Limits", "--max-calls", "N", "Model calls, retries included.")] = None
    timeout: Annotated[float | None, _flag("Limits", "--timeout", "SECONDS", "For each agent's turn.")] = None
    deadline: Annotated[float | None, _flag("Limits", "--deadline", "SECONDS", "For the whole run.")] = None
    yes: Annotated[bool, _flag("Mode", "--yes", None, "Take the recommended answer to each approval.")] = False
    detach: Annotated[bool, _flag("Mode", "--detach", None, "Leave a remote run going, and return.")] = False
    as_json: Annotated[bool, _flag("Mode", "--json", None, "Print one JSON object.")] = False

    @property
    def may_ask(self) -> bool:
        return is_interactive() and not (self.as_json or self.yes)

    def options(self) -> dict[str, Any]:
        """As the API's keyword arguments."""
        roles = seated_roles(self.roles)
        return {key: value for key, value in asdict(self).items() if key != "as_json"} | {"roles": roles}


@dataclass
class RunFlags(ResumeFlags):
    context: Annotated[Many, _flag("Input", "--context", "PATH", "A file or folder to show every seat.")] = None
    scope: Annotated[Many, _flag("Input", "--scope", "PATH", "Search only here.")] = None
    constraints: Annotated[Many, _flag("Input", "--constraint", "TEXT", "Something that must hold.")] = None
    from_: Annotated[
        str | None, _flag("Input", "--from", "RUN", "Carry over a run, or a document that Rebut wrote.")
    ] = None
    dry_run: DryRun = False
    remote: Annotated[bool, _flag("Mode", "--remote", None, "Have the fleet's workers run it.")] = False
    trust_project: TrustProject = False


def seated_roles(pairs: Many) -> dict[str, str]:
    for pair in pairs or []:
        if not all(pair.partition("=")):
            raise InputError(f"--role {pair} is not ROLE=SEAT.", "For example: --role security=local.")
    return dict(pair.split("=", 1) for pair in pairs or [])
