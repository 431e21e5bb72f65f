"""Requests to GitLab through python-gitlab, which follows pages and waits for rate limits."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gitlab import Gitlab
from gitlab.exceptions import GitlabError, RedirectError
from requests import RequestException, Response

from rebut.forges.service import LONGEST_WAIT_SECONDS, RETRIES, TIMEOUT_SECONDS, Service, first_cause


class GitLabApi:
    """GitLab's REST API. In each method, `doing` ends the words "could not", for an error."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._client = Gitlab(
            service.api.removesuffix("/api/v4"),
            # Any kind of token may be sent this way. Unlike PRIVATE-TOKEN, it is dropped on a redirect to another host.
            oauth_token=service.token or None,
            timeout=TIMEOUT_SECONDS,
            user_agent="rebut",
            # The link to the next page may name another host.
            keep_base_url=True,
        )
        # Otherwise, with no token, the `default` login of ~/.netrc would go to whichever host a URL named.
        self._client.session.auth = lambda request: request
        self._client.session.hooks["response"].append(self._refuse_a_long_wait)

    def get(self, path: str, *, doing: str) -> Any:
        with self._explained(doing, is_write=False):
            return self._client.http_request("get", path, retry_transient_errors=True, max_retries=RETRIES).json()

    def get_all(self, path: str, *, doing: str, page_size: int = 100) -> list[Any]:
        """The items of every page of a list."""
        with self._explained(doing, is_write=False):
            query = {"per_page": page_size}
            return list(
                self._client.http_list(path, query, iterator=True, retry_transient_errors=True, max_retries=RETRIES)
            )

    def write(self, method: str, path: str, body: dict[str, Any], *, doing: str) -> Any:
        """Sent again only after a rate limit, which shows that it was not carried out."""
        self._service.require_token(doing)
        with self._explained(doing, is_write=True):
            response = self._client.http_request(
                method, path, post_data=body, retry_transient_errors=False, max_retries=RETRIES
            )
            return response.json()

    def _refuse_a_long_wait(self, response: Response, **_: Any) -> None:
        retry_after = response.headers.get("Retry-After", "")
        reset = response.headers.get("RateLimit-Reset", "")
        if response.status_code == 429 or response.status_code >= 500:
            if retry_after.isdecimal():
                wait = float(retry_after)
            elif reset.isdecimal():
                wait = int(reset) - time.time()
            else:
                wait = 0
            is_waited_for = response.status_code == 429 or response.request.method == "GET"
            if is_waited_for and wait > LONGEST_WAIT_SECONDS:
                raise self._service.rate_limited(wait)

    @contextmanager
    def _explained(self, doing: str, *, is_write: bool) -> Iterator[None]:
        try:
            yield
        except RedirectError as error:
            raise self._service.refusal(301, "Moved", doing=doing, is_write=is_write) from error
        except GitlabError as error:
            message = str(error.error_message)
            if error.response_code == 429:
                raise self._service.rate_limited(60) from error
            if error.response_code is None:
                raise self._service.no_answer(message, doing=doing, is_write=is_write) from error
            raise self._service.refusal(error.response_code, message, doing=doing, is_write=is_write) from error
        except (RequestException, ValueError) as error:
            raise self._service.no_answer(first_cause(error), doing=doing, is_write=is_write) from error
