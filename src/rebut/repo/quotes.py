"""Compares a quote with the snapshot."""

import re
import unicodedata
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from textwrap import dedent

from rebut.core.results import Evidence, Quote
from rebut.repo.git import Git
from rebut.repo.installed import Installed, Unreadable
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.text.masks import MASK, mask

# A cited range may frame the quote by this many lines and still count as right.
_SLACK_LINES = 10
# Only files that have a quote's longest words are compared with it.
_WORDS_SEARCHED = 6
_LINE_NUMBER = re.compile(r"^[ \t]*\d+[ \t]*[|:] ?", re.MULTILINE)
_WORD_CHARACTER = "[A-Za-z0-9_]"
_KEYWORDS = frozenset(
    """and as async await break catch class const continue def do elif else end except export false finally
    fn for from func function if import in is let new nil none not null or pass private public raise
    return self static the this true try var void while""".split()
)


def check_quote(snapshot: Snapshot, quote: Quote, installed: Installed | None = None) -> Evidence:
    """Looks for a quote in the file that it cites. One that is found comes back with its true path and lines.

    One that is too short, or is only in another file, does not count, but is told apart from an invented one.
    """
    path, lines = _cited_file(snapshot, quote.path, installed)
    without_backticks = re.sub(r"^\s*(```\w*\n|`)|\n?`+\s*$", "", quote.quote)
    wordings = list(dict.fromkeys([quote.quote, _LINE_NUMBER.sub("", without_backticks)]))
    for wording in sorted(wordings, key=is_trivial):
        spans = find_quote(lines, wording)
        if not spans:
            continue
        first, last = min(spans, key=lambda span: abs(span[0] - quote.start_line))
        found = Evidence(
            path=path,
            start_line=first,
            end_line=last,
            quote=_align_first_line(wording.strip("\n"), line_in_file=lines[first - 1]),
            status="verified" if _cites_right_lines(quote, first=first, last=last) else "moved",
        )
        if is_trivial(wording):
            return found.model_copy(update={"status": "not_found", "why_not_counted": "too_short"})
        return found
    for wording in wordings:
        if place := _find_in_any_file(snapshot, wording, cited=path):
            return Evidence(**quote.model_dump(), status="not_found", why_not_counted="another_file", found_at=place)
    return Evidence(**quote.model_dump(), status="not_found", why_not_counted="nowhere")


def _find_in_any_file(snapshot: Snapshot, wording: str, *, cited: str) -> str:
    """A place in the project that has the quote, or nothing. A file of the same name as the cited one is preferred."""
    words = sorted(set(re.findall(r"\b\w{1,100}\b", wording)), key=lambda word: (-len(word), word))[:_WORDS_SEARCHED]
    if not words:
        return ""
    with_every_word = set.intersection(*snapshot.files_containing(words).values())
    likeliest_first = sorted(with_every_word, key=lambda path: (Path(path).name != Path(cited).name, path))
    for path, text in snapshot.scan(likeliest_first):
        if spans := find_quote(text.decode().split("\n"), wording):
            return f"{path}:{spans[0][0]}"
    return ""


def _cited_file(snapshot: Snapshot, cited: str, installed: Installed | None) -> tuple[str, list[str]]:
    """The true path and the lines of a file of the project, or else of a dependency. No lines if there is none."""
    if path := snapshot.resolve(cited):
        return path, snapshot.lines(path)
    if installed and (file := installed.find(cited)):
        with suppress(Unreadable):
            return file.name, installed.lines(file)
    return cited, []


def _cites_right_lines(quote: Quote, *, first: int, last: int) -> bool:
    """Whether the quote's range closely frames the lines where it was found. One that gives no lines is not wrong."""
    if not quote.start_line:
        return True
    shortest_end = quote.start_line + last - first
    cited_end = max(quote.end_line, shortest_end)
    return quote.start_line <= first and last <= cited_end <= shortest_end + _SLACK_LINES


def _align_first_line(wording: str, *, line_in_file: str) -> str:
    """Undoes the stripping of a reply, which leaves the first line of a quote to the left of the others."""
    indent = line_in_file[: len(line_in_file) - len(line_in_file.lstrip())]
    rest = [line for line in wording.split("\n")[1:] if line.strip()]
    if all(line.startswith(indent) for line in rest):
        return dedent(indent + wording.lstrip())
    return wording


def is_trivial(text: str) -> bool:
    """True of what could be found in almost any file."""
    words = [word for word in re.findall(r"\w+", text.replace(MASK, "")) if word.lower() not in _KEYWORDS]
    has_several_words = len(re.findall(r"\w+", text)) > 1
    fewest_bytes = 6 if has_several_words else 12
    return len("".join(words).encode()) < fewest_bytes


def find_quote(lines: list[str], wording: str) -> list[tuple[int, int]]:
    """The first and last line of each occurrence. Indentation and line wrapping do not count."""
    needle = _normalize(wording)
    if not needle:
        return []
    pattern = re.escape(needle)
    # Without the boundaries, `retries = 3` would be found in `max_retries = 30`.
    if re.match(_WORD_CHARACTER, needle[0]):
        pattern = f"(?<!{_WORD_CHARACTER}){pattern}"
    if re.match(_WORD_CHARACTER, needle[-1]):
        pattern = f"{pattern}(?!{_WORD_CHARACTER})"

    numbers = []
    texts = []
    for number, line in enumerate(lines, 1):
        if text := _normalize(line):
            numbers.append(number)
            texts.append(text)
    offsets = list(accumulate((len(text) + 1 for text in texts), initial=0))

    def line_at(offset: int) -> int:
        return numbers[bisect_right(offsets, offset) - 1]

    return [(line_at(found.start()), line_at(found.end() - 1)) for found in re.finditer(pattern, " ".join(texts))]


def _normalize(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def uncommitted_quotes(root: Path, quotes: list[Evidence]) -> list[Evidence]:
    """The quotes that a clone of the last commit would not have. Outside git, only those from beyond the project."""
    git = Git(root)
    if not (quotes and git.is_repository):
        return [quote for quote in quotes if not (root / quote.path).is_file()]
    texts = {path: mask(git.committed_text(path)).split("\n") for path in {quote.path for quote in quotes}}
    return [quote for quote in quotes if not find_quote(texts[quote.path], quote.quote)]
