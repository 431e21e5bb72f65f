"""Writes docs/results.md from the result's types: `make docs`.

A field's description is the docstring below it. Pydantic does not read those, so they reach no schema or fingerprint.
"""

import ast
import inspect
import re
import sys
import textwrap
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel

from rebut.api.project import KINDS
from rebut.core.results import Outcome, Result

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
_JSON_TYPES = {str: "text", int: "integer", float: "number", bool: "boolean", NoneType: "null", Any: "anything"}
# A line of a `Literal` that has a comment, such as `    "proved",  # It is fixed.`
_COMMENTED_VALUE = re.compile(r'^ +"(.+)",  # (.+)$', re.MULTILINE)
_OPENING = """\
<!-- Written by `make docs`. To change a description, edit the docstring below that field. -->

# The result's fields

With `--json`, a command that starts or continues a run prints one [Result](#result). So does `rebut show RUN --json`,
and the [library](library.md) returns the same as an object. This lists a review's findings:

```sh
rebut review --base main --json > review.json
jq '.outcome.findings[] | {path, line, status, problem}' review.json
```

Read `status` first; [Runs](runs.md) says what each one means. In JSON, a run that has no outcome yet shows an empty
[Outcome](#outcome), and `preview`, `review` and `posting` are left out unless they apply. Below, None is JSON's `null`.
A later release may add fields. The [glossary](glossary.md) explains words such as seat and stamp.

| `kind` | Its `outcome` |
|---|---|
"""


def reference() -> str:
    """The whole page. Each type is described once, under the first heading that leads to it."""
    kinds = "".join(f"| `{kind}` | {_type_name(protocol.outcome)} |\n" for kind, protocol in KINDS.items())
    chapters = {"Every run": [Result, Outcome]}
    for kind, protocol in KINDS.items():
        chapters[f"From `{kind}`"] = [protocol.outcome]
    outcomes = {protocol.outcome for protocol in KINDS.values()}

    parts = [_OPENING + kinds]
    described: set[type] = set()
    for heading, roots in chapters.items():
        models = [model for model in _reached_from(roots, apart=outcomes) if model not in described]
        described.update(models)
        if models:
            parts += [f"## {heading}\n", *map(_section, models)]
    return "\n".join(parts)


def _reached_from(roots: list[type[BaseModel]], *, apart: set[type]) -> list[type[BaseModel]]:
    """The roots, then the types of their fields at any depth, less those in `apart`."""
    found = list(roots)
    for model in found:
        model.model_rebuild()
        for field in model.model_fields.values():
            for inner in _models_in(field.annotation):
                if inner not in found and inner not in apart:
                    found.append(inner)
    return found


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _section(model: type[BaseModel]) -> str:
    about = _one_line(inspect.getdoc(model) or "")
    fields = dict(model.model_fields)
    if issubclass(model, Outcome) and model is not Outcome:
        about += " It also has the fields of [Outcome](#outcome)."
        fields = {name: field for name, field in fields.items() if name not in Outcome.model_fields}

    rows = []
    for name, field in fields.items():
        shown = f"`{field.serialization_alias}` (in Python, `{name}`)" if field.serialization_alias else f"`{name}`"
        if not field.exclude:
            rows.append(f"| {shown} | {_type_name(field.annotation)} | {description(model, name)} |\n")
    about = textwrap.fill(about, 120, break_on_hyphens=False)
    return f"### {model.__name__}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n{''.join(rows)}"


def _type_name(annotation: Any) -> str:
    """The type as a reader of the JSON would say it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeVar):
        return _type_name(annotation.__bound__)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join(map(_type_name, arguments))
    if origin is list:
        return f"list of {_type_name(arguments[0])}"
    if origin is tuple:
        return f"[{', '.join(map(_type_name, arguments))}]"
    if origin is dict:
        return "object" if arguments[1] is Any else f"map to {_type_name(arguments[1])}"
    if annotation in _JSON_TYPES:
        return _JSON_TYPES[annotation]
    return f"[{annotation.__name__}](#{annotation.__name__.lower()})"


def description(model: type[BaseModel], name: str) -> str:
    """The field's docstring, from the class that declares it. A field that has none is an error."""
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    for statement, following in pairwise(_class_body(owner)):
        is_the_field = isinstance(statement, ast.AnnAssign) and ast.unparse(statement.target) == name
        if is_the_field and isinstance(following, ast.Expr):
            text = " ".join([ast.literal_eval(following.value), *_value_notes(owner, statement.annotation)])
            return _one_line(text).replace("|", "\\|")
    raise LookupError(f"{owner.__module__}.{owner.__name__}.{name} has no description. Write a docstring below it.")


def _value_notes(owner: type, annotation: ast.expr) -> list[str]:
    """What each value means, if the field's type is a `Literal` of the same module with comments on its values."""
    names = {node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)}
    notes = []
    for name, body in re.findall(r"^(\w+) = Literal\[\n(.*?)^\]", _source(owner.__module__), re.MULTILINE | re.DOTALL):
        if name in names:
            notes += [f"`{value}`: {comment}" for value, comment in _COMMENTED_VALUE.findall(body)]
    return notes


@cache
def _class_body(model: type) -> list[ast.stmt]:
    statements = ast.parse(_source(model.__module__)).body
    return next(node.body for node in statements if isinstance(node, ast.ClassDef) and node.name == model.__name__)


@cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
