"""Edits that a model writes out, made on a tree. No file on disk is touched, so none can escape the project."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from textwrap import dedent, indent
from typing import Literal

from rebut.core.records import Record
from rebut.repo.definitions import find_definitions
from rebut.repo.masking import MAX_WRITTEN_BYTES, EditedTree, EditRefused, TreeMasker, encode_edit
from rebut.repo.trees import FILE, LINK, SUBMODULE, TreeEntry
from rebut.text.encoding import decode
from rebut.text.masks import mask
from rebut.text.strings import one_line

_CODE_FENCE = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")
_IMPORT = re.compile(r"(?:from \S+ )?import ")
# What must stay above a file's imports: comments, its docstring and `from __future__`.
_PREAMBLE = re.compile(r'(?:#[^\n]*\n|\s*""".*?"""\n|\s*from __future__[^\n]*\n)*', re.DOTALL)
_DOCSTRING = re.compile(r"""\s*(\"\"\"|''').*?\1""", re.DOTALL)


class Edit(Record):
    """One change to a file, as a model writes it."""

    path: str
    """The file."""
    action: Literal["replace", "write", "delete", "define"] = "define"
    """`replace` puts `new` in place of `old`, `write` makes `new` the whole file, and `delete` removes the file.

    `define` puts the functions in `new` in place of those with the same names.
    """
    old: str = ""
    """The text to replace."""
    new: str = ""
    """The new text."""


def apply_edits(masker: TreeMasker, tree: str, edits: Sequence[Edit]) -> EditedTree:
    """`tree` with the edits made. Each is made or refused by itself."""
    refused = []
    for edit in edits:
        try:
            path = _checked_path(masker, tree, edit.path)
            entry = _edit_file(masker, edit, tree=tree, path=path)
            tree = masker.repository.changed(tree, {path: entry})
        except EditRefused as refusal:
            refused.append(f"{one_line(edit.path, 200)}: {refusal}.")
    return EditedTree(tree=tree, refused=refused)


def _checked_path(masker: TreeMasker, tree: str, given: str) -> str:
    """The path in `tree` that a model means, refused unless an ordinary file can be there."""
    entries = masker.repository.items(tree)
    path = PurePosixPath(given if given in entries else given.strip().replace("\\", "/"))
    is_absolute = path.is_absolute() or re.match(r"\w:", given)
    if is_absolute or not path.parts or any(map(_is_forbidden_part, path.parts)) or not given.isprintable():
        raise EditRefused("give a path inside the project, relative to its root")
    if max(len(part.encode()) for part in path.parts) > 255:
        raise EditRefused("the name is too long")
    name = str(path)
    masker.refuse_if_withheld(name)
    if name in entries:
        if entries[name].mode in (LINK, SUBMODULE):
            raise EditRefused("it is a link or a submodule, not a file")
        return name
    is_folder = any(other.startswith(f"{name}/") for other in entries)
    if is_folder or any(str(parent) in entries for parent in path.parents):
        raise EditRefused("it is a folder, or is inside something that is not one")
    if masker.repository.ignores(name):
        raise EditRefused("git ignores it, so it cannot be delivered")
    return name


def _is_forbidden_part(part: str) -> bool:
    # Windows ignores dots and spaces at the end of a name, and also knows `.git` as `git~1`.
    return part == ".." or part.lower().rstrip(". ") in (".git", "git~1", ".rebut")


def _edit_file(masker: TreeMasker, edit: Edit, *, tree: str, path: str) -> TreeEntry | None:
    """The file after the edit; None if it is deleted."""
    entry = masker.repository.items(tree).get(path)
    if entry is None and edit.action in ("replace", "delete"):
        raise EditRefused("there is no such file")
    if edit.action == "delete":
        return None
    before = masker.repository.read(entry) if entry else b""
    original = decode(before)
    if original is None:
        raise EditRefused("it is not a text file")
    new = edit.new.replace("\r\n", "\n")
    if edit.action == "replace":
        edited = _replace_once(mask(original), old=edit.old.replace("\r\n", "\n"), new=new)
    elif edit.action == "define":
        edited = _define_functions(mask(original), new)
    else:
        edited = new
    if len(edited) > MAX_WRITTEN_BYTES:
        raise EditRefused(f"it would be larger than {MAX_WRITTEN_BYTES:,} bytes")
    unmasked = masker.unmask_text(tree, original=original, edited=edited)
    return masker.repository.store(encode_edit(before, unmasked), entry.mode if entry else FILE)


def _replace_once(text: str, *, old: str, new: str) -> str:
    if not old.strip():
        raise EditRefused("`old` is empty")
    count = text.count(old)
    if count == 0:
        raise EditRefused("`old` is not in the file as it now stands; copy it exactly, indentation included")
    if count > 1:
        raise EditRefused(f"`old` occurs {count} times; give more of the lines around it")
    return text.replace(old, new)


def _define_functions(text: str, code: str) -> str:
    """`text` with each function in `code` in place of its namesake, or added. Imports that it lacks are added too."""
    given = dedent(_CODE_FENCE.sub("", code)).strip("\n").split("\n")
    if not text.strip():
        return "\n".join(given) + "\n"
    # A model may leave out the first `def`.
    bare_signature = re.match(r"(\w+)\(.*:$", given[0])
    if bare_signature and f"def {bare_signature[1]}(" in text:
        given[0] = f"def {given[0]}"
    outermost = [definition for definition in find_definitions(given) if not definition.indent]
    if not outermost:
        raise EditRefused("give a whole function, from its first line")
    lines = text.rstrip("\n").split("\n")
    ending = text.removeprefix(text.rstrip("\n"))
    for definition in outermost:
        body = "\n".join(given[definition.start : definition.end])
        namesakes = find_definitions(lines, definition.name)
        if len(namesakes) > 1:
            raise EditRefused(f"{definition.name} is defined {len(namesakes)} times")
        if namesakes:
            old = namesakes[0]
            lines[old.start : old.end] = indent(body, old.indent).split("\n")
        else:
            lines += ["", "", *body.split("\n")]
    imports = [line for line in given if _IMPORT.match(line) and line not in lines]
    preamble = _PREAMBLE.match("\n".join(lines))
    preamble_length = preamble[0].count("\n") if preamble else 0
    return "\n".join([*lines[:preamble_length], *imports, *lines[preamble_length:]]) + ending
