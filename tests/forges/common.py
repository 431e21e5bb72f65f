"""What the two loopback forges share: their state, and all that a test does to them as their users."""

import base64
import itertools
import json
import re
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from servers import LoopbackServer, QuietHandler

from forges.repository import Repository

TOKEN = "loopback-forge-token-0123456789"
_IDS = itertools.count(3_000_000_000)  # Past 32 bits, as GitHub's are.


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.answer = (status, {"message": message, **more}, headers or {})


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None

    @property
    def is_write(self):
        if self.path.endswith("/graphql"):
            return self.body["query"].startswith("mutation")
        return self.method != "GET"

    def __str__(self):
        """What `fail` matches. It ends with "write" for a write."""
        return f"{self.method} {self.path} {'write' if self.is_write else 'read'}"


@dataclass
class Failure:
    pattern: str
    status: int
    message: str
    headers: dict
    times: int
    skip: int
    done: bool


@dataclass
class Comment:
    author: str
    body: str
    id: int = field(default_factory=_IDS.__next__)


@dataclass
class Thread:
    path: str
    line: int
    """The last of its lines, kept up to date until it is outdated."""
    start_line: int | None
    side: str
    comments: list
    head: str
    """The commit that `line` is of."""
    is_outdated: bool = False
    resolved_by: str | None = None
    position: dict | None = None
    """As GitLab was sent it."""
    id: int = field(default_factory=_IDS.__next__)

    @property
    def body(self):
        return self.comments[0].body


@dataclass
class Pull:
    forge: "LoopbackForge"
    number: int
    branch: str
    base_branch: str
    title: str
    text: str | None
    author: str
    fork: bool
    head: str = ""
    base: str = ""
    merge_base: str = ""
    state: str = "open"
    threads: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    """The body of each review, on GitHub."""

    @property
    def url(self):
        return f"{self.forge.url}/{self.forge.name}/{self.forge.section}/{self.number}"

    @property
    def files(self):
        return self.forge.repository.diff(self.merge_base, self.head)

    def comment(self, user, body):
        self.comments.append(Comment(user, body))
        return self.comments[-1]

    def start_thread(self, user, path, line, body):
        self.threads.append(Thread(path, line, None, "new", [Comment(user, body)], self.head))
        return self.threads[-1]

    def reply(self, thread, user, body):
        thread.comments.append(Comment(user, body))
        return thread.comments[-1]

    def resolve(self, thread, user):
        """With None, opens the thread again."""
        assert user in (None, self.author) or user in self.forge.writers, f"{user} may not resolve a thread"
        thread.resolved_by = user

    def code_at(self, thread):
        """The text of the line that a thread is shown on."""
        commit = self.merge_base if thread.side == "old" else thread.head
        path = self.files[thread.path].old_path if thread.side == "old" else thread.path
        return self.forge.repository.git("show", f"{commit}:{path}").split("\n")[thread.line - 1]

    def find_comment(self, comment_id):
        everything = [*self.comments, *(comment for thread in self.threads for comment in thread.comments)]
        return next((comment for comment in everything if comment.id == int(comment_id)), None)

    def move_to(self, head):
        repository = self.forge.repository
        self.head = head
        self.base = repository.commit_of(self.base_branch)
        self.merge_base = repository.git("merge-base", self.base, head)
        repository.git("update-ref", self.forge.head_ref.format(self.number), head)
        for thread in self.threads:
            if not thread.is_outdated:
                self._follow(thread)

    def _follow(self, thread):
        lines = range(thread.start_line or thread.line, thread.line + 1)
        if thread.side == "old":
            places = [(thread.path, line) for line in lines]
        else:
            places = [self.forge.repository.follow(thread.head, self.head, thread.path, line) for line in lines]
        path, line = places[-1] or (None, None)
        is_shown = all(places) and path in self.files and self.files[path].row(thread.side, line)
        if is_shown and (path == thread.path or self.forge.follows_renames):
            thread.path, thread.line, thread.head = path, line, self.head
            thread.start_line = thread.start_line and places[0][1]
        else:
            thread.is_outdated = True
            if self.forge.resolves_outdated_threads:
                thread.resolved_by = thread.resolved_by or self.author


class LoopbackForge(LoopbackServer):
    """A forge with one repository. On leaving its `with`, it fails the test if it saw a request that is not valid."""

    def __init__(self, folder):
        super().__init__(_Handler)
        self.repository = Repository(Path(folder) / f"{self.kind}-{self.server_port}.git")
        self.pulls = []
        self.requests = []
        """Those to the API."""
        self.violations = []
        self.writers = {"maintainer"}
        """Users with write access. "reader" is a member with none, and anyone else is no member."""
        self.page_size = 100
        """The most items on a page, whatever is asked for."""
        self.is_private = False
        self.is_read_only = False
        """Whether the token may only read, like that of a workflow for a fork."""
        self.resolves_outdated_threads = False
        """A setting of GitLab's."""
        self.longest_patch = 100_000
        """A file with a longer one is listed without it."""
        self._branches = {}
        self._failures = []
        self._lock = threading.Lock()

    def __exit__(self, *error):
        super().__exit__(*error)
        assert not self.violations, "\n".join(self.violations)

    @property
    def clone_url(self):
        return f"{self.url}/{self.name}.git"

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    def use(self, monkeypatch):
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)
        return self

    def push(self, branch, files, *, force_from=None, message="Change the shop"):
        """Commits text or bytes to each path, or deletes it if None. A new branch starts from main."""
        parent = self._branches.get(force_from, force_from) or self._branches.get(branch) or self._branches.get("main")
        head = self._branches[branch] = self.repository.commit(parent, files, message)
        pulls = [pull for pull in self.pulls if pull.branch == branch]
        if not any(pull.fork for pull in pulls):
            self.repository.git("update-ref", f"refs/heads/{branch}", head)
        for pull in pulls:
            pull.move_to(head)
        return head

    def open(self, branch, *, title="Change the shop", text=None, author="author", fork=False, base="main"):
        pull = Pull(self, len(self.pulls) + 1, branch, base, title, text, author, fork)
        self.pulls.append(pull)
        pull.move_to(self._branches[branch])
        if fork:
            self.repository.git("update-ref", "-d", f"refs/heads/{branch}")
        return pull

    def clone(self, folder, depth=None):
        shallow = [f"--depth={depth}"] if depth else []
        self.repository.git("clone", "-q", *shallow, self.repository.folder.as_uri(), str(folder))
        self.repository.git("-C", str(folder), "remote", "set-url", "origin", self.clone_url)
        return Path(folder)

    def fail(self, pattern, status=502, *, message="It failed", headers=None, times=1, skip=0, done=False):
        """Fails requests whose `str` matches, such as "reviews write", after letting `skip` of them pass.

        With `done`, the request is carried out first. The status 0 closes the connection with no answer.
        """
        self._failures.append(Failure(pattern, status, message, headers or {}, times, skip, done))

    def rate_limit(self, pattern, seconds=0, times=1):
        message = "You have exceeded a secondary rate limit."
        self.fail(pattern, self.rate_limit_status, message=message, headers={"Retry-After": seconds}, times=times)

    def pull_at(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise Refusal(404, "Not Found")
        return self.pulls[int(number) - 1]

    def page_of(self, request, items):
        size = min(int(request.query.get("per_page", 20)), self.page_size)
        page = int(request.query.get("page", 1))
        headers = {}
        if page * size < len(items):
            headers["Link"] = f'<{self.url}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
        return 200, items[(page - 1) * size : page * size], headers

    def patch_of(self, file):
        return file.patch if len(file.patch) <= self.longest_patch else ""

    def is_logged_in(self, request):
        sent = request.headers.get("authorization")
        if sent and sent not in (f"Bearer {TOKEN}", f"token {TOKEN}"):
            raise Refusal(401, "Bad credentials")
        return bool(sent)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            failure = self._failure_for(request)
            try:
                if not failure:
                    return self.route(request)
                if failure.done:
                    self.route(request)
                return failure.status, {"message": failure.message}, failure.headers
            except Refusal as refusal:
                return refusal.answer
            except Exception:
                self.violations.append(f"{request}: {traceback.format_exc()}")
                return 400, {"message": "The loopback forge does not take this"}, {}

    def answer_git(self, method, path, query, headers, body):
        logins = headers.get_all("Authorization", [])
        if len(logins) > 1:
            return 400, b"Duplicate header: Authorization", {}
        is_allowed = (
            base64.b64decode(logins[0].split()[-1]).endswith(f":{TOKEN}".encode()) if logins else not self.is_private
        )
        if not is_allowed:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="forge"'}
        return self.repository.serve(method, path, query, headers, body)

    def _failure_for(self, request):
        for failure in self._failures:
            if failure.times and re.search(failure.pattern, str(request)):
                if failure.skip:
                    failure.skip -= 1
                else:
                    failure.times -= 1
                    return failure
        return None


class _Handler(QuietHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if of_git := re.fullmatch(rf"/{self.server.name}(?:\.git)?(/info/refs|/git-upload-pack)", url.path):
            self.send(*self.server.answer_git(self.command, of_git[1], url.query, self.headers, data))
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, json.loads(data or "null"))
        status, body, headers = self.server.answer(request)
        if status:
            self.send(status, body, headers)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET
