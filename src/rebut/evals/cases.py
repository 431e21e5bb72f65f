"""The kinds of case. Each holds its label, so no template is ever given a whole one."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from rebut.core.records import Record
from rebut.core.settings import Command, Positive
from rebut.protocols.debate.models import MAX_OPTIONS
from rebut.text.masks import is_credential_file, mask
from rebut.text.strings import distinct, fold_case, one_line, printable

MAX_FILES = 200

# `git~1` is the short name that Windows gives `.git`.
_FORBIDDEN_NAMES = ("", ".git", "git~1", ".rebut")
_MOST_NAME_BYTES = 255

Kind = Literal["choice", "change", "repair", "commit"]
Confirmation = Literal["regression", "new_code"]


def _check_files(files: dict[str, str]) -> dict[str, str]:
    """Raises unless every file can be written safely on any system. Returns them with their text made printable."""
    lowered = [path.lower() for path in files]
    for path in files:
        _check_path(path)
        if is_credential_file(path):
            raise ValueError(f"{path} is a credential file, which no model is shown")
        differs_only_in_case = lowered.count(path.lower()) > 1
        is_inside_a_file = any(str(folder) in lowered for folder in PurePosixPath(path.lower()).parents)
        if differs_only_in_case or is_inside_a_file:
            raise ValueError(f"{path} clashes with another path")
    return {path: printable(text) for path, text in files.items()}


def _check_path(path: str) -> str:
    if not _is_plain_relative_path(path):
        raise ValueError(f"{one_line(path, 80)!r} is not a relative path with forward slashes")
    return path


def _check_hash(text: str) -> str:
    """A branch or a tag could move, and git could take other text for an option."""
    if not re.fullmatch(r"[0-9a-f]{7,64}", text.strip().lower()):
        raise ValueError(f"{one_line(text, 80)!r} is not a commit's hash")
    return text.strip().lower()


def _is_plain_relative_path(path: str) -> bool:
    if "\\" in path or ":" in path or not path.isprintable():
        return False
    for name in path.lower().split("/"):
        # Windows ignores dots and spaces at the end of a name. Stripping them also leaves `.` and `..` empty.
        if name.rstrip(". ") in _FORBIDDEN_NAMES or len(name.encode()) > _MOST_NAME_BYTES:
            return False
    return True


def _clean_text(value: Any) -> Any:
    """Masks the secrets in a text, and reads a number as text. Anything else is left for validation to refuse."""
    if isinstance(value, str):
        return mask(printable(value)).strip()
    if type(value) in (int, float):
        return str(value)
    return value


def _mask_files(files: dict[str, str]) -> dict[str, str]:
    return {path: mask(text) for path, text in files.items()}


Words = Annotated[str, BeforeValidator(_clean_text), Field(min_length=1, max_length=50_000)]
Line = Annotated[Words, AfterValidator(one_line), Field(max_length=500)]
Files = Annotated[dict[str, str], Field(max_length=MAX_FILES), AfterValidator(_check_files)]
MaskedFiles = Annotated[Files, AfterValidator(_mask_files)]
CommitHash = Annotated[str, AfterValidator(_check_hash)]


class _Case(Record):
    """What every kind of case has."""

    model_config = ConfigDict(extra="forbid")

    id: Line
    labelled_by: Line | None = None


class Choice(_Case):
    """A question with options, one of which is right."""

    kind: Literal["choice"] = "choice"
    question: Words
    options: list[Line] = Field(min_length=2, max_length=MAX_OPTIONS)
    constraints: list[Words] = Field(default=[], max_length=50)
    topic: Annotated[str, AfterValidator(fold_case)] = ""
    files: MaskedFiles = Field(default={})
    answer: Line

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if distinct(self.options) != self.options:
            raise ValueError("the same option is given twice")
        if fold_case(self.answer) not in map(fold_case, self.options):
            raise ValueError(f"the answer {self.answer!r} is not one of the options")
        return self


class Change(_Case):
    """A whole project before and after a change, which has a bug or has none."""

    kind: Literal["change"] = "change"
    before: MaskedFiles = Field(default={})
    after: MaskedFiles
    has_bug: bool

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.before == self.after:
            raise ValueError("before and after are the same, so there is no change")
        return self


class Repair(_Case):
    """A project with a fault to repair, and the test that marks a repair."""

    kind: Literal["repair"] = "repair"
    task: Words
    files: Annotated[Files, Field(min_length=1)]
    check: Command = ""
    """A command that models may see."""
    held_back: Files = Field(default={})
    """Files that no model sees, which are added before `test` is run."""
    test: Annotated[Command, Field(min_length=1)]
    timeout: Positive = 120

    @model_validator(mode="after")
    def _can_be_run_as_recorded(self) -> Self:
        _check_files(self.files | self.held_back)
        if any(mask(text) != text for text in (*self.files.values(), *self.held_back.values(), self.check, self.test)):
            raise ValueError("it holds what looks like a secret, and cases are recorded. Use a short made-up value")
        return self


class KnownBug(Record):
    """A bug that a later commit fixed, and the tests that show it."""

    model_config = ConfigDict(extra="forbid")

    fix: CommitHash
    """The commit that fixed it."""
    test_files: list[Annotated[str, AfterValidator(_check_path)]] = Field(min_length=1, max_length=MAX_FILES)
    """The files that hold `tests`, as `fix` has them. Paths are from the project's root."""
    tests: list[Annotated[str, Field(min_length=1)]] = Field(default=[])
    """The tests that fail while the bug is there, as their runner names them."""
    about: Words | None = None
    """What the bug is, in words."""
    confirmed: Confirmation | None = None
    """How `rebut eval --history` traced it to the case's commit.

    `regression`: the tests pass on the base and fail on the commit. `new_code`: the commit wrote the faulty lines, and
    the tests fail there as they do just before the fix, but on the base they cannot get that far.
    """


class Commit(_Case):
    """A change in the history of the repository that is evaluated: from `base` to `commit`."""

    kind: Literal["commit"] = "commit"
    commit: CommitHash
    base: CommitHash
    bug: KnownBug | None = None
    """None for a control, which has no known bug."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.commit == self.base:
            raise ValueError("commit and base are the same, so there is no change")
        return self


Case = Annotated[Choice | Change | Repair | Commit, Field(discriminator="kind")]
