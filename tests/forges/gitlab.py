"""A loopback GitLab. Its rules are those of GitLab's pages on the Discussions, Notes and Merge requests APIs."""

import hashlib
import re
from urllib.parse import unquote

from forges.common import TOKEN, Comment, LoopbackForge, Refusal, Thread

_REQUEST = r"/merge_requests/(\d+)"
_ROUTES = {
    ("GET", ""): "_project",
    ("GET", r"/members/all/(\d+)"): "_member",
    ("GET", _REQUEST): "_merge_request",
    ("GET", _REQUEST + "/diffs"): "_diffs",
    ("GET", _REQUEST + "/discussions"): "_discussions",
    ("POST", _REQUEST + "/discussions"): "_start_discussion",
    ("PUT", _REQUEST + r"/discussions/(\w+)"): "_resolve",
    ("POST", _REQUEST + "/notes"): "_add_note",
    ("PUT", _REQUEST + r"/notes/(\d+)"): "_edit_note",
}
_REQUIRED = {"base_sha", "start_sha", "head_sha", "position_type", "old_path", "new_path"}
_QUICK_ACTION = re.compile(r"^/(?:approve|assign|close|draft|label|lock|merge|ready|rebase|title)\b", re.MULTILINE)


class GitLab(LoopbackForge):
    kind = "gitlab"
    name = "acme/web/shop"
    section = "-/merge_requests"
    head_ref = "refs/merge-requests/{}/head"
    rate_limit_status = 429
    follows_renames = True
    me = "project_1_bot"
    reads_before_diff = 0
    """How many reads of a merge request find that its diff is not yet made."""

    def __init__(self, folder):
        super().__init__(folder)
        self.variables = {"CI_API_V4_URL": f"{self.url}/api/v4", "GITLAB_TOKEN": TOKEN}
        self._users = []

    def route(self, request):
        is_logged_in = self.is_logged_in(request)
        assert request.path.startswith("/api/v4/") and set(request.query) <= {"page", "per_page", "username"}
        path = request.path.removeprefix("/api/v4")
        is_public = request.method == "GET" and re.search(_REQUEST + "(/diffs)?$", path)
        if not is_logged_in and not is_public:
            raise Refusal(401, "401 Unauthorized")
        if path == "/user":
            return 200, self._user(self.me), {}
        if path == "/users":
            return 200, [self._user(request.query["username"])], {}
        project, rest = re.fullmatch(r"/projects/([^/]+)(.*)", path).groups()
        if unquote(project).lower() != self.name or (self.is_private and not is_logged_in):
            raise Refusal(404, "404 Project Not Found")
        if request.is_write and self.is_read_only:
            raise Refusal(403, "insufficient_scope")
        for (method, pattern), handler in _ROUTES.items():
            if method == request.method and (found := re.fullmatch(pattern, rest)):
                return getattr(self, handler)(request, *found.groups())
        raise AssertionError("There is no such route")

    def _user(self, name):
        if name not in self._users:
            self._users.append(name)
        return {"id": self._users.index(name) + 1, "username": name}

    def _project(self, request):
        return 200, {"id": 1, "resolve_outdated_diff_discussions": self.resolves_outdated_threads}, {}

    def _member(self, request, user_id):
        name = self._users[int(user_id) - 1]
        if name not in (*self.writers, self.me, "reader"):
            raise Refusal(404, "404 Not found")
        return 200, self._user(name) | {"access_level": 20 if name == "reader" else 30}, {}

    def _merge_request(self, request, number):
        pull = self.pull_at(number)
        self.reads_before_diff -= 1
        shown = {
            "iid": pull.number,
            "web_url": pull.url,
            "references": {"full": f"{self.name}!{pull.number}"},
            "title": pull.title,
            "description": pull.text,
            "author": self._user(pull.author),
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": False,
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "source_branch": pull.branch,
            "target_branch": pull.base_branch,
            "sha": pull.head,
            "diff_refs": _diff_refs(pull) if self.reads_before_diff < 0 else None,
        }
        return 200, shown, {}

    def _diffs(self, request, number):
        entries = [
            {"old_path": file.old_path, "new_path": file.path, "diff": self.patch_of(file) and f"{file.patch}\n"}
            for file in self.pull_at(number).files.values()
        ]
        return self.page_of(request, entries)

    def _discussions(self, request, number):
        pull = self.pull_at(number)
        pushed = self._note(Comment(pull.author, "added 1 commit", id=1)) | {"system": True}
        alone = [pushed, *map(self._note, pull.comments)]
        discussions = [{"id": f"{note['id']:040x}", "individual_note": True, "notes": [note]} for note in alone]
        discussions += [self._discussion(pull, thread) for thread in pull.threads]
        return self.page_of(request, sorted(discussions, key=lambda discussion: discussion["notes"][0]["id"]))

    def _note(self, comment):
        return {"id": comment.id, "body": comment.body, "author": self._user(comment.author), "system": False}

    def _discussion(self, pull, thread):
        position = {"position_type": "text", "old_path": thread.path, "old_line": None, "new_line": None}
        position |= thread.position or _diff_refs(pull)
        position |= {"head_sha": thread.head, "new_path": thread.path, f"{thread.side}_line": thread.line}
        shared = {
            "type": "DiffNote",
            "position": position,
            "resolvable": True,
            "resolved": bool(thread.resolved_by),
            "resolved_by": thread.resolved_by and self._user(thread.resolved_by),
        }
        notes = [self._note(comment) | shared for comment in thread.comments]
        if thread.is_outdated:
            changed = Comment(pull.author, "changed this line in version 2 of the diff", id=2)
            notes.append(self._note(changed) | {"type": "DiffNote", "position": position, "system": True})
        return {"id": f"{thread.id:040x}", "individual_note": False, "notes": notes}

    def _start_discussion(self, request, number):
        pull, position = self.pull_at(number), request.body["position"]
        assert set(position) <= _REQUIRED | {"old_line", "new_line", "line_range"}
        if not all(position.get(name) for name in _REQUIRED):
            raise Refusal(400, "400 Bad request - Note {:position=>['is incomplete']}")
        # GitLab takes the commits of an earlier version too, and shows the thread as outdated.
        head = position["head_sha"]
        base = self.repository.run("merge-base", position["start_sha"], head).stdout.decode().strip()
        file = self.repository.diff(base, head).get(position["new_path"]) if base == position["base_sha"] else None
        is_shown = file and file.old_path == position["old_path"] and self.patch_of(file)
        last = _row_at(file, position) if is_shown else None
        if not last:
            raise Refusal(400, "400 Bad request - Note {:line_code=>['must be a valid line code']}")
        side, number_at = ("old", 2) if last[1] == "-" else ("new", 3)
        start_line = None
        if line_range := position.get("line_range"):
            first = _range_end(file, line_range["start"])
            assert _range_end(file, line_range["end"]) == last and file.rows.index(first) <= file.rows.index(last)
            start_line = first[number_at]
        comments = [Comment(self.me, _checked(request.body["body"]))]
        thread = Thread(file.path, last[number_at], start_line, side, comments, head, position=position)
        thread.is_outdated = head != pull.head
        pull.threads.append(thread)
        return 201, self._discussion(pull, thread), {}

    def _resolve(self, request, number, discussion_id):
        pull = self.pull_at(number)
        thread = _thread_at(pull, discussion_id)
        assert set(request.body) == {"resolved"}
        thread.resolved_by = (thread.resolved_by or self.me) if request.body["resolved"] else None
        return 200, self._discussion(pull, thread), {}

    def _add_note(self, request, number):
        return 201, self._note(self.pull_at(number).comment(self.me, _checked(request.body["body"]))), {}

    def _edit_note(self, request, number, note_id):
        comment = self.pull_at(number).find_comment(note_id)
        if not comment:
            raise Refusal(404, "404 Not found")
        if comment.author != self.me:
            raise Refusal(403, "403 Forbidden")
        comment.body = _checked(request.body["body"])
        return 200, self._note(comment), {}


def _diff_refs(pull):
    return {"base_sha": pull.merge_base, "start_sha": pull.base, "head_sha": pull.head}


def _row_at(file, position):
    """An added line has only a new number, a removed line only an old one, and an unchanged line needs both."""
    for row in file.rows:
        _, sign, old, new = row
        numbers = (None if sign == "+" else old, None if sign == "-" else new)
        if numbers == (position.get("old_line"), position.get("new_line")):
            return row
    return None


def _range_end(file, end):
    row = _row_at(file, end)
    assert end["line_code"] == f"{hashlib.sha1(file.path.encode()).hexdigest()}_{row[2]}_{row[3]}"
    assert end["type"] == ("new" if row[1] == "+" else "old")
    return row


def _thread_at(pull, discussion_id):
    for thread in pull.threads:
        if thread.id == int(discussion_id, 16):
            return thread
    raise Refusal(404, "404 Discussion Not Found")


def _checked(body):
    """The body as GitLab stores it."""
    if not body.strip() or len(body.encode()) > 1_000_000:
        raise Refusal(400, "400 Bad request - Note {:note=>['is blank or too long']}")
    prose = re.sub(r"^(`{3,}).*?^\1`*$", "", body, flags=re.MULTILINE | re.DOTALL)
    assert not _QUICK_ACTION.search(prose), "GitLab would carry out a quick action in this note"
    return body.replace("\r", "").rstrip()
