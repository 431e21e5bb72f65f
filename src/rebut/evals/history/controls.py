"""Picks controls: changes to the source that no later commit is known to fix."""

from math import log

from rebut.evals.cases import Commit
from rebut.evals.history.commits import GitHistory, LoggedCommit
from rebut.evals.history.fix_tests import MAX_FIX_LINES, SAYS_FIX
from rebut.evals.history.tracing import LABELLED_BY, MAX_CASE_LINES

# How many commits are looked into for each control.
_MAX_TRIES = 30


def with_controls(history: GitHistory, commits: list[LoggedCommit], bugs: list[Commit]) -> list[Commit]:
    """`bugs` with a control after every other one, as near to it in size as can be. `commits` are newest first."""
    used = {case.commit for case in bugs} | {case.bug.fix for case in bugs if case.bug}
    # The newest have had no time to be fixed.
    pool = [commit for commit in commits[len(commits) // 10 :] if _could_be_a_case(commit)]
    cases = []
    for position, case in enumerate(bugs):
        cases.append(case)
        if position % 2:
            continue
        size = max(1, history.commit(case.commit).changed_lines)
        free = [commit for commit in pool if commit.hash not in used]
        for commit in sorted(free, key=lambda commit: abs(log(commit.changed_lines / size)))[:_MAX_TRIES]:
            used.add(commit.hash)
            if not _may_have_been_fixed(history, commit, later=commits[: commits.index(commit)]):
                cases.append(
                    Commit(id=commit.hash[:10], commit=commit.hash, base=commit.parent, labelled_by=LABELLED_BY)
                )
                break
    return cases


def _could_be_a_case(commit: LoggedCommit) -> bool:
    """One that is mostly documents or tests would be told from the others at a glance."""
    return bool(commit.parent) and 0 < commit.changed_lines <= min(MAX_CASE_LINES, 5 * commit.source_lines)


def _may_have_been_fixed(history: GitHistory, commit: LoggedCommit, *, later: list[LoggedCommit]) -> bool:
    """Whether anything like a fix changed its lines, even one that gave no case or was never tried."""
    paths = {file.path for file in commit.source}
    for other in later:
        is_like_a_fix = SAYS_FIX.search(other.subject) or (other.tests and other.source_lines <= MAX_FIX_LINES)
        shares_a_file = not paths.isdisjoint(file.path for file in other.source)
        if is_like_a_fix and shares_a_file and other.parent and commit.hash in history.authors_of_fixed_lines(other):
            return True
    return False
