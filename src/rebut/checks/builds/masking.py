"""Keeps what is private out of the copies of generated files."""

import re
from contextlib import suppress
from functools import cached_property

from rebut.checks.builds.finding import Build
from rebut.checks.workspace import Workspace
from rebut.repo.project import IGNORE_FILE
from rebut.text.encoding import decode
from rebut.text.masks import MASK, is_credential_file, mask
from rebut.text.secret_hints import SecretHints

_MAX_CREDENTIAL_BYTES = 100_000
# Long enough, and mixed enough, not to be an ordinary word of the code.
_VALUE = re.compile(r"""[=:]\s*["']?(?=[^\s"']*\d)(?=[^\s"']*[A-Za-z])([^\s"',]{12,})""")
_PLAIN_ADDRESS = re.compile(r"\w+://[\w.:-]+[a-z\d/_-]{0,20}")


class BuildMasker:
    """Decides what a command finds in place of each of the user's generated files."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._masked: dict[bytes, bytes] = {}

    def may_hold_hidden_files(self, build: Build) -> bool:
        """Whether something that it may have been made from is kept from every seat."""
        if build.is_bundle:
            return any(path.startswith(build.package) for path in self._hidden)
        return any(build.is_made_from(path) for path in self._hidden)

    def content(self, path: str, *, for_model: bool) -> bytes | None:
        """None if the file is to be left out."""
        try:
            data = (self._workspace.top / path).read_bytes()
        except OSError:
            return None
        is_binary = b"\0" in data[:8000]
        # A bundler writes values from .env into its output, so not even a check gets those.
        for value in self._credential_values:
            if is_binary and value in data:
                return None
            data = data.replace(value, MASK.encode())
        return self._without_keys(data) if for_model else data

    def _without_keys(self, data: bytes) -> bytes:
        text = decode(data)
        if text is None or not SecretHints().are_in(text.encode(errors="replace")):
            return data
        if data not in self._masked:
            masked = mask(text)
            self._masked[data] = data if masked == text else masked.encode(errors="replace")
        return self._masked[data]

    @cached_property
    def _paths(self) -> list[str]:
        """Every file, but for those inside folders that git does not have. Those folders end in a slash."""
        workspace = self._workspace
        return [*workspace.repository.git.entries("ls-files"), *workspace.untracked]

    @cached_property
    def _hidden(self) -> list[str]:
        files = [f"{path}x" if path.endswith("/") else path for path in self._paths]
        # Credential files are dealt with by their values.
        files = [path for path in files if not is_credential_file(path)]
        privacy = self._workspace.privacy_from_top()
        hidden = [path for path in files if privacy.withholds(path) == IGNORE_FILE]
        # Whoever hides a build's own folder, or the installed packages, has hidden no source.
        return [path for path in hidden if not re.search(r"(?:^|/)(?:node_modules|\.venv|dist|\.rebut)/", path)]

    @cached_property
    def _credential_values(self) -> list[bytes]:
        values = set()
        for path in filter(is_credential_file, {*self._paths, *self._workspace.ignored}):
            file = self._workspace.top / path
            with suppress(OSError):
                if file.is_file() and file.stat().st_size <= _MAX_CREDENTIAL_BYTES:
                    values.update(_VALUE.findall(decode(file.read_bytes()) or ""))
        secrets = [value for value in values if not _PLAIN_ADDRESS.fullmatch(value)]
        return [value.encode(errors="replace") for value in sorted(secrets, key=len, reverse=True)]
