"""Finds a passage in a file, however it is laid out there, and the passages that are like it."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from rebut.core.records import fingerprint
from rebut.repo.symbols.languages import language_of
from rebut.repo.symbols.source import parse
from rebut.repo.tokens.model import Token
from rebut.repo.tokens.unparsed import exact_tokens, kind_of, lexed_tokens, word_tokens

Comparison = Literal["code", "lines", "words"]
"""`code` leaves out layout and comments, `lines` leaves out nothing, and `words` leaves out white space."""

# A passage is widened by at most this many lines on each side, to take in whole statements.
MOST_ADDED_LINES = 10
_LEAST_LIKENESS = 0.5
# Two statements that begin alike often set the same name, whatever they set it to.
_SAME_START_BONUS = 0.25
_WORD_WEIGHT = 3
_DIGEST_CHARS = 12
_PIECE = re.compile(r"\w+|[^\w\s]")
_SECTION = re.compile(r"\[+([\w.:\"' -]+)\]+\s*(?:[#;].*)?")
_WITH_SECTIONS = ("toml", "ini")


class Span(NamedTuple):
    """A passage, as a slice of its file's tokens."""

    start: int
    end: int


def language_name(path: str) -> str:
    """The same for two files if code can move from one to the other."""
    if language := language_of(path):
        return language.family
    return kind_of(path).lexer or path.rpartition("/")[2].partition(".")[2]


def is_prose(path: str) -> bool:
    return kind_of(path).layout == "prose"


def is_keyed(path: str) -> bool:
    """Whether it holds settings, so that a line means something else under another key or section."""
    return kind_of(path).lexer in ("yaml", *_WITH_SECTIONS)


def section_begun_by(path: str, passage: str) -> str:
    """The name in the heading that is the passage's first line. Empty if that is no heading."""
    heading = _SECTION.fullmatch(passage.partition("\n")[0])
    return heading[1].strip() if heading and kind_of(path).lexer in _WITH_SECTIONS else ""


class TokenizedFile:
    """A file, read for one kind of comparison. Lines count from 1."""

    def __init__(self, path: str, text: str, comparison: Comparison) -> None:
        self.path = path
        self.comparison = comparison
        self.text = unicodedata.normalize("NFC", text)
        self.lines = self.text.split("\n")
        self.tokens = self.tokenize(self.text)
        self._texts = [token.text for token in self.tokens]

    @property
    def is_parsed(self) -> bool:
        return self.comparison == "code" and language_of(self.path) is not None

    def tokenize(self, text: str) -> list[Token]:
        """The tokens of a passage, read as this file is."""
        text = unicodedata.normalize("NFC", text)
        if self.comparison == "words":
            return word_tokens(text)
        if self.comparison == "lines":
            return exact_tokens(text)
        if language := language_of(self.path):
            from rebut.repo.tokens.parsed import parsed_tokens

            return parsed_tokens(language, f"{text}\n")
        return lexed_tokens(kind_of(self.path), text)

    def lines_of(self, span: Span) -> tuple[int, int]:
        return self.tokens[span.start].first_line, self.tokens[span.end - 1].last_line

    def text_of(self, span: Span) -> str:
        """The whole lines that it is on."""
        first, last = self.lines_of(span)
        return "\n".join(self.lines[first - 1 : last])

    def texts_of(self, span: Span) -> list[str]:
        return self._texts[span.start : span.end]

    def depth_of(self, span: Span) -> int:
        return min(token.depth for token in self.tokens[span.start : span.end])

    def span_of(self, first: int, last: int) -> Span | None:
        """The tokens on these lines, if they have any."""
        start = bisect_left(self.tokens, first, key=lambda token: token.last_line)
        end = bisect_right(self.tokens, last, key=lambda token: token.first_line)
        return Span(start, end) if start < end else None

    def widened(self, span: Span) -> Span:
        """The whole lines and statements that hold `span`."""
        start = self._cuts[bisect_right(self._cuts, span.start) - 1]
        end = self._cuts[bisect_left(self._cuts, span.end)]
        return Span(start, end)

    @cached_property
    def _cuts(self) -> list[int]:
        """Each index at which both a line and a statement or an item begin, and the end."""
        pairs = enumerate(pairwise(self.tokens), 1)
        inner = [index for index, (before, token) in pairs if token.is_edge and token.first_line > before.last_line]
        return [0, *inner, len(self.tokens)]

    def owner_of(self, span: Span) -> str:
        """The function, class, section or key that it is in. Empty at the top of a file."""
        line, _ = self.lines_of(span)
        lexer = kind_of(self.path).lexer
        if lexer in _WITH_SECTIONS:
            return self._section_of_each_line[line]
        if lexer == "yaml" and self.comparison == "code":
            return self._keys_above_each_token[span.start]
        definitions = parse(self.path, self.text).enclosing(line)
        names = [found.qualified_name for found in definitions if found.kind not in ("variable", "field")]
        return names[-1] if names else ""

    def has_owner(self, owner: str) -> bool:
        """Whether it still has this function or class. Of keys and sections, it says no."""
        return not owner or any(found.qualified_name == owner for found in parse(self.path, self.text).definitions)

    @cached_property
    def _section_of_each_line(self) -> list[str]:
        """By the line's number. A heading is in its own section."""
        sections = [""]
        for heading in map(_SECTION.fullmatch, self.lines):
            sections.append(heading[1].strip() if heading else sections[-1])
        return sections

    @cached_property
    def _keys_above_each_token(self) -> list[str]:
        dotted = []
        keys: list[str] = []
        for token in self.tokens:
            del keys[token.depth :]
            dotted.append(".".join(keys))
            keys.append(token.text.lstrip("- ").partition(":")[0])
        return dotted

    def digest_of(self, span: Span) -> str:
        """How many tokens it has, and a fingerprint of them and of how they nest."""
        tokens = self.tokens[span.start : span.end]
        if len(tokens) > 1 and tokens[-1].text == ",":
            tokens = tokens[:-1]
        nesting = _ranks([token.depth for token in tokens if token.indent_matters])
        return f"{len(tokens)}-{fingerprint([[token.text for token in tokens], nesting])[:_DIGEST_CHARS]}"

    def find(self, passage: str, *, whole: bool, digest: str = "") -> list[Span]:
        """Each place that has the passage. With `whole`, not where it is only a part of a longer expression.

        Out of its file, a passage may not parse, and is then read otherwise. `digest` is of it as it was read there.
        """
        spans = self._find_tokens(self.tokenize(passage))
        if self.comparison == "code":
            by_start = {span.start: span for span in [*self._find_digest(digest), *self._find_lines(passage), *spans]}
            spans = sorted(by_start.values())
        return [span for span in spans if not whole or (self._is_edge(span.start) and self._is_edge(span.end))]

    def _is_edge(self, index: int) -> bool:
        return index in (0, len(self.tokens)) or self.tokens[index].is_edge

    def _find_tokens(self, wanted: list[Token]) -> list[Span]:
        # Whether an item has a comma after it depends only on whether it is the last.
        if len(wanted) > 1 and wanted[-1].text == ",":
            wanted = wanted[:-1]
        spans = _occurrences([token.text for token in wanted], self._texts)
        return [span for span in spans if _are_indented_alike(wanted, self.tokens[span.start : span.end])]

    def _find_digest(self, digest: str) -> Iterator[Span]:
        if not digest:
            return
        length = int(digest.partition("-")[0])
        for start in range(len(self.tokens) - length + 1):
            span = Span(start, start + length)
            if self._is_edge(span.start) and self._is_edge(span.end) and self.digest_of(span) == digest:
                yield span

    def _find_lines(self, passage: str) -> Iterator[Span]:
        for start, end in _occurrences(unicodedata.normalize("NFC", passage).split("\n"), self.lines):
            span = self.span_of(start + 1, end)
            if span and self.lines_of(span) == (start + 1, end):
                yield span

    def lookalikes(self, passage: str, *, but: list[Span], near: int, owner: str | None) -> Iterator[Span]:
        """Whole statements that are like the passage, the most alike first, and then the nearest to the line `near`.

        None overlaps another, or any of `but`. With an `owner`, they are all in that.
        """
        wanted = _pieces([token.text for token in self.tokenize(passage)])
        scored = self._score_spans(wanted) if wanted else {}
        taken = list(but)
        for span in sorted(scored, key=lambda span: (-scored[span], abs(self.lines_of(span)[0] - near))):
            is_free = all(span.end <= other.start or other.end <= span.start for other in taken)
            if is_free and owner in (None, self.owner_of(span)):
                taken.append(span)
                yield span

    def _score_spans(self, wanted: list[str]) -> dict[Span, float]:
        """For each run of statements that is alike enough: the share of names and signs that it and `wanted` share."""
        # A quote of prose may begin at any word.
        cuts = range(len(self.tokens) + 1) if self.comparison == "words" else self._cuts
        statements = [(Span(*ends), _pieces(self.texts_of(Span(*ends)))) for ends in pairwise(cuts)]
        wanted_counts = Counter(wanted)
        wanted_weight = sum(map(_weight, wanted))
        scores = {}
        for index, (first, first_pieces) in enumerate(statements):
            if wanted_counts.keys().isdisjoint(first_pieces):
                continue
            bonus = _SAME_START_BONUS if first_pieces[:2] == wanted[:2] else 0
            missing = dict(wanted_counts)
            weight = shared = 0
            for last, pieces in statements[index : index + len(wanted)]:
                for piece in pieces:
                    weight += _weight(piece)
                    if missing.get(piece):
                        missing[piece] -= 1
                        shared += _weight(piece)
                likeness = 2 * shared / (weight + wanted_weight) + bonus
                if likeness >= _LEAST_LIKENESS:
                    scores[self._with_brackets_closed(Span(first.start, last.end), wanted)] = likeness
                if weight > 2 * wanted_weight:
                    break
        return scores

    def _with_brackets_closed(self, span: Span, wanted: list[str]) -> Span:
        """`span`, lengthened by a few lines if that closes the brackets that `wanted` closes."""
        if self.comparison == "words":
            return span
        index = bisect_left(self._cuts, span.end)
        for end in self._cuts[index : index + MOST_ADDED_LINES]:
            if _open_brackets(self._texts[span.start : end]) <= _open_brackets(wanted):
                return Span(span.start, end)
        return span


@lru_cache(maxsize=32)
def tokenized(path: str, text: str, comparison: Comparison) -> TokenizedFile:
    return TokenizedFile(path, text, comparison)


def _occurrences(wanted: list[str], texts: list[str]) -> list[Span]:
    starts = [start for start, text in enumerate(texts) if text == wanted[0]] if wanted else []
    return [Span(start, start + len(wanted)) for start in starts if texts[start : start + len(wanted)] == wanted]


def _are_indented_alike(wanted: list[Token], found: list[Token]) -> bool:
    """Whether the lines nest in the same way, where that has meaning. By how much they are indented has none."""
    columns = []
    depths = []
    for quoted, token in zip(wanted, found, strict=True):
        if token.indent_matters and quoted.column is not None:
            columns.append(quoted.column)
            depths.append(token.depth)
    return _ranks(columns) == _ranks(depths)


def _ranks(numbers: list[int]) -> list[int]:
    distinct = sorted(set(numbers))
    return [distinct.index(number) for number in numbers]


def _pieces(texts: list[str]) -> list[str]:
    """The words and signs of these tokens, those in strings too."""
    return _PIECE.findall(" ".join(texts))


def _weight(piece: str) -> int:
    return _WORD_WEIGHT if piece[0].isalnum() or piece[0] == "_" else 1


def _open_brackets(texts: list[str]) -> int:
    return sum(map(texts.count, "([{")) - sum(map(texts.count, ")]}"))
