"""The hook that pre-commit runs: `rebut review` of what is staged. Its arguments are passed on to that command."""

import os
import sys
import tempfile
from pathlib import Path

from rebut.cli import main
from rebut.core.errors import RebutError
from rebut.repo.git import Git

# Plumbing, so that none of the user's settings for `git diff` changes the patch.
_STAGED_PATCH = ("diff-index", "--cached", "--patch", "--binary", "--find-renames")


def review_staged(arguments: list[str]) -> None:
    # `git commit --all` and `git commit PATH` stage into an index of their own.
    index = os.environ.get("GIT_INDEX_FILE")
    git = Git(Path.cwd(), Path(index).resolve() if index else None)
    if git.try_line("rev-parse", "--quiet", "--verify", "MERGE_HEAD"):
        print("A merge is not reviewed, since what it stages is the other branch's work.")
        return
    empty_tree = git.line("hash-object", "-t", "tree", "--stdin")
    before = git.try_line("rev-parse", "--quiet", "--verify", "HEAD") or empty_tree
    patch = git.output(*_STAGED_PATCH, before, "--")
    if not patch:
        print("Nothing is staged.")
        return
    _leave_own_environment()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "staged.patch")
        file.write_bytes(patch)
        sys.argv[1:] = ["review", "--diff", str(file), *arguments]
        main()


def _leave_own_environment() -> None:
    """pre-commit activates the environment that it made for Rebut, in which the project's tests would not run."""
    active = os.environ.get("VIRTUAL_ENV")
    if not active or Path(active).resolve() != Path(sys.prefix).resolve():
        return
    del os.environ["VIRTUAL_ENV"]
    folders = [folder for folder in os.get_exec_path() if Path(folder).parent != Path(active)]
    os.environ["PATH"] = os.pathsep.join(folders)


if __name__ == "__main__":
    try:
        review_staged(sys.argv[1:])
    except RebutError as error:
        sys.exit(f"Error: {error}")
