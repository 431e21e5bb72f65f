"""Envelopes as people and agents write them in YAML."""

import re
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from rebut.core.envelope import Envelope
from rebut.core.errors import InputError, suggest
from rebut.core.secrets import mask
from rebut.core.text import printable
from rebut.core.yaml import load_all

MAX_ENVELOPES = 20

_FENCE = re.compile(r"\s*(```|~~~)")


def read_envelopes(text: str, source: str) -> list[Envelope]:
    envelopes = []
    for document in load_all(_unfenced(printable(text)), source):
        for holder in document if isinstance(document, list) else [document] * (document is not None):
            key = next((key for key in holder if _name(key) == "envelope"), None) if isinstance(holder, dict) else None
            fields = _Fields(source).of(
                holder if key is None else holder[key], Envelope, "envelope", _line(holder, key)
            )
            envelopes.append(Envelope.model_validate(fields))
    if not 0 < len(envelopes) <= MAX_ENVELOPES:
        raise InputError(f"{source} holds {len(envelopes)} envelopes; it must hold 1 to {MAX_ENVELOPES}.")
    return envelopes


def _unfenced(text: str) -> str:
    """Blanks whatever stands outside Markdown fences, so that every line keeps its number."""
    lines = [re.sub("^[\xa0 ]+|(?<=[:-])\xa0", lambda run: " " * len(run[0]), line) for line in text.split("\n")]
    first = next((at for at, line in enumerate(lines) if _FENCE.match(line)), None)
    if first is None or any(re.match(r"""["']?(envelope|from)["']?\s*:""", line, re.I) for line in lines[:first]):
        return "\n".join(lines)
    kept, indent, wanted = [], None, False
    for line in lines:
        depth = len(line) - len(line.lstrip())
        if _FENCE.match(line) and (indent is None or depth <= indent):
            wanted = indent is None and line.strip().strip("`~ ").lower() in ("", "yaml", "yml", "json")
            indent = depth if indent is None else None
            kept.append("---" * wanted)
        else:
            kept.append(line * wanted)
    return "\n".join(kept)


class _Fields:
    def __init__(self, source: str) -> None:
        self._source = source

    def _fault(self, line: int, place: str, what: str, remedy: str = "") -> InputError:
        return InputError(f"{self._source}, line {line}: {place} {what}.", remedy)

    def of(self, given: Any, model: type[BaseModel], place: str, line: int) -> dict[str, Any]:
        if not isinstance(given, dict):
            raise self._fault(line, place, "must be a mapping of keys to values")
        known = {field.serialization_alias or name: field for name, field in model.model_fields.items()}
        fields = {}
        for key, value in given.items():
            name, at = _name(key), _line(given, key)
            if name in known and value is not None:
                fields[name] = self._value(value, known[name].annotation, f"{place}.{name}", at)
            # Other tools add keys of their own, but a near miss would silently lose its value.
            elif name not in known and get_close_matches(name, known, 1, 0.75):
                raise self._fault(at, f"{place}.{key}", "is not a field", suggest(name, known))
        for name, field in known.items():
            if field.is_required() and fields.get(name, "") == "":
                raise self._fault(line, f"{place}.{name}", "is missing")
        return fields

    def _value(self, value: Any, kind: Any, place: str, line: int) -> Any:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return self.of(value, kind, place, line)
        if get_origin(kind) is list:
            items = value if isinstance(value, list) else [value]
            return [text for item in items if item is not None and (text := self._text(item, place, line))]
        text = self._text(value, place, line)
        if kind is bool:
            try:
                return _Flag(value=text).value  # type: ignore[arg-type]
            except ValidationError:
                raise self._fault(line, place, f"is {text!r}", "Write true or false.") from None
        if (choices := get_args(kind)) and (text := _name(text).replace("_", "-")) not in choices:
            raise self._fault(line, place, f"cannot be {text!r}", suggest(text, choices))
        return text

    def _text(self, value: Any, place: str, line: int) -> str:
        # `- Use Redis: it is there already` is a mapping to YAML, and a sentence to its writer.
        if isinstance(value, dict) and len(value) == 1:
            return "; ".join(f"{key}: {self._text(item or '', place, line)}".strip() for key, item in value.items())
        if isinstance(value, dict | list):
            raise self._fault(line, place, "must be text")
        return mask(printable(str(value))).strip()


class _Flag(BaseModel):
    value: bool


def _name(key: Any) -> str:
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", str(key).strip()).lower()


def _line(mapping: Any, key: Any) -> int:
    marks = getattr(mapping, "lc", None)
    place = (getattr(marks, "data", None) or {}).get(key)
    return 1 + int(place[0] if place else getattr(marks, "line", 0) or 0)
