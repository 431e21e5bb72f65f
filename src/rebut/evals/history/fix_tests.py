"""Picks the tests of a commit that may show a bug, and leaves out those of a new feature. Nothing is run."""

import re
from dataclasses import dataclass

from rebut.checks.runners.registry import all_runners
from rebut.checks.weakening import is_about_tests
from rebut.evals.history.commits import GitHistory, LoggedCommit
from rebut.evals.history.models import Dropped, Reason
from rebut.evals.history.pruning import keep_only
from rebut.repo.symbols.model import Definition
from rebut.repo.symbols.source import SourceFile, parse

MAX_FIX_LINES = 200
_MAX_FILES = 3
SAYS_FIX = re.compile(r"\b(?:fix\w*|bugs?|regression|crash\w*|revert)\b", re.I)
_SAYS_FEATURE = re.compile(r"(?:\W*\w+\W*:\s*)?\W*(?:feat|feature|add|adds|added|implement|introduce|support)\b", re.I)
_SAYS_CHORE = re.compile(r"(?:chore|refactor|perf|style|docs|build|ci)(?:\(.*\))?!?:", re.I)
_WORD = re.compile(r"\w+")
_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n])*)\1""")
_FLAG_OR_PHRASE = re.compile(r"(?<![\w-])(?=(--\w[\w-]+|\w+ \w+ \w+))")


@dataclass(frozen=True, kw_only=True)
class FixTests:
    """One file of tests from a commit that may be a fix."""

    path: str
    text: str
    """What is run: the file as the fix has it, or the part of it that matters."""
    of_features: frozenset[str]
    """The titles of its tests that do not count."""


def tests_of_fix(history: GitHistory, fix: LoggedCommit) -> list[FixTests]:
    """The files that are worth running. Raises `Dropped` if there are none."""
    if fix.source_lines > MAX_FIX_LINES:
        raise Dropped(Reason.LARGE_FIX)
    if _SAYS_FEATURE.match(fix.subject) and not SAYS_FIX.search(fix.subject):
        raise Dropped(Reason.FEATURE)
    if _SAYS_CHORE.match(fix.subject) and not SAYS_FIX.search(fix.subject):
        raise Dropped(Reason.CHORE)
    found = []
    reason = Reason.NO_TEST
    longest_first = sorted(fix.tests, key=lambda file: -file.added)
    for path in filter(_is_test_file, (file.path for file in longest_first)):
        file = parse(path, text := history.text(fix.hash, path))
        added = {number for hunk in history.hunks(fix, path) for number in hunk.new}
        changed = _changed_tests(file, added)
        features = _tests_of_features(history, fix, file, changed)
        others = {test.name for test in changed} - features
        if features and not others:
            reason = Reason.FEATURE
        elif not path.endswith(".py"):
            found.append(FixTests(path=path, text=text, of_features=frozenset(name.strip("'\"`") for name in features)))
        elif others:
            found.append(FixTests(path=path, text=keep_only(text, others), of_features=frozenset()))
    if not found:
        raise Dropped(reason)
    return found[:_MAX_FILES]


def _is_test_file(path: str) -> bool:
    """Whether some runner would collect tests from it."""
    return any(re.search(runner.test_file_pattern, path) for runner in all_runners())


def _changed_tests(file: SourceFile, added: set[int]) -> list[Definition]:
    """The tests that have an added line, or that name a table of examples which has one."""
    touched = [found for found in file.definitions if not added.isdisjoint(found.lines)]
    tables = {found.name for found in touched if found.kind == "variable" and not found.owner}
    tests = [found for found in file.definitions if _is_test(file, found)]
    return [test for test in tests if test in touched or not tables.isdisjoint(_WORD.findall(_code_of(file, test)))]


def _is_test(file: SourceFile, found: Definition) -> bool:
    if found.kind == "block":
        is_a_group = any(o.kind == "block" and o != found and o.name_line in found.lines for o in file.definitions)
        return not is_a_group
    head = "\n".join(file.lines[found.first_line - 1 : found.name_line])
    return found.is_function and (found.name.lower().startswith("test") or bool(re.search(r"@Test|test\]", head)))


def _code_of(file: SourceFile, found: Definition) -> str:
    return "\n".join(file.lines[found.first_line - 1 : found.last_line])


def _tests_of_features(history: GitHistory, fix: LoggedCommit, file: SourceFile, tests: list[Definition]) -> set[str]:
    """The tests that use a name, a flag or a message which the project did not have until the commit added it.

    No earlier code could have passed them, however right it was.
    """
    source_paths = [source.path for source in fix.source]
    code = "\n".join(history.lines(fix, source_paths, "+"))
    sources = [parse(path, history.text(fix.hash, path)) for path in source_paths]
    names = {found.name for source in sources for found in source.definitions}.intersection(_WORD.findall(code))
    # Messages may be in templates too.
    other_paths = [
        other.path for other in fix.files if other.path not in source_paths and not is_about_tests(other.path)
    ]
    wording = _wording([*_strings_in(code), *history.lines(fix, other_paths, "+")])
    features = set()
    for test in tests:
        test_code = _code_of(file, test)
        expected = "\n".join(_strings_in(test_code))
        used = names.intersection(_WORD.findall(_STRING.sub("", test_code)))
        used |= {text for text in wording if text in expected}
        if not all(history.has_text(fix.parent, text) for text in used):
            features.add(test.name)
    return features


def _strings_in(code: str) -> list[str]:
    return [text for _, text in _STRING.findall(code)]


def _wording(texts: list[str]) -> set[str]:
    """Their flags and each run of three words, and the whole of each text that has any."""
    parts = {text.strip(): _FLAG_OR_PHRASE.findall(text) for text in texts}
    return {part for whole, found in parts.items() if found for part in (whole, *found)}
