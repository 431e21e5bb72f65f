"""A merge request on GitLab, which calls a comment a note, and a thread a discussion."""

import hashlib
import time
from typing import Any
from urllib.parse import quote

from rebut.forges.errors import ForgeError, NotFound, Refused
from rebut.forges.forge import require_head
from rebut.forges.gitlab_api import GitLabApi
from rebut.forges.records import Address, Comment, DiffLine, FileDiff, LineComment, PullRequest, Thread
from rebut.forges.service import Service

_DEVELOPER = 30
_DIFF_WAIT_SECONDS = 30
# A merge request is `locked` while it is being merged.
_STATES = {"opened": "open", "locked": "open", "closed": "closed", "merged": "merged"}


class GitLab:
    """The `Forge` for gitlab.com, and for a GitLab of one's own from version 15.7."""

    # The limit is a million, of characters or of bytes by the version. A character has four bytes at most.
    max_body = 250_000

    def __init__(self, address: Address, service: Service) -> None:
        self.address = address
        self._service = service
        self._api = GitLabApi(service)
        self._me = ""
        self._writers: dict[str, bool] = {}

    @property
    def _project(self) -> str:
        return f"/projects/{quote(self.address.repository, safe='')}"

    @property
    def _merge_request(self) -> str:
        return f"{self._project}/merge_requests/{self.address.number}"

    def pull_request(self) -> PullRequest:
        with self._service.parsing(f"read {self.address.name}"):
            request = self._read_once_it_has_a_diff()
            commits = request["diff_refs"]
            # The old name of a moved project serves for reading, but not for writing.
            repository = request["references"]["full"].rpartition("!")[0]
            self.address = self.address.model_copy(update={"repository": repository})
            return PullRequest(
                address=self.address,
                title=request["title"],
                text=request["description"] or "",
                author=_username(request["author"]),
                state=_STATES[request["state"]],  # type: ignore[arg-type]
                is_draft=request["draft"],
                is_fork=request["source_project_id"] != request["target_project_id"],
                head_sha=commits["head_sha"],
                head_branch=request["source_branch"],
                base_sha=commits["start_sha"],
                base_branch=request["target_branch"],
                merge_base_sha=commits["base_sha"],
                fetch_url=f"{self.address.server}/{self.address.repository}.git",
                head_ref=f"refs/merge-requests/{self.address.number}/head",
            )

    def git_variables(self) -> dict[str, str]:
        return self._service.git_variables()

    def diff(self) -> list[FileDiff]:
        # Some versions fail on a page of more than 30 files.
        files = self._api.get_all(
            f"{self._merge_request}/diffs", page_size=30, doing=f"read the diff of {self.address.name}"
        )
        return [FileDiff(path=file["new_path"], old_path=file["old_path"], patch=file["diff"] or "") for file in files]

    def me(self) -> str:
        if not self._me:
            doing = "tell which comments are its own"
            self._service.require_token(doing)
            self._me = _username(self._api.get("/user", doing=doing))
        return self._me

    def can_write(self, user: str) -> bool:
        if not user:
            return False
        if user not in self._writers:
            self._writers[user] = self._access_level(user) >= _DEVELOPER
        return self._writers[user]

    def threads(self) -> list[Thread]:
        head_sha = self.pull_request().head_sha
        threads = []
        for discussion_id, notes in self._discussions().items():
            first = notes[0]
            position = first.get("position")
            if not position:
                continue
            # After a push, GitLab moves each position that it can to the new head, and leaves the others.
            is_outdated = position["head_sha"] != head_sha
            threads.append(
                Thread(
                    id=discussion_id,
                    path=position["new_path"] or position["old_path"],
                    line=None if is_outdated else position.get("new_line") or position.get("old_line"),
                    side="old" if position.get("old_line") and not position.get("new_line") else "new",
                    is_resolved=bool(first.get("resolved")),
                    comments=[self._comment(note) for note in notes],
                )
            )
        return threads

    def comments(self) -> list[Comment]:
        discussions = [notes for notes in self._discussions().values() if not notes[0].get("position")]
        notes = sorted((note for notes in discussions for note in notes), key=lambda note: note["id"])
        return [self._comment(note) for note in notes]

    def post_review(self, head_sha: str, comments: list[LineComment], body: str) -> None:
        """GitLab's own batch is no use: it would also publish any drafts that the token's owner has left unsent."""
        files = {file.path: file for file in self.diff()}
        # Read after the diff, so that a push between the two is noticed.
        request = self.pull_request()
        require_head(request, head_sha)
        commits = {"head_sha": head_sha, "start_sha": request.base_sha, "base_sha": request.merge_base_sha}
        positions = [commits | _position(comment, files.get(comment.path)) for comment in comments]
        refusals = []
        for comment, position in zip(comments, positions, strict=True):
            discussion = {"body": comment.body, "position": position}
            doing = f"comment on {comment.path}:{comment.line} of {self.address.name}"
            try:
                self._api.write("post", f"{self._merge_request}/discussions", discussion, doing=doing)
            except Refused as refusal:
                # It must not cost the others their lines.
                refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def suggestion_tag(self, comment: LineComment) -> str:
        return f"suggestion:-{comment.line - comment.first_line}+0"

    def add_comment(self, body: str) -> Comment:
        doing = f"comment on {self.address.name}"
        return self._comment(self._api.write("post", f"{self._merge_request}/notes", {"body": body}, doing=doing))

    def edit_comment(self, comment: Comment, body: str) -> None:
        doing = f"edit a comment on {self.address.name}"
        self._api.write("put", f"{self._merge_request}/notes/{comment.id}", {"body": body}, doing=doing)

    def resolve(self, thread: Thread, resolved: bool = True) -> None:
        verb = "resolve" if resolved else "reopen"
        path = f"{self._merge_request}/discussions/{thread.id}"
        self._api.write("put", path, {"resolved": resolved}, doing=f"{verb} a thread on {self.address.name}")

    def _read_once_it_has_a_diff(self) -> Any:
        """GitLab works out a new merge request's diff in the background."""
        for _ in range(_DIFF_WAIT_SECONDS):
            request = self._api.get(self._merge_request, doing=f"read {self.address.name}")
            if request["diff_refs"] and request["diff_refs"]["head_sha"]:
                return request
            time.sleep(1)
        raise ForgeError(f"GitLab has no diff for {self.address.name}.", "Check that it has commits, and try again.")

    def _discussions(self) -> dict[str, list[Any]]:
        """Each discussion's notes by its id, without GitLab's own, such as "changed this line"."""
        doing = f"read the threads on {self.address.name}"
        self._service.require_token(doing)
        discussions = {}
        for discussion in self._api.get_all(f"{self._merge_request}/discussions", doing=doing):
            if notes := [note for note in discussion["notes"] if not note["system"]]:
                discussions[discussion["id"]] = notes
        return discussions

    def _access_level(self, user: str) -> int:
        doing = f"read what {user} may do"
        accounts = self._api.get(f"/users?username={quote(user, safe='')}", doing=doing)
        if not accounts:
            return 0
        try:
            # With `all`, those who are members through a group count too.
            member = self._api.get(f"{self._project}/members/all/{accounts[0]['id']}", doing=doing)
        except NotFound:
            return 0
        return int(member["access_level"])

    def _comment(self, note: Any) -> Comment:
        author = _username(note["author"])
        return Comment(
            id=str(note["id"]),
            author=author,
            is_mine=author == self.me(),
            body=note["body"],
            url=f"{self.address.url}#note_{note['id']}",
        )


def _username(account: Any) -> str:
    return str(account["username"]) if account else ""


def _position(comment: LineComment, file: FileDiff | None) -> dict[str, Any]:
    lines = file.lines(comment.first_line, comment.line, comment.side) if file else []
    if not file or not lines:
        raise Refused(f"{comment.path}:{comment.line} is not in GitLab's diff, so it cannot take a comment.")
    position = {"position_type": "text", "old_path": file.old_path, "new_path": file.path, **_numbers(lines[-1])}
    if len(lines) > 1:
        return position | {"line_range": {"start": _range_end(file, lines[0]), "end": _range_end(file, lines[-1])}}
    return position


def _numbers(line: DiffLine) -> dict[str, int]:
    if line.sign == "+":
        return {"new_line": line.new}
    if line.sign == "-":
        return {"old_line": line.old}
    return {"old_line": line.old, "new_line": line.new}


def _range_end(file: FileDiff, line: DiffLine) -> dict[str, Any]:
    path_hash = hashlib.sha1(file.path.encode(), usedforsecurity=False).hexdigest()
    kind = "new" if line.sign == "+" else "old"
    return {"line_code": f"{path_hash}_{line.old}_{line.new}", "type": kind, **_numbers(line)}
