"""A forge's bare repository: commits, diffs, and git's own HTTP server."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass

GIT = shutil.which("git")
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Author",
    "GIT_AUTHOR_EMAIL": "author@example.test",
    "GIT_COMMITTER_NAME": "Author",
    "GIT_COMMITTER_EMAIL": "author@example.test",
}


@dataclass
class ChangedFile:
    status: str
    """Git's letter: A, D, M or R."""
    old_path: str
    path: str
    patch: str

    @property
    def rows(self):
        """Each line of the patch as (hunk, sign, old number, new number)."""
        rows = []
        for hunk, text in enumerate(re.split(r"^(?=@@ )", self.patch, flags=re.MULTILINE)[1:]):
            header, *lines = text.split("\n")
            old, new = map(int, re.match(r"@@ -(\d+)\S* \+(\d+)", header).groups())
            for sign in (line[0] for line in lines if line and line[0] != "\\"):
                rows.append((hunk, sign, old, new))
                old += sign != "+"
                new += sign != "-"
        return rows

    def row(self, side, line):
        if side == "old":
            return next((row for row in self.rows if row[1] != "+" and row[2] == line), None)
        return next((row for row in self.rows if row[1] != "-" and row[3] == line), None)


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self._diffs = {}
        folder.mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main")
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")

    def run(self, *arguments, stdin=b"", **variables):
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT")}
        env = kept | _VARIABLES | variables
        return subprocess.run([GIT, *arguments], cwd=self.folder, env=env, input=stdin, capture_output=True)

    def git(self, *arguments, **more):
        done = self.run(*arguments, **more)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def commit_of(self, name):
        return self.run("rev-parse", "-q", "--verify", f"{name}^{{commit}}").stdout.decode().strip() or None

    def commit(self, parent, files, message):
        index = {"GIT_INDEX_FILE": str(self.folder / "scratch-index")}
        self.git("read-tree", parent or "--empty", **index)
        entries = ""
        for path, text in files.items():
            if text is None:
                entries += f"0 {'0' * 40}\t{path}\0"
            else:
                data = text if isinstance(text, bytes) else text.encode()
                entries += f"100644 {self.git('hash-object', '-w', '--stdin', stdin=data)}\t{path}\0"
        self.git("update-index", "-z", "--index-info", stdin=entries.encode(), **index)
        parents = ["-p", parent] if parent else []
        return self.git("commit-tree", self.git("write-tree", **index), *parents, "-m", message)

    def diff(self, old, new, context=3):
        """The changed files, by their new paths."""
        key = (old, new, context)
        if key not in self._diffs:
            names = self.git("diff", "-M", "--name-status", "-z", old, new).split("\0")[:-1]
            sections = re.split(r"^diff --git ", self.git("diff", "-M", f"-U{context}", old, new), flags=re.MULTILINE)
            files = {}
            for section in sections[1:]:
                status, old_path = names.pop(0)[0], names.pop(0)
                path = names.pop(0) if status == "R" else old_path
                hunks = re.search(r"^@@ .*", section, re.MULTILINE | re.DOTALL)
                files[path] = ChangedFile(status, old_path, path, hunks[0].removesuffix("\n") if hunks else "")
            self._diffs[key] = files
        return self._diffs[key]

    def follow(self, old, new, path, line):
        """Where a line of one commit is in another, as (path, line). None if it has been changed."""
        file = next((file for file in self.diff(old, new, context=10**6).values() if file.old_path == path), None)
        if not file:
            return path, line
        if not file.patch:
            return file.path, line
        _, sign, _, moved_to = file.row("old", line)
        return (file.path, moved_to) if sign == " " else None

    def serve(self, method, path, query, headers, body):
        """Answers a request of git's, as (status, body, headers)."""
        done = self.run(
            "http-backend",
            stdin=body,
            GIT_PROJECT_ROOT=str(self.folder),
            GIT_HTTP_EXPORT_ALL="1",
            REQUEST_METHOD=method,
            PATH_INFO=path,
            QUERY_STRING=query,
            CONTENT_TYPE=headers.get("Content-Type", ""),
            HTTP_CONTENT_ENCODING=headers.get("Content-Encoding", ""),
            HTTP_GIT_PROTOCOL=headers.get("Git-Protocol", ""),
        )
        head, _, data = done.stdout.partition(b"\r\n\r\n")
        sent = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(sent.pop("Status", "200")[:3]), data, sent
