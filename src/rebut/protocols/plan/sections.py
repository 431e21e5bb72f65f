"""A plan as sections of its own text, so that any layout survives being edited and reviewed in parts."""

import difflib
import re

from markdown_it import MarkdownIt

from rebut.core.records import Record
from rebut.core.text import estimate_tokens, one_line
from rebut.render.markdown import as_written

SECTION_CHARS = 3000


class Section(Record):
    id: str
    title: str
    heading: str
    """Its heading as it was written; empty for the opening, and for the rest of a long section."""
    body: str

    @property
    def text(self) -> str:
        return self.heading + self.body

    def edited(self, action: str, text: str) -> "Section":
        """The heading, and the blank lines around the body, stay as they were."""
        new = text.strip("\n")
        if self.heading and one_line(new.partition("\n")[0]) == one_line(self.heading):
            new = new.partition("\n")[2].strip("\n")
        new = as_written(new, trusted=self.body)
        old = self.body.strip("\n")
        before, _, after = self.body.partition(old) if old else ("\n", "", "\n\n")
        if action == "append" and old:
            continues_list = all(re.match(r"\s*([-*+]|\d+[.)]) ", line) for line in (old.rpartition("\n")[2], new))
            new = old + ("\n" if continues_list else "\n\n") + new
        return self.model_copy(update={"body": before + new + (after or "\n")})


def split(text: str) -> list[Section]:
    """Joined together again, the sections are exactly `text`."""
    lines = re.findall(r".*\n|.+", text)
    front_matter = re.match(r"---[ \t]*\n.*?\n---[ \t]*\n", text, re.DOTALL)
    skipped = front_matter[0].count("\n") if front_matter else 0
    tokens = MarkdownIt("commonmark").parse("\n" * skipped + "".join(lines[skipped:]))
    headings = [
        (token.map[0], token.map[1], tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and not token.level
    ]
    pieces = []
    for (first, after, title), (end, *_) in zip([(0, 0, ""), *headings], [*headings, (len(lines), 0, "")], strict=True):
        heading = "".join(lines[first:after])
        for number, body in enumerate(_pieces("".join(lines[after:end])) or [""] * bool(heading)):
            pieces.append((title or one_line(body, 60), "" if number else heading, body))
    return [
        Section(id=f"S{number}", title=one_line(title, 80), heading=heading, body=body)
        for number, (title, heading, body) in enumerate(pieces, 1)
    ]


def _pieces(body: str) -> list[str]:
    """Cut at a paragraph outside code if there is one, or else at a line, or else anywhere."""
    pieces = []
    while len(body) > SECTION_CHARS:
        start = body[:SECTION_CHARS]
        breaks = [gap.end() for gap in re.finditer(r"\n\n+", start) if start.count("```", 0, gap.start()) % 2 == 0]
        cut = next(
            (at for at in (max(breaks, default=0), start.rfind("\n") + 1) if at > SECTION_CHARS // 4), SECTION_CHARS
        )
        pieces.append(body[:cut])
        body = body[cut:]
    return pieces + [body] * bool(body)


def joined(sections: list[Section]) -> str:
    return "".join(section.text for section in sections)


def parts(sections: list[Section], tokens: int) -> list[list[str]]:
    """The ids of every section, in order, in groups that each fit in `tokens`."""
    groups: list[list[str]] = []
    used = 0
    for section in sections:
        size = estimate_tokens(section.text) + 10
        if not groups or used + size > tokens:
            groups.append([])
            used = 0
        groups[-1].append(section.id)
        used += size
    return groups


def diff(before: list[Section], after: list[Section]) -> str:
    """The changed sections only, each under its title."""
    lines = []
    for old, new in zip(before, after, strict=True):
        if changes := list(difflib.unified_diff(old.body.split("\n"), new.body.split("\n"), lineterm="", n=1))[2:]:
            lines += [f"@@ {old.title} @@" if line.startswith("@@") else line for line in changes]
    return "\n".join(lines).rstrip()
