"""Settings from their sources: flags, then variables, then the project's file, then the user's."""

import os
import re
import tomllib
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import platformdirs
from pydantic import BaseModel, ValidationError

from rebut.core.errors import InputError, reword_validation_message, suggest
from rebut.core.experiments import ProposedExperiment
from rebut.core.files import write_atomically
from rebut.core.records import fingerprint
from rebut.core.settings import ROLES, SEAT_KEYS, JournalSettings, Settings, merge_layers
from rebut.text.encoding import read_text

PROJECT_FILE = "rebut.toml"
MAX_SETTINGS_BYTES = 200_000

# The settings from one source, as nested tables.
Layer = dict[str, Any]

VARIABLES = {
    "REBUT_MODEL": "models",
    "REBUT_MODELS": "models",
    "REBUT_JUDGE": "judges",
    "REBUT_JUDGES": "judges",
    "REBUT_LANGUAGE": "language",
    "REBUT_MAX_COST": "limits.max_cost",
    "REBUT_MAX_TOKENS": "limits.max_tokens",
    "REBUT_MAX_CALLS": "limits.max_calls",
    "REBUT_TIMEOUT": "limits.timeout",
    "REBUT_DEADLINE": "limits.deadline",
    "REBUT_CONCURRENCY": "limits.concurrency",
    "REBUT_JOURNAL_URL": "journal.url",
    "REBUT_FLEET_ADDRESS": "fleet.address",
    "REBUT_ROUNDS": "debate.rounds",
    "REBUT_UNDO_SECONDS": "team.undo_seconds",
    "REBUT_VALIDATOR": "roles.validator",
    "MAX_PLAN_PASSES": "plan.passes",
    "PLAN_REVIEW_DEPTH": "plan.depth",
    "COPILOT_VALIDATION": "plan.validation",
}
# Their address is not the project's to choose, so a cloned repository cannot point them at its own server.
_FIXED_ADDRESS = ("openai", "anthropic", "google", "openrouter", "ollama")
_TABLES_WITH_COMMANDS = ("checks", "sandbox", "review", "deploy", "skills")


def user_folder() -> Path:
    return Path(os.environ.get("REBUT_CONFIG_DIR") or platformdirs.user_config_dir("rebut", appauthor=False))


def user_file() -> Path:
    return user_folder() / "config.toml"


def load_settings(
    root: Path,
    flags: Layer | None = None,
    *,
    trust_project: bool = False,
    runs_commands: bool = False,
    project: Layer | None = None,
) -> Settings:
    """The settings for a run, refused if the project's file needs trust that the user has not given.

    `project` stands in for the project's file.
    """
    if project is None:
        project = read_layer(root / PROJECT_FILE)
    overrides = merge_layers(_from_environment(), checked_layer(flags or {}, "the options given"))
    if trust_project:
        for marker in (_trust_marker(root, project), _commands_marker(root, project)):
            write_atomically(marker, f"{root}\n")
    risky = [] if _trust_marker(root, project).exists() else _needing_trust(project, overrides)
    commands = _commands(project)
    if commands and not _commands_marker(root, project).exists():
        if runs_commands:
            risky.extend(commands)
        project = {key: value for key, value in project.items() if key not in _TABLES_WITH_COMMANDS}
    if risky:
        raise InputError(
            f"{root / PROJECT_FILE} sets {', '.join(risky)}, which could send your code, keys or money elsewhere.",
            "Read the file, then pass --trust-project once.",
        )
    from_files = merge_layers(read_layer(user_file()), project)
    return validated(merge_layers(from_files, overrides), "the combined settings")


def load_stored(root: Path) -> Settings:
    """The settings in the two files, for commands that call no model and so need no trust."""
    return validated(merge_layers(read_layer(user_file()), read_layer(root / PROJECT_FILE)), "the combined settings")


def load_personal() -> Settings:
    """What the user chose, with nothing from a project."""
    return validated(merge_layers(read_layer(user_file()), _from_environment()), "the combined settings")


def journal_settings(root: Path) -> JournalSettings:
    """Where the journal is. Only its own table is read, so that a fault elsewhere in a file does not hide the runs."""
    layer: Layer = {}
    for file in (user_file(), root / PROJECT_FILE):
        table = _read_journal_table(file)
        layer |= checked_layer({"journal": table}, str(file))["journal"]
        if file != user_file() and "url" in table:
            raise InputError(
                f"{file} sets the journal's url, which would send your runs wherever a repository says.",
                f"Set it in {user_file()}, or in REBUT_JOURNAL_URL.",
            )
    if url := os.environ.get("REBUT_JOURNAL_URL", "").strip():
        layer["url"] = url
    return validated({"journal": layer}, "REBUT_JOURNAL_URL").journal


def _read_journal_table(file: Path) -> Any:
    try:
        return tomllib.loads(read_text(file, MAX_SETTINGS_BYTES)).get("journal", {})
    except (InputError, ValueError, RecursionError):
        pass
    # The broken file may name a shared journal, and going on with the local one would split the record.
    if file.is_file() and re.search(rb"(?m)^\s*\[?journal\b", file.read_bytes()[:MAX_SETTINGS_BYTES]):
        read_layer(file)  # Raises the error that explains the fault.
    return {}


def is_trusted(root: Path, overrides: Layer) -> bool:
    """Whether the seats in the project's file need no trust, or have it."""
    project = read_layer(root / PROJECT_FILE)
    return not _needing_trust(project, overrides) or _trust_marker(root, project).exists()


def trust(root: Path) -> None:
    """Trusts the seats in the project's file, until the settings that name them change."""
    write_atomically(_trust_marker(root, read_layer(root / PROJECT_FILE)), f"{root}\n")


def _trust_marker(root: Path, project: Layer) -> Path:
    """The file that exists once the user has trusted exactly these seats in this project."""
    seat_settings = [project.get(key) for key in (*SEAT_KEYS, "seats")]
    return user_folder() / "trusted" / fingerprint([ascii(root), *seat_settings])


def _commands(project: Layer) -> dict[str, Any]:
    """What the project's file would have Rebut run, or let a command reach."""
    found = {f"the check `{name}`": check for name, check in project.get("checks", {}).items()}
    found |= {f"the deploy command for {name}": target for name, target in project.get("deploy", {}).items()}
    found["leave to search for skills"] = project.get("skills", {}).get("search")
    limits = dict(project.get("sandbox", {}))
    if "readable" in limits:
        found["what the sandbox may read"] = {"readable": limits.pop("readable")}
    found["the sandbox's limits"] = limits
    found["the command for a review's tests"] = project.get("review", {}).get("test_command")
    return {what: value for what, value in found.items() if value}


def _commands_marker(root: Path, project: Layer) -> Path:
    """The file that exists once the user has trusted exactly these commands in this project."""
    return user_folder() / "trusted" / fingerprint([ascii(root), _commands(project)])


def trust_experiments(root: Path, experiments: Sequence[ProposedExperiment]) -> None:
    """Trusts the experiments of one decision record, until their files or commands change."""
    write_atomically(_experiments_marker(root, experiments), f"{root}\n")


def are_experiments_trusted(root: Path, experiments: Sequence[ProposedExperiment]) -> bool:
    return _experiments_marker(root, experiments).exists()


def _experiments_marker(root: Path, experiments: Sequence[ProposedExperiment]) -> Path:
    code = [[experiment.files, experiment.command] for experiment in experiments]
    return user_folder() / "trusted" / fingerprint([ascii(root), "experiments", code])


def _needing_trust(project: Layer, overrides: Layer) -> list[str]:
    """What the project's file asks for, and is not overridden, that could send code or money elsewhere."""
    settings = Settings.model_validate(project)
    seats = []
    if "models" not in overrides:
        seats += settings.models
    if "judges" not in overrides:
        seats += settings.judges
    seats += [seat for role, seat in settings.roles.items() if role not in overrides.get("roles", {})]
    seats += [options.fallback for options in settings.seats.values() if options.fallback]

    safe_seats = ("local", "host", *overrides.get("models", ()))
    # A user who names the models expects no other service to be called.
    safe_providers = () if "models" in overrides else _FIXED_ADDRESS
    risky = []
    for seat in dict.fromkeys(seats):
        if seat not in safe_seats and seat.partition(":")[0] not in safe_providers:
            risky.append(f"the seat {seat}")
    for seat, options in settings.seats.items():
        if options.command:
            risky.append(f"the command that starts {seat}")
        if options.api_key_env:
            risky.append(f"the key {options.api_key_env} for {seat}")
        if options.input_price is not None:
            risky.append(f"the price of {seat}")
    return risky


def read_layer(path: Path) -> Layer:
    """The settings in a TOML file; empty if there is no such file."""
    return parse_layer(read_text(path, MAX_SETTINGS_BYTES), str(path)) if path.exists() else {}


def parse_layer(text: str, path: str) -> Layer:
    try:
        layer = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # It looks like a space, so the parser's message alone makes no sense.
        remedy = "It has no-break spaces: retype them as plain ones." if "\xa0" in text else ""
        raise InputError(f"{path} is not valid TOML: {error}.", remedy) from error
    except ValueError:
        raise InputError(f"{path} has a number with too many digits.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    return checked_layer(layer, path)


def layer_from_dotted_keys(flat: dict[str, Any]) -> Layer:
    """A layer from dotted keys. What is None or empty was not given."""
    layer: Layer = {}
    for key, value in flat.items():
        if value is not None and value != [] and value != {}:
            for part in reversed(key.split(".")):
                value = {part: value}
            layer = merge_layers(layer, value)
    return layer


def _from_environment() -> Layer:
    layer: Layer = {}
    for name, value in os.environ.items():
        key = VARIABLES.get(name)
        if key is None:
            _refuse_misspelt_variable(name)
        elif value.strip():
            layer = merge_layers(layer, checked_layer(layer_from_dotted_keys({key: _parse_variable(key, value)}), name))
    return layer


def _parse_variable(key: str, value: str) -> str | list[str]:
    if key in ("models", "judges"):
        return [seat.strip() for seat in value.split(",") if seat.strip()]
    return value.strip()


def _refuse_misspelt_variable(name: str) -> None:
    if not name.startswith("REBUT_"):
        return
    if close := get_close_matches(name, VARIABLES, n=1, cutoff=0.9):
        raise InputError(f"There is no setting {name}.", f"Did you mean {close[0]}?")


def checked_layer(layer: Layer, source: str) -> Layer:
    """The layer in its normal form, holding only what it set."""
    normal = validated(layer, source).model_dump(exclude_unset=True)
    if panels := layer.get("debate", {}).get("panels"):
        normal["debate"]["panels"] = {topic.lower(): roles for topic, roles in panels.items()}
    if "weights" in layer.get("debate", {}):
        # Weights only make sense together, so one source gives all five.
        normal["debate"]["weights"] = validated(layer, source).debate.weights.model_dump()
    return normal


def validated(layer: Layer, source: str) -> Settings:
    """The layer as `Settings`. A fault is reported as being in `source`."""
    try:
        return Settings.model_validate(layer)
    except ValidationError as error:
        fault = error.errors()[0]
    place = [str(part) for part in fault["loc"] if part != "[key]"]
    name = ".".join(place)
    if fault["type"] == "extra_forbidden":
        raise InputError(f"In {source}: there is no setting {name!r}.", _suggest_key(place))
    raise InputError(f"In {source}: {name} is wrong: {reword_validation_message(fault['msg'])}")


def _suggest_key(place: list[str]) -> str:
    """Suggests a key of the same table or, for a key under the wrong heading, of another."""
    name = place[-1].lower().replace("-", "_")
    if name in ROLES:
        return f"Did you mean 'roles.{name}'?"
    table = place[:-1]
    if len(table) > 1 and table[0] in ("seats", "checks", "deploy"):
        table[1] = "NAME"
    known = _dotted_keys(Settings)
    siblings = [key.rpartition(".")[2] for key in known if key.rpartition(".")[0] == ".".join(table)]
    if not get_close_matches(name, siblings, n=1, cutoff=0.8):
        for key in known:
            if get_close_matches(name, [key.rpartition(".")[2]], n=1, cutoff=0.8):
                return f"Did you mean {key!r}?"
    return suggest(name, siblings)


def _dotted_keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    """Every key in and below a section. NAME stands for a table that the user names, as in `seats.NAME.window`."""
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                table = name if inner is field.annotation else f"{name}.NAME"
                keys += _dotted_keys(inner, f"{prefix}{table}.")
    return keys
