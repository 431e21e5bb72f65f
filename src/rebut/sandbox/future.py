"""What a command must not see when it runs on an old commit, in an evaluation: the project as it is today."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rebut.sandbox.installations import own_installations

# From a folder that a toolchain makes readable: a `lib`, or the home of pipx's or uv's tools.
_SITE_PACKAGES = ("python*/*-packages", "*/lib/python*/site-packages")


@dataclass(frozen=True, kw_only=True)
class Future:
    """The user's checkout, as an old commit's own repository regards it."""

    checkout: Path
    past: Path
    """The top of the old commit's repository."""
    folders: list[Path]
    """The checkout, its history and its other worktrees."""
    python_names: frozenset[str]
    node_names: frozenset[str]
    """The project's own packages, then and now."""

    def in_the_past(self, path: Path) -> Path:
        """What stands for a path of the checkout in the old commit's repository. Any other path stays as it is."""
        if path.is_relative_to(self.checkout) and not path.is_relative_to(self.past):
            return self.past / path.relative_to(self.checkout)
        return path

    def installed_copies(self, readable: Iterable[Path]) -> Iterator[Path]:
        """Yields the project's own packages in the machine's toolchains, as after `pipx install .` or `npm i -g`."""
        for folder in dict.fromkeys(readable):
            real = folder.resolve()
            if any(real.is_relative_to(unseen) for unseen in self.folders):
                continue
            for path in self._copies_in(real):
                yield path
                # A link, such as `lib64`, is mounted as a second view of the folder that it leads to.
                if path.is_relative_to(real):
                    yield folder / path.relative_to(real)

    def _copies_in(self, folder: Path) -> Iterator[Path]:
        for site_packages in (found for pattern in _SITE_PACKAGES for found in folder.glob(pattern)):
            for installed in own_installations(site_packages.resolve(), self.python_names):
                yield from (installed.metadata, *installed.paths)
        for package in (folder / "node_modules" / name for name in self.node_names):
            # A link leads only to what the sandbox shows.
            if not package.is_symlink():
                yield package
