"""Reads cases from JSON Lines, in Rebut's own form or HumanEvalPack's."""

import json
import os
from collections import Counter
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from rebut.core.errors import InputError, suggest
from rebut.core.records import digest
from rebut.evals.cases import Case, Change, Choice, Commit, Repair
from rebut.text.strings import fold_case, one_line

MAX_BYTES = 20_000_000
MAX_CASES = 2000
CASE_TYPES: dict[str, type[Choice | Change | Repair | Commit]] = {
    "choice": Choice,
    "change": Change,
    "repair": Repair,
    "commit": Commit,
}

_HUMANEVALPACK_FIELDS = ("task_id", "prompt", "canonical_solution", "buggy_solution", "entry_point", "test")


def built_in_cases() -> str:
    """The cases that come with Rebut, as JSON Lines."""
    return files("rebut.evals").joinpath("decisions.jsonl").read_text("utf-8")


def read_cases(text: str, source: str) -> list[Case]:
    """The cases in `text`. An error names `source` and the line."""
    cases: list[Case] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                cases += _cases_in(_parse_line(line), number)
            except ValueError as error:
                raise InputError(
                    f"{source}, line {number}: {one_line(_describe_error(error), 400).rstrip('.')}."
                ) from None
        if len(cases) > MAX_CASES:
            raise InputError(f"{source} has more than {MAX_CASES:,} cases.", "Divide it.")
    if not cases:
        raise InputError(f"{source} has no cases.")
    commonest_id, count = Counter(case.id for case in cases).most_common(1)[0]
    if count > 1:
        raise InputError(f"{source} has {count} cases with the id {commonest_id!r}.")
    return cases


def _parse_line(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line.strip().removeprefix("\ufeff"), strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"each line must be one whole JSON object ({error.msg}, column {error.colno})") from None
    if not isinstance(value, dict):
        raise ValueError("each line must be a JSON object")
    return value


def _cases_in(row: dict[str, Any], line_number: int) -> list[Case]:
    if "kind" not in row and "task_id" in row:
        return _from_humanevalpack(row)
    kind = fold_case(str(row.get("kind", "")))
    if kind not in CASE_TYPES:
        raise ValueError(f"there is no kind {kind[:40]!r}. {suggest(kind[:40], CASE_TYPES)}")
    known_fields = CASE_TYPES[kind].model_fields
    if unknown_fields := row.keys() - known_fields.keys():
        name = min(unknown_fields)[:40]
        raise ValueError(f"a {kind} has no field {name!r}. {suggest(name, known_fields)}")
    given = {key: value for key, value in row.items() if value is not None}
    return [CASE_TYPES[kind].model_validate({"id": f"line {line_number}"} | given | {"kind": kind})]


def _from_humanevalpack(row: dict[str, Any]) -> list[Case]:
    """The correct function and the buggy one, each as a new file to review, and the buggy one to repair."""
    if missing := [key for key in _HUMANEVALPACK_FIELDS if not isinstance(row.get(key), str)]:
        raise ValueError(f"a HumanEvalPack task needs {', '.join(missing)}, as text")
    name = row["task_id"]
    if not name.startswith("Python/"):
        raise ValueError(f"only HumanEvalPack's Python tasks can be run, and this is {name[:40]}")
    correct = {"solution.py": row["prompt"].lstrip() + row["canonical_solution"]}
    buggy = {"solution.py": row["prompt"].lstrip() + row["buggy_solution"]}
    changes: list[Case] = [
        Change(id=f"{name} correct", after=correct, has_bug=False),
        Change(id=f"{name} buggy", after=buggy, has_bug=True),
    ]
    # A host sees each case's number, which must not tell it which of the two it has. So half of the pairs are swapped.
    if digest(name)[0] < "8":
        changes.reverse()
    return [*changes, _humanevalpack_repair(row, buggy)]


def _humanevalpack_repair(row: dict[str, Any], buggy: dict[str, str]) -> Repair:
    """Its check is the task's example tests, if it has any."""
    python = "python" if os.name == "nt" else "python3"
    project = dict(buggy)
    check = ""
    if examples := str(row.get("example_test") or "").strip():
        project["test_examples.py"] = f"from solution import *\n\n{examples}\n"
        check = f"{python} test_examples.py"
    return Repair(
        id=f"{row['task_id']} repair",
        task=f"Fix the bug in `{row['entry_point']}`.",
        files=project,
        check=check,
        held_back={"test_held_back.py": f"from solution import *\n{row['test']}\n"},
        test=f"{python} test_held_back.py",
        timeout=20,
    )


def _describe_error(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"it lacks {place}"
    if first["type"].endswith("too_short") and not first["input"]:
        return f"{place} is empty"
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
