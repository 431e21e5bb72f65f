"""Keeps each reply under what hosts accept."""

import re

from rebut.core.errors import InputError

# The limit is 10,000. No host says which tokenizer it counts with, so the count below errs high as well.
PAGE_TOKENS = 8400

_PIECES = re.compile(r"(?P<blob>[A-Za-z]{16,64})| ?[A-Z]?[a-z]{1,3}| {2,8}|.", re.DOTALL)


def _cost(piece: re.Match[str]) -> int:
    if piece["blob"]:
        return len(piece[0]) * 3 // 4
    return 1 if piece[0].isascii() else len(piece[0].encode("utf-8", "replace"))


def fits(text: str) -> bool:
    return len(_pages(text)) == 1


def page_of(text: str, number: int) -> str:
    pages = _pages(text)
    if number > len(pages):
        raise InputError(f"There is no page {number}; the last is {len(pages)}.")
    if len(pages) == 1:
        return text
    rest = f" Call again with page {number + 1} for more." if number < len(pages) else ""
    return f"{pages[number - 1]}\n[Page {number} of {len(pages)}.{rest}]"


def _pages(text: str) -> list[str]:
    pages: list[str] = []
    start = used = line_start = used_by_line = 0
    for piece in _PIECES.finditer(text):
        if used + _cost(piece) > PAGE_TOKENS:
            # At a line's end, unless that wastes half the page.
            end, used = (line_start, used_by_line) if used_by_line < PAGE_TOKENS // 2 else (piece.start(), 0)
            pages.append(text[start:end])
            start, used_by_line = end, PAGE_TOKENS
        used, used_by_line = used + _cost(piece), used_by_line + _cost(piece)
        if piece[0] == "\n":
            line_start, used_by_line = piece.end(), 0
    return [*pages, text[start:]]
