"""Models' and authors' text in a forge's comment, where it must stay text.

A forge reads more than Markdown: `@name` notifies someone, `#12` marks an issue, and `/merge` is a command. Bots look
for such words in a comment's source, even inside fences. So they are shown as code, and spelt there as HTML entities.
"""

import re

from markdown_it import MarkdownIt

from rebut.text.strings import fenced, one_line, printable

_PIECE = re.compile(r"`(?P<span>[^`]+)`|[^\s`]+|`")
# A mention; a reference to an issue, a label or the like; a web address; a command; an emoji.
_ACTIVE_WORD = re.compile(r"@|<!--|[#!&%~$][\w\"]|\bGH-\d|://|\bwww\.|^/|:\w+:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>~$|&#{]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)([+=:.)-])(?![^\s+=-])")
_ACTIVE_CODE = re.compile(r"@\w|<!--|```|^\s*(?:/[a-z]|>>>)", re.IGNORECASE | re.MULTILINE)
_PUNCTUATION = re.compile(r"[^\w\s.,()='\"-]|_", re.ASCII)
_ACTIVE_CHARACTER = re.compile(r"[&<>@/`]")
# Some other names make a forge draw, query or apply the block.
_LANGUAGE = re.compile(
    r"py|python|[cm]?[jt]sx?|javascript|typescript|go|rs|rust|java|kt|kotlin|scala|rb|ruby|php|swift|dart|exs?"
    r"|c|h|cc|cpp|cs|csharp|sh|bash|sql|json|ya?ml|toml|diff"
)
_PARAGRAPHS_LISTS_AND_FENCES = MarkdownIt("zero").enable(["list", "fence"])


def passage(text: str, limit: int, *, label: str = "") -> str:
    """A text with its paragraphs, list items and fenced code, each written anew. `label` is Markdown that leads it."""
    text = printable(text)
    if len(text) > limit:
        text = f"{text[:limit]}…"
    tokens = _PARAGRAPHS_LISTS_AND_FENCES.parse(text)
    parts = []
    bullet = ""
    for token in tokens:
        if token.type == "list_item_open":
            bullet = f"{token.info}{token.markup} "
        elif token.type == "fence":
            parts.append(block(token.content, token.info.strip()))
        elif token.type == "inline":
            parts.append(bullet + prose(token.content))
            bullet = ""
    starts_with_words = bool(tokens) and tokens[0].type == "paragraph_open"
    return (label + (" " if starts_with_words else "\n\n") + "\n\n".join(parts)).strip()


def prose(text: str, limit: int | None = None) -> str:
    """One line that shows as it was written, with its simple code spans."""
    escaped = _PIECE.sub(_escape_piece, one_line(text, limit))
    # Two spans that touch would be read as one with a pair of backticks inside.
    escaped = re.sub(r"(?<!\\)``", "` `", escaped)
    return _BLOCK_START.sub(r"\1\\\2", escaped)


def _escape_piece(piece: re.Match[str]) -> str:
    if piece["span"]:
        return code(piece["span"])
    if _ACTIVE_WORD.search(piece[0]):
        return code(piece[0])
    return _MARKUP.sub(r"\\\g<0>", piece[0])


def code(text: str) -> str:
    line = one_line(text, 2000)
    if not line or re.search(r"[`\\]", line) or is_active_code(line):
        return f"<code>{_PUNCTUATION.sub(_entity, line)}</code>"
    return f"`{line}`"


def block(text: str, language: str = "", limit: int | None = None) -> str:
    """Lines of code, cut at `limit` characters. They show, and are copied, as they were written."""
    text = printable(text).strip("\n")
    if limit is not None and len(text) > limit:
        text = f"{text[:limit]}\n… (cut: `rebut show` has the rest)"
    if not _LANGUAGE.fullmatch(language):
        language = ""
    if not is_active_code(text):
        return fenced(text, language)
    return f'<pre lang="{language or "text"}"><code>{_ACTIVE_CHARACTER.sub(_entity, text)}</code></pre>'


def is_active_code(text: str) -> bool:
    """Whether a forge or a bot might act on it, though it were in a fence."""
    return bool(_ACTIVE_CODE.search(text))


def _entity(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"
