"""Runs the shell steps of action.yml and ci/gitlab.yml as their services do, on the checkouts that those make."""

import base64
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from forges.common import TOKEN
from projects import git, write
from ruamel.yaml import YAML

CHECKOUT = Path(__file__).resolve().parent.parent
ACTION = YAML(typ="safe").load(CHECKOUT / "action.yml")
TEMPLATE = YAML(typ="safe").load(CHECKOUT / "ci/gitlab.yml")
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
MODEL_KEY = "loopback-model-key-0123456789"
# No sudo and no apt-get, so that no test can change this machine.
PROGRAMS = "bash sh base64 cat chmod cp dirname env find grep head id mkdir mktemp od printf rm tr xargs".split()


@dataclass
class Job:
    workspace: Path
    temp: Path
    code: int = 0
    log: str = ""
    uses: dict = field(default_factory=dict)
    """The inputs of each step that would have run another action, by the step's name."""


def link_programs(folder):
    for name in PROGRAMS:
        (folder / name).symlink_to(shutil.which(name, path=os.defpath))


def new_job(pull, commit):
    """A job whose workspace has only `commit`, detached."""
    home = Path(tempfile.mkdtemp(dir=Path.home()))
    job = Job(workspace=home / "shop", temp=home / "temp")
    job.temp.mkdir()
    git(home, "init", "-q", "shop")
    git(job.workspace, "remote", "add", "origin", pull.forge.clone_url)
    git(job.workspace, "fetch", "-q", "--depth=1", "--no-tags", pull.forge.repository.folder.as_uri(), commit)
    git(job.workspace, "checkout", "-q", "--detach", "FETCH_HEAD")
    return job


def merge_commit(pull):
    repository = pull.forge.repository
    base = repository.commit_of(pull.base_branch)
    tree = repository.git("merge-tree", "--write-tree", base, pull.head)
    merge = repository.git("commit-tree", tree, "-p", base, "-p", pull.head, "-m", "Merge")
    repository.git("update-ref", f"refs/pull/{pull.number}/merge", merge)
    return merge


def run_shell(job, script, variables):
    # Installing needs a package registry, so `make install-check` tries that.
    installed = {"REBUT_CI_PROGRAM": str(Path(sysconfig.get_path("scripts"), "rebut")), "MODEL_API_KEY": MODEL_KEY}
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", script],
        cwd=job.workspace,
        env=os.environ | installed | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    job.log += done.stdout
    job.code = job.code or done.returncode


def evaluate(expression, context):
    """The part of GitHub's expressions that the action uses. Only a step's output may be unset."""
    if "&&" in expression:
        return all(evaluate(part, context) for part in expression.split("&&"))
    if compared := re.fullmatch(r"\s*(\S+) ([=!])= '(.*)'\s*", expression):
        return (evaluate(compared[1], context) == compared[3]) == (compared[2] == "=")
    name = expression.strip()
    return context.get(name, "") if name.startswith("steps.") else context[name]


def expand(text, context):
    def value(match):
        found = evaluate(match[1], context)
        return str(found).lower() if isinstance(found, bool) else found

    return re.sub(r"\$\{\{(.*?)\}\}", value, str(text))


def run_action(pull, *, event="pull_request", checked_out=None, before="", cache=None, runner=None, **inputs):
    """`before` is an earlier step of the workflow. `cache` is a dict that stands in for GitHub's cache.

    `runner` overrides the variables that GitHub sets.
    """
    forge = pull.forge
    commit = merge_commit(pull) if event == "pull_request" else forge.repository.commit_of("main")
    job = new_job(pull, checked_out or commit)
    # As actions/checkout leaves it, unless it is told not to.
    credentials = job.temp / "git-credentials.config"
    git(job.temp, "config", "--file", credentials, f"http.{forge.url}/.extraheader", f"AUTHORIZATION: basic {LOGIN}")
    git(job.workspace, "config", f"includeIf.gitdir:{job.workspace / '.git'}.path", credentials)
    output = job.temp / "output"
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTOR": "author",
        "RUNNER_OS": "Linux",
        "GITHUB_ACTION_PATH": str(CHECKOUT),
        "GITHUB_API_URL": forge.variables["GITHUB_API_URL"],
        "GITHUB_SERVER_URL": forge.url,
        "GITHUB_REPOSITORY": forge.name,
        "GITHUB_EVENT_NAME": event,
        "GITHUB_SHA": commit,
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(job.temp / "summary"),
    } | (runner or {})
    context = {
        "!cancelled()": True,
        "runner.temp": str(job.temp),
        "runner.os": "Linux",
        "runner.arch": "X64",
        "github.token": TOKEN,
        "github.run_id": "1",
        "github.run_attempt": "1",
        "github.event.pull_request.number": str(pull.number),
        "github.event.pull_request.base.ref": pull.base_branch,
        "github.event.pull_request.head.sha": pull.head,
        "github.event.pull_request.head.repo.full_name": "author/shop" if pull.fork else forge.name,
    }
    context |= {f"inputs.{name}": expand(one["default"], context) for name, one in ACTION["inputs"].items()}
    context |= {f"inputs.{name}": value for name, value in inputs.items()} | {"inputs.cache": str(bool(cache)).lower()}
    run_shell(job, before, variables)
    for step in ACTION["runs"]["steps"]:
        condition = step.get("if", "").removeprefix("${{").removesuffix("}}")
        if (job.code and "cancelled()" not in condition) or (condition and not evaluate(condition, context)):
            continue
        if "uses" in step:
            job.uses[step["name"]] = {name: expand(value, context) for name, value in step["with"].items()}
            keep_result(step["uses"], Path(job.uses[step["name"]].get("path", "")), cache)
            continue
        assert "${{" not in step["run"], "a value that is expanded into a command would be run as code"
        output.write_text("")
        run_shell(job, step["run"], variables | {name: expand(value, context) for name, value in step["env"].items()})
        for name, value in re.findall(r"(.*?)=(.*)", output.read_text()):
            context[f"steps.{step['id']}.outputs.{name}"] = value
    return job


def keep_result(action, path, cache):
    if "cache/save" in action and path.is_file():
        cache[path.name] = path.read_bytes()
    elif "cache/restore" in action and path.name in cache:
        write(path.parent, {path.name: cache[path.name]})


def run_gitlab_job(pull, **inputs):
    forge = pull.forge
    job = new_job(pull, pull.head)
    git(job.workspace, "remote", "set-url", "origin", forge.clone_url.replace("://", f"://gitlab-ci-token:{TOKEN}@"))
    source = job.temp / "rebut"
    write(source, {"ci/job.sh": (CHECKOUT / "ci/job.sh").read_bytes()})
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Rebut"]):
        git(source, *arguments)
    variables = {
        "TMPDIR": str(job.temp),
        "CI_SERVER_URL": forge.url,
        "CI_MERGE_REQUEST_IID": str(pull.number),
        "CI_MERGE_REQUEST_PROJECT_PATH": forge.name,
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": pull.base_branch,
        "REBUT_CI_REPOSITORY": source.as_uri(),
        "REBUT_CI_REF": git(source, "rev-parse", "HEAD"),
    }
    given = {f"REBUT_CI_{name.upper()}": value for name, value in inputs.items()}
    template = TEMPLATE["rebut"]
    run_shell(job, "\n".join(template["script"]), forge.variables | variables | template["variables"] | given)
    return job
