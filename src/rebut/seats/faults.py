"""What a provider's error means, and what the user can do about it."""

import re
from typing import Any

from pydantic_ai import exceptions as ai

from rebut.core.errors import SeatError
from rebut.core.secrets import MASK, mask
from rebut.core.text import one_line

_NAMED_BY = {
    "max_tokens": r"max_(?:output_)?tokens|maxOutputTokens",
    "max_completion_tokens": r"max_completion_tokens",
    "cache": r"cache_control",
    "store": r"\bstore\b",
    "tools": r"\btools?\b|tool[_ -](?:choice|use|call)|function[_ ]call",
    "schema": r"response_?format|schema|grammar|structured|output_(?:format|config)|mime.?type",
}
_TOO_LONG = re.compile(r"context[ _](?:length|window|size)|prompt is too long|too many (?:input )?tokens", re.I)
_NO_CREDIT = re.compile(r"insufficient[_ ](?:quota|credit|balance|funds)|credit balance", re.I)
_BAD_KEY = re.compile(r"api[ _-]?key", re.I)


def refused_feature(error: Exception, using: list[str]) -> str | None:
    """The optional part of a request to go on without, if that is what `error` is about."""
    status, message = getattr(error, "status_code", None), _said(error)
    rejected = status in (400, 422) or _rejected_unsent(error)
    if _too_long(error) or _unpaid(error) or _unauthorised(error) or not (rejected or status in (500, 501)):
        return None
    named = [feature for feature in _NAMED_BY if feature in using and re.search(_NAMED_BY[feature], message, re.I)]
    # Some servers refuse without saying what.
    guessed = [feature for feature in ("tools", "schema") if feature in using and rejected]
    return next(iter(named + guessed), None)


def explain(error: Exception, key_variables: tuple[str, ...], key: str) -> SeatError:
    status, message = getattr(error, "status_code", None), _said(error, key)
    said = f"(HTTP {status}: {message})" if status else f"({message})"
    if _unauthorised(error):
        return SeatError(f"The key was refused {said}.", f"Check {' or '.join(key_variables) or 'its key'}.")
    if _unpaid(error):
        return SeatError(f"The account has no credit left {said}.", "Add credit, or seat another model.")
    if status == 404 or isinstance(error, ai.ModelNotFoundError):
        return SeatError(f"The model was not found {said}.", "Check its name, the URL, and your access to it.")
    if _too_long(error):
        return SeatError(
            f"The prompt is too long for it {said}.", "Set the seat's window in settings.", fault="too_long"
        )
    if isinstance(error, ai.ContentFilterError):
        return SeatError(
            f"The provider's content filter refused {said}.", "Reword the request or change seat.", fault="rejected"
        )
    if isinstance(error, ai.ModelConnectionError):
        return SeatError(
            f"It could not be reached {said}.",
            "Check the network, and that its server is up.",
            fault="transient",
        )
    if _rejected_unsent(error) or (status and status < 500 and status not in (408, 409, 425, 429)):
        return SeatError(
            f"The request was rejected {said}.", "Check the model's name, or seat another model.", fault="rejected"
        )
    cause = "It is rate-limited" if status == 429 else "Its server failed"
    return SeatError(
        f"{cause} {said}.",
        "Try later, or seat another model.",
        fault="transient",
        retry_after=getattr(error, "retry_after", None),
    )


def _rejected_unsent(error: Exception) -> bool:
    """The library refuses by itself what it knows that a provider would."""
    return isinstance(error, ai.UserError | ai.ModelRequestRejectedError) and not hasattr(error, "status_code")


def _unauthorised(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    # Google answers a bad key with 400.
    return status in (401, 403) or (status == 400 and bool(_BAD_KEY.search(_said(error))))


def _unpaid(error: Exception) -> bool:
    if getattr(error, "status_code", None) == 402 or _NO_CREDIT.search(str(error)):
        return True
    return isinstance(error, ai.ModelQuotaExceededError) and error.retry_after is None


def _too_long(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    named = status in (400, 422, 500) and bool(_TOO_LONG.search(_said(error)))
    return named or status == 413 or isinstance(error, ai.ModelContextWindowExceededError)


def _said(error: Exception, key: str = "") -> str:
    body: Any = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("message") or body.get("error") or body.get("detail")):
        body = inner
    message = str(body or getattr(error, "message", "") or error)
    return one_line(mask(message.replace(key, MASK) if len(key) > 5 else message), 300).rstrip(".")
