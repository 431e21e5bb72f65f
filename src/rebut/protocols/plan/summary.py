"""A plan's title and summary. Later runs are shown them in place of the plan, so they must follow its revisions."""

import re

from rebut.artifacts.records import unescaped
from rebut.core.records import Record
from rebut.protocols.plan import sections
from rebut.render.markdown import inline
from rebut.text.strings import one_line

_MOST_TITLE_CHARS = 160
_MOST_SUMMARY_CHARS = 1200
# Headings, their underlines, and the bullets and boxes of lists.
_MARKUP = re.compile(r"^(?:#.*|[-=]+$| *[-*] (?:\[[ xX]\] )?)|\*\*", re.MULTILINE)
# A quote as the draft lists it under its context, with the block that a long one has.
_QUOTE_LABEL = "verified|moved|not found|too short to count|found in another file, `.+`"
_QUOTE = re.compile(rf"^- `.+` \((?:{_QUOTE_LABEL})\):.*(?:\n(?:  .*)?$)*", re.MULTILINE)


class Description(Record):
    """A plan's title and summary."""

    title: str
    summary: str
    """Empty for a user's own plan, which has no section for it."""


def follow_revision(description: Description, *, before: str, after: str, labels: dict[str, str]) -> Description:
    """The description of the text `after`, given that of the text `before`. `labels` name the sections."""
    heading = sections.main_heading(after)
    title = description.title
    if heading and heading != sections.main_heading(before):
        title = one_line(unescaped(heading), _MOST_TITLE_CHARS)
    if not description.summary:
        return Description(title=title, summary="")

    # A context that was left alone while the changes were rewritten may still describe the old approach.
    for name in ("context", "changes"):
        section_title = inline(labels[name])
        revised = sections.text_under(after, section_title)
        if _words(revised) != _words(sections.text_under(before, section_title)):
            return Description(title=title, summary=as_prose(revised) or as_prose(after))
    return Description(title=title, summary=description.summary)


def as_prose(markdown: str) -> str:
    """The opening words of a plan or a section, on one line."""
    return one_line(unescaped(_MARKUP.sub("", _QUOTE.sub("", markdown))), _MOST_SUMMARY_CHARS)


def _words(markdown: str) -> list[str]:
    return _QUOTE.sub("", markdown).split()
