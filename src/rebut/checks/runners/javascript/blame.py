"""Decides whether an error in a proof is a failure of the code under test, a timeout, or the test's own fault."""

import re
from typing import NamedTuple

from rebut.checks.runners.base import PlacedTest
from rebut.checks.runners.javascript.report_files import Entry
from rebut.checks.runners.reports import Outcome
from rebut.repo.symbols.languages import language_of, load
from rebut.text.strings import one_line

TEST_FILE = r"(?:[._-](?:test|spec)|(?:^|/)test(?:-[^/]*)?|(?:^|/)(?:tests?|spec|__tests__)/.*)\.[cm]?[jt]sx?$"
_TEST_CODE = re.compile(rf"{TEST_FILE}|(?:^|/)(?:(?:jest|vitest)[.-]setup|setupTests)\.\w+$")
_PLACE = r"<root>/(?P<file>[^\n:'?]+?\.\w+)(?:\?[^:\s]*)?(?::(?P<line>\d+)|:? |$)"
_FRAME = re.compile(rf"^\s+at .*?{_PLACE}", re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?P<type>\w*Error)\b.*", re.MULTILINE)
_TIMEOUT = re.compile(
    r"(?:Error: )?(?:[Tt]est timed out (?:in|after) |Timeout of |thrown: \"Exceeded timeout of )(?P<limit>\d+)"
    r"|(?:Error: )?(?:Promise resolution is still pending|test did not finish before its parent)"
    r"|Error: Promise returned by test never resolved"
)
# AVA fails a test for these, whatever the code does.
_MISUSED_RUNNER = re.compile(
    r"\w*Error: (?:Test finished without running any assertions|Test was expected to fail|Improper usage of)"
)
_MISSING_MODULE = re.compile(
    r"(?:Cannot find (?:module|package)|Failed to load url|Failed to resolve (?:import|entry for package))"
    r" ['\"]?(?P<module>[^'\"\s]+)"
)
_IMPORTER = re.compile(r"(?: from ['\"]?|Require stack:\n- |\) in )(?:<root>/)?(?P<file>[^\n'\"]+?\.[cm]?[jt]sx?)\b")
# Node, Babel, esbuild and TypeScript each name the file that does not parse in their own way.
_UNPARSED_FILE = re.compile(
    rf"(?:\A|^SyntaxError: |^Error: Transform failed.*\n|Details:\s+){_PLACE}"
    r"|^(?:TSError: )?(?P<typed>\S+):\d+:\d+ - error TS\d",
    re.MULTILINE,
)
_WRONG_MODULE_KIND = re.compile(
    r"Cannot use (?:import statement|'import\.meta') outside|Unexpected token 'export'|in ES module scope"
    r"|ERR_REQUIRE_ESM|ERR_UNKNOWN_FILE_EXTENSION|ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX"
)
_UNKNOWN_NAME = re.compile(r"(?P<name>[\w$]+)\)?(?:\(\.\.\.\))? is not (?:defined|a function|a constructor)")
_MESSAGE_CHARS = 280
_MISTAKES = ("ReferenceError", "TypeError", "SyntaxError")
_HOOK = re.compile(rb"(?:before|after)(?:Each|All)")


class Place(NamedTuple):
    """A line of one of the project's files. Line 0 is an unknown one."""

    file: str
    line: int = 0


def headline(error: str) -> str:
    """The line of an error that says what happened."""
    named = _ERROR_LINE.search(error)
    line = named[0] if named else error.strip().partition("\n")[0]
    return line.replace("<root>/", "")


def _with_values(error: str) -> str:
    """The headline, and what follows it before the stack: an assertion gives its two values there."""
    named = _ERROR_LINE.search(error)
    message = error[named.start() :] if named else error
    return one_line(re.split(r"\n\s+at ", message)[0].replace("<root>/", ""), _MESSAGE_CHARS)


def is_timeout(error: str) -> bool:
    return bool(_TIMEOUT.match(error))


def judge_error(test: PlacedTest, entry: Entry, error: str, *, is_script: bool) -> tuple[Outcome, str]:
    """`is_script`: the file may assert at its top level, with no `test()`."""
    said = headline(error)
    if entry.kind == "hook" or _is_in_hook(test, error):
        return "broken", f"a hook failed: {said}"
    if timeout := _TIMEOUT.match(error):
        if timeout["limit"] and _states_bound(test.code, timeout["limit"]):
            return "failed", said
        return "timed_out", said
    if _WRONG_MODULE_KIND.search(error) or _MISUSED_RUNNER.match(error):
        return "broken", said
    missing = _MISSING_MODULE.search(said)
    if missing and not missing["module"].startswith(".") and "<root>/" + missing["module"] not in error:
        # A package that is not installed says nothing about the code.
        return "broken", said

    origin = _origin(error)
    if origin and not _is_test_code(test, origin.file):
        return "failed", f"{said} (in {origin.file})"
    if entry.kind == "test" and said.startswith("TypeError") and _is_in_a_callback(test, error):
        return "failed", said
    if missing or _is_mistake(test, error, origin):
        return "broken", f"the test's own code is at fault: {said}"
    if entry.kind == "test":
        return "failed", _with_values(error)
    is_in_new_lines = origin is not None and origin.line > len(test.existing.rstrip().splitlines())
    if is_script and (is_in_new_lines or not (origin or test.existing or _is_load_error(error))):
        return "failed", _with_values(error)
    return "broken", f"it failed outside any test of its own: {said}"


def _states_bound(code: str, limit: str) -> bool:
    """Whether the limit is one that the test gives: as `{ timeout: 500 }`, `.timeout(500)` or its last argument."""
    number = "_?".join(limit)
    return bool(re.search(rf"(?:\btimeout\W{{1,4}}|jest\.setTimeout\(|[}})]\s*,\s*){number}\b(?!_)", code))


def _frames(error: str) -> list[Place]:
    places = (Place(frame["file"], int(frame["line"] or 0)) for frame in _FRAME.finditer(error))
    return [place for place in places if "node_modules/" not in place.file]


def _origin(error: str) -> Place | None:
    """The last of the project's own code that ran or was read before the error."""
    if _MISSING_MODULE.search(headline(error)) and (importer := _IMPORTER.search(error)):
        return Place(importer["file"])
    if unparsed := _UNPARSED_FILE.search(error):
        file = unparsed["file"] or unparsed["typed"]
        return None if "node_modules/" in file else Place(file)
    return next(iter(_frames(error)), None)


def _is_test_code(test: PlacedTest, file: str) -> bool:
    # Some tools give a path from their own root folder, which may be below the project's.
    return f"/{test.path}".endswith(f"/{file}") or bool(_TEST_CODE.search(file))


def _is_in_a_callback(test: PlacedTest, error: str) -> bool:
    """Whether the project called a function of the test's, which could not use what it was given."""
    frames = _frames(error)
    return len(frames) > 1 and not _is_test_code(test, frames[1].file)


def _is_load_error(error: str) -> bool:
    return bool(re.search(r"node:internal/modules|node_modules/", error))


def _is_mistake(test: PlacedTest, error: str, origin: Place | None) -> bool:
    """Whether the test misuses the language or a name. `assert.throws` and the like quote such an error."""
    named = _ERROR_LINE.search(error)
    if origin and (_UNPARSED_FILE.search(error) or (named and named["type"] in _MISTAKES)):
        return True
    message, _, _ = error.partition("\n    at ")
    unknown = _UNKNOWN_NAME.search(message)
    return bool(unknown and unknown["name"] in re.findall(r"[\w$]+", test.code) and unknown[0] not in test.code)


def _is_in_hook(test: PlacedTest, error: str) -> bool:
    """Jest reports a hook's error as its test's, so the stack has to show it."""
    if "_callCircusHook" in error or re.search(r"timeout of .* for a hook", error):
        return True
    lines = [frame.line for frame in _frames(error) if frame.file in (test.path, test.path_in_folder)]
    language = language_of(test.path)
    if not lines or language is None:
        return False
    from tree_sitter import Parser

    grammar, _ = load(language)
    waiting = [Parser(grammar).parse(whole_file(test).encode(errors="replace")).root_node]
    while waiting:
        node = waiting.pop()
        function = node.child_by_field_name("function") if node.type == "call_expression" else None
        if function and _HOOK.fullmatch(function.text or b""):
            return True
        waiting += [inner for inner in node.children if inner.start_point[0] < lines[-1] <= inner.end_point[0] + 1]
    return False


def whole_file(test: PlacedTest) -> str:
    """The test's file. An added test loses the imports that the file already has, which may not be declared twice."""
    if not test.existing:
        return test.code
    known = {line.strip() for line in test.existing.splitlines()}
    is_import = re.compile(r"import .*['\"];?$|(?:const|let|var) .*= require\(.*\)[\w.]*;?$").match
    added = [line for line in test.code.splitlines() if not (line.rstrip() in known and is_import(line.rstrip()))]
    return "\n".join([test.existing.rstrip(), "", *added, ""])
