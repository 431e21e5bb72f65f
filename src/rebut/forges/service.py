"""A forge's addresses and token, and what its refusals mean to the user."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from rebut.core.errors import InputError
from rebut.forges.errors import ForgeError, NotAllowed, NotFound, Refused, UnknownFate
from rebut.forges.records import Address, ForgeKind
from rebut.text.masks import MASK, mask
from rebut.text.strings import one_line, printable

TIMEOUT_SECONDS = 30
RETRIES = 3
LONGEST_WAIT_SECONDS = 300
"""A rate limit that lasts longer is an error, since a command that is silent for an hour seems to have hung."""

_NAMES = {"github": "GitHub", "gitlab": "GitLab"}
TOKEN_VARIABLES = {"github": ("GITHUB_TOKEN", "GH_TOKEN"), "gitlab": ("GITLAB_TOKEN",)}
API_VARIABLES = {"github": "GITHUB_API_URL", "gitlab": "CI_API_V4_URL"}
_SERVER_VARIABLES = {"github": "GITHUB_SERVER_URL", "gitlab": "CI_SERVER_URL"}
# With these, users of `gh` and `glab` say where their forge is.
_HOST_VARIABLES = {"github": "GH_HOST", "gitlab": "GITLAB_HOST"}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4"}
_PERMISSIONS = {
    "github": (
        "To post, the token needs `pull-requests: write`. "
        "A `pull_request` workflow gets a read-only token for a pull request from a fork, whatever it asks for."
    ),
    "gitlab": "To post, the token needs the `api` scope and the Developer role. CI_JOB_TOKEN cannot comment.",
}


@dataclass(frozen=True)
class Service:
    """One GitHub or GitLab, and the token that is meant for it."""

    kind: ForgeKind
    server: str
    api: str
    token: str = field(default="", repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.server).hostname or ""

    @property
    def name(self) -> str:
        return _NAMES[self.kind]

    def git_variables(self) -> dict[str, str]:
        """Settings that give git the token for this server alone. As variables, they are in no file or command line."""
        if not self.token:
            return {}
        user = "x-access-token" if self.kind == "github" else "oauth2"
        login = base64.b64encode(f"{user}:{self.token}".encode()).decode()
        key = f"http.{self.server}/.extraHeader"
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        return {
            "GIT_CONFIG_COUNT": str(first + 2),
            # An empty value drops the header that `actions/checkout` stores. GitHub refuses a request with both.
            f"GIT_CONFIG_KEY_{first}": key,
            f"GIT_CONFIG_VALUE_{first}": "",
            f"GIT_CONFIG_KEY_{first + 1}": key,
            f"GIT_CONFIG_VALUE_{first + 1}": f"Authorization: Basic {login}",
        }

    def refusal(self, status: int, message: str, *, doing: str, is_write: bool) -> ForgeError:
        """The error for an answer that is not a success. `doing` ends the words "could not"."""
        if status >= 500 or status == 408:
            return self.no_answer(f"HTTP {status}", doing=doing, is_write=is_write)
        said = f"said {self._quoted(message)} (HTTP {status})" if message else f"answered HTTP {status}"
        cause = f"Rebut could not {doing}: {self.name} {said}."
        if status < 400:
            return ForgeError(cause, "The repository has moved. Give the pull request's new URL.")
        if status == 404:
            check = "Check the number, and that the token may read the repository."
            return NotFound(
                cause, check if self.token else f"Check the number. If it is private: {self._how_to_log_in}"
            )
        if status in (401, 403) and not self.token:
            return NotAllowed(cause, self._how_to_log_in)
        if status == 401:
            return NotAllowed(cause, f"The token is wrong or has expired. Put a new one in {self._token_variables}.")
        if status == 403:
            return NotAllowed(cause, _PERMISSIONS[self.kind] if is_write else "The token needs to read the repository.")
        return Refused(cause)

    def no_answer(self, reason: str, *, doing: str, is_write: bool) -> ForgeError:
        cause = f"{self.name} at {self.api} gave no clear answer when asked to {doing}: {self._quoted(reason)}."
        if is_write:
            return UnknownFate(cause, "It may have been done, so it was not sent again.")
        return ForgeError(cause, "Check the address and the network, and try again.")

    @contextmanager
    def parsing(self, doing: str) -> Iterator[None]:
        """For the first answer from an address, which may be that of some other service."""
        try:
            yield
        except (KeyError, TypeError, ValueError) as error:
            raise self.no_answer(f"It is not what {self.name} sends", doing=doing, is_write=False) from error

    def rate_limited(self, seconds: float) -> ForgeError:
        remedy = f"Try again in {max(1, round(seconds / 60))} min."
        if not self.token:
            remedy += f" The limit is higher with a token. {self._how_to_log_in}"
        return ForgeError(f"{self.name}'s rate limit is used up.", remedy)

    def require_token(self, doing: str) -> None:
        if not self.token:
            raise NotAllowed(f"Rebut needs a token to {doing}.", self._how_to_log_in)

    @property
    def _token_variables(self) -> str:
        return " or ".join(TOKEN_VARIABLES[self.kind])

    @property
    def _how_to_log_in(self) -> str:
        if self.server == own_service(self.kind).server:
            return f"Set {self._token_variables}."
        return (
            f"A token goes only to the forge that {API_VARIABLES[self.kind]} names. If you trust {self.host}, "
            f"set that to {self.api}, and {self._token_variables} to a token of its own."
        )

    def _quoted(self, message: str) -> str:
        if self.token:
            message = message.replace(self.token, MASK)
        return f'"{one_line(printable(mask(message)), 300)}"'


def first_cause(error: BaseException) -> str:
    """Such as "Connection refused", which lies under several errors that tell of connection pools."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(error)


def service_at(kind: ForgeKind, server: str) -> Service:
    """The forge at a web address, with no token."""
    host = urlsplit(server).hostname or ""
    is_run_by_github = host == "github.com" or host.endswith(".ghe.com")
    if kind == "github" and is_run_by_github:
        return Service(kind=kind, server=server, api=f"https://api.{host}")
    return Service(kind=kind, server=server, api=server + _API_PATHS[kind])


def own_service(kind: ForgeKind) -> Service:
    """The one forge of a kind that the user's token is for: the one that the variables name, or the public one."""
    if api := _address_in(API_VARIABLES[kind]):
        server = api.removesuffix(_API_PATHS[kind])
        if server == api:
            server = api.replace("://api.", "://", 1)
        server = _address_in(_SERVER_VARIABLES[kind]) or server
    else:
        server = _address_in(_HOST_VARIABLES[kind]) or f"https://{kind}.com"
        api = service_at(kind, server).api
    return Service(kind=kind, server=server, api=api, token=_token(kind))


def service_of(address: Address) -> Service:
    """Any other forge than the user's own gets no token, since anyone can send the user a URL."""
    own = own_service(address.kind)
    return own if address.server == own.server else service_at(address.kind, address.server)


def _address_in(variable: str) -> str:
    address = os.environ.get(variable, "").strip().rstrip("/")
    if not address:
        return ""
    if "://" not in address:
        address = f"https://{address}"
    try:
        url = urlsplit(address)
        is_web_address = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username
    except ValueError:
        is_web_address = False
    if not is_web_address:
        raise InputError(f"{variable} is not a web address.", "Give one that starts with https://, and has no login.")
    return f"{url.scheme}://{url.netloc.lower()}{url.path}"


def _token(kind: ForgeKind) -> str:
    for variable in TOKEN_VARIABLES[kind]:
        if token := os.environ.get(variable, "").strip():
            if not token.isascii() or not token.isprintable():
                raise InputError(f"{variable} has a character that no token has.", "Copy the token again.")
            return token
    return ""
