"""The tokens of files that have no grammar. The less that is known of a kind of file, the more of its layout counts."""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from rebut.repo.tokens.model import CLOSERS, OPENERS, Token, add_indented_depths, indentation_of

_Part = Literal["code", "string", "comment"]


class FileKind(NamedTuple):
    """What is known about a kind of file."""

    lexer: str
    """The Pygments lexer that tells its comments and strings. Empty if there is none."""
    layout: Literal["free", "lines", "prose"]
    """In `free` no white space counts outside strings. In `lines` the lines and their nesting do."""


def _kinds(layout: Literal["free", "lines", "prose"], **names: str) -> dict[str, FileKind]:
    return {name: FileKind(lexer, layout) for lexer, listed in names.items() for name in listed.split()}


_KINDS = (
    _kinds("free", json=".json .jsonc", toml=".toml", sql=".sql", terraform=".tf .hcl", protobuf=".proto")
    | _kinds("free", csharp=".cs", kotlin=".kt .kts", swift=".swift", dart=".dart", php=".php", lua=".lua")
    | _kinds("free", groovy=".groovy .gradle", zig=".zig", solidity=".sol", graphql=".graphql")
    | _kinds("lines", yaml=".yaml .yml", ini=".ini .cfg", properties=".properties", xml=".xml .csproj")
    | _kinds("lines", bash=".sh .bash .zsh requirements.txt", make=".mk makefile", cmake=".cmake cmakelists.txt")
    | _kinds("lines", docker=".dockerfile dockerfile", css=".css", scss=".scss", scala=".scala", elixir=".ex .exs")
    | _kinds("prose", text=".md .markdown .rst .txt .adoc")
)
_CODE_TOKEN = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+(?:\.\d+)*|\S""")
_JOINS_THE_NEXT_LINE = tuple("=+-*/%&|.?")
# Only ASCII letters make words, since some scripts put no spaces between them.
_WORD = re.compile(r"\w+(?:[.,]\d+)*|\S", re.ASCII)
_COMMENT_MARKS = re.compile(r"^\s*(?:#+:?|//[/!]?|/\*+|\*|--|>)(?=\s|$)")
_YAML_LINE = re.compile(r"(?P<dashes>(?:- +)*)(?:(?P<key>[\w./-]+):(?: +|$))?(?P<value>.*)")
_SETTING = re.compile(r"^([\w.-]+) *= *")


def kind_of(path: str) -> FileKind:
    name = re.sub(r".*(?:requirements|constraints).*\.txt$", "requirements.txt", path.lower())
    name = posixpath.basename(name)
    return _KINDS.get(name) or _KINDS.get(posixpath.splitext(name)[1]) or FileKind("", "lines")


def lexed_tokens(kind: FileKind, text: str) -> list[Token]:
    if kind.layout == "prose":
        return word_tokens(text)
    parts = list(_parts(kind.lexer, text))
    return _free_tokens(kind.lexer, parts) if kind.layout == "free" else _line_tokens(kind.lexer, parts)


def word_tokens(text: str) -> list[Token]:
    """Each word, so that prose may be wrapped anew, in a comment too."""
    tokens = []
    for number, line in enumerate(text.split("\n"), 1):
        for index, word in enumerate(_WORD.findall(_COMMENT_MARKS.sub("", " ".join(line.split())))):
            tokens.append(Token(text=word, first_line=number, last_line=number, is_edge=index == 0))
    return tokens


def exact_tokens(text: str) -> list[Token]:
    """Each line just as it is."""
    lines = enumerate(text.split("\n"), 1)
    return [Token(text=line, first_line=number, last_line=number, is_edge=True) for number, line in lines]


def _parts(lexer_name: str, text: str) -> Iterator[tuple[_Part, str]]:
    """All of `text`, in runs of one kind."""
    if not lexer_name:
        yield "code", text
        return

    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Name, String

    def part_of(token: tuple[object, str]) -> _Part:
        kind, _ = token
        if kind in Comment and kind not in (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang):
            return "comment"
        is_block_scalar = lexer_name == "yaml" and kind is Name.Constant
        return "string" if kind in String or is_block_scalar else "code"

    lexer = get_lexer_by_name(lexer_name, stripnl=False, startinline=True)
    for part, tokens in groupby(lexer.get_tokens(text), part_of):
        yield part, "".join(written for _, written in tokens)


def _free_tokens(lexer_name: str, parts: list[tuple[_Part, str]]) -> list[Token]:
    tokens = []
    line = 1
    for part, written in parts:
        if part == "string":
            tokens.append(Token(text=written, first_line=line, last_line=line + written.rstrip().count("\n")))
        elif part == "code":
            for number, code in enumerate(written.split("\n"), line):
                tokens += [Token(text=text, first_line=number, last_line=number) for text in _CODE_TOKEN.findall(code)]
        line += written.count("\n")

    depth = 0
    for before, token in zip([None, *tokens], tokens, strict=False):
        token.is_edge = before is None or _is_edge(lexer_name, before, token)
        if token.text in (")", "]"):
            depth = max(0, depth - 1)
        token.depth = depth
        if token.text in ("(", "["):
            depth += 1
    return tokens


def _is_edge(lexer_name: str, before: Token, token: Token) -> bool:
    if before.text in (*OPENERS, ",", ";") or token.text in (*CLOSERS, ",", ";"):
        return True
    is_continued = before.text in _JOINS_THE_NEXT_LINE or token.text in _JOINS_THE_NEXT_LINE
    # In these a block's brace may stand on either line. Elsewhere it may begin a closure that a call is given.
    opens_block = token.text == "{" and lexer_name in ("csharp", "php")
    return (opens_block or token.first_line > before.last_line) and not is_continued


def _line_tokens(lexer_name: str, parts: list[tuple[_Part, str]]) -> list[Token]:
    """A token for each line, less its comment. A string that runs over several lines keeps them together."""
    lines = [""]
    for part, written in parts:
        if part == "string":
            lines[-1] += written
            continue
        first, *rest = (re.sub(r"[^\n]", "", written) if part == "comment" else written).split("\n")
        lines[-1] += first
        lines += rest

    tokens = []
    number = 1
    is_continued = False
    for line in lines:
        if text := line.strip():
            column = indentation_of(line)
            if lexer_name == "yaml":
                text, width_of_dashes = _plain_yaml(text)
                column += width_of_dashes
            elif lexer_name in ("ini", "properties"):
                text = _SETTING.sub(r"\1 = ", text)
            token = Token(text=text, first_line=number, last_line=number + text.count("\n"), column=column)
            token.is_edge = token.indent_matters = not is_continued
            tokens.append(token)
            is_continued = text.endswith("\\")
        number += line.count("\n") + 1
    add_indented_depths(tokens)
    return tokens


def _plain_yaml(line: str) -> tuple[str, int]:
    """The line as a formatter would write it, and how far the dashes of a list indent its item."""
    found = _YAML_LINE.fullmatch(line)
    if not found:
        return line, 0
    key = f"{found['key']}: " if found["key"] else ""
    value = re.sub(r"""^'([^'"\\]*)'$""", r'"\1"', found["value"])
    return "- " * found["dashes"].count("-") + key + value, len(found["dashes"])
