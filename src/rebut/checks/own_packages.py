"""The packages that a repository itself makes."""

import json
import re
import tomllib
from configparser import ConfigParser, Error
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rebut.repo.git import Git
from rebut.sandbox.installations import normalised

_MANIFESTS = ("package.json", "pyproject.toml", "setup.cfg", "setup.py")
# A manifest in one of these may bear the name of a real dependency.
_NOT_OWN = re.compile(r"(?:^|/)(?:node_modules|_*tests?_*|_*fixtures?_*|testdata|_?vendor|third_party)/")
_NAME_IN_SETUP = re.compile(r"""\bsetup\(.*?\bname\s*=\s*["']([\w.-]+)["']""", re.DOTALL)


class OwnPackages(NamedTuple):
    """The folder of each package, by its name."""

    python: dict[str, Path]
    node: dict[str, Path]


def own_packages(top: Path) -> OwnPackages:
    """Those that the tracked manifests name. Of two with one name, the one nearer to `top`."""
    packages = OwnPackages(python={}, node={})
    paths = Git(top).entries("ls-files", "--", *(f":(glob)**/{name}" for name in _MANIFESTS))
    for path in sorted(paths, key=lambda path: path.count("/")):
        manifest = top / path
        if _NOT_OWN.search(path) or not (name := _name_in(manifest)):
            continue
        if manifest.name == "package.json":
            packages.node.setdefault(name, manifest.parent)
        else:
            packages.python.setdefault(normalised(name), manifest.parent)
    return packages


def node_name(folder: Path) -> str:
    """Empty if the folder is not a JavaScript package."""
    return _name_in(folder / "package.json")


def _name_in(manifest: Path) -> str:
    name = None
    with suppress(OSError, ValueError, LookupError, TypeError, Error):
        text = manifest.read_text("utf-8-sig", errors="replace")
        if manifest.name == "package.json":
            name = json.loads(text)["name"]
        elif manifest.name == "pyproject.toml":
            tables = tomllib.loads(text)
            name = tables["project"]["name"] if "project" in tables else tables["tool"]["poetry"]["name"]
        elif manifest.name == "setup.cfg":
            settings = ConfigParser(interpolation=None)
            settings.read_string(text)
            name = settings["metadata"]["name"]
        else:
            name = _NAME_IN_SETUP.findall(text)[0]
    return name if isinstance(name, str) else ""
