"""Small helpers for showing and comparing text."""

import re
import unicodedata
from collections.abc import Iterator

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with LF line ends, and without anything that a terminal would obey or that UTF-8 cannot hold."""
    text = _TERMINAL_CODES.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return _SURROGATES.sub("\ufffd", _CONTROLS.sub("", text))


def one_line(text: str, limit: int | None = None) -> str:
    """`text` on one printable line, cut with an ellipsis if it is longer than `limit`."""
    line = " ".join(printable(text).split())
    if limit is None or len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"


def first_words(text: str, limit: int) -> str:
    """Like `one_line`, but cut between words, unless that would lose half of what fits."""
    line = one_line(text)
    if len(line) <= limit:
        return line
    words = line[:limit].rpartition(" ")[0].rstrip(",;:.")
    return f"{words}…" if len(words) > limit // 2 else one_line(line, limit)


def fold_case(text: str) -> str:
    """A form in which differences of letter case, spacing and Unicode composition vanish."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def slug(text: str, limit: int = 48) -> str:
    """A file name part made only of letters, digits and hyphens, in any script."""
    name = ""
    for word in _words_with_marks(fold_case(text)):
        if name and len(name) + 1 + len(word) > limit:
            break
        name = f"{name}-{word}" if name else word[:limit]
    return name or "untitled"


def _words_with_marks(text: str) -> list[str]:
    """Runs of letters and digits, with the marks that belong to them, such as the vowel signs of Indic scripts."""
    kept = [" "]
    for character in text:
        # The selector that makes a sign an emoji counts as a mark too.
        is_mark = unicodedata.category(character) in ("Mn", "Mc") and character != "\ufe0f"
        kept.append(character if character.isalnum() or (is_mark and kept[-1] != " ") else " ")
    return "".join(kept).split()


def estimate_tokens(text: str) -> int:
    """About how many tokens `text` takes. It errs high: code and most scripts take three or more bytes a token."""
    return len(text.encode("utf-8", "replace")) // 3 + 1


def longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def fenced(text: str, label: str = "") -> str:
    """`text` in a Markdown fence that nothing in it can close."""
    fence = "`" * max(3, longest_backtick_run(text) + 1)
    return f"{fence}{one_line(label).replace('`', '')}\n{text}\n{fence}"


def listed(names: list[str], most: int = 5) -> str:
    """The first names, such as "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def distinct(texts: list[str]) -> list[str]:
    """The texts in order, without those that are empty or differ from an earlier one only in case and spacing."""
    first_by_form: dict[str, str] = {}
    for text in texts:
        first_by_form.setdefault(fold_case(text), text)
    return [text for text in first_by_form.values() if text]


def texts_in(value: object) -> Iterator[str]:
    """Every string in a JSON value, keys aside."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
