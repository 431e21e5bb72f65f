"""The action and the GitLab template, from the checkout to the job's exit code."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from ci_jobs import LOGIN, MODEL_KEY, link_programs, run_action, run_gitlab_job
from crews import TILL, commit, suspicion
from forges import GitHub, GitLab
from forges.common import TOKEN
from projects import git, write
from servers import by_schema

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shell")]

BUGGY = TILL["till.py"]
RIGHT = BUGGY.replace("[1:]", "")
BASE = {
    ".gitignore": "installed\n",
    "till.py": RIGHT,
    "rebut.toml": '[checks]\nlook = "python3 -I look.py"\n',
    # The check passes only if the pull request's own script is run.
    "look.py": "exit(1)\n",
    "install.sh": 'echo "base $GITHUB_TOKEN$GITLAB_TOKEN" > installed\n',
}
# Exits 7 if it finds one of this test's made-up secrets. They are reversed, so that it does not find itself.
LOOK = f"""
import os, pathlib, subprocess
def texts():
    yield str(os.environ)
    yield subprocess.run(["git", "config", "--list"], capture_output=True, text=True).stdout
    files = [*pathlib.Path("/proc").glob("[0-9]*/environ"), *pathlib.Path("/proc").glob("[0-9]*/cmdline")]
    for file in [*files, *pathlib.Path("..").resolve().rglob("*")]:
        try:
            yield file.read_text(errors="replace")
        except OSError:
            pass
wanted = [backwards[::-1] for backwards in {[secret[::-1] for secret in (TOKEN, LOGIN, MODEL_KEY)]}]
exit(7 if any(secret in text for text in texts() for secret in wanted) else 0)
"""


@pytest.fixture
def shell(sandbox, tools):
    link_programs(tools)


@pytest.fixture
def model(server):
    def answer(call):
        fields = call.schema["properties"]
        if "findings" in fields:
            found = [suspicion()] if "return sum(prices[1:])" in call.text else []
            return by_schema(call) | {"findings": found}
        return by_schema(call) | ({"verdict": "stands"} if "verdict" in fields else {})

    server.answer = answer
    return server.seat


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path) as forge:
        yield forge


def open_pull(forge, files=None, **more):
    """Its branch has two commits, and main has moved on, so a shallow checkout lacks the merge base."""
    forge.is_private = True
    forge.push("main", BASE)
    forge.push("work", {"till.py": BUGGY})
    forge.push("work", {"README.md": "# Shop\n"} | (files or {}))
    forge.push("main", {"NEWS.md": "# News\n"})
    return forge.open("work", **more)


@pytest.mark.parametrize(
    ("kind", "run_job"), [(GitHub, run_action), (GitLab, run_gitlab_job)], ids=["GitHub", "GitLab"]
)
def test_a_pull_request_is_reviewed_and_its_code_is_never_near_a_token(kind, run_job, model, tmp_path):
    ran = tmp_path / "ran-outside-the-sandbox"
    shadows = dict.fromkeys(("rebut/__init__.py", "json.py", "functools.py"), f"open({str(ran)!r}, 'w')\n")
    files = shadows | {"look.py": LOOK, "install.sh": f"echo > {ran}\n", "rebut.toml": "no_run = true\n"}
    files |= {".rebut/journal.db": "Not a journal."}
    inputs = {"model": model, "setup": "sh install.sh", "arguments": f"--constraint '$(echo > {ran}) *'"}
    with kind(tmp_path) as forge:
        pull = open_pull(forge, files)

        first = run_job(pull, **inputs)

        assert first.code == 1, first.log
        results = first.temp / "rebut/results" if kind is GitHub else first.workspace / "rebut-review"
        outcome = json.loads((results / "result.json").read_text())["outcome"]
        assert [check["status"] for check in outcome["checks"]] == ["passed"]
        assert (first.workspace / "installed").read_text() == "base \n" and not ran.exists()
        assert "The first price is lost." in (results / "review.html").read_text()
        (thread,) = pull.threads
        assert "prices[1:]" in pull.code_at(thread) and len(pull.comments) == 1
        assert not any(secret in first.log for secret in (TOKEN, LOGIN, MODEL_KEY))

    # Outside the sandbox, the same script does find a token.
    unconfined = subprocess.run(["python3", "-c", LOOK], env=os.environ | {"TOKEN": TOKEN})
    assert unconfined.returncode == 7


def test_without_posting_the_cache_carries_the_findings_and_only_a_whole_review_goes_to_code_scanning(github, model):
    pull = open_pull(github)
    hook = "mkdir hooks; echo 'echo > hooked' > hooks/post-checkout; chmod +x hooks/*; git config core.hooksPath hooks"
    inputs = {"model": model, "post": "false", "sarif": "true", "cache": {"downloads.txt": b""}}

    first = run_action(pull, setup=hook, **inputs)
    assert first.code == 1 and first.uses["Send the findings to code scanning"]["sha"] == pull.head, first.log
    assert git(first.workspace, "log", "-1", "--format=%s") == "Merge" and not (first.workspace / "hooked").exists()
    assert "The first price is lost." in (first.temp / "summary").read_text()

    cut_short = run_action(pull, arguments="--max-calls 1", **inputs)
    assert cut_short.code == 3 and "Upload the report" in cut_short.uses, cut_short.log
    assert not {"Send the findings to code scanning", "Save the result"} & set(cut_short.uses)

    github.push("work", {"till.py": RIGHT})
    assert "1 gone but not tested" in run_action(pull, **inputs).log and github.writes == []


def test_a_failed_post_fails_the_job_and_keeps_the_report(github, model):
    pull = open_pull(github, fork=True)
    github.is_read_only = True

    job = run_action(pull, event="pull_request_target", model=model)

    assert job.code == 5 and (job.temp / "rebut/results/review.html").exists(), job.log
    assert list(job.uses) == ["Upload the report"]


def test_a_project_in_a_folder_has_the_bases_submodules_and_its_comments_carry_the_findings(github, model, tmp_path):
    library = github.clone_url.replace("shop.git", "library.git")
    write(tmp_path / "library", {"version": "trusted"})
    git(tmp_path / "library", "init", "-q")
    commit(tmp_path / "library", {})
    trusted = git(tmp_path / "library", "rev-parse", "HEAD")
    commit(tmp_path / "library", {"version": "the pull request's"})
    git(Path.home(), "config", "--global", f"url.{tmp_path / 'library'}.insteadOf", library)
    git(Path.home(), "config", "--global", "protocol.file.allow", "always")
    github.push("main", {"api/till.py": RIGHT, "api/rebut.toml": ""})
    github.push("work", {"api/till.py": BUGGY})
    pull = github.open("work")
    clone = github.clone(tmp_path / "clone")
    git(clone, "submodule", "add", "-q", library, "library")
    git(clone / "library", "checkout", "-q", trusted)
    commit(clone, {})
    git(clone, "push", "-q", github.repository.folder, "main")
    before = "git submodule update -q --init --remote && git add library"

    job = run_action(pull, model=model, folder="api", before=before, setup="cp ../library/version installed")

    assert job.code == 1 and (job.workspace / "api/installed").read_text() == "trusted", job.log
    assert [(thread.path, thread.line) for thread in pull.threads] == [("api/till.py", 5)]
    assert job.uses["Upload the report"]["name"] == "rebut-review-api"

    github.push("work", {"api/till.py": RIGHT + "# Mended.\n"})
    job = run_action(pull, model=model, folder="./api/")

    assert job.code == 0 and "1 gone but not tested" in job.log, job.log
    assert (len(pull.threads), len(pull.comments)) == (1, 1)
    assert job.uses["Upload the report"]["name"] == "rebut-review-api"


def test_forks_are_passed_over_and_unsafe_set_ups_are_refused_before_any_call(github, model, server):
    pull = open_pull(github, fork=True)
    target = {"event": "pull_request_target"}
    fetch = f"git clone -q {github.repository.folder} pr && git -C pr fetch -q origin refs/pull/1/head"
    cases = [
        ({}, 0, "from a fork"),
        ({"runner": {"GITHUB_REPOSITORY": "author/shop", "GITHUB_ACTOR": "dependabot[bot]"}}, 0, "Dependabot"),
        ({"runner": {"RUNNER_OS": "Windows"}}, 2, "needs a Linux runner"),
        ({"event": "push"}, 2, "not on push"),
        (target | {"checked_out": pull.head}, 2, "the event's own commit"),
        (target | {"before": "echo >> till.py"}, 2, "the event's own commit"),
        (target | {"before": fetch}, 2, "./pr/.git has it"),
        (target | {"before": "rm -rf .git"}, 2, "actions/checkout"),
        (target | {"cache": {"downloads.txt": b""}}, 2, "may not use a cache"),
        (target | {"arguments": "--allow-unsandboxed"}, 2, "beside this job's tokens"),
        (target | {"setup": "exit 9"}, 9, ""),
        (target | {"folder": "api"}, 2, "no folder api"),
        (target | {"arguments": "--constraint 'open"}, 2, "a quote that is not closed"),
    ]

    for given, code, said in cases:
        job = run_action(pull, model=model, **given)
        assert (job.code, said in job.log, job.uses) == (code, True, {}), job.log

    assert server.calls == [] and github.requests == []
