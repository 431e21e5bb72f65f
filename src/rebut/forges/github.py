"""A pull request on GitHub. Threads go through GraphQL, since REST knows nothing of resolving."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from rebut.forges.errors import NotAllowed, NotFound
from rebut.forges.forge import require_head
from rebut.forges.github_api import GitHubApi
from rebut.forges.records import Address, Comment, FileDiff, LineComment, PullRequest, Thread
from rebut.forges.service import Service

_COMMENTS = """
fragment page on PullRequestReviewCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes { fullDatabaseId state body url author { __typename login } }
}"""
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 50, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id path line diffSide isOutdated isResolved comments(first: 50) { ...page } }
  } } }
}"""
_LATER_COMMENTS = """query($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) { ...page } } }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_UNRESOLVE = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class GitHub:
    """The `Forge` for github.com and GitHub Enterprise. A comment's id is its path in the repository's API."""

    max_body = 65_536

    def __init__(self, address: Address, service: Service) -> None:
        self.address = address
        self._service = service
        self._api = GitHubApi(service)
        self._me = ""
        self._writers: dict[str, bool] = {}

    @property
    def _repository(self) -> str:
        return f"/repos/{self.address.repository}"

    @property
    def _pull(self) -> str:
        return f"{self._repository}/pulls/{self.address.number}"

    @property
    def _issue(self) -> str:
        return f"{self._repository}/issues/{self.address.number}"

    def pull_request(self) -> PullRequest:
        doing = f"read {self.address.name}"
        pull = self._api.get(self._pull, doing=doing)
        with self._service.parsing(doing):
            head, base = pull["head"], pull["base"]
            # The old name of a renamed repository serves for reading, but not for writing.
            self.address = self.address.model_copy(update={"repository": base["repo"]["full_name"]})
            return PullRequest(
                address=self.address,
                title=pull["title"],
                text=pull["body"] or "",
                author=_login(pull["user"]),
                state="merged" if pull["merged"] else pull["state"],
                is_draft=pull.get("draft", False),
                # A fork that has been deleted is null.
                is_fork=not head["repo"] or head["repo"]["id"] != base["repo"]["id"],
                head_sha=head["sha"],
                head_branch=head["ref"],
                base_sha=base["sha"],
                base_branch=base["ref"],
                fetch_url=f"{self.address.server}/{self.address.repository}.git",
                head_ref=f"refs/pull/{self.address.number}/head",
            )

    def git_variables(self) -> dict[str, str]:
        return self._service.git_variables()

    def diff(self) -> list[FileDiff]:
        return [
            FileDiff(
                path=file["filename"],
                old_path=file.get("previous_filename") or file["filename"],
                patch=file.get("patch") or "",
            )
            for file in self._api.get_all(f"{self._pull}/files", doing=f"read the diff of {self.address.name}")
        ]

    def me(self) -> str:
        if not self._me:
            # REST's /user refuses the token of an app or a workflow.
            data = self._api.graphql("query { viewer { login } }", {}, doing="tell which comments are its own")
            self._me = data["viewer"]["login"]
        return self._me

    def can_write(self, user: str) -> bool:
        if not user:
            return False
        if user not in self._writers:
            path = f"{self._repository}/collaborators/{quote(user, safe='')}/permission"
            try:
                # The role `maintain` is given as `write`, and `triage` as `read`.
                permission = self._api.get(path, doing=f"read what {user} may do")["permission"]
            except NotFound:
                permission = "none"
            except NotAllowed as error:
                remedy = "GitHub tells that only to a workflow, an app, or an account that may push."
                raise NotAllowed(error.without_remedy, remedy) from error
            self._writers[user] = permission in ("admin", "write")
        return self._writers[user]

    def threads(self) -> list[Thread]:
        threads = []
        for node in self._thread_nodes():
            # The account's own unsent review is listed too, though nobody else can see it.
            sent = [comment for comment in self._comment_nodes(node) if comment["state"] != "PENDING"]
            if not sent:
                continue
            threads.append(
                Thread(
                    id=node["id"],
                    path=node["path"],
                    line=None if node["isOutdated"] else node["line"],
                    side="old" if node["diffSide"] == "LEFT" else "new",
                    is_resolved=node["isResolved"],
                    comments=[self._line_comment(comment) for comment in sent],
                )
            )
        return threads

    def comments(self) -> list[Comment]:
        listed = self._api.get_all(f"{self._issue}/comments", doing=f"read the comments on {self.address.name}")
        return [self._comment(comment) for comment in listed]

    def post_review(self, head_sha: str, comments: list[LineComment], body: str) -> None:
        require_head(self.pull_request(), head_sha)
        review = {"commit_id": head_sha, "event": "COMMENT", "body": body, "comments": list(map(_placed, comments))}
        self._api.write("POST", f"{self._pull}/reviews", review, doing=f"post a review on {self.address.name}")

    def suggestion_tag(self, comment: LineComment) -> str:
        return "suggestion"

    def add_comment(self, body: str) -> Comment:
        doing = f"comment on {self.address.name}"
        return self._comment(self._api.write("POST", f"{self._issue}/comments", {"body": body}, doing=doing))

    def edit_comment(self, comment: Comment, body: str) -> None:
        doing = f"edit a comment on {self.address.name}"
        self._api.write("PATCH", f"{self._repository}/{comment.id}", {"body": body}, doing=doing)

    def resolve(self, thread: Thread, resolved: bool = True) -> None:
        mutation, verb = (_RESOLVE, "resolve") if resolved else (_UNRESOLVE, "reopen")
        try:
            self._api.graphql(mutation, {"id": thread.id}, doing=f"{verb} a thread on {self.address.name}")
        except NotAllowed as error:
            raise NotAllowed(error.without_remedy, "For that, the token needs `contents: write`.") from error

    def _thread_nodes(self) -> Iterator[Any]:
        owner, _, name = self.address.repository.partition("/")
        variables = {"owner": owner, "name": name, "number": self.address.number, "after": None}
        while True:
            data = self._api.graphql(_THREADS + _COMMENTS, variables, doing=f"read the threads on {self.address.name}")
            page = data["repository"]["pullRequest"]["reviewThreads"]
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    def _comment_nodes(self, thread: Any) -> Iterator[Any]:
        page = thread["comments"]
        yield from page["nodes"]
        while page["pageInfo"]["hasNextPage"]:
            variables = {"id": thread["id"], "after": page["pageInfo"]["endCursor"]}
            data = self._api.graphql(_LATER_COMMENTS + _COMMENTS, variables, doing="read a thread's replies")
            page = data["node"]["comments"]
            yield from page["nodes"]

    def _line_comment(self, node: Any) -> Comment:
        author = _login(node["author"])
        return Comment(
            id=f"pulls/comments/{node['fullDatabaseId']}",
            author=author,
            is_mine=author == self.me(),
            body=node["body"],
            url=node["url"],
        )

    def _comment(self, comment: Any) -> Comment:
        author = _login(comment["user"])
        return Comment(
            id=f"issues/comments/{comment['id']}",
            author=author,
            is_mine=author == self.me(),
            body=comment.get("body") or "",
            url=comment["html_url"],
        )


def _login(account: Any) -> str:
    """An account's name as REST gives it. GraphQL drops an app's `[bot]`, and so may give a person's name."""
    if not account:
        return ""
    login: str = account["login"]
    if account.get("__typename") == "Bot":
        return login.removesuffix("[bot]") + "[bot]"
    return login


def _placed(comment: LineComment) -> dict[str, Any]:
    side = "LEFT" if comment.side == "old" else "RIGHT"
    placed = {"path": comment.path, "body": comment.body, "line": comment.line, "side": side}
    # GitHub refuses a range of one line.
    if comment.first_line < comment.line:
        placed |= {"start_line": comment.first_line, "start_side": side}
    return placed
