"""The .rebutignore files that git has, which may not be the ones on disk."""

import os
import posixpath
from collections.abc import Iterable

from rebut.repo.ignore_rules import text_if_file
from rebut.repo.project import IGNORE_FILE, Privacy, RuleSet, rules_above, rules_of
from rebut.repo.trees import Repository, TreeEntry
from rebut.text.encoding import decode


def privacy_in(repository: Repository, tree: str) -> Privacy:
    """The privacy of a tree's files, some of which may have gone from the disk along with their .rebutignore."""
    return privacy_among(repository, repository.items(tree).items())


def privacy_among(repository: Repository, files: Iterable[tuple[str, TreeEntry]]) -> Privacy:
    """Like `privacy_in`, for the files of several commits. A path may come with several entries."""
    ignore_files = {(path, entry.blob) for path, entry in files if is_ignore_file(path)}
    data = dict(repository.git.contents([blob for _, blob in ignore_files]))
    stored = [(posixpath.dirname(path), decode(data.get(blob, b"")) or "") for path, blob in ignore_files]
    return Privacy(repository.root, stored=stored, more=map(repository.ignore_files_in, repository.rules_from))


def rules_on_disk(repository: Repository) -> list[RuleSet]:
    """Every rule that holds here. A commit lacks those that git ignores, and those above the repository."""
    paths = repository.git.entries("ls-files", "--cached", "--others", "--ignored", f"--exclude={IGNORE_FILE}")
    texts = {posixpath.dirname(path): text_if_file(repository.top / path) for path in paths if is_ignore_file(path)}
    own = [RuleSet("", texts)] if texts else []
    return own + rules_above(repository.top)


def edits_rules_over_own_files(repository: Repository, base: str) -> bool:
    """Whether the work since the commit `base` edits a .rebutignore, and also a hidden file that it governs."""
    changed = repository.git.entries("diff", "--name-only", "--no-renames", base)
    changed += repository.git.entries("ls-files", "--others", "--exclude-standard")
    edited = [path for path in changed if is_ignore_file(path) and os.path.lexists(repository.top / path)]
    folders = tuple(path.removesuffix(IGNORE_FILE) for path in edited)
    governed = [path for path in changed if path.startswith(folders) and path.startswith(repository.prefix)]
    privacy = Privacy(repository.top)
    return any(privacy.withholds(path) == IGNORE_FILE for path in governed)


def hides_more(repository: Repository, commit: str, *, than: list[str]) -> bool:
    """Whether the rules in `commit` hide a file of its project that those in none of the commits `than` hide."""
    own = repository.ignore_files_in(commit)
    others = [repository.ignore_files_in(other) for other in than]
    if own in others:
        return False
    own_rules = rules_of(own.texts)
    other_rules = [rules_of(other.texts) for other in others]
    paths = (repository.prefix + path for path in repository.items(repository.tree_of(commit)))
    hidden = filter(own_rules.ignores, paths)
    return any(not any(rules.ignores(path) for rules in other_rules) for path in hidden)


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == IGNORE_FILE
