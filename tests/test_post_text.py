"""What goes into a pull request's comments: text that stays text, exact suggestions, and state that can be trusted."""

import base64
import html
import re
import zlib

import pytest
from markdown_it import MarkdownIt

from rebut.forges.records import Comment
from rebut.posting.escaping import block, passage, prose
from rebut.posting.state import State, Tracked, state_of, with_state
from rebut.protocols.review.models import Finding
from rebut.protocols.review.patches import replacement_between

AWKWARD = [
    "Ask @octocat or (@acme/team), see `@property` and `@a` `@b`; mail a@b.test",
    "Fixes #12, acme/shop#3, GH-4, !5, &6, %7, ~bug and $8 :tada:",
    "/merge",
    "x\n```\n/approve\n>>>\n/close",
    "![a](https://example.test/a.png) <img src=x> www.example.test [a]: b",
    "</details></code></pre> <!-- rebut:1 AAAA --> &lt; &#64;you",
    "# a *b* _c_ __init__ ~~d~~ | e | $f$ {+g+} \\",
    "1. one",
    "- two",
    "---",
    "> three",
    "naïve → #名前",
]


def shown(markdown):
    """The page's tags, its text, and the part of that which is not code."""
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    outside = re.sub(r"<code.*?</code>", " ", page, flags=re.DOTALL)
    text, plain = (html.unescape(re.sub(r"<[^>]*>", "", part)) for part in (page, outside))
    return set(re.findall(r"<([!\w]+)", page)), text, plain


@pytest.mark.parametrize("text", AWKWARD)
def test_a_models_words_and_code_show_as_written_and_do_nothing(text):
    tags, words, plain = shown(prose(text))
    block_tags, code, _ = shown(block(text, "py"))

    assert tags <= {"p", "code"} and words.replace("`", "").split() == text.replace("`", "").split()
    assert not re.search(r"@|[#!&%~$]\w|GH-\d|://|www\.|:tada:", plain)
    assert block_tags == {"pre", "code"} and code.strip("\n") == text
    # What a bot, or GitLab's search for quick actions, would find in the source.
    assert not re.search(r"@|^\s*/|<!--", f"{prose(text)}\n{block(text)}\n{passage(text, 500)}", re.MULTILINE)
    assert shown(passage(text, 500))[0] <= {"p", "code", "pre", "ol", "ul", "li"}


def test_a_passage_keeps_its_paragraphs_lists_and_code():
    text = "Use\nthis:\n```python\nif a:\n    b()\n```\n1. Ask <b>\n\n```suggestion\nc"

    assert (
        passage(text, 500, label="L")
        == "L Use this:\n\n```python\nif a:\n    b()\n```\n\n1. Ask \\<b\\>\n\n```\nc\n```"
    )
    assert passage("- one two", 5, label="L") == "L\n\n- one…"


def test_backticks_and_a_files_ending_cannot_change_what_a_text_is():
    for text in ("`a`@b`c`", "``a`` <b> `", "`a\\`#1 <b>`", "\\`<b>`#1"):
        assert shown(prose(text))[0] <= {"p", "code"}
    assert [block("x", name).split("\n")[0] for name in ("py", "glql", "mermaid")] == ["```py", "```", "```"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a\nb\nc\n", "a\nB\nc\n", (2, 2, ["B"])),
        ("a\nb\nc\n", "a\nc\n", (2, 2, [])),
        ("a\nb\nc\n", "a\nb\nb\nc\n", (2, 3, ["b", "b", "c"])),
        ("a\nb", "z\na\nb", (1, 1, ["z", "a"])),
        ("a\nb", "a\nb\n", None),
        ("a\r\nb\r\n", "a\r\nB\r\n", None),
        ("a\n", 'password = "x9Kq2mZ7vTp4Lw8r"\n', None),
        ("a\n", 'key = "[masked]"\n', None),
    ],
)
def test_a_suggestion_gives_the_very_file_that_was_tested_or_is_not_made(old, new, expected):
    found = replacement_between("a.py", old=old, new=new)

    assert (found and (found.line, found.end_line, found.lines)) == expected
    if found:
        lines = old.split("\n")
        assert "\n".join([*lines[: found.line - 1], *found.lines, *lines[found.end_line :]]) == new


def test_only_rebuts_own_whole_comment_is_state():
    place = {"path": "a.py", "line": 1, "end_line": 1, "quote": "a"}
    finding = Finding(fingerprint="0" * 12, severity="low", problem="P", remedy="R", raised_by=[], **place)
    state = State(kind="finding", tracked=[Tracked(finding=finding)])
    body = with_state("Text", state)
    misnamed = State(kind="finding", tracked=[Tracked(finding=finding.model_copy(update={"fingerprint": "` @all"}))])
    huge = base64.b64encode(zlib.compress(b'{"kind": "summary"' + b" " * 2_000_000 + b"}")).decode()
    damaged = [
        f"Another job quotes:\n{body}",
        f"{body}\nand goes on",
        body[:-12] + " -->",
        with_state("Text", State(kind="finding")),
        with_state("Text", misnamed),
        f"<!-- rebut -->\n<!-- rebut:1 {huge} -->",
        "",
    ]

    def read(text, is_mine=True):
        return state_of(Comment(id="1", author="someone", is_mine=is_mine, body=text))

    assert read(body) == read(body.replace("\n", "\r\n") + "\n") == state
    assert [read(body, is_mine=False), *map(read, damaged)] == [None] * 8
