"""What the grader is shown of a case's known bug: the real fix, its message, its tests and how they fail."""

import asyncio
from functools import partial
from pathlib import Path

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.failure_summary import summarise_failure
from rebut.checks.single_test import SingleTest, TestRun, run_single_test
from rebut.core.records import Record
from rebut.engine.run import Run
from rebut.evals.cases import KnownBug
from rebut.evals.lone_agent import files_that_fit
from rebut.protocols.review.models import Change
from rebut.repo.diffs import FileChange, compare_trees, split_into_parts
from rebut.repo.trees import Repository
from rebut.text.encoding import decode
from rebut.text.masks import mask
from rebut.text.strings import one_line, printable

_MESSAGE_CHARS = 4000
_MOST_TEST_FILES_RUN = 3


class ShownBug(Record):
    """A known bug, masked, as the grader reads it."""

    about: str
    message: str
    files: list[FileChange]
    tests: list[str]
    failure: str = ""

    @property
    def title(self) -> str:
        return one_line(self.about or self.message.partition("\n")[0], 500)


async def describe_bug(
    real: Run, marking: Run, bug: KnownBug | None, change: Change, policy: ExecutionPolicy, *, runs_tests: bool
) -> ShownBug | None:
    """`real` reads the user's repository, which alone has the fix. `marking` reads the case's."""
    if bug is None:
        return None
    room = await real.step("fix/room", None, int, lambda: real.traits("grader").window // 6)
    shown = await real.project.in_folder("fix", None, ShownBug, partial(_read_fix, bug, room))
    if not runs_tests:
        return shown
    texts = await real.project.in_folder("fix/tests", None, dict[str, str], partial(_read_tests, bug))
    run_them = partial(_failure_of, marking, bug, texts, change=change, policy=policy)
    failure = await marking.project.with_commands("failure", None, str, run_them, doing="Running a fix's tests")
    return shown.model_copy(update={"failure": failure})


def _read_fix(bug: KnownBug, room: int, root: Path) -> ShownBug:
    repository = Repository(root)
    files = compare_trees(repository, repository.tree_of(repository.find(f"{bug.fix}^")), repository.tree_of(bug.fix))
    message = decode(repository.git.output("log", "-1", "--format=%B", bug.fix)) or ""
    # A test file that is too long to show whole still shows its start.
    files = [split_into_parts([file], room // 2)[0][0] for file in files]
    return ShownBug(
        about=bug.about or "",
        message=mask(printable(message)).strip()[:_MESSAGE_CHARS],
        files=files_that_fit(files, room),
        tests=bug.tests,
    )


def _read_tests(bug: KnownBug, root: Path) -> dict[str, str]:
    """The masked text of the test files, as the fix has them."""
    repository = Repository(root)
    items = repository.items(repository.tree_of(bug.fix))
    return {path: mask(decode(repository.read(items[path])) or "") for path in bug.test_files if path in items}


async def _failure_of(
    run: Run, bug: KnownBug, texts: dict[str, str], commands: CommandRunner, *, change: Change, policy: ExecutionPolicy
) -> str:
    """How the fix's tests fail on the change. Empty if they cannot be run there."""
    repository = commands.workspace.repository
    settings = run.settings.review

    def with_all_but(left_out: str) -> str:
        entries = {path: repository.store(text.encode()) for path, text in texts.items()}
        return repository.changed(change.after, {**entries, left_out: None})

    project = await asyncio.to_thread(commands.workspace.snapshot_of, change.after)
    failures = []
    for path in list(texts)[:_MOST_TEST_FILES_RUN]:
        tree = await asyncio.to_thread(with_all_but, path)
        test = SingleTest(path=path, code=texts[path])
        done = await run_single_test(
            commands, policy, tree, test, seconds=settings.test_timeout, test_command=settings.test_command
        )
        if done.outcome == "failed":
            failures.append(summarise_failure(_only(bug.tests, done), project.files, path))
    return "\n".join(failures)


def _only(names: list[str], done: TestRun) -> TestRun:
    """The file's other tests may fail too, since the code that they test was written later."""
    named = [test for test in done.tests if any(test.name in name or name in test.name for name in names)]
    return done.model_copy(update={"tests": named or done.tests})
