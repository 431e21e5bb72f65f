"""A loopback GitHub. Every request and every success is checked against GitHub's published descriptions."""

import re
from urllib.parse import unquote

import graphql

from forges import published
from forges.common import TOKEN, Comment, LoopbackForge, Refusal, Thread

_FORBIDDEN = "Resource not accessible by integration"
_SIDES = {"LEFT": "old", "RIGHT": "new"}


class GitHub(LoopbackForge):
    kind = "github"
    name = "acme/shop"
    section = "pull"
    head_ref = "refs/pull/{}/head"
    rate_limit_status = 403
    follows_renames = False
    me = "github-actions[bot]"
    may_resolve = True
    """A workflow's token may only with `contents: write`."""

    def __init__(self, folder):
        published.require_descriptions()
        super().__init__(folder)
        self.variables = {"GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": TOKEN}

    def route(self, request):
        is_logged_in = self.is_logged_in(request)
        is_graphql = request.path in ("/graphql", "/api/graphql")
        if not is_logged_in and (is_graphql or request.is_write):
            raise Refusal(401, "Requires authentication")
        if is_graphql:
            return self._graphql(request)
        operation = published.Operation(
            request.method, request.path.removeprefix("/api/v3"), request.query, request.body
        )
        arguments = dict(operation.arguments)
        name = f"{arguments.pop('owner', '')}/{arguments.pop('repo', '')}"
        if name.lower() != self.name or (self.is_private and not is_logged_in):
            raise Refusal(404, "Not Found")
        if request.is_write and self.is_read_only:
            raise Refusal(403, _FORBIDDEN)
        status, body, *headers = getattr(self, "_" + re.sub(r"\W", "_", operation.name))(request, *arguments.values())
        return status, operation.response(status, body), headers[0] if headers else {}

    def _pulls_get(self, request, number):
        pull = self.pull_at(number)
        repository = {"id": 1, "full_name": self.name}
        source = {"id": 2, "full_name": f"{pull.author}/shop"} if pull.fork else repository
        return 200, {
            "number": pull.number,
            "html_url": pull.url,
            "title": pull.title,
            "body": pull.text,
            "user": {"login": pull.author},
            "state": "open" if pull.state == "open" else "closed",
            "merged": pull.state == "merged",
            "draft": False,
            "head": {"sha": pull.head, "ref": pull.branch, "repo": source},
            "base": {"sha": pull.base, "ref": pull.base_branch, "repo": repository},
        }

    def _pulls_list_files(self, request, number):
        entries = []
        for file in self.pull_at(number).files.values():
            status = {"A": "added", "D": "removed", "M": "modified", "R": "renamed"}[file.status]
            entries.append({"filename": file.path, "status": status})
            if status == "renamed":
                entries[-1]["previous_filename"] = file.old_path
            if self.patch_of(file):
                entries[-1]["patch"] = file.patch
        return self.page_of(request, entries)

    def _repos_get_collaborator_permission_level(self, request, user):
        user = unquote(user)
        if user.endswith("[bot]"):
            raise Refusal(404, f"{user} is not a user")
        # Anyone may read a public repository.
        permission = "write" if user in self.writers else "read"
        return 200, {"permission": permission, "role_name": permission}

    def _pulls_create_review(self, request, number):
        pull, review = self.pull_at(number), request.body
        assert review.get("event") == "COMMENT", "With no event a review stays unsent, and Rebut never approves"
        head = review.get("commit_id", pull.head)
        if not self.repository.commit_of(head):
            _unprocessable("The commitOID is not part of the pull request")
        if not review.get("body") and not review.get("comments"):
            _unprocessable("Body is required")
        _check_size(review.get("body") or "-")
        files = self.repository.diff(self.repository.git("merge-base", pull.base, head), head)
        pull.threads += [self._new_thread(comment, files, head) for comment in review.get("comments", [])]
        pull.reviews.append(review.get("body", ""))
        pull.move_to(pull.head)
        return 200, {"id": len(pull.reviews), "commit_id": head, "state": "COMMENTED"}

    def _new_thread(self, comment, files, head):
        _check_size(comment["body"])
        file = files.get(comment["path"])
        if not file:
            _unprocessable("Path could not be resolved")
        if not self.patch_of(file):
            _unprocessable("Diff entry is too large or has no lines")
        side = _SIDES[comment.get("side", "RIGHT")]
        last = file.row(side, comment["line"])
        if not last:
            _unprocessable("Line could not be resolved")
        if "start_line" in comment:
            first = file.row(_SIDES[comment["start_side"]], comment["start_line"])
            if not first or first[0] != last[0]:
                _unprocessable("Start line must be part of the same hunk as the line")
            if file.rows.index(first) >= file.rows.index(last):
                _unprocessable("Start line must precede the end line")
        comments = [Comment(self.me, comment["body"])]
        return Thread(file.path, comment["line"], comment.get("start_line"), side, comments, head)

    def _pulls_update_review_comment(self, request, comment_id):
        return self._update(request, comment_id, is_on_a_line=True)

    def _issues_update_comment(self, request, comment_id):
        return self._update(request, comment_id, is_on_a_line=False)

    def _update(self, request, comment_id, is_on_a_line):
        for pull in self.pulls:
            comment = pull.find_comment(comment_id)
            if comment and (comment not in pull.comments) == is_on_a_line:
                # GitHub lets whoever may write edit anyone's comment.
                comment.body = _check_size(request.body["body"])
                return 200, self._shown(pull, comment)
        raise Refusal(404, "Not Found")

    def _issues_list_comments(self, request, number):
        pull = self.pull_at(number)
        return self.page_of(request, [self._shown(pull, comment) for comment in pull.comments])

    def _issues_create_comment(self, request, number):
        pull = self.pull_at(number)
        return 201, self._shown(pull, pull.comment(self.me, _check_size(request.body["body"])))

    def _shown(self, pull, comment):
        url = f"{pull.url}#issuecomment-{comment.id}"
        return {"id": comment.id, "body": comment.body, "user": {"login": comment.author}, "html_url": url}

    def _graphql(self, request):
        root = {
            "viewer": {"login": self.me},
            "repository": self._repository_node,
            "node": lambda _, id: self._thread_node(*self._find_thread(id)),
            "resolveReviewThread": lambda _, input: self._set_resolved(input["threadId"], self.me),
            "unresolveReviewThread": lambda _, input: self._set_resolved(input["threadId"], None),
        }
        query, variables = request.body["query"], request.body.get("variables")
        result = graphql.graphql_sync(published.graphql_schema(), query, root, variable_values=variables)
        errors = []
        for error in result.errors or []:
            assert isinstance(error.original_error, Refusal), error
            status, body, _ = error.original_error.answer
            errors.append(body | {"type": {403: "FORBIDDEN", 404: "NOT_FOUND"}[status]})
        return 200, {"data": result.data} | ({"errors": errors} if errors else {}), {}

    def _repository_node(self, _, owner, name, **more):
        if f"{owner}/{name}".lower() != self.name:
            raise Refusal(404, "Could not resolve to a Repository")

        def pull_node(_, number):
            pull = self.pull_at(number)
            return {"reviewThreads": self._connection([self._thread_node(pull, thread) for thread in pull.threads])}

        return {"pullRequest": pull_node}

    def _thread_node(self, pull, thread):
        comments = [
            {
                "fullDatabaseId": str(comment.id),
                "state": "SUBMITTED",
                "body": comment.body,
                "url": f"{pull.url}#discussion_r{comment.id}",
                "author": _actor(comment.author),
            }
            for comment in thread.comments
        ]
        return {
            "__typename": "PullRequestReviewThread",
            "id": f"PRRT_{thread.id}",
            "path": thread.path,
            "line": None if thread.is_outdated else thread.line,
            "diffSide": "LEFT" if thread.side == "old" else "RIGHT",
            "isOutdated": thread.is_outdated,
            "isResolved": bool(thread.resolved_by),
            "comments": self._connection(comments),
        }

    def _connection(self, nodes):
        def page(_, first, after=None):
            assert 1 <= first <= 100
            start = int(after or 0)
            end = start + min(first, self.page_size)
            return {"nodes": nodes[start:end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}

        return page

    def _find_thread(self, node_id):
        for pull in self.pulls:
            for thread in pull.threads:
                if node_id == f"PRRT_{thread.id}":
                    return pull, thread
        raise Refusal(404, "Could not resolve to a node")

    def _set_resolved(self, node_id, user):
        pull, thread = self._find_thread(node_id)
        if self.is_read_only or not self.may_resolve:
            raise Refusal(403, _FORBIDDEN)
        thread.resolved_by = user and (thread.resolved_by or user)
        return {"thread": self._thread_node(pull, thread)}


def _actor(login):
    return {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}


def _unprocessable(reason):
    raise Refusal(422, "Unprocessable Entity", errors=[reason])


def _check_size(body):
    if not body.strip():
        _unprocessable("Body cannot be blank")
    if len(body) > 65_536:
        _unprocessable("Body is too long (maximum is 65536 characters)")
    return body
