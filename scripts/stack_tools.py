"""Installs the toolchains of `make stacks`, each in .tools/stacks/NAME: python scripts/stack_tools.py [NAME]...

To add one, add a line to `TOOLS`, and name it in a `Stack` in tests/stacks/.
"""

import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = (Path(__file__).parent.parent / ".tools" / "stacks").resolve()

# Each tool's installer and its pinned packages.
TOOLS = {
    "go": ("conda", "go-nocgo=1.26.3"),
    "gradle": ("conda", "gradle=9.3.1 openjdk=17"),
    "vitest": ("npm", "vitest@4.1.12 vite@8.4.6"),
    "vitest3": ("npm", "vitest@3.2.7 vite@6.4.6"),
    "jest": ("npm", "jest@30.5.2"),
    "mocha": ("npm", "mocha@11.8.0 c8@12.0.0"),
    "ava": ("npm", "ava@6.4.1"),
    "pnpm": ("npm", "pnpm@10.34.10"),
    "bats": ("npm", "bats@1.13.0"),
    "poetry": ("pypi", "poetry==2.5.3"),
    "uv": ("pypi", "uv==0.13.15"),
    "wheels": (
        "wheels",
        "pytest==9.2.0 pytest-cov==7.1.0 pytest-django==4.14.0 pytest-timeout==2.4.0 pytest-xdist==3.9.0 "
        "django==5.2.20 setuptools==84.2.1",
    ),
    "maven-repository": (
        "debian-maven",
        "junit5 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java",
    ),
}


def from_conda(folder: Path, packages: list[str]) -> None:
    subprocess.run(["micromamba", "create", "--quiet", "-y", "-p", folder, "-c", "conda-forge", *packages], check=True)


def from_npm(folder: Path, packages: list[str]) -> None:
    """Into `folder`/node_modules."""
    quietly = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run(["npm", "install", *quietly, "--prefix", folder, *packages], check=True)


def from_pypi(folder: Path, packages: list[str]) -> None:
    """`folder` becomes a virtual environment."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)


def as_wheels(folder: Path, packages: list[str]) -> None:
    """For projects to install into environments of their own, with no network."""
    from_pypi(folder / "venv", ["pip"])
    subprocess.run([folder / "venv" / "bin" / "pip", "download", "--quiet", "--dest", folder, *packages], check=True)


def from_debian_maven(folder: Path, packages: list[str]) -> None:
    """`folder` becomes a Maven repository, with Debian's builds of Java libraries. Installing them needs root."""
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode:
        subprocess.run(["apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages], check=True)

    def broken_links(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if not Path(parent, name).exists()]

    shutil.copytree("/usr/share/maven-repo", folder, ignore=broken_links)


INSTALLERS = {
    "wheels": as_wheels,
    "conda": from_conda,
    "npm": from_npm,
    "pypi": from_pypi,
    "debian-maven": from_debian_maven,
}


def is_installed(name: str) -> bool:
    """Whether it is there, with the packages that are pinned now."""
    record = FOLDER / f"{name}.pins"
    return record.is_file() and record.read_text() == TOOLS[name][1]


def install(name: str) -> None:
    installer, packages = TOOLS[name]
    print(f"Installing {name}: {packages}", flush=True)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    INSTALLERS[installer](FOLDER / name, packages.split())
    (FOLDER / f"{name}.pins").write_text(packages)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(TOOLS):
        print(f"There is no tool {', '.join(sorted(unknown))}. There are: {', '.join(TOOLS)}.", file=sys.stderr)
        return 2
    status = 0
    for name in names or TOOLS:
        try:
            if not is_installed(name):
                install(name)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{name} was not installed: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
