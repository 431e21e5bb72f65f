"""What a change's author says of it, and whose word each of a refuter's quotes is.

Only refuters are shown the author's word. Reviewers who read it first tend to find what it says.
"""

import re
from typing import Literal

from rebut.checks.weakening import is_about_tests
from rebut.checks.workspace import Workspace
from rebut.context.file_kinds import is_prose, name_of
from rebut.core.records import Record
from rebut.core.results import Evidence
from rebut.protocols.review.models import Change, Finding
from rebut.repo.diffs import FileChange, compare_deltas
from rebut.repo.history.history import History, commit_under
from rebut.repo.history.objects import read_objects
from rebut.repo.quotes import find_quote, is_trivial
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.symbols.index import is_test_path
from rebut.repo.symbols.source import parse
from rebut.text.strings import estimate_tokens

COMMIT = "commit"
"""What a refuter gives as the path of a quote from a commit message."""
PULL_REQUEST = "pull request"
"""And that of a quote from a pull request's title or text."""
_MOST_COMMITS = 100
_MOST_DOCUMENTS = 50
_STATEMENT_CHARS = 4000
_SHOWN_TOKENS = 700
_CHANGELOG = re.compile(r"(?:^|/)\.?(?:change(?:s|log|set)|news|history|release|upgrad|migrat|whats-?new)", re.I)
_RECORDED_OUTPUT = re.compile(r"\.(?:snap|golden|ambr)$|(?:^|/)(?:__snapshots__|snapshots)/")
_SPECIFICATION = re.compile(r"(?:^|/)specs?/.*\.(?:md|rst|adoc)$")
_WORD = re.compile(r"[^\W_]{4,}")

QuoteSource = Literal[
    "message",  # A commit message, or a pull request's title or text.
    "new_prose",  # A document's lines, or a comment, that the change wrote.
    "edited_test",
    "test",  # One that the change left alone.
    "project",
]


class Statement(Record):
    """Something that the author wrote about the change."""

    path: str
    """The document that it was added to, or else what it is, such as `commit`."""
    text: str
    is_in_a_file: bool = False


class SourcedQuote(Record):
    """A refuter's quote after comparison with the project, and whose word it is."""

    evidence: Evidence
    source: QuoteSource = "project"


def read_statements(workspace: Workspace, change: Change, description: str = "") -> list[Statement]:
    """The pull request's `description`, the commit messages, and what is added to documents, even outside `only`."""
    documents = [file for file in change.files if _is_document(file.path)]
    if change.before:
        repository = workspace.repository
        deltas = [delta for delta in repository.deltas(change.before, change.after) if _is_document(delta.path)]
        deltas.sort(key=lambda delta: not _CHANGELOG.search(delta.path))
        documents = compare_deltas(repository, deltas[:_MOST_DOCUMENTS], before=change.before)
    statements = _messages(workspace, change, description)
    for file in documents:
        statements += [Statement(path=file.path, text=text, is_in_a_file=True) for text in _added_passages(file)]
    return statements


def _is_document(path: str) -> bool:
    is_bare_changelog = "." not in name_of(path) and name_of(path).isupper() and bool(_CHANGELOG.search(path))
    return (is_prose(path) or is_bare_changelog) and not _is_test_file(path)


def _added_passages(file: FileChange) -> list[str]:
    """Each paragraph or list item that is new."""
    text = "\n".join(line.text if line.mark == "+" else "" for line in file.lines if line.mark != "-")
    return _passages(text)


def _passages(text: str) -> list[str]:
    passages = re.split(r"\n\s*\n|\n(?=[-*] )", text)
    return [passage.strip()[:_STATEMENT_CHARS] for passage in passages if passage.strip()]


def _messages(workspace: Workspace, change: Change, description: str) -> list[Statement]:
    """What the author wrote outside the files."""
    if not (change.base_commit and change.commit):
        return []
    repository = workspace.repository
    tip = commit_under(repository, change.commit)
    if not tip or tip == change.base_commit:
        return []
    walk = ["rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", tip, f"^{change.base_commit}"]
    ids = (repository.git.try_line(*walk) or "").split()
    readable = workspace.snapshot_of(change.after).files
    try:
        with read_objects(repository.git) as git:
            history = History(
                repository, git, tip=tip, present=change.after, latest=change.after, readable=readable, scope=[]
            )
            messages = [commit.message for commit in history.commits(ids) if commit.message]
            paragraphs = _passages(history.clean(description))
    except TimeoutError:
        return []
    statements = [Statement(path=PULL_REQUEST, text=text) for text in paragraphs]
    return statements + [Statement(path=COMMIT, text=text[:_STATEMENT_CHARS]) for text in messages]


def statements_to_show(statements: list[Statement], finding: Finding) -> dict[str, str]:
    """As much as there is room for, by path. Those that share most words with the finding are taken first."""
    words = set(_WORD.findall(f"{finding.path} {finding.quote} {finding.problem}".lower()))

    def rank(statement: Statement) -> tuple[int, bool]:
        shared = words.intersection(_WORD.findall(statement.text.lower()))
        return -len(shared), statement.is_in_a_file and not _CHANGELOG.search(statement.path)

    room = _SHOWN_TOKENS
    chosen: dict[Statement, str] = {}
    for statement in sorted(statements, key=rank):
        # The best is cut to fit, since a message's first lines say most.
        text = statement.text if chosen else statement.text[: 2 * _SHOWN_TOKENS]
        size = estimate_tokens(text + statement.path)
        if size <= room:
            chosen[statement] = text
            room -= size
    shown: dict[str, list[str]] = {}
    for statement in dict.fromkeys(statements):
        if statement in chosen:
            shown.setdefault(statement.path, []).append(chosen[statement])
    return {path: "\n\n".join(texts) for path, texts in shown.items()}


def find_sources(
    workspace: Workspace, change: Change, statements: list[Statement], quotes: list[Evidence]
) -> list[SourcedQuote]:
    """Says whose word each quote is. One that no file has is looked for in what the author wrote outside the files."""
    edited = {file.path: file for file in change.files if file.status != "whole"}
    if change.before:
        paths = {quote.path for quote in quotes}
        deltas = [delta for delta in workspace.repository.deltas(change.before, change.after) if delta.path in paths]
        edited = {file.path: file for file in compare_deltas(workspace.repository, deltas, before=change.before)}
    project = workspace.snapshot_of(change.after) if change.after else None
    sourced = []
    for quote in quotes:
        if quote.status != "not_found":
            sourced.append(SourcedQuote(evidence=quote, source=_source_of(quote, edited.get(quote.path), project)))
        elif statement := _statement_with(quote.quote, statements):
            found = Evidence(path=statement.path, quote=quote.quote, status="verified")
            sourced.append(SourcedQuote(evidence=found, source="message"))
        else:
            sourced.append(SourcedQuote(evidence=quote))
    return sourced


def _statement_with(quote: str, statements: list[Statement]) -> Statement | None:
    if is_trivial(quote):
        return None
    messages = [statement for statement in statements if not statement.is_in_a_file]
    return next((message for message in messages if find_quote(message.text.split("\n"), quote)), None)


def _source_of(quote: Evidence, edit: FileChange | None, project: Snapshot | None) -> QuoteSource:
    text = project.text(quote.path) if project else ""
    quoted = set(range(quote.start_line, quote.end_line + 1))
    added = quoted.intersection(line.number for line in edit.lines if line.mark == "+") if edit else set()
    if _is_test_file(quote.path) or _is_among_inline_tests(quote, text):
        # Even its untouched lines may depend on a fixture that the change edited.
        return "edited_test" if edit else "test"
    if added and _is_document(quote.path):
        return "new_prose"
    if added and text and not any(parse(quote.path, text).has_code(number) for number in quoted):
        return "new_prose"
    return "project"


def _is_test_file(path: str) -> bool:
    if _SPECIFICATION.search(path):
        return False
    return is_about_tests(path) or is_test_path(path) or bool(_RECORDED_OUTPUT.search(path))


def _is_among_inline_tests(quote: Evidence, text: str) -> bool:
    """Rust keeps unit tests at the end of the file that they test, and Python's doctests are in its docstrings."""
    if quote.path.endswith(".rs"):
        above = "\n".join(text.split("\n")[: quote.end_line])
        return bool(re.search(r"#\[test\]|#\[cfg\(test\)\]\s*mod \w+\s*\{", above))
    return quote.path.endswith(".py") and ">>> " in quote.quote
