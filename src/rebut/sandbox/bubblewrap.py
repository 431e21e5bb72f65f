"""The command line that runs a job under bubblewrap, the sandbox on Linux.

It mounts the copy at the original's path, where editable installs and scripts expect it.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from rebut.sandbox import relay
from rebut.sandbox.dependency_mounts import MOUNT_ROOT, is_node_modules, mount_point
from rebut.sandbox.isolation import ISOLATION_FLAGS
from rebut.sandbox.job import Covers, Job, JobFolders
from rebut.sandbox.view import View, exists
from rebut.text.masks import is_credential_file

_SYSTEM_FOLDERS = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /sys/devices/system/cpu".split()
_SYSTEM_SECRETS = (
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/environment",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pip.conf",
    "/etc/npmrc",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/kubernetes",
    "/etc/gitlab-runner",
    # GitHub's hosted runners keep the machine's own token in these, where any user may read it.
    "/opt/hca",
    "/opt/runner/provisioner",
)
# An empty first line tells a command's output from bubblewrap's own errors.
_SAY_STARTED = ("/bin/sh", "-c", 'echo; exec "$@"', "sh")
_RELAY_SCRIPT = MOUNT_ROOT / "relay.py"
_RELAY_SOCKETS = MOUNT_ROOT / "ports"


class _Mount(NamedTuple):
    """A path in the sandbox, and the flags that put something there."""

    target: Path
    flags: list[str]


def _mount(flag: Literal["--bind", "--ro-bind", "--symlink"], *, source: Path, target: Path) -> _Mount:
    return _Mount(target, [flag, str(source), str(target)])


def bubblewrap_command(
    program: str, folders: JobFolders, job: Job, *, view: View, variables: dict[str, str]
) -> list[str]:
    """The command that runs `job` where nothing exists but what is mounted. The home folder is an empty one."""
    command = ["/bin/sh", "-c", job.command]
    readable = view.readable
    if job.ports:
        python = Path(sys.executable).resolve()
        readable = [*readable, python, Path(sys.base_prefix, "lib")]
        command = [str(python), "-I", "-S", str(_RELAY_SCRIPT), str(_RELAY_SOCKETS), *command]
    system = [Path(folder) for folder in _SYSTEM_FOLDERS if os.path.lexists(folder)]
    # A project may be in a system folder, such as /opt.
    hidden = [folder for folder in _outermost(folders.private) if _is_under(folder, system)]
    extra = [path for path in readable if _is_under(path, hidden) or not _is_under(path, system)]

    mounts = [_mount("--ro-bind", source=path, target=path) for path in system]
    mounts += [_mount("--bind", source=_new_folder(folders), target=folder) for folder in hidden]
    mounts += [_mount("--ro-bind", source=path, target=path) for path in _outermost(extra)]
    for link in _outermost(list(view.links)):
        if not _is_under(link, system + extra):
            mounts.append(_mount("--symlink", source=view.links[link], target=link))
    mounts += _job_mounts(folders, job)
    # Outer folders first, since a mount hides whatever was mounted below it.
    mounts.sort(key=lambda mount: len(mount.target.parts))
    overlays = [path for path, layer in folders.caches.items() if layer.below]
    mounts += _cover_mounts(folders, dict.fromkeys(_secrets_in(extra + overlays)) | view.covers)

    arguments = [program, *ISOLATION_FLAGS]
    for mount in mounts:
        is_root = mount.target.parent == mount.target
        if not is_root:
            arguments += mount.flags
    for name, value in variables.items():
        arguments += ["--setenv", name, value]
    # These two are in memory, where no limit would count what is written.
    arguments += ["--remount-ro", "/", "--remount-ro", "/dev"]
    return [*arguments, "--chdir", str(folders.original / job.folder), "--", *_SAY_STARTED, *command]


def _is_under(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _outermost(paths: list[Path]) -> list[Path]:
    every = dict.fromkeys(paths)
    return [path for path in every if every.keys().isdisjoint(path.parents)]


def _new_folder(folders: JobFolders) -> Path:
    return Path(tempfile.mkdtemp(dir=folders.scratch))


def _job_mounts(folders: JobFolders, job: Job) -> list[_Mount]:
    mounts = [
        _mount("--bind", source=folders.scratch / "tmp", target=Path("/tmp")),
        _mount("--bind", source=_new_folder(folders), target=Path("/dev/shm")),
        _mount("--bind", source=folders.scratch / "home", target=Path.home()),
        _mount("--bind", source=folders.copy, target=folders.original),
    ]
    if folders.around:
        mounts.append(_mount("--bind", source=folders.around.copy, target=folders.around.original))
    for path, layer in folders.caches.items():
        mounts.append(_Mount(path, layer.mount_flags(path)))
    for path in folders.borrowed:
        mounts.append(_mount("--ro-bind", source=path, target=_shown_at(folders, path)))
    if job.ports:
        mounts.append(_mount("--ro-bind", source=Path(relay.__file__), target=_RELAY_SCRIPT))
        mounts.append(_mount("--ro-bind", source=folders.scratch / "ports", target=_RELAY_SOCKETS))
    return mounts


def _shown_at(folders: JobFolders, path: Path) -> Path:
    """Where the sandbox shows one of the user's paths. The copy has a `node_modules` of its own, full of links."""
    relinked = [folder for folder in folders.borrowed if is_node_modules(folder) and folders.original in folder.parents]
    return mount_point(path) if _is_under(path, relinked) else path


def _cover_mounts(folders: JobFolders, covers: Covers) -> list[_Mount]:
    empty = _new_folder(folders)
    stand_ins = _new_folder(folders)
    mounts = []
    for number, path in enumerate(_outermost(list(filter(exists, covers)))):
        content = covers[path]
        if content is not None:
            source = stand_ins / str(number)
            source.write_bytes(content)
            shutil.copymode(path, source)
        elif path.is_dir():
            source = empty
        else:
            source = Path(os.devnull)
        mounts.append(_mount("--ro-bind", source=source, target=_shown_at(folders, path)))
    return mounts


def _secrets_in(folders: list[Path]) -> list[Path]:
    """The system's secrets, and the credential files that are directly inside `folders`."""
    secrets = [Path(path) for path in _SYSTEM_SECRETS]
    for folder in folders:
        if os.access(folder, os.R_OK) and folder.is_dir():
            secrets += [entry for entry in folder.iterdir() if is_credential_file(entry.name)]
    return [secret for secret in secrets if exists(secret) and not secret.is_symlink()]
