"""Which files in a `site-packages` belong to which Python package."""

import re
from collections.abc import Collection, Iterator
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple


class Installation(NamedTuple):
    """A Python package in a `site-packages`."""

    name: str
    metadata: Path
    """Its .dist-info or .egg-info."""
    paths: set[Path]
    """Its code and data, compiled or not. A folder stands for all that it holds."""


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def installations(site_packages: Path) -> Iterator[tuple[str, Path]]:
    """Yields each package's normalised name, with its metadata."""
    for metadata in (*site_packages.glob("*.dist-info"), *site_packages.glob("*.egg-info")):
        yield normalised(metadata.stem.partition("-")[0]), metadata


def own_installations(site_packages: Path, names: Collection[str]) -> list[Installation]:
    return [installation(name, metadata) for name, metadata in installations(site_packages) if name in names]


def installation(name: str, metadata: Path) -> Installation:
    site_packages = metadata.parent
    distribution = PathDistribution(metadata)
    if metadata.suffix == ".dist-info":
        listed = [line.rsplit(",", 2)[0].strip('"') for line in (distribution.read_text("RECORD") or "").splitlines()]
    else:
        listed = (distribution.read_text("top_level.txt") or "").split()
    paths = {site_packages / name}
    for entry in filter(None, listed):
        path = (site_packages / entry).resolve()
        # Namespace packages share their folders. Any other is taken whole, with what has been compiled since.
        paths.add(path.parent if path.name == "__init__.py" and path.parent != site_packages else path)
        if path.suffix == ".py":
            paths.update(path.parent.glob(f"__pycache__/{path.stem}.*"))
    paths = {path for path in paths if not path.is_relative_to(metadata) and paths.isdisjoint(path.parents)}
    return Installation(name, metadata, paths)
