"""Users' and models' text in Markdown, where it must stay text."""

import io
import re
from typing import Any

from ruamel.yaml import YAML

from rebut.core.text import one_line

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_CODE_SPAN = re.compile(r"(?<![`\\])`[^`]+`(?!`)")
_ACTIVE = re.compile(r"[\\`*\[\]<~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#(?=#*$)")
_STARTS_BLOCK = re.compile(r"^(?:[#>+=|:-]|(\d+)([.)])(?= |$))")


def inline(text: str) -> str:
    """One line with no markup but simple code spans, which models use for names and which hide nothing."""
    line, out, at = one_line(text), [], 0
    for span in _CODE_SPAN.finditer(line):
        out += [_ACTIVE.sub(r"\\\g<0>", line[at : span.start()]), span[0]]
        at = span.end()
    escaped = "".join([*out, _ACTIVE.sub(r"\\\g<0>", line[at:])])
    return _STARTS_BLOCK.sub(lambda start: f"{start[1]}\\{start[2]}" if start[1] else f"\\{start[0]}", escaped)


def cell(text: str) -> str:
    return re.sub(r"^\\\\\|", r"\\|", inline(text).replace("|", "\\|"))


def code(text: str) -> str:
    line = one_line(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def points(value: float) -> str:
    return f"{round(value, 1):g}"


def with_front_matter(fields: dict[str, Any], body: str) -> str:
    yaml, out = YAML(), io.StringIO()
    yaml.width = 100_000
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(fields, out)
    return f"---\n{out.getvalue()}---\n\n{body}\n"


def without_front_matter(document: str) -> str:
    return _FRONT_MATTER.sub("", document).strip()
