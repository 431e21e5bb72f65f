"""Makes the repository in which a past commit is worked on. It holds nothing that came after that commit."""

import json
from pathlib import Path

from rebut.checks.workspace import Workspace
from rebut.core.files import remove_tree, storing
from rebut.evals.case_dependencies import lend_dependencies
from rebut.repo.git import Git
from rebut.repo.project import SENT_RULES_FILE
from rebut.repo.tree_privacy import rules_on_disk
from rebut.repo.trees import SUBMODULE

# Only version 2 lets any commit be fetched by its hash.
_FETCHING = ("protocol.version=2", "protocol.file.allow=always", "maintenance.auto=false", "gc.auto=0")
_FETCH_FLAGS = ("--quiet", "--no-tags", "--update-shallow", "--no-recurse-submodules")


def make_repository(users: Workspace, top: Path, *, commit: str) -> None:
    """Checks `commit` out at `top`, with its ancestors, and lends it the user's installed dependencies. It blocks."""
    remove_tree(top)
    with storing(top):
        _check_out(users.top, top, commit=commit)
        # What the user hides today stays hidden in the past.
        (top / SENT_RULES_FILE).write_text(json.dumps(rules_on_disk(users.repository)), "utf-8")
        lent = lend_dependencies(users, top)
        patterns = "".join(f"/{path.relative_to(top).as_posix()}\n" for path in lent)
        (top / ".git" / "info").mkdir(exist_ok=True)
        (top / ".git" / "info" / "exclude").write_text(patterns, "utf-8")


def _check_out(source: Path, top: Path, *, commit: str) -> None:
    """Fetches, since a clone or a worktree would share later objects. No tag comes: any may have been made later."""
    top.mkdir(parents=True, exist_ok=True)
    commit = Git(source).line("rev-parse", f"{commit}^{{commit}}")
    object_format = Git(source).line("rev-parse", "--show-object-format")
    git = Git(top).with_settings(*_FETCHING).with_variables(GIT_LFS_SKIP_SMUDGE="1")
    git.output("init", "-q", "--template=", f"--object-format={object_format}")
    git.output("fetch", *_FETCH_FLAGS, str(source), commit)
    git.output("checkout", "-q", "-B", "main", commit)
    for entry in git.entries("ls-files", "--stage"):
        facts, _, path = entry.partition("\t")
        mode, pinned, _ = facts.split()
        is_checked_out = mode == SUBMODULE and (source / path / ".git").exists()
        if is_checked_out and Git(source / path).try_line("cat-file", "-e", pinned) is not None:
            _check_out(source / path, top / path, commit=pinned)
