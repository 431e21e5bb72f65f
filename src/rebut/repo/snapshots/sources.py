"""The files and folders that a user points a run at, checked before it starts."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.repo.git import Git
from rebut.repo.project import IGNORE_FILE, Privacy
from rebut.repo.snapshots.capture import MAX_FILE_BYTES
from rebut.repo.snapshots.loose_files import loose_files
from rebut.text.encoding import decode, read_text
from rebut.text.masks import is_credential_file, mask
from rebut.text.strings import one_line

MAX_CONTEXT_FILES = 200
MAX_CONTEXT_CHARS = 4_000_000
HANDED_OVER = "(handed over)"


class Sources(Record):
    """What the user pointed a run at: with --context and --scope, and for a review with --base or --pr."""

    context: dict[str, str] = Field(default={})
    """Masked text by the name that seats cite it under. It is kept so that a resumed run sees the same."""
    scope: list[str] = Field(default=[])
    withheld: list[str] = Field(default=[])
    unsearched: list[str] = Field(default=[])
    """Files that the run shows in its own way, such as the plan under review."""
    left_out: list[str] = Field(default=[])
    """Files that agents are not to see, such as the record of the decision that they are to make again."""
    commit: str = ""
    """A commit to read in place of the working tree, such as a pull request's head."""
    base: str = ""
    """The commit that a change is for. Instructions for agents, and marks on generated files, are read from it."""

    @property
    def rules_from(self) -> tuple[str, ...]:
        """The commits whose .rebutignore files hold too, whatever is checked out."""
        return tuple(filter(None, [self.base, self.commit]))


def gather_sources(root: Path, context: Sequence[str | Path], scope: Sequence[str | Path]) -> Sources:
    """Reads and masks the files of --context, and checks the folders of --scope."""
    privacy = Privacy(root)
    texts: dict[str, str] = {}
    withheld = []
    for given in dict.fromkeys(locate(root, path, "--context") for path in context):
        files = [given / name for name in loose_files(given, [])] if given.is_dir() else [given]
        if len(texts) + len(files) > MAX_CONTEXT_FILES:
            raise InputError(f"--context names more than {MAX_CONTEXT_FILES} files.", "Use --scope for a large folder.")
        privacy_outside = Privacy(given.parent)
        for file in files:
            name = _cited_as(file, given=given, root=root, taken=texts)
            reason = privacy.withholds(name)
            if not reason and not file.is_relative_to(root):
                reason = privacy_outside.withholds(file.relative_to(given.parent).as_posix())
            if not reason and is_credential_file(file.as_posix()):
                reason = "credentials"
            if file == given and reason:
                raise InputError(f"{file} is never sent to a model ({reason}).", "Leave it out of --context.")
            if file != given and not reason:
                reason = _why_not_text(file)
            if reason:
                withheld.append("a hidden file" if reason == IGNORE_FILE else f"{name} ({reason})")
            else:
                texts[name] = mask(read_text(file))
            if sum(map(len, texts.values())) > MAX_CONTEXT_CHARS:
                raise InputError(f"--context is over the limit of {MAX_CONTEXT_CHARS:,} characters in all.")
    folders = [_scope_folder(root, path) for path in scope]
    if not Git(root).is_repository:
        loose_files(root, folders)  # Refuses a folder that is too large now, not after the run has started.
    return Sources(context=texts, scope=folders, withheld=withheld)


def locate(root: Path, given: str | Path, flag: str) -> Path:
    """The existing path that the user gave with `flag`.

    A relative one is tried from the working folder if that is in the project, and from the root.
    """
    bases = [Path.cwd(), root] if Path.cwd().is_relative_to(root) else [root]
    for base in bases:
        try:
            path = base / Path(given).expanduser()
            if path.exists():
                return path.resolve()
        except (OSError, ValueError, RuntimeError):
            break
    raise InputError(f"{flag} {one_line(str(given), 200)} does not exist.", "Check the path.")


def _scope_folder(root: Path, given: str | Path) -> str:
    path = locate(root, given, "--scope")
    if not path.is_relative_to(root):
        raise InputError(f"--scope {given} is outside the project, {root}.", "Pass outside files with --context.")
    return path.relative_to(root).as_posix()


def _cited_as(file: Path, *, given: Path, root: Path, taken: dict[str, str]) -> str:
    """The name that seats cite a --context file under."""
    if file.is_relative_to(root):
        return one_line(file.relative_to(root).as_posix())
    # Records are committed, so they must not hold a path of this machine.
    name = f"(context)/{one_line(file.relative_to(given.parent).as_posix())}"
    return name.replace("(context)", f"(context {len(taken) + 1})") if name in taken else name


def _why_not_text(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file():
        return "not a plain file"
    if file.stat().st_size > MAX_FILE_BYTES:
        return "over 1 MB"
    return "binary" if decode(file.read_bytes()) is None else None
