"""Puts a test that a model wrote into the project for good, and tells whether it is still there."""

import posixpath
import re
from dataclasses import replace
from itertools import count

from rebut.checks.guides import runners_for
from rebut.checks.runners.base import PlacedTest, Runner, SingleTest
from rebut.checks.workspace import Workspace
from rebut.repo.edits import Edit, apply_edits
from rebut.repo.symbols.model import Definition
from rebut.repo.symbols.source import SourceFile, parse

# What a formatter may add, remove or exchange.
_LAYOUT = re.compile(r"""[\s"'(),;]""")
# The end of a file's name, by which runners know a test: `_test.go`, `Test.java`, `.test.js`, or only `.py`.
_TEST_ENDING = re.compile(r"(?:_test|_spec|Tests?)?\..*$")


def keep_test(workspace: Workspace, tree: str, test: SingleTest) -> tuple[SingleTest, str]:
    """The test as it was added, and `tree` with it. The tree is unchanged if the file cannot be written."""
    project = workspace.snapshot_of(tree)
    existing = project.text(test.path)
    code = _without_clashes(parse(test.path, test.code), parse(test.path, existing))
    text = code.strip("\n") + "\n"
    if existing:
        runner, folder = next(iter(runners_for(project, test.path)), (Runner(), ""))
        placed = PlacedTest(project=project, folder=folder, path=test.path, code=code, existing=existing)
        text = runner.keep_test(placed)
    edited = apply_edits(workspace.masker, tree, [Edit(path=test.path, action="write", new=text)])
    return replace(test, code=code), edited.tree


def under_a_free_name(workspace: Workspace, tree: str, test: SingleTest) -> SingleTest:
    """A test that is a whole file, in one beside it that `tree` does not have."""
    folder, name = posixpath.split(test.path)
    taken = workspace.repository.items(tree)
    names = (_TEST_ENDING.sub(rf"{number}\g<0>", name, count=1) for number in count(2))
    free = next(other for other in names if posixpath.join(folder, other) not in taken or other == name)
    # On the JVM, a class is named after its file.
    code = test.code.replace(f"class {name.partition('.')[0]}", f"class {free.partition('.')[0]}")
    return replace(test, path=posixpath.join(folder, free), code=code)


def functions_in(test: SingleTest, text: str) -> list[str]:
    """The test's functions, or with none the whole of it, that `text` has. How they are laid out does not matter."""
    source = parse(test.path, test.code)
    functions = [_text_of(source, found) for found in source.definitions if found.is_function]
    without_layout = _LAYOUT.sub("", text)
    return [function for function in functions or [test.code] if _LAYOUT.sub("", function) in without_layout]


def _without_clashes(added: SourceFile, existing: SourceFile) -> str:
    """The added code, in which nothing takes the place of a definition that the file has.

    A helper that is the same in both is left out, and any other namesake is numbered.
    """
    code = "\n".join(added.lines) + "\n"
    for definition in added.definitions:
        if definition.kind == "block":
            code = _with_a_free_title(code, definition, added, existing)
            continue
        # Runners' reports are matched to tests by name alone, so a test's must be new even in another class.
        is_test = "test" in definition.name.lower()
        if definition.owner and not definition.name.lower().startswith("test"):
            continue
        is_method = added.lines[definition.name_line - 1][:1].isspace()
        namesakes = [other for other in existing.named(definition.name) if is_test or is_method or not other.owner]
        if not namesakes:
            continue
        text = _text_of(added, definition)
        if not is_test and any(_text_of(existing, other) == text for other in namesakes):
            code = re.sub(rf"^{re.escape(text)}\n+", "", code, count=1, flags=re.MULTILINE)
            continue
        separator = "_" if "_" in definition.name else ""
        names = (f"{definition.name}{separator}{number}" for number in count(2))
        free = next(name for name in names if not existing.named(name) and name not in code)
        code = re.sub(rf"""(?<![\w.'"]){re.escape(definition.name)}\b""", free, code)
    return code


def _with_a_free_title(code: str, block: Definition, added: SourceFile, existing: SourceFile) -> str:
    """The code with a number after a test's title, such as JavaScript gives one, if the file has that title."""
    is_a_group = any(
        other.kind == "block" and block.name_line < other.name_line <= block.last_line for other in added.definitions
    )
    quote, title = block.name[0], block.name[1:-1]
    text = "\n".join(existing.lines)
    is_taken = any(f"{mark}{title}{mark}" in text for mark in "'\"`")
    if is_a_group or not is_taken:
        return code
    free = next(f"{title} ({number})" for number in count(2) if f"{title} ({number})" not in text + code)
    return re.sub(
        rf"(\b(?:it|test|specify)[\w.]*[\s(]+){re.escape(block.name)}",
        lambda call: f"{call[1]}{quote}{free}{quote}",
        code,
    )


def _text_of(source: SourceFile, definition: Definition) -> str:
    return "\n".join(source.lines[definition.first_line - 1 : definition.last_line])
