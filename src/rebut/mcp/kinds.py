"""The options that a host may give each kind of run. They are worked out from the API's signatures."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from rebut.api.options import ResumeOptions, RunOptions
from rebut.api.starters import STARTERS
from rebut.config import load_personal, load_settings, load_stored
from rebut.core.errors import InputError, suggest
from rebut.forges.locating import locate, remote_for
from rebut.forges.service import own_service
from rebut.text.strings import one_line

# A host may not give these: they are the server's to set, or the user's to give at a terminal.
_WITHHELD = (
    "root",
    "on_progress",
    "trust_project",
    "yes",
    "allow_unsandboxed",
    "install_skills",
    "confirm_production",
    "detach",
    # Posting is offered as a question for the user, once the review has finished.
    "post",
)
_REQUEST_PARAMETERS = ("request", "question", "problem", "task", "text")
_FILE_PARAMETERS = ("draft", "file", "diff", "previous")
# Text comes first, since it can hold any member of a union such as a pull request's number or address.
_JSON_TYPES = {str: "string", bool: "boolean", float: "number", int: "integer"}
_CHOICES = {
    "depth": ["auto", "full", "light", "standard", "deep"],
    "fail_on": ["critical", "moderate", "low", "reproduced"],
    "preset": ["solo", "spec-driven"],
}

# The type of each option, by the name that a host gives it.
OptionTypes = dict[str, Any]


def _option_types(options: type) -> OptionTypes:
    """What a host may give of the options in a `TypedDict`. To a host, `from_` is `from`."""
    return {name.rstrip("_"): hint for name, hint in get_type_hints(options).items() if name not in _WITHHELD}


SHARED_OPTIONS = _option_types(RunOptions)
RESUME_OPTIONS = _option_types(ResumeOptions)


@dataclass(frozen=True, kw_only=True)
class _Signature:
    """The parameters of the function that starts a kind of run."""

    request_parameter: str
    """The one that the tool's `request` fills."""
    required: list[str]
    own_options: OptionTypes
    shared_options: OptionTypes


@cache
def _signature(kind: str) -> _Signature:
    hints = get_type_hints(STARTERS[kind])
    # The last parameter is `**shared: Unpack[RunOptions]`.
    *parameters, shared = inspect.signature(STARTERS[kind]).parameters.values()
    names = [parameter.name for parameter in parameters]
    request_parameter = next((name for name in names if name in _REQUEST_PARAMETERS), names[0])
    own_options = {name: hints[name] for name in names if name not in _WITHHELD}
    # `request` holds one text, so a list, such as a review's paths, is offered as an option too.
    if not _is_list(hints[request_parameter]):
        del own_options[request_parameter]
    [shared_type] = get_args(hints[shared.name])
    return _Signature(
        request_parameter=request_parameter,
        required=[parameter.name for parameter in parameters if parameter.default is parameter.empty],
        own_options=own_options,
        shared_options=_option_types(shared_type),
    )


def _is_list(hint: Any) -> bool:
    return get_origin(hint) is Sequence


def describe_kind(kind: str) -> str:
    """Such as `debate(question; options, topic, rounds)`."""
    signature = _signature(kind)
    options = [name for name in signature.own_options if name != signature.request_parameter]
    if not options:
        return f"{kind}({signature.request_parameter})"
    return f"{kind}({signature.request_parameter}; {', '.join(options)})"


def all_start_options() -> OptionTypes:
    """Every kind's options together. Options of one name have one type, whatever the kind."""
    options: OptionTypes = {}
    for kind in STARTERS:
        options |= _signature(kind).own_options
    return options | SHARED_OPTIONS


def options_schema(options: OptionTypes) -> dict[str, Any]:
    """The keywords that make an object's JSON Schema list these options."""
    properties = {name: _option_schema(hint) for name, hint in options.items()}
    for name, choices in _CHOICES.items():
        if name in properties:
            properties[name]["enum"] = choices
    return {"properties": properties}


def _option_schema(hint: Any) -> dict[str, Any]:
    """One type for each option, and no null, union or reference: some hosts' providers refuse those."""
    if _is_list(hint):
        return {"type": "array", "items": {"type": "string"}}
    if get_origin(hint) is Mapping:
        return {"type": "object", "additionalProperties": {"type": "string"}}
    members = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    return {"type": next(name for python_type, name in _JSON_TYPES.items() if python_type in members)}


def starter_arguments(kind: str, *, request: str, options: dict[str, Any], root: Path) -> dict[str, Any]:
    """The keyword arguments for `STARTERS[kind]`, from what a host gave."""
    signature = _signature(kind)
    arguments = read_options(options, allowed=signature.own_options | signature.shared_options, root=root)
    if request:
        arguments[signature.request_parameter] = request
    for name in signature.required:
        if name not in arguments:
            missing = "`request`" if name == signature.request_parameter else f"the option `{name}`"
            raise InputError(f"{kind} needs {missing}.")
    if any(arguments.get(name) == "-" for name in _FILE_PARAMETERS):
        raise InputError("There is no standard input here.", "Save the text to a file, and give its path.")
    # A revision has the seats of the run that it corrects.
    if kind != "revise" and not arguments.get("models") and not _has_seats(root):
        arguments["models"] = ["host"]
    return arguments


def _has_seats(root: Path) -> bool:
    return bool(load_personal().models or load_stored(root).models)


def read_options(options: dict[str, Any], *, allowed: OptionTypes, root: Path) -> dict[str, Any]:
    """A host's options as keyword arguments, checked against their types. `--max-cost` is taken for `max_cost`."""
    arguments = {}
    for given_name, value in options.items():
        name = given_name.lstrip("-").rstrip("_").replace("-", "_")
        if name not in allowed:
            raise InputError(f"There is no option {one_line(given_name, 60)!r}.", suggest(name, allowed))
        if value is not None:
            keyword = "from_" if name == "from" else name
            arguments[keyword] = _validate(name, value, allowed[name])
    _refuse_new_addresses(arguments, root)
    if "pr" in arguments:
        _refuse_unknown_forge(str(arguments["pr"]), root)
    return arguments


def _validate(name: str, value: Any, hint: Any) -> Any:
    if _is_list(hint) and isinstance(value, str):
        value = [value]
    try:
        return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except ValidationError as error:
        raise InputError(f"The option {name!r} is wrong: {error.errors()[0]['msg'].lower()}.") from None


def _refuse_new_addresses(arguments: dict[str, Any], root: Path) -> None:
    """Text that a host has read could ask it to send the project anywhere, so only the user may choose an address."""
    seats = [*arguments.get("models", []), *arguments.get("judges", []), *arguments.get("roles", {}).values()]
    if "validator" in arguments:
        seats.append(arguments["validator"])
    for seat in seats:
        if "://" in seat and seat not in _seats_in_settings(root):
            raise InputError(
                f"The seat {one_line(seat, 100)} names an address, so only the user can choose it.",
                "They can add it to their settings with `rebut init --user`.",
            )


def _refuse_unknown_forge(pull_request: str, root: Path) -> None:
    """A pull request's URL is an address too. It must be on the user's own forge, or be of one of their remotes."""
    address = locate(root, pull_request)
    if address.server != own_service(address.kind).server and not remote_for(root, address):
        raise InputError(
            f"{address.server} is not this project's forge, so only the user can choose it.",
            "They can add the repository as a git remote, or run `rebut review --pr URL`.",
        )


def _seats_in_settings(root: Path) -> list[str]:
    settings = load_settings(root)
    return [*settings.all_seats, *settings.seats]
