"""Gives an old commit's repository the dependencies that the user has installed, without the project's own code.

They are laid out anew, as hard links. Mounting the user's folders would not do: those name the checkout in their
scripts and editable installs, and may hold a copy of today's project.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import EntryPoint, PathDistribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rebut.checks.builds.finding import BuildFinder
from rebut.checks.own_packages import node_name, own_packages
from rebut.checks.runners.python.environments import environment_needs
from rebut.checks.workspace import Workspace, is_package_folder
from rebut.repo.git import Git
from rebut.sandbox.dependency_mounts import is_node_modules
from rebut.sandbox.installations import Installation, installation, installations
from rebut.sandbox.toolchain import editable_installs

_PROGRAM_FOLDERS = ("bin", "Scripts", ".bin")
# Any other name with a dot in `node_modules` is a cache, a lock, or code that was generated from the project's.
_NODE_FOLDERS = (".bin", ".pnpm")
_NEVER_LENT = (".git", ".rebut")
_MOST_SCRIPT_BYTES = 100_000


def lend_dependencies(users: Workspace, top: Path) -> list[Path]:
    """Lays them out in the repository at `top`, and returns the paths that it added."""
    places = {path: top / path.relative_to(users.top) for path in _lendable(users)}
    # A folder that the old commit lacks belongs to a later package.
    places = {path: place for path, place in places.items() if _is_free(place, top)}
    has_environment = any(is_package_folder(path) and not is_node_modules(path) for path in places)
    if not has_environment and Git(top).entries("ls-files", "--", "*.py"):
        place = top / users.repository.prefix / ".venv"
        if (elsewhere := _environment_elsewhere(users.root)) and _is_free(place, top):
            places[elsewhere] = place
    _Lender(users.top, top, places).lend()
    return list(places.values())


def _lendable(users: Workspace) -> list[Path]:
    """Of the generated files, only version files: a package may not import without one, and it holds no code."""
    builds = BuildFinder(users).find() if users.ignored else {}
    versions = [users.top / build.path for build in builds if not build.has_sources and ".egg-info/" not in build.path]
    tracked = {users.top / path for path in users.repository.git.entries("ls-files")}
    tracked.update(*(path.parents for path in list(tracked)))
    return [path for path in users.dependencies if users.top in path.parents and path not in tracked] + versions


def _is_free(place: Path, top: Path) -> bool:
    return place.parent.is_dir() and place.parent.resolve().is_relative_to(top) and not os.path.lexists(place)


def _environment_elsewhere(root: Path) -> Path | None:
    """The virtual environment outside the project that its commands would be run in."""
    needs = environment_needs(root)
    candidates = [folder.parent for folder in needs.programs]
    if chosen := needs.variables.get("VIRTUAL_ENV"):
        candidates.insert(0, Path(chosen))
    return next((path for path in candidates if (path / "pyvenv.cfg").is_file()), None)


class _Lender:
    """Lays each of the user's paths out at its place in the old commit's repository."""

    def __init__(self, checkout: Path, top: Path, places: dict[Path, Path]) -> None:
        self._checkout = checkout
        self._top = top
        self._places = {path.resolve(): place for path, place in places.items()}
        self._now = own_packages(checkout)
        self._then = own_packages(top)
        self._left_out: set[Path] = set()
        self._links: dict[Path, Path] = {}
        moves = {checkout: top} | places | self._places
        self._moves = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
        longest_first = sorted(self._moves, key=len, reverse=True)
        self._old_path = re.compile(rb"(?<![\w./-])(%b)(?![\w.-])" % b"|".join(map(re.escape, longest_first)))

    def lend(self) -> None:
        for source, place in self._places.items():
            own = list(self._own_installations(source))
            self._left_out.update(*({installed.metadata, *installed.paths} for installed in own))
            self._lay_out(source, place)
            for installed in own:
                self._install_old_code(installed, environment=source)
        self._make_links()

    def _moved(self, path: Path) -> Path:
        return Path(os.fsdecode(self._with_new_paths(os.fsencode(path))))

    def _with_new_paths(self, text: bytes) -> bytes:
        return self._old_path.sub(lambda match: self._moves[match[1]], text)

    def _lay_out(self, source: Path, place: Path) -> None:
        if source in self._left_out or source.name in _NEVER_LENT:
            return
        if is_node_modules(source.parent) and source.name.startswith(".") and source.name not in _NODE_FOLDERS:
            return
        if name := self._own_node_package(source):
            if name in self._then.node:
                self._links[place] = self._then.node[name]
        elif source.is_symlink():
            self._links[place] = self._moved(Path(os.path.normpath(source.parent / source.readlink())))
        elif source.is_dir():
            for entry in source.iterdir():
                self._lay_out(entry, place / entry.name)
        elif source.is_file():
            self._lend_file(source, place)

    def _own_node_package(self, source: Path) -> str:
        """Its name, if `source` is an installed copy of one of the project's packages, or a link to one."""
        holder = source.parent.parent if source.parent.name.startswith("@") else source.parent
        name = node_name(source) if is_node_modules(holder) else ""
        return name if name in self._now.node or name in self._then.node else ""

    def _lend_file(self, source: Path, place: Path) -> None:
        if not place.parent.is_dir():
            place.parent.mkdir(parents=True)
        names_paths = source.parent.name in _PROGRAM_FOLDERS or source.name.endswith((".pth", "pyvenv.cfg"))
        if names_paths and source.stat().st_size <= _MOST_SCRIPT_BYTES and b"\0" not in (text := source.read_bytes()):
            place.write_bytes(self._with_new_paths(text))
            shutil.copymode(source, place)
            return
        try:
            os.link(source, place)
        except OSError:
            # It is on another disk, or is another user's.
            shutil.copy2(source, place)

    def _make_links(self) -> None:
        """Those inside the repository are relative, so that in a command's copy they lead to that copy."""
        for link, target in self._links.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            written = os.path.relpath(target, link.parent) if target.is_relative_to(self._top) else target
            link.symlink_to(written, target_is_directory=target.is_dir())
        # One that leads nowhere would still tell the name of a later package.
        for link in [link for link in self._links if not link.exists()]:
            link.unlink()

    def _own_installations(self, environment: Path) -> Iterator[Installation]:
        for site_packages in (*environment.glob("lib/python*/site-packages"), environment / "Lib" / "site-packages"):
            for name, metadata in installations(site_packages):
                if name in self._now.python or name in self._then.python or self._folder_in_checkout(metadata):
                    yield installation(name, metadata)

    def _folder_in_checkout(self, metadata: Path) -> Path | None:
        """The folder that a package was installed from, if that is one of the project's."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads((metadata / "direct_url.json").read_bytes())
            folder = Path(url2pathname(urlsplit(origin["url"]).path)).resolve()
            if "dir_info" in origin and folder.is_relative_to(self._checkout):
                return folder
        return None

    def _install_old_code(self, installed: Installation, *, environment: Path) -> None:
        """Makes an editable install of the old commit's package, if it had that one. Its README is left out."""
        folder = self._then.python.get(installed.name)
        if not folder and (
            today := self._now.python.get(installed.name) or self._folder_in_checkout(installed.metadata)
        ):
            folder = self._moved(today)
        if not folder or not folder.is_dir():
            return
        roots = [folder / "src" if (folder / "src").is_dir() else folder]
        roots += [self._moved(root) for root in editable_installs(environment)]
        roots = [root for root in dict.fromkeys(roots) if root.is_relative_to(folder) and root.is_dir()]

        distribution = PathDistribution(installed.metadata)
        entry_points = [entry for entry in distribution.entry_points if _is_defined(entry, roots)]
        site_packages = self._moved(installed.metadata.parent)
        metadata = site_packages / f"{installed.name}-{distribution.version}.dist-info"
        metadata.mkdir(parents=True, exist_ok=True)
        files = {
            site_packages / f"{installed.name}.pth": "".join(f"{root}\n" for root in roots),
            metadata
            / "METADATA": f"Metadata-Version: 2.1\nName: {distribution.name}\nVersion: {distribution.version}\n",
            metadata / "entry_points.txt": _entry_points_text(entry_points),
        }
        for path, text in files.items():
            # It may be a hard link to one of the user's.
            path.unlink(missing_ok=True)
            path.write_text(text, "utf-8")
        for script in (environment / "bin" / entry.name for entry in entry_points):
            if script in installed.paths and script.is_file():
                self._lend_file(script, self._moved(script))


def _is_defined(entry: EntryPoint, roots: list[Path]) -> bool:
    """Whether the old code has what one of today's entry points names. One that it lacks would stop pytest starting."""
    module = entry.module.replace(".", "/")
    files = [root / name for root in roots for name in (f"{module}.py", f"{module}/__init__.py")]
    name = (entry.attr or "").partition(".")[0].encode()
    return any(file.is_file() and name in file.read_bytes() for file in files)


def _entry_points_text(entry_points: list[EntryPoint]) -> str:
    return "".join(f"[{entry.group}]\n{entry.name} = {entry.value}\n" for entry in entry_points)
