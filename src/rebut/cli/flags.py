"""The flags of every command that starts or continues a run."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from rebut.cli.command import is_interactive
from rebut.cli.help import INPUT, LIMITS, MODELS, RUNNING
from rebut.core.errors import InputError


def _flag(group: str, name: str, metavar: str, help: str) -> Any:
    """A flag that takes a value. `--help` shows it under the heading `group`."""
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=group, show_default=False)


def _switch(group: str, name: str, help: str) -> Any:
    """A flag that takes no value."""
    return typer.Option(name, help=help, rich_help_panel=group, show_default=False)


SEAT_HELP = (
    "A model, such as anthropic:NAME, openai:NAME, cli:claude, cli:codex, local, "
    "or compat:NAME@URL for any chat-completions endpoint. Several are dealt to the roles in order."
)

# The values of a flag that may be repeated. Typer gives None when there are none.
Repeatable = list[str] | None
Checks = Annotated[
    Repeatable, typer.Option("--check", metavar="CMD", help="A command that must pass, such as your tests.")
]
DryRun = Annotated[bool, _switch(RUNNING, "--dry-run", "Show the models, files and cost, and call no model.")]
TrustProject = Annotated[
    bool, _switch(RUNNING, "--trust-project", "Let this project's rebut.toml name endpoints and commands.")
]
Unsandboxed = Annotated[
    bool, _switch(RUNNING, "--allow-unsandboxed", "Run models' code even though this machine has no sandbox.")
]


@dataclass
class ResumeFlags:
    """The flags of a command that starts or continues a run. They match the API's `ResumeOptions`."""

    models: Annotated[Repeatable, _flag(MODELS, "--model", "SEAT", SEAT_HELP)] = None
    judges: Annotated[
        Repeatable, _flag(MODELS, "--judge", "SEAT", "A model that judges; by default, the first --model.")
    ] = None
    roles: Annotated[
        Repeatable, _flag(MODELS, "--role", "ROLE=SEAT", "The model for one role, as in security=cli:codex.")
    ] = None
    max_cost: Annotated[float | None, _flag(LIMITS, "--max-cost", "USD", "Stop and wait rather than spend more.")] = (
        None
    )
    max_tokens: Annotated[
        int | None, _flag(LIMITS, "--max-tokens", "N", "Tokens in and out. A cached one counts as a tenth.")
    ] = None
    max_calls: Annotated[int | None, _flag(LIMITS, "--max-calls", "N", "Model calls, retries included.")] = None
    timeout: Annotated[float | None, _flag(LIMITS, "--timeout", "SECONDS", "Time for each agent's turn.")] = None
    deadline: Annotated[float | None, _flag(LIMITS, "--deadline", "SECONDS", "Time for the whole run.")] = None
    yes: Annotated[bool, _switch(RUNNING, "--yes", "Do not ask for approval; take the recommended answer.")] = False
    detach: Annotated[bool, _switch(RUNNING, "--detach", "Return at once, and leave a remote run going.")] = False
    as_json: Annotated[bool, _switch(RUNNING, "--json", "Print the result as one JSON object.")] = False

    @property
    def may_ask(self) -> bool:
        """Whether there is a user at a terminal who wants to be asked."""
        return is_interactive() and not (self.as_json or self.yes)

    def api_options(self) -> dict[str, Any]:
        """The flags as the API's keyword arguments."""
        options = asdict(self)
        del options["as_json"]
        options["roles"] = parse_roles(self.roles)
        return options


@dataclass
class RunFlags(ResumeFlags):
    """The flags of a command that starts a run. They match the API's `RunOptions`."""

    context: Annotated[Repeatable, _flag(INPUT, "--context", "PATH", "A file or folder to show every model.")] = None
    scope: Annotated[Repeatable, _flag(INPUT, "--scope", "PATH", "Search only this part of the project.")] = None
    constraints: Annotated[
        Repeatable, _flag(INPUT, "--constraint", "TEXT", "A requirement that the result must meet.")
    ] = None
    from_: Annotated[
        str | None, _flag(INPUT, "--from", "RUN", "Build on an earlier run, or on a document that Rebut wrote.")
    ] = None
    dry_run: DryRun = False
    no_run: Annotated[bool, _switch(RUNNING, "--no-run", "Let agents read the code, but run nothing.")] = False
    remote: Annotated[bool, _switch(RUNNING, "--remote", "Hand the run to a `rebut worker`.")] = False
    trust_project: TrustProject = False


def parse_roles(pairs: Repeatable) -> dict[str, str]:
    """The seat for each role, from the values of `--role ROLE=SEAT`."""
    seats = {}
    for pair in pairs or []:
        role, _, seat = pair.partition("=")
        if not role or not seat:
            raise InputError(f"--role {pair} is not ROLE=SEAT.", "For example: --role security=local.")
        seats[role] = seat
    return seats
