"""The programs and libraries that a command needs, found without running any of them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rebut.process.programs import find_program
from rebut.sandbox.job import Covers, Job, JobFolders

_INHERITED_VARIABLES = re.compile(
    r"LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|JAVA_HOME|GOROOT|GOPATH|PYENV_VERSION|RUSTUP_TOOLCHAIN|CONDA_PREFIX|VIRTUAL_ENV"
    r"|LD_LIBRARY_PATH|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|PROGRAMFILES|PROGRAMDATA|DEVELOPER_DIR|SDKROOT"
)
_FIXED_VARIABLES = {
    "CI": "true",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "COLUMNS": "100",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Has pytest name the tests that pass as well as those that fail.
    "PYTEST_ADDOPTS": "-rfEp",
    "CARGO_NET_OFFLINE": "true",
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "npm_config_update_notifier": "false",
}
# Each variable's usual folder in the home, and the parts of it that hold no login.
_TOOL_HOMES = {
    "CARGO_HOME": (".cargo", ("bin", "registry", "git")),
    "RUSTUP_HOME": (".rustup", ("",)),
    "PYENV_ROOT": (".pyenv", ("",)),
    "PYTHONUSERBASE": (".local", ("lib", "pipx/venvs", "share/pipx/venvs", "share/uv/python", "share/uv/tools")),
}
_ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_INSTALLED_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "conf", "pyvenv.cfg")
# Under any other prefix, `src` is more likely to hold the user's own projects.
_GO_PARTS = ("pkg", "src")
_BIN = "Scripts" if os.name == "nt" else "bin"
_COMMON_PROGRAMS = ("python", "python3", "node", "git")
_MAX_WORDS = 40
_MAX_LINKS = 10


@dataclass(frozen=True)
class Toolchain:
    """What a job needs of this machine: its variables, and the paths that it must be able to read."""

    variables: dict[str, str]
    readable: list[Path]
    editable: list[Path]
    """The source folders that editable installs put on Python's path."""
    covers: Covers


def toolchain_for(folders: JobFolders, job: Job) -> Toolchain:
    variables = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLES.fullmatch(name)}
    variables |= _FIXED_VARIABLES | job.needs.variables
    search_path = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    search_path[:0] = job.needs.programs
    if folders.future:
        # The user's environment has today's code. The old commit has been given one of its own.
        users = [Path(variables.pop(name)) / _BIN for name in _ENVIRONMENT_VARIABLES if name in variables]
        search_path = [folders.future.in_the_past(folder.resolve()) for folder in search_path if folder not in users]
    search_path[:0] = [
        folder / ".bin" for folder in _nearest_first(folders, job.folder) if folder.name == "node_modules"
    ]
    if environment := _virtual_environment(folders, job):
        search_path.insert(0, environment / _BIN)
        variables["VIRTUAL_ENV"] = str(environment)
    variables["PATH"] = os.pathsep.join(map(str, search_path))

    programs = _programs_in(job.command, search_path)
    # The command may be a model's, so a path in it opens nothing unless it is the user's own check.
    programs = [program for program in programs if program.parent in search_path or program.parent in folders.readable]
    prefixes = _install_prefixes(programs, search_path)
    readable = [*search_path, *job.needs.readable, *(program.resolve() for program in programs)]
    for prefix in prefixes - {Path.home()}:
        readable += [prefix / part for part in _INSTALLED_PARTS]
        if find_program("go", folders=[prefix / "bin"]):
            readable += [prefix / part for part in _GO_PARTS]
    if environment:
        # It may be a link, and its scripts name the real one.
        readable.append(environment.resolve())
    for name, (usual_folder, parts) in _TOOL_HOMES.items():
        tool_home = Path(os.environ.get(name) or Path.home() / usual_folder)
        if tool_home.is_dir():
            variables[name] = str(tool_home)
            readable += [tool_home / part for part in parts]

    editable: list[Path] = []
    for prefix in sorted(prefixes):
        # Another environment's editable install may be a later clone of the project.
        if not folders.future or prefix.is_relative_to(folders.future.past):
            editable += editable_installs(prefix)
    covers = job.needs.covers
    if folders.future:
        covers = covers | dict.fromkeys(folders.future.installed_copies(readable))
    return Toolchain(variables=variables, readable=readable, editable=editable, covers=covers)


def _nearest_first(folders: JobFolders, job_folder: str) -> list[Path]:
    """The borrowed paths that are directly in the command's folder, or in one above it."""
    working_folder = folders.original / job_folder
    candidates = [path for path in folders.borrowed if working_folder.is_relative_to(path.parent)]
    return sorted(candidates, key=lambda path: (-len(path.parts), path.name != ".venv", path.name))


def _virtual_environment(folders: JobFolders, job: Job) -> Path | None:
    """The virtual environment that a runner has found elsewhere, or else the nearest to the command's folder."""
    if not folders.future and (elsewhere := job.needs.variables.get("VIRTUAL_ENV")):
        return Path(elsewhere)
    return next((path for path in _nearest_first(folders, job.folder) if (path / "pyvenv.cfg").is_file()), None)


def _programs_in(command: str, search_path: list[Path]) -> list[Path]:
    """The programs that the words of `command` name, and those that most commands go on to start."""
    words = re.findall(r"""[^\s"';&|()]+""", command)[:_MAX_WORDS]
    programs = []
    for word in {*words, *_COMMON_PROGRAMS}:
        is_bare_name = Path(word).name == word
        if not is_bare_name and not Path(word).is_absolute():
            continue
        if program := find_program(word, folders=search_path):
            programs.append(Path(program))
    return programs


def _install_prefixes(programs: list[Path], search_path: list[Path]) -> set[Path]:
    """The folders that programs were installed under, such as /usr/local or a virtual environment."""
    program_folders = list(search_path)
    for program in programs:
        program_folders += [path.parent for path in _follow_links(program)]
    prefixes = {folder.parent for folder in program_folders if folder.name == _BIN}
    for prefix in list(prefixes):
        prefixes.update(_base_prefixes(prefix))
    return prefixes


def _follow_links(program: Path) -> Iterator[Path]:
    """Yields `program`, each link that it leads through, and the file at the end."""
    for _ in range(_MAX_LINKS):
        yield program
        if not program.is_symlink():
            break
        program = Path(os.path.normpath(program.parent / program.readlink()))
    yield program.resolve()


def _base_prefixes(prefix: Path) -> list[Path]:
    """If `prefix` is a virtual environment, the prefix of the Python that it was made from."""
    with suppress(OSError):
        settings = (prefix / "pyvenv.cfg").read_text(errors="replace")
        homes = re.findall(r"^home *= *(.+?)\s*$", settings, re.MULTILINE)
        return [Path(home).parent for home in homes if any(Path(home).glob("python*"))]
    return []


def editable_installs(prefix: Path) -> Iterator[Path]:
    """Yields the source folders that editable installs under `prefix` point to."""
    for site_packages in (*prefix.glob("lib/python*/site-packages"), prefix / "Lib" / "site-packages"):
        with suppress(OSError):
            for file in site_packages.glob("*.pth"):
                paths = map(Path, file.read_text(errors="replace").splitlines())
                yield from (path for path in paths if path.is_absolute() and not path.is_relative_to(prefix))
            for file in site_packages.glob("__editable__*finder.py"):
                yield from _import_roots(file)


def _import_roots(finder: Path) -> Iterator[Path]:
    """Yields the folder that holds each top-level package in one of setuptools' finder modules."""
    mapping = re.search(r"^MAPPING\b.*", finder.read_text(errors="replace"), re.MULTILINE)
    if not mapping:
        return
    for package, path in re.findall(r"'([\w.]+)': '([^']+)'", mapping[0]):
        yield Path(path).parents[package.count(".")]
