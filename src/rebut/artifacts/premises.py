"""Whether the code that a decision quoted is still there."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from textwrap import dedent
from typing import Any, Literal, NamedTuple

from rebut.artifacts.baselines import Baseline, CodePlace, baseline_of, may_move, other_files, short_fingerprint
from rebut.artifacts.decision_fields import Citation
from rebut.artifacts.premise_diffs import describe_edits, diff_of
from rebut.core.results import Quote
from rebut.repo.project import is_under
from rebut.repo.quotes import find_quote
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.tokens.passages import Comparison, Span, TokenizedFile, is_keyed, is_prose, tokenized

_ARITHMETIC = r"\.\d| *[-+*/%] *[\w(]"


class Premise(Quote):
    """A quote that a decision rests on, compared with the project as it is.

    The path and lines are where the quote is now, or what it has turned into is. Otherwise they are where it was.
    """

    status: Literal["intact", "moved", "gone", "unreadable"]
    may_go: str = ""
    """Why its going is no loss: `dissent`, `replaced`, `uncommitted` or `reaffirmed`."""
    diff: str = ""
    """If it has gone because it was edited: its lines then and now, each after `-`, `+` or a space."""
    note: str = ""
    """What the status and the diff do not show."""

    @property
    def lost(self) -> bool:
        """Whether it has gone with nothing to excuse that."""
        return self.status == "gone" and not self.may_go


class _Passage(NamedTuple):
    """Some of today's code."""

    file: TokenizedFile
    span: Span

    @property
    def place(self) -> CodePlace:
        return CodePlace(path=self.file.path, within=self.file.owner_of(self.span))

    @property
    def first_line(self) -> int:
        return self.file.lines_of(self.span)[0]


@dataclass(frozen=True, kw_only=True)
class Located:
    """A premise, and the code that would be the premise if the decision were reaffirmed."""

    citation: Citation
    premise: Premise
    passage: _Passage | None
    words: str = ""
    """For prose that is still there: the part of the passage's lines that was quoted."""

    def reaffirmed_fields(self, snapshot: Snapshot) -> dict[str, Any]:
        """What changes in its item of the front matter. The quote stays, since that is what the debate saw."""
        premise = self.premise
        if premise.status == "gone" and premise.may_go:
            return {}
        if self.passage is None:
            return {"may_go": "reaffirmed"} if premise.lost else {}
        file, span = self.passage
        baseline = baseline_of(snapshot, file, span if self.words else file.widened(span), code=self.words)
        if premise.lost or premise.quote != self.citation.quote:
            baseline = baseline.model_copy(update={"reaffirmed": True})
        place = premise.model_dump(include={"path", "start_line", "end_line"})
        return place | {"baseline": baseline.as_fields(self.citation)}


def locate(snapshot: Snapshot, citation: Citation, baseline: Baseline | None, documents: list[str]) -> Located:
    """Looks for a quote in today's code. Copies in `documents`, the folders of records, do not count."""
    search = _Search(snapshot, citation, baseline, documents)
    if citation.path in snapshot.unread:
        return search.result("unreadable")
    return search.from_baseline(baseline.in_its_own_section(citation.path)) if baseline else search.from_quote_alone()


class _Search:
    """The search for one premise."""

    def __init__(self, snapshot: Snapshot, citation: Citation, baseline: Baseline | None, documents: list[str]) -> None:
        self._snapshot = snapshot
        self._citation = citation
        self._documents = documents
        self._code = baseline.code if baseline else citation.quote
        self._digest = baseline.digest if baseline else ""
        self._quote = dedent(self._code) if baseline and baseline.reaffirmed else citation.quote
        self._comparison: Comparison = baseline.compare if baseline else _comparison_for(citation)
        self._own_file = self._read(citation.path)

    def _read(self, path: str) -> TokenizedFile:
        return tokenized(path, self._snapshot.text(path), self._comparison)

    def from_baseline(self, baseline: Baseline) -> Located:
        home = CodePlace(path=self._citation.path, within=baseline.within)
        in_own_file = self._find(self._own_file)
        at_home = [passage for passage in in_own_file if passage.place == home]
        if len(at_home) > baseline.twins:
            return self._compare_nesting(at_home, baseline)

        elsewhere = [passage for file in self._other_files() for passage in self._find(file)]
        away = [passage for passage in in_own_file if passage.place != home] + elsewhere
        new_places = [] if baseline.is_common else self._without_old_copies(away, baseline)
        edited = self._edited(baseline.lookalikes, owner=baseline.within)
        # Code may be copied one day and edited the next, so an edit counts first, unless it leads to the copy.
        moved_to = [passage for passage in new_places if edited is None or _leads_to(edited, passage)]
        if moved_to:
            return self._compare_nesting(moved_to, baseline)
        if edited := edited or self._edited_in_another_owner(baseline):
            return self._changed(edited)
        if at_home:
            note = (
                f"It stood here {baseline.twins + 1} times. Fewer are left, and the quoted one may not be among them."
            )
            return self.result("gone", note=note)
        if copies := in_own_file + elsewhere:
            note = f"The same code is at {copies[0].file.path}:{copies[0].first_line}, but it did not move there."
            return self.result("gone", note=note)
        return self.result("gone")

    def _find(self, file: TokenizedFile) -> list[_Passage]:
        spans = file.find(self._code, whole=self._comparison != "words", digest=self._digest)
        return [_Passage(file, span) for span in spans]

    def _other_files(self) -> Iterator[TokenizedFile]:
        for path in other_files(self._snapshot, self._own_file, self._code):
            if not self._is_document(path):
                yield self._read(path)

    def _is_document(self, path: str) -> bool:
        return path != self._citation.path and bool(self._documents) and is_under(path, self._documents)

    def _without_old_copies(self, passages: list[_Passage], baseline: Baseline) -> list[_Passage]:
        copies = Counter(copy for copy in baseline.copies if not self._is_document(copy.path))
        new = []
        for passage in passages:
            if copies[passage.place]:
                copies[passage.place] -= 1
            elif is_under(passage.file.path, baseline.searched):
                new.append(passage)
        # A copy that is no longer where it was may itself be what has moved, or been renamed.
        for copy in copies.elements():
            renamed = [passage for passage in new if passage.place.within == copy.within]
            others = [passage for passage in new if passage.place.within != baseline.within]
            if renamed or others:
                new.remove((renamed or others)[0])
        return new

    def _compare_nesting(self, passages: list[_Passage], baseline: Baseline) -> Located:
        """The code is the same in each of `passages`, but indentation or brackets may have given it another meaning."""
        passages = sorted(passages, key=lambda passage: (passage.place.within != baseline.within, self._gap(passage)))
        for passage in passages:
            if passage.place.within == baseline.within:
                is_same = passage.file.depth_of(passage.span) == baseline.depth
            else:
                is_same = not is_keyed(passage.file.path)
            if is_same:
                return self._found(passage)
        within = passages[0].place.within
        if within == baseline.within:
            return self._changed(passages[0], note="It is nested more or less deeply than it was.")
        note = f"It was under {baseline.within or 'no key'}, and is now under {within or 'no key'}."
        return self._changed(passages[0], note=note)

    def _gap(self, passage: _Passage) -> int:
        return abs(passage.first_line - self._citation.start_line)

    def _edited(self, old_lookalikes: str, *, owner: str | None) -> _Passage | None:
        """What the code has most likely turned into."""
        for file in self._successors():
            copies = [passage.span for passage in self._find(file)]
            for span in file.lookalikes(self._code, but=copies, near=self._citation.start_line, owner=owner):
                if short_fingerprint(file, span) not in old_lookalikes:
                    return _Passage(file, span)
        return None

    def _edited_in_another_owner(self, baseline: Baseline) -> _Passage | None:
        """Only if the function or class that it was in has gone, since that may have been renamed."""
        if any(file.has_owner(baseline.within) for file in self._successors()):
            return None
        return self._edited(baseline.lookalikes, owner=None)

    def _successors(self) -> list[TokenizedFile]:
        """The quote's own file or, if that has gone, the one of the same name in another folder."""
        own = self._citation.path
        if own in self._snapshot.files:
            return [self._own_file]
        name = posixpath.basename(own)
        paths = [path for path in self._snapshot.files if posixpath.basename(path) == name and may_move(own, path)]
        return [self._read(paths[0])] if len(paths) == 1 and not self._is_document(paths[0]) else []

    def from_quote_alone(self) -> Located:
        """With no baseline, nothing tells a new place from an old one, or a whole statement from a part."""
        found = [passage for file in self._successors() for passage in self._find_quote(file)]
        nearest = min(found, key=self._gap, default=None)
        if nearest and self._gap(nearest) == 0:
            return self._found(nearest)
        edited = self._edited("", owner=None)
        if edited and self._is_more_like_an_edit(edited, nearest):
            return self._changed(edited)
        if nearest:
            return self._found(nearest)
        for file in self._other_files():
            for passage in self._find_quote(file):
                note = "It is here now. Without the record's git history, nothing shows that it was not always here."
                return self.result("gone", passage, note=note)
        return self._changed(edited) if edited else self.result("gone")

    def _is_more_like_an_edit(self, edited: _Passage, copy: _Passage | None) -> bool:
        """Whether similar code stands on the quote's very line, and any copy is in another function."""
        return self._gap(edited) == 0 and (copy is None or copy.place != edited.place)

    def _find_quote(self, file: TokenizedFile) -> list[_Passage]:
        quote = self._citation.quote
        passages = [_Passage(file, span) for span in file.find(quote, whole=False)]
        # A quote may begin or end inside a token, or be the words of a comment.
        for first, last in find_quote(file.lines, quote):
            lines = "\n".join(file.lines[first - 1 : last])
            span = file.span_of(first, last)
            if span and (quote.strip() in lines or quote.strip() in dedent(lines)):
                passages.append(_Passage(file, span))
            elif not span and not _is_commented_out(lines, quote):
                words = tokenized(file.path, file.text, "words")
                passages += [_Passage(words, span) for span in words.find(quote, whole=False)]
        extended = re.compile(f"{re.escape(quote.strip())}(?:{_ARITHMETIC})")
        is_code = self._comparison == "code" and bool(re.search(r"[\w)]$", quote.strip()))
        return [passage for passage in passages if not (is_code and _is_extended(passage, extended))]

    def _found(self, passage: _Passage) -> Located:
        first, last = passage.file.lines_of(passage.span)
        in_place = passage.file.path == self._citation.path and first <= self._citation.start_line <= last
        # The quote may be only some of the passage's lines.
        found = find_quote(passage.file.lines, self._quote)
        quoted = [lines for lines in found if lines[0] <= last and first <= lines[1]]
        if quoted:
            first, last = min(quoted, key=lambda lines: abs(lines[0] - self._citation.start_line))
            in_place = passage.file.path == self._citation.path and first == self._citation.start_line
        located = self.result("intact" if in_place else "moved", passage)
        premise = located.premise.model_copy(update={"start_line": first, "end_line": last})
        return replace(located, premise=premise, words=self._code if passage.file.comparison == "words" else "")

    def _changed(self, passage: _Passage, note: str = "") -> Located:
        file = passage.file
        span = file.widened(passage.span)
        diff = diff_of(self._code, file.text_of(span))
        if not note and file.comparison == "code":
            note = describe_edits([token.text for token in file.tokenize(self._code)], file.texts_of(span), diff)
        return self.result("gone", _Passage(file, span), diff=diff, note=note)

    def result(
        self,
        status: Literal["intact", "moved", "gone", "unreadable"],
        passage: _Passage | None = None,
        *,
        diff: str = "",
        note: str = "",
    ) -> Located:
        citation = self._citation
        first, last = passage.file.lines_of(passage.span) if passage else (citation.start_line, citation.end_line)
        premise = Premise(
            path=passage.file.path if passage else citation.path,
            start_line=first,
            end_line=last,
            quote=self._quote,
            status=status,
            may_go=citation.may_go or "",
            diff=diff,
            note=note,
        )
        return Located(citation=citation, premise=premise, passage=passage)


def _comparison_for(citation: Citation) -> Comparison:
    return "words" if is_prose(citation.path) else "code"


def _leads_to(edited: _Passage, new_place: _Passage) -> bool:
    """Whether the old place now uses the old code in its new one, as after extracting a function or a constant."""
    if function := new_place.place.within.rpartition(".")[2]:
        return function in edited.file.texts_of(edited.span)
    # What seems to be an edit of a constant is another constant, if its file now takes the old one from a module.
    old_target, new_target = _target(new_place), _target(edited)
    if not (edited.file.is_parsed and old_target and new_target) or old_target == new_target:
        return False
    module = posixpath.basename(new_place.file.path).partition(".")[0]
    return {module, old_target} <= set(re.findall(r"\w+", edited.file.text))


def _target(passage: _Passage) -> str:
    """The name that it assigns to. Empty if it is no assignment."""
    texts = passage.file.texts_of(passage.span)
    if "=" not in texts[1:]:
        return ""
    # A type may stand between the name and the sign.
    end = next(index for index, text in enumerate(texts[1:], 1) if text in (":", "="))
    return texts[end - 1]


def _is_extended(passage: _Passage, extended: re.Pattern[str]) -> bool:
    """Whether arithmetic follows the quote. Nobody quotes `limit = 30` out of `limit = 30 * 60`, so that is an edit."""
    return passage.file.is_parsed and bool(extended.search(passage.file.text_of(passage.span)))


def _is_commented_out(lines: str, quote: str) -> bool:
    """Whether `lines` have the quote behind a comment mark.

    A quote may itself be the words of a comment, so only one that reads as code counts.
    """
    comment_mark = r"\s*(?:#|//|--|/\*)"
    is_code = re.search(r"\w\(|[=;{]", quote)
    if not is_code or re.match(comment_mark, quote):
        return False
    return bool(re.match(comment_mark + r"\s*" + re.escape(quote.split()[0]), lines))
