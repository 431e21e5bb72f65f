"""Tells generated files from everything else that git ignores.

What git ignores is mostly private: local settings, databases, notes. So a file counts only if a rule here names it.
"""

import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rebut.checks.workspace import Workspace, is_package_folder
from rebut.sandbox.view import exists

MAX_FILES = 5000
MAX_BYTES = 200_000_000
# An ignored folder of no known kind is looked into only if it is this small, and only so many are.
_SMALL_FOLDER_FILES = 200
_MAX_OTHER_FOLDERS = 50
_MAX_HEADERS_READ = 500

_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod")
_GENERATED_FOLDERS = ("gen", "generated", "_generated", "__generated__")
# These names mean other things elsewhere, so they count only beside a package.json.
_JAVASCRIPT_FOLDERS = ("build", "lib", "out", "es", "esm", "cjs")
_NOT_ENTERED = re.compile(r"\..*|__pycache__|node_modules|target|build|vendor|coverage|htmlcov|tmp|temp")

# No source map or archive, since those hold old sources whole.
_CODE_OR_ASSET = re.compile(
    r"\.(?:[cm]?[jt]sx?|json|css|html|svg|png|ico|woff2?|wasm|node|so|pyi?|go|rs|java|kt|dart|rb|php|h|cc|prisma)$"
)
_LOCAL = re.compile(r"(?:^|[._-])(?:local|private|secrets?)[._-]", re.IGNORECASE)
_SETTINGS = re.compile(r"settings|conf|secret|credential|(?<![a-z])(?:env|keys?)(?![a-z])", re.IGNORECASE)
_VERSION_FILE = re.compile(r"_*(?:scm_)?version_*\.(?:pyi?|[jt]s|go|rs|h)|VERSION")
_PACKAGE_METADATA = ("PKG-INFO", "entry_points.txt", "requires.txt", "top_level.txt")
_EXTENSION = re.compile(r"\.(?:so|pyd|dylib|dll|node|wasm)$")
_PROTOBUF = re.compile(r"(.+?)(?:_grpc)?[._]pb(?:2|2_grpc|\.gw|\.d)?\.(?:pyi?|go|[jt]s|dart|h|cc)")
_GENERATED_NAME = re.compile(r"(?:[._]gen|[._]generated|\.g)\.(?:pyi?|go|[cm]?[jt]sx?|rs|dart|h|cc)$|\.mo$")
_MAY_HAVE_HEADER = re.compile(r"\.(?:pyi?|go|tsx?|rs|java|kt|dart|rb|php)$")
_GENERATED_HEADER = re.compile(rb"(?is)@generated|generated.{0,200}do not (?:edit|modify)|auto-?generated")

# What each kind is made from.
_NO_SOURCES = re.compile(r"\A(?!)")
_WEB_SOURCES = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|s?css|less|html|json)$")
_NATIVE_SOURCES = re.compile(r"\.(?:c|cc|cpp|cxx|h|hh|hpp|pyx|pxd|pxi|rs|f|f90|cu|zig)$")
_SCHEMAS = re.compile(
    r"\.(?:proto|prisma|graphqls?|gql|thrift|fbs|capnp|avsc|g4|y|peg|ui|po|templ)$"
    r"|(?:openapi|swagger|schema)[^/]*\.(?:ya?ml|json|sql)$"
)


@dataclass(frozen=True, kw_only=True)
class Build:
    """A generated file, or a folder of them. Every path is from the top of the repository."""

    path: str
    package: str
    """The folder that holds its sources, with a slash at the end unless it is the top."""
    sources: re.Pattern[str]

    @property
    def is_bundle(self) -> bool:
        """Whether a JavaScript build made it. That may copy or inline any file of its package."""
        return self.sources is _WEB_SOURCES

    @property
    def has_sources(self) -> bool:
        """A version file has none, so it is never out of date."""
        return self.sources is not _NO_SOURCES

    def is_made_from(self, path: str) -> bool:
        # Services share their protocol buffers, so those may be anywhere in the repository.
        is_near = path.startswith(self.package) or path.endswith(".proto")
        return is_near and bool(self.sources.search(path))


class BuildFinder:
    """Goes through what git ignores. It follows no link."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._top = workspace.top
        self._privacy = workspace.privacy_from_top()
        self._other_folders_seen = 0
        self._headers_read = 0

    def find(self) -> dict[Build, list[str]]:
        """Each build's files. One is taken whole or not at all: the project's own first, and then the smallest."""
        sizes: dict[Build, dict[str, int]] = defaultdict(dict)
        for path in dict.fromkeys(self._candidates()):
            if (build := self._build_of(path)) and not self._privacy.withholds(path):
                with suppress(OSError):
                    facts = (self._top / path).lstat()
                    if stat.S_ISREG(facts.st_mode):
                        sizes[build][path] = facts.st_size
        prefix = self._workspace.repository.prefix
        builds = {}
        files_left = MAX_FILES
        bytes_left = MAX_BYTES
        for build in sorted(sizes, key=lambda build: (not build.path.startswith(prefix), len(sizes[build]))):
            size = sum(sizes[build].values())
            if len(sizes[build]) <= files_left and size <= bytes_left:
                builds[build] = list(sizes[build])
                files_left -= len(sizes[build])
                bytes_left -= size
        return builds

    def _candidates(self) -> Iterator[str]:
        borrowed = set(self._workspace.dependencies)
        for entry in sorted(self._workspace.ignored):
            if not entry.endswith("/"):
                yield entry
            elif self._top / entry in borrowed:
                continue
            elif self._build_folder_of(entry):
                # No part of a folder that is too large is taken, since half a build is worse than none.
                yield from self._files_in(entry, most=4 * MAX_FILES)
            elif not _NOT_ENTERED.fullmatch(Path(entry).name) and self._other_folders_seen < _MAX_OTHER_FOLDERS:
                self._other_folders_seen += 1
                yield from self._files_in(entry, most=_SMALL_FOLDER_FILES)

    def _files_in(self, folder: str, *, most: int) -> list[str]:
        """None at all, if there are more than `most`."""
        files = list(islice(self._walk(folder), most + 1))
        return files if len(files) <= most else []

    def _walk(self, start: str) -> Iterator[str]:
        for folder, folders, files in os.walk(self._top / start):
            if ".git" in (*folders, *files) or is_package_folder(Path(folder)):
                folders.clear()
                continue
            folders[:] = [name for name in folders if name != "__pycache__"]
            prefix = Path(folder).relative_to(self._top).as_posix()
            yield from (f"{prefix}/{name}" for name in files)

    def _build_of(self, path: str) -> Build | None:
        folder, name = posixpath.split(path)
        if _LOCAL.search(name):
            return None
        if build := self._build_folder_of(path):
            return build if _CODE_OR_ASSET.search(name) else None
        if _VERSION_FILE.fullmatch(name) or (folder.endswith(".egg-info") and name in _PACKAGE_METADATA):
            return Build(path=path, package="", sources=_NO_SOURCES)
        if _EXTENSION.search(name):
            # Python would import it in place of the source that it was compiled from.
            hides_source = exists(self._top / folder / f"{name.partition('.')[0]}.py")
            return None if hides_source else Build(path=path, package=self._package_of(path), sources=_NATIVE_SOURCES)
        if message := _PROTOBUF.fullmatch(name):
            return Build(path=path, package="", sources=re.compile(rf"(?:^|/){re.escape(message[1])}\.proto$"))
        if _GENERATED_NAME.search(name) or self._says_it_is_generated(path):
            return Build(path=path, package=self._package_of(path), sources=_SCHEMAS)
        return None

    def _build_folder_of(self, path: str) -> Build | None:
        """The outermost folder on the way to `path` whose name says that it is generated."""
        parent = ""
        for name in path.split("/")[:-1]:
            folder = parent + name
            if name in _GENERATED_FOLDERS:
                return Build(path=folder, package=self._package_of(folder), sources=_SCHEMAS)
            # Where git tracks the folder, as it may `lib`, an ignored file in it is someone's own.
            may_be_output = name in _JAVASCRIPT_FOLDERS and f"{folder}/" in self._workspace.ignored
            if name == "dist" or (may_be_output and exists(self._top / parent / "package.json")):
                return Build(path=folder, package=self._package_of(folder), sources=_WEB_SOURCES)
            parent = f"{folder}/"
        return None

    def _package_of(self, path: str) -> str:
        while path := posixpath.dirname(path):
            if any(exists(self._top / path / manifest) for manifest in _MANIFESTS):
                return f"{path}/"
        return ""

    def _says_it_is_generated(self, path: str) -> bool:
        """Settings that a tool once wrote say so too, and are the user's own."""
        name = posixpath.basename(path)
        if not _MAY_HAVE_HEADER.search(name) or _SETTINGS.search(name) or self._headers_read >= _MAX_HEADERS_READ:
            return False
        self._headers_read += 1
        with suppress(OSError):
            if stat.S_ISREG((self._top / path).lstat().st_mode):
                with (self._top / path).open("rb") as file:
                    return bool(_GENERATED_HEADER.search(file.read(600)))
        return False
