"""Finds the answer in a reply's text and checks it against the schema, or names the reply's fault."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from rebut.core.schema import EXCUSES, LABELLED, asked_name
from rebut.core.seat import JsonSchema
from rebut.engine.turns.coercion import coerce
from rebut.text.strings import counted, one_line

MAX_REPLY_CHARS = 400_000
MAX_NESTING = 40
_MAX_OBJECTS_TRIED = 50
_MAX_FAULTS_NAMED = 4

_REASONING = re.compile(
    r"""\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)
      | \A.*</think>\s*\Z
      | \A(?!\s*(?:```\w*\s*)?[{\[]).*?</think>  # Some chat templates send the opening tag themselves.
    """,
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|[{}\[\]]', re.DOTALL)
_BRACE_THEN_KEY = re.compile(r"""\{\s*["']""")
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


class InvalidReply(Exception):
    """A reply that cannot be used. The message is written for the model that will be asked again."""


def read_reply(text: str, schema: JsonSchema) -> dict[str, Any]:
    """The one answer in `text` that fits the schema. Raises `InvalidReply` if there is none, or more than one."""
    answer_text = _without_reasoning(text)
    answers: list[dict[str, Any]] = []
    faults: list[tuple[str, str]] = []
    for source in _json_objects(answer_text):
        try:
            answers.append(conform(_parse_or_repair(source), schema))
        except InvalidReply as error:
            faults.append((source, str(error)))
    if answers:
        if any(answer != answers[0] for answer in answers):
            raise InvalidReply("the reply holds more than one answer")
        return answers[0]
    if schema.get(LABELLED):
        labelled = _read_labelled_lines(answer_text, schema["properties"])
        if labelled:
            return conform(labelled, schema)
    if not faults:
        raise InvalidReply("the reply holds no complete JSON object")
    # The longest object is the likeliest to be the answer.
    _, fault = max(faults, key=lambda source_and_fault: len(source_and_fault[0]))
    raise InvalidReply(fault)


def unvalidated_answers(text: str, schema: JsonSchema) -> list[dict[str, Any]]:
    """Whatever in `text` could be the answer, in the schema's own spelling and types, with only the fields it gives."""
    answer_text = _without_reasoning(text)
    candidates = [_parse_or_repair(source) for source in _json_objects(answer_text)]
    answers = [coerce(candidate, schema) for candidate in candidates]
    answers = [answer for answer in answers if answer and isinstance(answer, dict)]
    if not answers and (labelled := _read_labelled_lines(answer_text, schema["properties"])):
        return [coerce(labelled, schema)]
    return answers


def _without_reasoning(text: str) -> str:
    if len(text) > MAX_REPLY_CHARS:
        raise InvalidReply(f"the reply is longer than {MAX_REPLY_CHARS:,} characters")
    if not text.strip():
        raise InvalidReply("the reply is empty")
    answer_text = _REASONING.sub("", text).strip()
    if not answer_text:
        raise InvalidReply("the reply holds only reasoning")
    return answer_text


def _read_labelled_lines(text: str, fields: dict[str, JsonSchema]) -> dict[str, Any]:
    """The fields of a reply that is written as `Name: value` lines instead of JSON."""
    names = {name: name for name in fields} | {asked_name(name, field): name for name, field in fields.items()}
    if "rationale" in names:
        # Teammates read a rationale under this label, so they may write it so, whichever schema this is.
        names["reasoning"] = names["rationale"]
    label = rf"^[#*_ ]*({'|'.join(names)})[*_ ]*:[*_ ]*"
    _, *labels_and_bodies = re.split(label, _CODE_FENCE.sub("", text), flags=re.IGNORECASE | re.MULTILINE)
    values = {}
    for label_text, body in zip(labels_and_bodies[::2], labels_and_bodies[1::2], strict=True):
        name = names[label_text.lower()]
        values[name] = _read_labelled_value(body.strip(), fields[name])
    return values


def _read_labelled_value(body: str, field: JsonSchema) -> str | list[str]:
    if field["type"] == "array":
        if field["items"]["type"] != "string":
            return []
        return [_LIST_MARKER.sub("", line) for line in body.split("\n") if line.strip()]
    if "enum" in field:
        first_word, *_ = re.split(r"[\s,;(]", body)
        return first_word
    return body


def _json_objects(text: str) -> Iterator[str]:
    """The source of each outermost object that is closed. So repair never finishes one that was cut off."""
    with suppress(ValueError, RecursionError):
        whole = json.loads(text)
        if isinstance(whole, str):
            text = whole
    position = 0
    for _ in range(_MAX_OBJECTS_TRIED):
        start = text.find("{", position)
        if start < 0:
            return
        end = _end_of_object(text, start)
        if end is not None:
            yield text[start:end]
            position = end
        elif _BRACE_THEN_KEY.match(text, start):
            # The object was cut off, so whatever follows is inside it.
            return
        else:
            # It is only a brace in the prose.
            position = start + 1


def _end_of_object(text: str, start: int) -> int | None:
    """The position after the bracket that closes the one at `start`, or None if it is never closed."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        if depth > MAX_NESTING:
            raise InvalidReply(f"the reply is nested more than {MAX_NESTING} deep")
        if depth == 0:
            return token.end()
    return None


def _parse_or_repair(source: str) -> Any:
    """The value of JSON that may have slips in it, or None if it is beyond repair."""
    with suppress(ValueError):
        return json.loads(source, strict=False)

    import json_repair

    try:
        return json_repair.loads(source)
    except (ValueError, RecursionError):
        return None


def conform(value: Any, schema: JsonSchema) -> dict[str, Any]:
    """`value` in the schema's own spelling and types. Raises `InvalidReply` if it does not fit."""
    answer = coerce(value, schema)
    if isinstance(answer, dict):
        unusable = _unusable_excused_fields(answer, schema)
        answer = {name: item for name, item in answer.items() if name not in unusable}
        fields = {name: field for name, field in schema["properties"].items() if name not in unusable}
        schema = schema | {"properties": fields}
    faults = [_describe_fault(error) for error in _validator(schema).iter_errors(answer)]
    if faults:
        distinct = list(dict.fromkeys(faults))
        raise InvalidReply("; ".join(distinct[:_MAX_FAULTS_NAMED]))
    return dict(answer)


def _unusable_excused_fields(answer: dict[str, Any], schema: JsonSchema) -> set[str]:
    """The fields that are missing or invalid, but that the value of another field makes unnecessary."""
    excused: set[str] = set()
    for names, deciding_field, excusing_values in schema.get(EXCUSES, []):
        if answer.get(deciding_field) in excusing_values:
            excused.update(names)
    fields = schema["properties"]
    return {name for name in excused if name not in answer or not _validator(fields[name]).is_valid(answer[name])}


def _validator(schema: JsonSchema) -> Draft202012Validator:
    return Draft202012Validator(_with_all_fields_required(schema))


def _with_all_fields_required(schema: JsonSchema) -> JsonSchema:
    if "items" in schema:
        return schema | {"items": _with_all_fields_required(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {name: _with_all_fields_required(field) for name, field in schema["properties"].items()}
    return schema | {"properties": fields, "required": list(fields)}


def _describe_fault(error: ValidationError) -> str:
    schema: Any = error.schema
    path = [str(part) for part in error.absolute_path]
    place = ".".join([*path[:-1], asked_name(path[-1], schema)]) if path else "the reply"
    wanted: Any = error.validator_value
    value: Any = error.instance
    given = one_line(json.dumps(value, ensure_ascii=False), 60)
    match error.validator:
        case "required":
            missing = [asked_name(name, schema["properties"][name]) for name in wanted if name not in value]
            return f"{place} lacks {', '.join(missing)}"
        case "enum":
            return f"{place} is {given}, not one of {json.dumps(wanted, ensure_ascii=False)}"
        case "minLength":
            return f"{place} is empty"
        case "type":
            return f"{place} is {given}, not of type {wanted}"
        case "minItems":
            return f"{place} is {given}, but needs at least {counted(wanted, 'item')}"
        case "maxItems":
            return f"{place} has {counted(len(value), 'item')}, but may have at most {wanted}"
        case "maxLength":
            return f"{place} has {counted(len(value), 'character')}, but may have at most {wanted}"
        case "minimum":
            return f"{place} is {given}, but must be at least {wanted}"
        case "maximum":
            return f"{place} is {given}, but must be at most {wanted}"
        case "pattern":
            return f"{place} is {given}, but must match the regular expression {wanted}"
    return f"{place} is {given}, which breaks {error.validator} {wanted}"
