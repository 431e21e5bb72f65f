"""Reads the samples in a page, and says whether a command printed what its sample shows."""

import re
from dataclasses import dataclass

BLOCK = re.compile(r'^( *)```(\w+)(?: title="(.+?)")?\n(.*?)^\1```', re.DOTALL | re.MULTILINE)
# What differs from one run to the next.
VARYING = {
    "DATE": r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?Z?)?",
    "CLOCK": r"\[\d+:\d\d\]",
    "PORT": r"(?<=127\.0\.0\.1:)\d+",
    "ID": r"\b[0-9a-f]{7,64}\b",
    "TOKENS": r"\b\d[\d,]* (?=tokens|cached|uncached)",
    "TIME": r"\b\d+(?:\.\d+)? ?m?s\b",
}


@dataclass
class File:
    """A block with a `title`, which the reader saves under that name."""

    path: str
    text: str


@dataclass
class Sample:
    command: str
    output: str


def steps_in(page):
    steps = []
    for indent, language, title, block in BLOCK.findall(page):
        text = re.sub(rf"(?m)^{indent}", "", block)
        if title:
            steps.append(File(title, text))
        elif language == "console":
            assert text.startswith("$ "), f"a console block starts with a command:\n{text}"
            for sample in re.split(r"(?m)^\$ ", re.sub(r"\\\n\s*", "", text))[1:]:
                command, _, output = sample.partition("\n")
                steps.append(Sample(command, output))
    return steps


def normalised(text):
    """On one line, so that a page may wrap what a command printed."""
    text = " ".join(text.split())
    for name, pattern in VARYING.items():
        text = re.sub(pattern, f"<{name}>", text)
    return text


def mismatch(shown, printed):
    """How the output differs from the sample, in which `...` stands for any text; or None."""
    first, *others = [part.strip() for part in normalised(shown).split("...")]
    rest = normalised(printed)
    if not rest.startswith(first):
        return f"It does not start with: {first}"
    rest = rest.removeprefix(first)
    if not others:
        return f"It goes on with: {rest}" if rest else None
    *middle, last = others
    for part in middle:
        _, found, rest = rest.partition(part) if part else ("", "...", rest)
        if not found:
            return f"It lacks: {part}"
    return None if rest.endswith(last) else f"It does not end with: {last}"
