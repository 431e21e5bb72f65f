"""Lints the action, the GitLab template, the pre-commit hook and the manual's examples of them. `make lint` runs it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

CHECKOUT = Path(__file__).resolve().parent.parent
LINTERS = os.pathsep.join([str(CHECKOUT / ".tools" / "actionlint" / "bin"), os.environ["PATH"]])
yaml = YAML(typ="safe")


def main() -> int:
    examples = re.findall(r"^```yaml\n(.*?)^```", (CHECKOUT / "docs/ci.md").read_text("utf-8"), re.S | re.M)
    (workflow,) = [example for example in examples if "jobs:" in example]
    (pipeline,) = [example for example in examples if "include:" in example]
    (hooks,) = [example for example in examples if "repos:" in example]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        lay_out_repository(scratch, workflow)
        (scratch / "pipeline.yml").write_text(pipeline, "utf-8")
        (scratch / "hooks.yaml").write_text(hooks.replace("COMMIT", "a" * 40), "utf-8")
        schema = [sys.executable, "-m", "check_jsonschema", "--builtin-schema"]
        commands = [
            [*schema, "vendor.github-actions", "action.yml"],
            [*schema, "vendor.gitlab-ci", CHECKOUT / "ci/gitlab.yml", "pipeline.yml"],
            [sys.executable, "-m", "pre_commit", "validate-manifest", CHECKOUT / ".pre-commit-hooks.yaml"],
            [sys.executable, "-m", "pre_commit", "validate-config", "hooks.yaml"],
        ]
        actionlint = shutil.which("actionlint", path=LINTERS)
        shellcheck = shutil.which("shellcheck", path=LINTERS)
        if actionlint and shellcheck:
            commands += [[actionlint, "-shellcheck", shellcheck], [shellcheck, CHECKOUT / "ci/job.sh"]]
        else:
            print("actionlint and shellcheck were not run, since they are not both installed.")
            if os.environ.get("CI"):
                return 1
        variables = os.environ | {"PRE_COMMIT_HOME": str(scratch / "pre-commit")}
        return max(subprocess.run(command, cwd=scratch, env=variables).returncode for command in commands)


def lay_out_repository(folder: Path, workflow: str) -> None:
    """A repository whose workflow uses the action as a local one, so that actionlint checks the inputs it is given."""
    workflows = folder / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (folder / ".git").mkdir()
    shutil.copy(CHECKOUT / "action.yml", folder)
    (workflows / "manual.yml").write_text(workflow.replace("OWNER/rebut@COMMIT", "./"), "utf-8")
    yaml.dump(as_workflow(yaml.load(CHECKOUT / "action.yml")), workflows / "steps.yml")


def as_workflow(action: dict[str, Any]) -> dict[str, Any]:
    """actionlint reads the steps of workflows only, so the action's are put in one with the same inputs."""
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    outputs = {name: output["value"] for name, output in action["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": action["runs"]["steps"]}
    return {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}


if __name__ == "__main__":
    sys.exit(main())
