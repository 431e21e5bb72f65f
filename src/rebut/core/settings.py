"""Every setting, with its default and its bounds."""

from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from rebut.core.errors import suggest
from rebut.core.records import Record

PANELISTS = ("product", "architect", "dev", "security", "test", "devops", "doc")
ROLES: tuple[str, ...] = (
    *PANELISTS,
    "framer",
    "advocate",
    "judge",
    "planner",
    "reviewer",
    "validator",
    "critic",
    "pragmatist",
    "lead",
    "executor",
    "refuter",
    "performance",
    "router",
    "agent",
    "grader",
)
PERSONAS: tuple[str, ...] = (
    *PANELISTS,
    "advocate",
    "designer",
    "critic",
    "pragmatist",
    "planner",
    "reviewer",
    "validator",
    "team-lead",
    "executor",
    "team-reviewer",
)
PANELS = {
    "architecture": ["architect", "dev", "devops", "security"],
    "security": ["security", "architect", "dev", "devops"],
    "performance": ["dev", "architect", "devops"],
    "implementation": ["dev", "architect", "test"],
    "devops": ["devops", "architect", "security"],
    "feature": ["product", "architect", "doc"],
}
MAX_ROUNDS = 3
SEAT_KEYS = ("models", "judges", "roles")


def one_of(known: tuple[str, ...], what: str) -> AfterValidator:
    """A validator that accepts a `known` name in any letter case. `what` is the kind of name, for the error."""
    return AfterValidator(lambda name: _known_name(name, known, what))


def _known_name(name: str, known: tuple[str, ...], what: str) -> str:
    if name.strip().lower() not in known:
        raise ValueError(f"there is no {what} {name!r}. {suggest(name, known)}")
    return name.strip().lower()


def _inside_project(path: str) -> str:
    windows = PureWindowsPath(path)
    has_forbidden_part = any(part.lower() in ("..", ".git") for part in windows.parts)
    if windows.anchor or not windows.parts or has_forbidden_part:
        raise ValueError("it must be a folder inside the project, such as 'docs/decisions'")
    return str(PurePosixPath(*windows.parts))


Role = Annotated[str, one_of(ROLES, "role")]
Panelist = Annotated[str, one_of(PANELISTS, "panel role")]
PersonaName = Annotated[str, one_of(PERSONAS, "persona")]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given)
SeatNames = Annotated[list[str], _ONE_OR_MORE]
Folder = Annotated[str, AfterValidator(_inside_project)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]
Weight = Annotated[int, Field(ge=0, le=100)]


class Section(Record):
    """A table of the settings file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


class Limits(Section):
    """The `[limits]` table. A cap that is None takes the default for the kind of run."""

    max_cost: Dollars | None = None
    max_tokens: Count | None = None
    max_calls: Count | None = None
    timeout: Positive = 300
    deadline: Positive | None = None
    concurrency: Count = 8
    passage_tokens: Annotated[int, Field(ge=0)] = 10_000


class SeatOptions(Section):
    """The `[seats."NAME"]` table. What is None is left to the seat."""

    fallback: str | None = None
    window: Annotated[int, Field(ge=2048)] | None = None
    max_output: Count | None = None
    tools: bool | None = None
    small: bool | None = None
    concurrency: Count | None = None
    cache: bool | None = None
    """Gives up speed and an enforced schema so that the provider can serve the project from its cache."""
    api_key_env: str | None = None
    command: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)] | None = None
    """What starts an `acp:` agent or, for a `cli:` seat, stands for its program."""
    input_price: Dollars | None = None
    output_price: Dollars | None = None
    cache_read_price: Dollars | None = None
    cache_write_price: Dollars | None = None
    effort: Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How hard a model behind an API thinks."""

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, in US dollars for a million tokens")
        if self.input_price is None and (self.cache_read_price, self.cache_write_price) != (None, None):
            raise ValueError("a price for the cache needs input_price and output_price too")
        return self


class Paths(Section):
    """The `[paths]` table: the project's folders that Rebut reads and writes."""

    decisions: Folder | None = None
    """None finds the project's existing folder of decision records, or else uses docs/decisions."""
    plans: Folder = "docs/plans"
    changes: Folder = "openspec/changes"
    reports: Folder = "reports"
    roster: Folder = ".agents/rebut"
    """The project's own agents, workflows and skills."""


def _own_path(path: str) -> str:
    """Accepts an absolute path, one in the home folder, or one inside the project."""
    return path if path.startswith(("~", "/")) or PureWindowsPath(path).anchor else _inside_project(path)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Command = Annotated[str, Field(max_length=20_000, pattern=r"^[^\x00]*$")]
OwnPaths = Annotated[list[Annotated[str, AfterValidator(_own_path)]], _ONE_OR_MORE]


class CheckSettings(Section):
    """The `[checks.NAME]` table, or only its command."""

    command: Annotated[Command, Field(min_length=1)]
    folder: Annotated[Folder | None, BeforeValidator(lambda path: None if path in ("", ".", "./") else path)] = None
    setup: Command = ""
    env: dict[Annotated[str, Field(pattern=r"^\w+$")], Annotated[Command, BeforeValidator(_as_text)]] = Field(
        default={}
    )
    caches: OwnPaths = Field(default=[])
    ports: Annotated[list[Annotated[int, Field(ge=1, le=65535)]], _ONE_OR_MORE] = Field(default=[])
    timeout: Positive = 600
    junit: Annotated[list[Folder], _ONE_OR_MORE] = Field(default=[])
    """Globs, from `folder`, for the JUnit XML files that it writes."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_command(cls, given: Any) -> Any:
        return {"command": given} if isinstance(given, str) else given


class SandboxSettings(Section):
    """The `[sandbox]` table."""

    readable: OwnPaths = Field(default=[])
    """What commands may read besides the project's files: a toolchain, or something that git ignores."""
    max_memory_mb: Count = 8192
    max_processes: Count = 1024
    max_disk_mb: Count = 20_480
    """The limits on each command, with all that it starts."""


class DeployTarget(Section):
    """The `[deploy.VARIANT]` table. Its commands are the user's own, and run with all of their access."""

    command: Annotated[Command, Field(min_length=1)]
    verify: Command = ""
    production: bool = False
    """It needs the same confirmation as production."""
    timeout: Positive = 1800


class SkillSettings(Section):
    """The `[skills]` table."""

    search: bool | None = None
    """None asks once."""


class JournalSettings(Section):
    """The `[journal]` table: a shared journal in PostgreSQL."""

    url: Annotated[str, Field(pattern=r"^$|^postgres(?:ql)?://")] = ""
    project: str = ""
    """Empty goes by the address of the git remote `origin`."""


class FleetSettings(Section):
    """The `[fleet]` table: how to reach Temporal, and what a worker allows."""

    address: str = "127.0.0.1:7233"
    namespace: str = "default"
    queue: str = "rebut"
    api_key_env: str = "TEMPORAL_API_KEY"
    tls: bool | None = None
    """None turns it on when there is a key or a certificate."""
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    tls_server_name: str = ""
    poll_seconds: Positive = 600
    seats: SeatNames = Field(default=[])
    repositories: SeatNames = Field(default=[])
    ports: list[int] = Field(default=[])
    """What a worker allows."""


def _known_review_depth(given: object) -> str:
    return _known_name(str(given), ("auto", "full"), "depth")


class ReviewSettings(Section):
    """The `[review]` table."""

    fail_on: Annotated[str, one_of(("critical", "moderate", "low", "reproduced"), "level")] = "critical"
    depth: Annotated[Literal["auto", "full"], BeforeValidator(_known_review_depth)] | None = None
    """None is `auto` for a seat with tools, and otherwise `full`."""
    test_command: Command = ""
    """Runs one test file, named by {file}, and may write JUnit XML to {report}. Empty goes by the nearest manifest."""
    test_timeout: Positive = 120
    """The seconds that one run of a finding's test may take."""


class TeamSettings(Section):
    """The `[team]` table. It holds for workflows that change code too."""

    undo_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 120
    """How long to spend on undoing a change's hunks, to find those that no test notices."""


class Weights(Section):
    """The `[debate.weights]` table: each criterion's share of 100 points."""

    technical: Weight = 30
    """The points for technical merit."""
    alignment: Weight = 25
    """The points for meeting the requirements."""
    security: Weight = 20
    """The points for security."""
    maintainability: Weight = 15
    """The points for maintainability."""
    feasibility: Weight = 10
    """The points for feasibility."""

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        total = sum(self.model_dump().values())
        if total != 100:
            raise ValueError(f"the weights must add up to 100, not {total}")
        return self


class DebateSettings(Section):
    """The `[debate]` table."""

    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 1
    review_days: Annotated[int, Field(ge=1, le=36500)] = 180
    """When an accepted decision comes up for review."""
    close_margin: Annotated[float, Field(gt=0, le=100)] = 5
    weights: Weights = Weights()
    panels: dict[str, list[Panelist]] = Field(default=PANELS)
    """The roles for each topic, lead first."""

    @field_validator("panels")
    @classmethod
    def _over_the_defaults(cls, panels: dict[str, list[str]]) -> dict[str, list[str]]:
        for topic, roles in panels.items():
            has_repeats = len(set(roles)) < len(roles)
            if has_repeats or not 3 <= len(roles) <= 5:
                raise ValueError(f"the panel for {topic!r} must have 3 to 5 different roles")
        return PANELS | {topic.lower(): roles for topic, roles in panels.items()}


class Dimensions(Section):
    """The `[plan.weights]` table: how much each dimension counts in a plan's score.

    The last three are asked at depth `deep`. They weigh nothing, so that its scores compare with the others'.
    """

    correctness: Annotated[int, Field(ge=1, le=100)] = 3
    security: Weight = 3
    performance: Weight = 2
    maintainability: Weight = 2
    completeness: Weight = 1
    compatibility: Weight = 0
    longevity: Weight = 0
    other_projects: Weight = 0


class PlanSettings(Section):
    """The `[plan]` table."""

    passes: Annotated[int, Field(ge=1, le=10)] = 2
    depth: Annotated[str, one_of(("light", "standard", "deep"), "depth")] = "standard"
    validation: bool = True
    weights: Dimensions = Dimensions()


class DesignSettings(Section):
    """The `[design]` table."""

    preset: Annotated[str, one_of(("solo", "spec-driven"), "preset")] | None = None


class Settings(Section):
    """All the settings, after their sources have been merged."""

    models: SeatNames = Field(default=[])
    judges: SeatNames = Field(default=[])
    roles: dict[Role, str] = Field(default={})
    language: Annotated[str, Field(max_length=40)] = ""
    """Empty follows the language of the request."""
    no_run: bool = False
    """Agents run no command and no test of their own."""
    limits: Limits = Limits()
    seats: dict[str, SeatOptions] = Field(default={})
    paths: Paths = Paths()
    personas: dict[PersonaName, Annotated[str, Field(min_length=1, max_length=8000)]] = Field(default={})
    debate: DebateSettings = DebateSettings()
    plan: PlanSettings = PlanSettings()
    design: DesignSettings = DesignSettings()
    checks: dict[str, CheckSettings] = Field(default={})
    sandbox: SandboxSettings = SandboxSettings()
    review: ReviewSettings = ReviewSettings()
    team: TeamSettings = TeamSettings()
    deploy: dict[str, DeployTarget] = Field(default={})
    skills: SkillSettings = SkillSettings()
    journal: JournalSettings = JournalSettings()
    fleet: FleetSettings = FleetSettings()

    def recorded(self) -> dict[str, Any]:
        """The settings as a run stores them: without `journal`, whose address may hold a password, and `fleet`."""
        return self.model_dump(mode="json", exclude={"journal", "fleet"})

    def seat_for(self, role: str, place: int = 0) -> str:
        """The seat that fills a role. Models go to the roles in order, and the first judges unless judges are named."""
        if role == "judge":
            return self.judge_seats[place % len(self.judge_seats)]
        if role == "refuter" and role not in self.roles:
            return self.judge_seats[0]
        return self.roles.get(role) or self.models[place % len(self.models)]

    @property
    def judge_seats(self) -> list[str]:
        if self.judges:
            return self.judges
        return [self.roles.get("judge") or self.models[0]]

    def with_fallbacks(self, seat: str) -> list[str]:
        """`seat`, then its fallback, then that one's, and so on."""
        chain = [seat]
        fallback = self.options_for(seat).fallback
        while fallback and fallback not in chain:
            chain.append(fallback)
            fallback = self.options_for(fallback).fallback
        return chain

    def options_for(self, seat: str) -> SeatOptions:
        return self.seats.get(seat) or SeatOptions()

    @property
    def all_seats(self) -> list[str]:
        named = [*self.models, *self.judges, *self.roles.values()]
        return list(dict.fromkeys(seat for name in named for seat in self.with_fallbacks(name)))


def merge_layers(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` laid on `under`. Tables merge key by key; any other value replaces the one beneath it."""
    result = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        result[key] = merge_layers(under[key], value) if both_tables else value
    return result
