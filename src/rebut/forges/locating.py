"""Which pull request a number or a URL means."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from rebut.core.errors import InputError
from rebut.forges.forge import Forge
from rebut.forges.records import Address, ForgeKind
from rebut.forges.service import Service, own_service, service_at, service_of
from rebut.repo.git import Git

_CI_REPOSITORY_VARIABLES: dict[ForgeKind, str] = {
    "github": "GITHUB_REPOSITORY",
    "gitlab": "CI_MERGE_REQUEST_PROJECT_PATH",
}
# An ssh service on port 443, for networks that block port 22.
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_NUMBER = r"(?P<number>[1-9]\d{0,8})"
_PATHS: dict[ForgeKind, re.Pattern[str]] = {
    "gitlab": re.compile(rf"/(?P<repository>{_NAME}(?:/{_NAME})+?)(?:/-)?/merge_requests/{_NUMBER}(?:/.*)?", re.ASCII),
    "github": re.compile(rf"/(?P<repository>{_NAME}/{_NAME})/pull/{_NUMBER}(?:/.*)?", re.ASCII),
}
_REMOTE = re.compile(
    rf"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?/|(?:[^/@]+@)?(?P<scp_host>[\w.-]{{2,}}):/?)"
    rf"(?P<path>{_NAME}(?:/{_NAME})+)/?",
    re.ASCII,
)


def open_forge(root: Path, reference: str | int) -> Forge:
    """The pull request that a number or a URL means, for the project at `root`. Sends no request."""
    address = locate(root, reference)
    # Each client takes a fifth of a second to import.
    if address.kind == "github":
        from rebut.forges.github import GitHub

        return GitHub(address, service_of(address))
    from rebut.forges.gitlab import GitLab

    return GitLab(address, service_of(address))


def locate(root: Path, reference: str | int) -> Address:
    """A number means a pull request of the repository that CI names, or else of the one that the remotes name."""
    text = str(reference).strip()
    if number := re.fullmatch(rf"[#!]?{_NUMBER}", text, re.ASCII):
        service, repository = _own_repository(root)
        return Address(kind=service.kind, server=service.server, repository=repository, number=int(number["number"]))
    if address := _parse_url(text):
        return address
    raise InputError(
        "That is not a pull request's number or URL.",
        "Give one such as 12, https://github.com/acme/shop/pull/12 or https://gitlab.com/acme/shop/-/merge_requests/12.",
    )


def remote_for(root: Path, address: Address) -> str | None:
    """The name of a remote that is the pull request's repository. Fetching from it uses the user's own login."""
    service = service_of(address)
    for name, (host, path) in remotes(root).items():
        if host == service.host and _repository_at(service, path).lower() == address.repository.lower():
            return name
    return None


def remotes(root: Path) -> dict[str, tuple[str, str]]:
    """Each remote's host and path, by its name. Leaves out those that are folders."""
    git = Git(root)
    found = {}
    for name in (git.try_line("remote") or "").splitlines():
        # `insteadOf` may turn a short form into the forge's address, or the forge's address into a mirror's.
        rewritten = git.try_line("remote", "get-url", "--", name) or ""
        written = git.try_line("config", "--get", f"remote.{name}.url") or ""
        if parts := _REMOTE.fullmatch(rewritten) or _REMOTE.fullmatch(written):
            host = (parts["host"] or parts["scp_host"]).lower().removeprefix("www.")
            found[name] = (_SSH_HOSTS.get(host, host), parts["path"].removesuffix(".git"))
    return found


def _parse_url(text: str) -> Address | None:
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        host, port = url.hostname, url.port
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not host:
        return None
    for kind, pattern in _PATHS.items():
        if parts := pattern.fullmatch(url.path):
            server = f"{url.scheme}://{host}:{port}" if port else f"{url.scheme}://{host}"
            if host.removeprefix("www.") in ("github.com", "gitlab.com"):
                server = f"https://{host.removeprefix('www.')}"
            repository = parts["repository"]
            own = own_service(kind)
            if f"{server}/{repository}".startswith(f"{own.server}/"):
                server, repository = own.server, _repository_at(own, repository)
            return Address(kind=kind, server=server, repository=repository, number=int(parts["number"]))
    return None


def _repository_at(service: Service, path: str) -> str:
    """A GitLab may be served from a folder, as in `https://acme.test/gitlab`, which is no part of a project's name."""
    folder = urlsplit(service.server).path.strip("/")
    return path.removeprefix(f"{folder}/")


def _own_repository(root: Path) -> tuple[Service, str]:
    for kind, variable in _CI_REPOSITORY_VARIABLES.items():
        if repository := os.environ.get(variable, "").strip():
            return own_service(kind), repository
    services = [
        own_service("github"),
        own_service("gitlab"),
        service_at("github", "https://github.com"),
        service_at("gitlab", "https://gitlab.com"),
    ]
    found = remotes(root)
    # In a clone of a fork, the pull requests are upstream's.
    for name in dict.fromkeys(["upstream", "origin", *found]):
        host, path = found.get(name, ("", ""))
        for service in services:
            if host and host == service.host:
                return service, _repository_at(service, path)
    hosts = sorted({host for host, _ in found.values()})
    if not hosts:
        raise InputError("The project has no remote on GitHub or GitLab.", "Give the pull request's URL.")
    raise InputError(
        f"Rebut does not know what kind of forge is at {hosts[0]}.",
        f"Give the pull request's URL, or set GITHUB_API_URL=https://{hosts[0]}/api/v3 for GitHub Enterprise, "
        f"or CI_API_V4_URL=https://{hosts[0]}/api/v4 for GitLab.",
    )
