"""The GitHub issues and pull requests that a request links."""

import re
from pathlib import Path

from pydantic import Field

from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.forges.errors import ForgeError
from rebut.forges.locating import remotes
from rebut.forges.service import Service, own_service
from rebut.text.masks import mask
from rebut.text.strings import listed, printable

MAX_LINKS = 5

_REPOSITORY = r"\w[\w-]*/(?!\.\.?(?![\w.-]))[\w.-]+"
_URL = re.compile(
    rf"https?://(?:www\.)?(?P<host>[\w.-]+)/(?P<repository>{_REPOSITORY})/(?:issues|pull)/(?P<number>\d{{1,9}})"
)
_SHORT = re.compile(rf"(?<![\w/&#.-])(?P<repository>{_REPOSITORY})?#(?P<number>[1-9]\d{{0,8}})\b")
_PROJECT = re.compile(r"https?://[\w.-]+/(?:orgs|users)/[\w-]+/projects/(\d{1,9})")


class Links(Record):
    """The linked issues and pull requests, as far as they could be read."""

    texts: dict[str, str] = Field(default={})
    """By a name such as `acme/shop#12`."""
    warnings: list[str] = Field(default=[])
    issue: int | None = None
    project: int | None = None


def follow_links(root: Path, request: str, document: str = "") -> Links:
    """Reads the issues and pull requests that the request and its document link. Only the API's address is called.

    In a document only whole URLs count, since `#2` there is usually a step.
    """
    try:
        service = own_service("github")
    except InputError as error:
        return Links(warnings=[f"No GitHub link was read. {error}"])
    hosts = {"github.com", service.host}
    found = [
        (link["repository"], link["number"]) for link in _URL.finditer(f"{request} {document}") if link["host"] in hosts
    ]
    found += [
        (link["repository"] or _origin_repository(root, hosts), link["number"]) for link in _SHORT.finditer(request)
    ]
    links = list(dict.fromkeys(found))
    texts = {}
    warnings = []
    if len(links) > MAX_LINKS:
        warnings.append(f"Only the first {MAX_LINKS} GitHub links were read.")
    for repository, number in links[:MAX_LINKS]:
        try:
            texts[f"{repository}#{number}"] = mask(printable(_read_issue(service, repository, number)))
        except ForgeError as error:
            warnings.append(str(error))
    project = _PROJECT.search(f"{request} {document}")
    return Links(
        texts=texts,
        warnings=warnings,
        issue=int(links[0][1]) if links else None,
        project=int(project[1]) if project else None,
    )


def _origin_repository(root: Path, hosts: set[str]) -> str:
    """The `owner/name` of the remote called origin; empty if it is not on GitHub."""
    host, path = remotes(root).get("origin", ("", ""))
    return path if host in hosts else ""


def _read_issue(service: Service, repository: str, number: str) -> str:
    """An issue or a pull request as text, with the first page of its comments."""
    from rebut.forges.github_api import GitHubApi

    doing = f"read {repository}#{number}"
    if not repository:
        raise ForgeError(f"Rebut could not {doing}: the project has no GitHub remote called origin.")
    # A plan can do without a link, so it does not wait for one.
    api = GitHubApi(service, retries=0)
    path = f"/repos/{repository}"
    with service.parsing(doing):
        issue = api.get(f"{path}/issues/{number}", doing=doing)
        parts = [f"{issue['title']} ({issue.get('state')})", issue.get("body") or ""]
        if "pull_request" in issue:
            paths = [file["filename"] for file in api.get(f"{path}/pulls/{number}/files", doing=doing)]
            parts.append(f"Files changed: {listed(paths, 30)}")
        if total := issue.get("comments"):
            comments = api.get(f"{path}/issues/{number}/comments", doing=doing)
            parts += [f"Comment: {comment['body']}" for comment in comments]
            if total > len(comments):
                parts.append(f"({total - len(comments)} later comments were not read.)")
    return "\n\n".join(filter(None, parts))
