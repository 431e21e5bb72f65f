"""Requests to GitHub through PyGithub, with paging and retries.

PyGithub's own retries would send a write again after a server error, and so post a review twice.
"""

import itertools
import json
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from github import Auth, Github
from requests import RequestException

from rebut.forges.service import LONGEST_WAIT_SECONDS, RETRIES, TIMEOUT_SECONDS, Service, first_cause

PAGE_SIZE = 100

# GraphQL reports a failure with the status 200, and its kind in the body.
_GRAPHQL_STATUSES = {"NOT_FOUND": 404, "FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "RATE_LIMITED": 429}


class _Answer(NamedTuple):
    """What came of one request."""

    status: int
    """0 if there was no answer, or it was not JSON."""
    headers: dict[str, str]
    data: Any
    message: str = ""


class GitHubApi:
    """GitHub's REST and GraphQL APIs. In each method, `doing` ends the words "could not", for an error."""

    def __init__(self, service: Service, retries: int = RETRIES) -> None:
        self._service = service
        self._retries = retries
        # GitHub asks for a second between writes. An Enterprise Server has no rate limit unless its owner sets one.
        is_enterprise_server = service.api.endswith("/api/v3")
        self._requester = Github(
            auth=Auth.Token(service.token) if service.token else None,
            base_url=service.api,
            timeout=TIMEOUT_SECONDS,
            user_agent="rebut",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None if is_enterprise_server else 1,
        ).requester

    def get(self, path: str, *, doing: str) -> Any:
        return self._send("GET", path, None, doing=doing, is_write=False).data

    def get_all(self, path: str, *, doing: str) -> Iterator[Any]:
        """The items of every page of a list."""
        for page in itertools.count(1):
            answer = self._send("GET", f"{path}?per_page={PAGE_SIZE}&page={page}", None, doing=doing, is_write=False)
            yield from answer.data
            if 'rel="next"' not in answer.headers.get("link", ""):
                return

    def write(self, method: str, path: str, body: dict[str, Any], *, doing: str) -> Any:
        self._service.require_token(doing)
        return self._send(method, path, body, doing=doing, is_write=True).data

    def graphql(self, query: str, variables: dict[str, Any], *, doing: str) -> Any:
        self._service.require_token(doing)
        body = {"query": query, "variables": variables}
        is_write = query.startswith("mutation")
        return self._send("POST", self._requester.graphql_url, body, doing=doing, is_write=is_write).data["data"]

    def _send(self, method: str, path: str, body: dict[str, Any] | None, *, doing: str, is_write: bool) -> _Answer:
        attempt = 0
        while True:
            answer = self._request(method, path, body)
            if 200 <= answer.status < 300:
                return answer
            may_retry = attempt < self._retries
            is_unclear = answer.status == 0 or answer.status >= 500
            if _is_rate_limit(answer):
                # A request that met a rate limit was not carried out, so even a write may be sent again.
                wait = _seconds_to_wait(answer, attempt)
                if wait > LONGEST_WAIT_SECONDS or not may_retry:
                    raise self._service.rate_limited(wait)
                time.sleep(wait)
            elif is_unclear and may_retry and not is_write:
                time.sleep(0.25 * 2**attempt)
            elif answer.status == 0:
                raise self._service.no_answer(answer.message, doing=doing, is_write=is_write)
            else:
                raise self._service.refusal(answer.status, answer.message, doing=doing, is_write=is_write)
            attempt += 1

    def _request(self, method: str, path: str, body: dict[str, Any] | None) -> _Answer:
        try:
            status, headers, text = self._requester.requestJson(method, path, input=body)
        # The second is PyGithub's refusal to follow a redirect to another host.
        except (RequestException, RuntimeError) as error:
            return _Answer(status=0, headers={}, data=None, message=first_cause(error))
        try:
            data = json.loads(text)
        except ValueError:
            return _Answer(status=status if status >= 300 else 0, headers=headers, data=None, message="It is not JSON")
        if status == 200 and path == self._requester.graphql_url and data.get("errors"):
            # An error with no type is GitHub's own, such as a timeout.
            kind = data["errors"][0].get("type")
            status = _GRAPHQL_STATUSES.get(kind, 422) if kind else 0
        return _Answer(status=status, headers=headers, data=data, message=_message(data))


def _message(data: Any) -> str:
    if not isinstance(data, dict):
        return ""
    parts = [data.get("message")]
    for error in data.get("errors") or []:
        parts.append(error.get("message") if isinstance(error, dict) else error)
    return ": ".join(str(part) for part in parts if part)


def _is_rate_limit(answer: _Answer) -> bool:
    if answer.status == 429:
        return True
    if answer.status == 403:
        return "retry-after" in answer.headers or "rate limit" in answer.message.lower()
    # This is how the limit on making comments shows.
    return answer.status == 422 and "was submitted too quickly" in answer.message


def _seconds_to_wait(answer: _Answer, attempt: int) -> float:
    """The three cases of GitHub's "Best practices for using the REST API", in its order."""
    retry_after = answer.headers.get("retry-after", "")
    if retry_after.isdecimal():
        return int(retry_after)
    reset = answer.headers.get("x-ratelimit-reset", "")
    if answer.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time.time()) + 1
    return 60 * 2.0**attempt
