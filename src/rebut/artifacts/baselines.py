"""What a decision record keeps of the code that it quoted, so that a check needs no git history."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import Field

from rebut.core.errors import StorageError
from rebut.core.records import Record, fingerprint
from rebut.core.results import Quote
from rebut.repo.git import Git
from rebut.repo.quotes import find_quote
from rebut.repo.snapshots.ranking import is_secondary
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.repo.symbols.index import is_bundle_path, is_test_path
from rebut.repo.tokens.passages import (
    MOST_ADDED_LINES,
    Comparison,
    Span,
    TokenizedFile,
    is_prose,
    language_name,
    section_begun_by,
    tokenized,
)
from rebut.repo.trees import Repository
from rebut.text.encoding import decode
from rebut.text.masks import mask

# Code that more files or places than this may have is too common to follow from one to another.
_MOST_OTHER_FILES = 20
_MOST_COPIES = 20
_MOST_LOOKALIKES = 8
_MOST_ADDED_CHARS = 2000
_MOST_COMMITS = 5
_FINGERPRINT_CHARS = 6
_WORDS_TO_SEARCH_FOR = 12


class CodePlace(Record):
    """A file, and the function, class, section or key in it."""

    path: str
    within: str = ""


class Baseline(Record):
    """The code that a quote stood for, and what else was like it, when the decision was made or last reaffirmed."""

    code: str = Field(min_length=1)
    """The whole statements that the quote is in. Of prose or a comment, only the words quoted."""
    compare: Comparison = "code"
    digest: str = Field(default="", pattern=r"^([1-9][0-9]{0,6}-\w+)?$")
    """Of the code's tokens, as they were read in its file."""
    within: str = ""
    depth: int = 0
    twins: int = Field(default=0, ge=0)
    """How many more times the same code stood in that same place."""
    is_common: bool = False
    """It had too many copies to list, so it cannot move."""
    copies: list[CodePlace] = Field(default=[])
    """The other places that had the same code. It cannot move to one of them."""
    searched: list[str] = Field(default=[])
    """Where copies were looked for, if not everywhere."""
    lookalikes: str = ""
    """Fingerprints of similar code in its file. None of that is what it has turned into."""
    reaffirmed: bool = False
    """Its code is no longer what was quoted: the user said that the decision holds with this."""
    of: str = ""
    """The fingerprint of the quote that it belongs to."""

    def as_fields(self, quote: Quote) -> dict[str, Any]:
        """As the front matter has it."""
        return self.model_dump(exclude_defaults=True) | {"of": quote_fingerprint(quote.quote)}

    def in_its_own_section(self, path: str) -> "Baseline":
        """Earlier releases placed code that begins with a section's heading, and its copies, in the section above."""
        section = section_begun_by(path, self.code)
        if not section or self.compare == "words":
            return self
        copies = [CodePlace(path=copy.path, within=section) for copy in self.copies if copy.path != path]
        twins = self.twins + len(self.copies) - len(copies)
        return self.model_copy(update={"within": section, "copies": copies, "twins": twins})


def quote_fingerprint(quote: str) -> str:
    return fingerprint(unicodedata.normalize("NFC", quote).split())[:_FINGERPRINT_CHARS]


def take_baselines(snapshot: Snapshot, quotes: Sequence[Quote]) -> list[dict[str, Any]]:
    """The fields of each quote's baseline. They are empty for one that is not in the project's own files."""
    baselines = [(quote, _baseline_of_quote(snapshot, quote)) for quote in quotes]
    return [baseline.as_fields(quote) if baseline else {} for quote, baseline in baselines]


def _baseline_of_quote(snapshot: Snapshot, quote: Quote) -> Baseline | None:
    text = snapshot.text(quote.path)
    found = find_quote(text.split("\n"), quote.quote)
    if not found:
        return None
    first, last = min(found, key=lambda lines: abs(lines[0] - quote.start_line))
    file = tokenized(quote.path, text, _comparison_for(quote, text, first=first, last=last))
    if file.comparison == "words":
        spans = [span for span in file.find(quote.quote, whole=False) if file.lines_of(span)[1] >= first]
        # None is found if the quote joins the lines of a comment, and keeps the marks between them.
        if spans:
            return baseline_of(snapshot, file, spans[0], code=quote.quote)
    span = file.span_of(first, last)
    return baseline_of(snapshot, file, file.widened(span)) if span else None


def _comparison_for(quote: Quote, text: str, *, first: int, last: int) -> Comparison:
    if is_prose(quote.path):
        return "words"
    file = tokenized(quote.path, text, "code")
    span = file.span_of(first, last)
    is_in_a_long_line = len("".join(file.lines[first - 1 : last])) > len(quote.quote) + _MOST_ADDED_CHARS
    # Lines with no tokens are a comment.
    if span is None or is_in_a_long_line or _is_in_a_comment(file, quote.quote, first=first, last=last):
        return "words"
    whole = file.widened(span)
    whole_first, whole_last = file.lines_of(whole)
    added_lines = max(first - whole_first, whole_last - last)
    # A few lines of a long string or expression.
    if added_lines > MOST_ADDED_LINES or len(file.text_of(whole)) > len(quote.quote) + _MOST_ADDED_CHARS:
        return "lines"
    return "code"


def _is_in_a_comment(file: TokenizedFile, quote: str, *, first: int, last: int) -> bool:
    """Whether every quoted word on these lines can be changed with no change to the code."""
    lines = "\n".join(file.lines[first - 1 : last])
    pattern = r"\s+".join(map(re.escape, unicodedata.normalize("NFC", quote).split()))
    changed = re.sub(pattern, lambda quoted: re.sub(r"\w+", r"\g<0>x", quoted[0]), lines)
    if changed == lines:
        return False
    tokens = file.tokenize("\n".join([*file.lines[: first - 1], changed, *file.lines[last:]]))
    return [token.text for token in tokens] == [token.text for token in file.tokens]


def baseline_of(snapshot: Snapshot, file: TokenizedFile, span: Span, *, code: str = "") -> Baseline:
    """The baseline of a passage. Its `code` is the passage's whole lines, unless it is given."""
    code = code or file.text_of(span)
    is_whole = file.comparison != "words"
    digest = file.digest_of(span) if file.comparison == "code" else ""
    here = file.find(code, whole=is_whole, digest=digest)
    copies = [CodePlace(path=file.path, within=file.owner_of(other)) for other in here if other.start != span.start]
    searched = snapshot.scope
    others = other_files(snapshot, file, code)
    # A partial clone lacks old files, which may have had copies.
    if len(others) > _MOST_OTHER_FILES or "not fetched" in snapshot.unread.values():
        others, searched = [], [file.path]
    for path in others:
        other = tokenized(path, snapshot.text(path), file.comparison)
        found = other.find(code, whole=is_whole, digest=digest)
        copies += [CodePlace(path=path, within=other.owner_of(copy)) for copy in found]
    within = file.owner_of(span)
    home = CodePlace(path=file.path, within=within)
    elsewhere = [copy for copy in copies if copy != home]
    is_common = len(elsewhere) > _MOST_COPIES
    lookalikes = []
    for owner in (within, None):
        similar = file.lookalikes(code, but=[span, *here], near=file.lines_of(span)[0], owner=owner)
        lookalikes += [short_fingerprint(file, other) for other in islice(similar, _MOST_LOOKALIKES)]
    return Baseline(
        code=code,
        compare=file.comparison,
        digest=digest,
        within=within,
        depth=file.depth_of(span),
        twins=copies.count(home),
        is_common=is_common,
        copies=[] if is_common else elsewhere,
        searched=searched,
        lookalikes=" ".join(dict.fromkeys(lookalikes)),
    )


def short_fingerprint(file: TokenizedFile, span: Span) -> str:
    return fingerprint(file.texts_of(span))[:_FINGERPRINT_CHARS]


def other_files(snapshot: Snapshot, file: TokenizedFile, code: str) -> list[str]:
    """The files that `code` could move to from `file`, and that seem to have it."""
    words_by_line: dict[int, list[str]] = defaultdict(list)
    for token in file.tokenize(code):
        words_by_line[token.first_line] += re.findall(r"\w+", token.text, re.ASCII)
    # Reading a file as tokens is slow, so first the words of one line must stand together in it.
    words = max(words_by_line.values(), key=len, default=[])[:_WORDS_TO_SEARCH_FOR]
    return [path for path in snapshot.files_matching(r"\W*".join(words)) if may_move(file.path, path)]


def may_move(source: str, target: str) -> bool:
    """Code that a test, an example or a changelog repeats has not moved there."""
    if source == target or language_name(source) != language_name(target):
        return False
    return _is_beside_the_product(source) or not _is_beside_the_product(target)


def _is_beside_the_product(path: str) -> bool:
    return is_test_path(path) or is_secondary(path) or is_bundle_path(path)


def baselines_from_history(
    root: Path, snapshots: SnapshotStore, record: str, quotes: Sequence[Quote]
) -> list[Baseline | None]:
    """For a record that has none: from the first commit of it, or the one before, that has the quote."""
    baselines: list[Baseline | None] = [None for _ in quotes]
    git = Git(root)
    if not (quotes and git.is_repository):
        return baselines
    # A partial clone may lack what this needs.
    with suppress(StorageError):
        for commit in _commits_around(git, record):
            for index, quote in enumerate(quotes):
                if baselines[index] is None and _has_quote(git, commit, quote):
                    snapshot = snapshots.of_tree(Repository(root).tree_of(commit), Sources())
                    baselines[index] = _baseline_of_quote(snapshot, quote)
            if all(baselines):
                break
    return baselines


def _commits_around(git: Git, record: str) -> list[str]:
    """The commits that changed the record, oldest first, each followed by its parents."""
    options = ["--follow", "--no-show-signature", "--format=%H %P"]
    log = git.try_line("log", *options, "--", f":(literal){record}")
    if not log:
        return ["HEAD"]
    commits = [row.split() for row in reversed(log.split("\n"))]
    # Where a shallow clone's history is cut, every file seems to be new.
    if git.try_line("rev-parse", "--is-shallow-repository") == "true":
        commits = [with_parents for with_parents in commits if len(with_parents) > 1]
    return [commit for with_parents in commits[:_MOST_COMMITS] for commit in with_parents]


def _has_quote(git: Git, commit: str, quote: Quote) -> bool:
    if not quote.path.isprintable():
        return False
    try:
        data = git.output("cat-file", "blob", f"{commit}:./{quote.path}")
    except StorageError:
        return False
    return bool(find_quote(mask(decode(data) or "").split("\n"), quote.quote))
