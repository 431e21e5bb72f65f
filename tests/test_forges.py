"""The GitHub and GitLab clients, against the loopback forges."""

import time
from types import SimpleNamespace

import pytest
from forges import GitHub, GitLab, published
from forges.common import TOKEN
from projects import git

from rebut.core.errors import InputError
from rebut.forges import github_api, gitlab
from rebut.forges.errors import ForgeError, HeadMoved, NotAllowed, NotFound, Refused, UnknownFate
from rebut.forges.github_api import GitHubApi
from rebut.forges.locating import locate, open_forge, remote_for
from rebut.forges.records import LineComment
from rebut.forges.service import service_of
from rebut.repo.git import Git

OLD = "".join(f"line {number}\n" for number in range(1, 41))
NEW = OLD.replace("line 5\n", "five\nfive more\n").replace("line 30\nline 31\n", "")
PATH = "shop/new café.py"

only_github = pytest.mark.parametrize("hub", [GitHub], indirect=True)
only_gitlab = pytest.mark.parametrize("hub", [GitLab], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def hub(request, tmp_path, monkeypatch):
    with request.param(tmp_path) as hub:
        hub.push("main", {"shop/old.py": OLD})
        hub.push("change", {"shop/old.py": None, PATH: NEW, "logo.png": b"\0\1", "big.txt": "x\n" * 60_000})
        hub.open("change", title="Rename", fork=True)
        yield hub.use(monkeypatch)


@pytest.fixture
def pull(hub):
    return hub.pulls[0]


@pytest.fixture
def forge(pull, tmp_path):
    return open_forge(tmp_path, pull.url)


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait, none of which is taken."""
    waits = []
    clock = SimpleNamespace(sleep=waits.append, time=time.time)
    for module in (github_api, gitlab, "gitlab.utils", "github.Requester"):
        monkeypatch.setattr(f"{getattr(module, '__name__', module)}.time", clock)
    return waits


def on(line, start_line=None, side="new", body="Wrong.", path=PATH):
    return LineComment(path=path, line=line, start_line=start_line, side=side, body=body)


def test_a_private_forks_change_is_read_and_fetched_into_a_shallow_clone(hub, pull, tmp_path):
    hub.is_private, hub.page_size = True, 2
    clone = hub.clone(tmp_path / "clone", depth=1)
    git(clone, "config", f"http.{hub.url}/.extraheader", "Authorization: Basic b2xkOm9sZA==")
    forge = open_forge(clone, "#1")

    request = forge.pull_request()
    files = {file.path: file for file in forge.diff()}

    assert (request.address.url, request.title, request.text, request.state) == (pull.url, "Rename", "", "open")
    assert (request.head_sha, request.base_sha, request.base_branch) == (pull.head, pull.base, "main")
    assert request.is_fork and remote_for(clone, request.address) == "origin"
    assert files[PATH].old_path == "shop/old.py" and not files["big.txt"].patch and not files["logo.png"].patch
    assert [line for line in range(50) if files[PATH].can_comment(line, line)] == [*range(2, 10), *range(28, 34)]
    assert [line for line in range(50) if files[PATH].can_comment(line, line, "old")] == [5, 30, 31]
    assert not files[PATH].can_comment(9, 28) and not files[PATH].can_comment(6, 5)
    fetch = ("fetch", "-q", request.fetch_url, request.head_ref)
    assert Git(clone).try_line(*fetch) is None
    Git(clone).with_variables(**forge.git_variables()).line(*fetch)
    assert Git(clone).line("rev-parse", "FETCH_HEAD") == pull.head


def test_comments_are_posted_read_edited_and_followed_through_pushes(hub, pull, forge):
    hub.page_size = 2
    forge.post_review(pull.head, [on(6), on(8, start_line=4), on(29, start_line=29), on(31, 30, side="old")], "Four.")
    assert [pull.code_at(thread) for thread in pull.threads] == ["five more", "line 7", "line 28", "line 31"]
    assert [thread.start_line for thread in pull.threads] == [None, 4, None, 30]
    namesake = hub.me.removesuffix("[bot]") if hub.kind == "github" else "stranger"
    for user in (namesake, "reader", "maintainer"):
        pull.reply(pull.threads[1], user, "No.")
        pull.comment(user, "Thanks.")
    pull.resolve(pull.threads[1], "maintainer")
    first, *_ = forge.threads()
    forge.edit_comment(first.comments[0], "Fixed.")
    forge.resolve(first)
    forge.edit_comment(forge.add_comment("One."), "Two.")
    hub.push("change", {"shop/old.py": None, PATH: "top\n" + NEW.replace("five more", "six")}, force_from="main")

    threads = forge.threads()

    assert [(thread.line, thread.side) for thread in threads] == [
        (None, "new"),
        (None, "new"),
        (30, "new"),
        (31, "old"),
    ]
    assert [(comment.body, comment.is_mine) for comment in threads[0].comments] == [("Fixed.", True)]
    assert [comment.is_mine for comment in threads[1].comments] == [True, False, False, False]
    assert [thread.is_resolved for thread in threads] == [True, True, False, False]
    assert [(comment.body, comment.is_mine) for comment in forge.comments()][2:] == [("Thanks.", False), ("Two.", True)]
    assert [user for user in ("maintainer", "reader", "stranger", "app[bot]", "") if forge.can_write(user)] == [
        "maintainer"
    ]
    forge.resolve(first, resolved=False)
    assert not pull.threads[0].resolved_by


def test_what_cannot_be_placed_is_refused_and_nothing_is_posted(hub, pull, forge):
    for wrong in (on(15), on(28, start_line=9), on(1, path="big.txt"), on(5, path="shop/old.py")):
        with pytest.raises(Refused):
            forge.post_review(pull.head, [on(5), wrong], "Two.")
    with pytest.raises(Refused, match="too long"):
        forge.add_comment("😀" * (forge.max_body + 1))
    reviewed = pull.head
    hub.push("change", {"more.py": "1\n"})
    with pytest.raises(HeadMoved, match=f"{reviewed[:7]} was reviewed. Review it again"):
        forge.post_review(reviewed, [on(5)], "One.")
    assert not pull.threads and not pull.comments
    assert forge.add_comment("😀" * forge.max_body).is_mine


def test_a_read_is_tried_again_but_a_write_only_after_a_rate_limit(hub, pull, forge, waits):
    hub.fail("read", 502)
    hub.fail("read", 0)
    hub.rate_limit("write", seconds=7)
    forge.post_review(pull.head, [on(5)], "One.")
    assert len(pull.threads) == 1 and len(waits) == 3 and waits[-1] == 7

    for status in (502, 0):
        hub.fail("write", status, done=True)
        with pytest.raises(UnknownFate, match="not sent again"):
            forge.add_comment(f"After {status}.")
    assert [comment.body for comment in pull.comments] == ["After 502.", "After 0."]

    hub.rate_limit("read", seconds=3000)
    with pytest.raises(ForgeError, match=r"rate limit is used up\. Try again in 50 min"):
        forge.diff()
    hub.rate_limit("write", seconds=1, times=9)
    with pytest.raises(ForgeError, match="rate limit is used up"):
        forge.add_comment("Never.")
    assert waits[3:] == [1, 1, 1]


@only_github
def test_githubs_rate_limits_and_pace_are_kept(hub, pull, forge, waits, monkeypatch, tmp_path):
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Limit": 60, "X-RateLimit-Reset": int(time.time()) + 250}
    hub.fail("read", 403, message="API rate limit exceeded", headers=spent)
    hub.fail("write", 403, message="You have exceeded a secondary rate limit", times=2)
    forge.post_review(pull.head, [on(5)], "One.")
    assert 120 < waits[0] <= 251 and waits[1:] == [60, 120] and len(pull.reviews) == 1

    waits.clear()
    monkeypatch.setenv("GITHUB_API_URL", hub.url)
    hosted = open_forge(tmp_path, pull.url)
    hosted.edit_comment(hosted.add_comment("One."), "Two.")
    assert waits and max(waits) <= 1


@only_gitlab
def test_gitlabs_late_diff_is_waited_for_and_a_push_may_resolve_a_thread(hub, pull, forge, waits):
    hub.reads_before_diff, hub.resolves_outdated_threads = 2, True
    forge.post_review(pull.head, [on(6)], "")
    hub.push("change", {PATH: NEW.replace("five more", "six")})

    [thread] = forge.threads()

    assert waits == [1, 1] and thread.is_resolved and thread.line is None
    assert forge.suggestion_tag(on(8, start_line=4)) == "suggestion:-4+0"


def test_errors_name_their_cause_and_remedy(hub, pull, forge, tmp_path, monkeypatch):
    api_variable, token_variable = hub.variables
    forge.post_review(pull.head, [on(5)], "One.")
    hub.is_read_only = True
    for write in (lambda: forge.add_comment("No."), lambda: forge.resolve(forge.threads()[0])):
        with pytest.raises(
            NotAllowed, match=r"read-only token for a pull request from a fork|`contents: write`|`api` scope"
        ):
            write()
    with pytest.raises(NotFound, match=r"shop.9.*Check the number"):
        open_forge(tmp_path, pull.url[:-1] + "9").pull_request()
    hub.fail("read", 400, message=f"\x1b[2J No {TOKEN}")
    with pytest.raises(Refused) as refusal:
        forge.diff()
    assert TOKEN not in str(refusal.value) and "\x1b" not in str(refusal.value)
    hub.fail("read", 200)
    with pytest.raises(ForgeError, match=f"It is not what {type(hub).__name__} sends"):
        forge.pull_request()

    monkeypatch.setenv(token_variable, "expired")
    with pytest.raises(NotAllowed, match=f"has expired. Put a new one in {token_variable}"):
        open_forge(tmp_path, pull.url).pull_request()
    monkeypatch.setenv(token_variable, "two\nlines")
    with pytest.raises(InputError, match="Copy the token again"):
        open_forge(tmp_path, pull.url)
    monkeypatch.delenv(token_variable)
    assert open_forge(tmp_path, pull.url).pull_request().head_sha == pull.head
    with pytest.raises(NotAllowed, match=f"needs a token to comment.*Set {token_variable}"):
        open_forge(tmp_path, pull.url).add_comment("No.")
    monkeypatch.setenv(api_variable, "ftp://[")
    with pytest.raises(InputError, match=f"{api_variable} is not a web address"):
        open_forge(tmp_path, pull.url)


def test_a_forge_that_only_a_url_names_gets_no_login(hub, pull, tmp_path, monkeypatch):
    api_variable, _ = hub.variables
    monkeypatch.delenv(api_variable)
    (tmp_path / "home/.netrc").write_text("default login me password mine\n")
    forge = open_forge(tmp_path, pull.url)

    assert forge.pull_request().title == "Rename" and forge.git_variables() == {}
    with pytest.raises(NotAllowed, match=f"only to the forge that {api_variable} names"):
        forge.threads()
    assert not any("authorization" in request.headers for request in hub.requests)


def test_a_redirect_is_followed_to_a_new_name_but_takes_no_token_elsewhere(hub, pull, tmp_path, waits):
    forge = open_forge(tmp_path, pull.url.replace("/shop/", "/store/"))
    with pytest.raises(NotFound):
        forge.pull_request()
    new_path = hub.requests[0].path.replace("store", "shop")
    hub.fail("store", 301, headers={"Location": hub.url + new_path})
    forge.pull_request()
    assert forge.address.url == pull.url and forge.add_comment("Moved.").is_mine

    with type(hub)(tmp_path) as other:
        hub.fail("read", 302, headers={"Location": other.url + new_path})
        with pytest.raises(ForgeError):
            forge.pull_request()
    assert not any({"authorization", "private-token"} & set(request.headers) for request in other.requests)


@only_github
def test_the_loopback_github_holds_both_sides_to_the_published_descriptions(hub, forge):
    api = GitHubApi(service_of(forge.address))
    pull = "/repos/acme/shop/pulls/1"
    review = {"event": "COMMENT", "body": "One."}
    wrong = {
        "has no field comment": lambda: api.write("POST", f"{pull}/reviews", review | {"comment": []}, doing=""),
        "lacks {'path'}": lambda: api.write("POST", f"{pull}/reviews", review | {"comments": [{"body": ""}]}, doing=""),
        "is not one of": lambda: api.write("POST", f"{pull}/reviews", {"event": "comment"}, doing=""),
        "has no operation": lambda: api.get(f"{pull}/threads", doing=""),
        "has no parameter": lambda: api.get(f"{pull}/files?limit=1", doing=""),
        "Cannot query field": lambda: api.graphql("query { viewer { username } }", {}, doing=""),
    }
    for fault, send in wrong.items():
        with pytest.raises(Refused):
            send()
        assert fault in hub.violations.pop()
    with pytest.raises(AssertionError, match=r"response\.head\.sha: 1 is not of type"):
        published.Operation("GET", pull, {}, None).response(200, {"head": {"sha": 1}})


@pytest.mark.parametrize(
    ("setup", "reference", "url"),
    [
        ("origin=git@github.com:me/b.git upstream=https://github.com/a/b/", 7, "github.com/a/b/pull/7"),
        ("mine=ssh://git@ssh.github.com:443/a/b.js.git", " #7 ", "github.com/a/b.js/pull/7"),
        ("origin=https://ci:secret@gitlab.com/a/b/c.git", "!7", "gitlab.com/a/b/c/-/merge_requests/7"),
        ("origin=git@hub.test:a/b GH_HOST=hub.test", 7, "hub.test/a/b/pull/7"),
        ("origin=git@gitlab.com:me/b.git CI_MERGE_REQUEST_PROJECT_PATH=a/b", 7, "gitlab.com/a/b/-/merge_requests/7"),
        ("origin=https://l.test/git/a/b CI_API_V4_URL=l.test/git/api/v4/", 7, "l.test/git/a/b/-/merge_requests/7"),
        ("GITHUB_REPOSITORY=a/b GITHUB_API_URL=https://api.a.ghe.com", 7, "a.ghe.com/a/b/pull/7"),
        ("", "http://WWW.github.com/a/b/pull/7/files?w=1#diff", "github.com/a/b/pull/7"),
        ("GITLAB_HOST=l.test", "l.test/a/b/pull/3/-/merge_requests/7/diffs", "l.test/a/b/pull/3/-/merge_requests/7"),
    ],
)
def test_a_pull_request_is_located_with_its_token(tmp_path, monkeypatch, setup, reference, url):
    git(tmp_path, "init", "-q")
    for name, value in (setting.split("=") for setting in f"{setup} GH_TOKEN=github GITLAB_TOKEN=gitlab".split()):
        if name.isupper():
            monkeypatch.setenv(name, value)
        else:
            git(tmp_path, "remote", "add", name, value)

    address = locate(tmp_path, reference)

    assert address.url == f"https://{url}" and locate(tmp_path, url) == address
    assert service_of(address).token == address.kind


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://github.com/a/b/pull/7", "https://api.github.com"),
        ("https://hub.test@other.test/a/b/pull/7", "https://other.test/api/v3"),
        ("https://hub.test:8443/a/b/pull/7", "https://hub.test:8443/api/v3"),
        ("http://hub.test/a/b/pull/7", "http://hub.test/api/v3"),
        ("https://hub.test/a/b/merge_requests/7", "https://hub.test/api/v4"),
    ],
)
def test_an_enterprises_token_is_for_no_other_address(tmp_path, monkeypatch, url, api):
    monkeypatch.setenv("GITHUB_API_URL", "https://hub.test/api/v3")
    for variable in ("GITHUB_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(variable, "mine")

    service = service_of(locate(tmp_path, url))

    assert (service.api, service.token) == (api, "")


def test_what_cannot_be_located_is_bad_input(tmp_path):
    for reference in (
        "",
        "0",
        "main",
        "٣",
        "https://github.com/a/b/issues/7",
        "https://github.com/a/../pull/7",
        "http://[",
    ):
        with pytest.raises(InputError, match="not a pull request's number or URL"):
            locate(tmp_path, reference)
    with pytest.raises(InputError, match="no remote on GitHub or GitLab"):
        locate(tmp_path, 7)
    git(tmp_path, "init", "-q")
    git(tmp_path, "remote", "add", "origin", "git@code.test:a/b.git")
    with pytest.raises(InputError, match=r"CI_API_V4_URL=https://code\.test/api/v4"):
        locate(tmp_path, 7)
