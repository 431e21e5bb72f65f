"""What a reader of a change is shown: its diff, in parts that fit, and the code that bears on each part."""

from rebut.context.changed_code import read_changes
from rebut.context.excerpts import choose_excerpts
from rebut.context.file_kinds import is_prose
from rebut.context.generated import GeneratedFiles
from rebut.context.grouping import group_into_parts
from rebut.context.neighbourhood import near_change
from rebut.context.related.search import find_leads
from rebut.context.retrieval import RetrievedContext, document_folders, given_passages
from rebut.context.widening import widen
from rebut.core.settings import Paths
from rebut.repo.diffs import FileChange
from rebut.repo.project import is_under
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.snapshots.sources import Sources
from rebut.repo.symbols.index import SymbolIndex, is_test_path
from rebut.text.strings import estimate_tokens

_WHOLE_FUNCTION_TOKENS = 1500
# A long test is a list of cases, and those that did not change say little about one that did.
_WHOLE_TEST_TOKENS = 250
# What a small change's diff and context come to together. A larger one's context is in proportion to its diff.
_SMALL_CHANGE_TOKENS = 3400
_LEAST_CONTEXT_TOKENS = 1000


def divide_change(
    snapshot: Snapshot, base: Snapshot | None, files: list[FileChange], room: int, *, trusted: Snapshot | None = None
) -> list[list[FileChange]]:
    """The change in parts of at most `room` tokens, ready to show. `base` is None if the files are not a git diff.

    `trusted` is the branch that the change is for, as it is now. It says which files are generated.
    """
    index = SymbolIndex(snapshot)
    generated = GeneratedFiles(snapshot, base, marks_from=trusted or base)
    summaries = [generated.summary_of(file, room) for file in files]
    index.load(file.path for file, summary in zip(files, summaries, strict=True) if file.lines and not summary)
    is_only_prose = all(is_prose(file.path) for file in files)
    shown = []
    for file, summary in zip(files, summaries, strict=True):
        if summary or is_only_prose or file.status not in ("changed", "renamed") or not file.lines:
            shown.append(summary or file)
        else:
            most = _WHOLE_TEST_TOKENS if is_test_path(file.path) else _WHOLE_FUNCTION_TOKENS
            shown.append(widen(file, index.file(file.path), min(most, room // 4)))
    return group_into_parts(index, shown, room)


def context_for_change(
    snapshot: Snapshot,
    base: Snapshot | None,
    part: list[FileChange],
    sources: Sources,
    paths: Paths,
    *,
    trusted: Snapshot | None = None,
) -> RetrievedContext:
    """The code that a careful engineer would open first, beside one part of a change.

    `trusted` is the branch that the change is for, as it is now. It gives the instructions for agents.
    """
    searched = near_change(snapshot, part)
    index = SymbolIndex(searched)
    files = [file for file in part if file.lines and not is_prose(file.path)]
    codes = read_changes(files, index, base)
    given = given_passages(snapshot, sources, trusted=trusted)
    unwanted = [*(passage.path for passage in given), *sources.unsearched, *document_folders(paths)]
    leads = [lead for lead in find_leads(index, codes) if not is_under(lead.path, unwanted)]

    in_diff = {(file.path, line.number) for file in part for line in file.lines if line.mark != "-"}
    diff_tokens = sum(estimate_tokens(file.shown()) for file in part)
    tokens = max(_SMALL_CHANGE_TOKENS - diff_tokens, _LEAST_CONTEXT_TOKENS, diff_tokens // 4)
    excerpts = choose_excerpts(index, leads, in_diff, tokens)
    left_out = excerpts.left_out
    if searched is not snapshot:
        left_out = [f"any uses outside the {len(searched.files):,} files nearest to the change", *left_out]
    return RetrievedContext(
        given=given,
        found=excerpts.found,
        extra=excerpts.extra,
        left_out=left_out,
        file_count=len(snapshot.files),
    )
