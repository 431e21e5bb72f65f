"""The manual's examples are true."""

import re
from pathlib import Path

from projects import write

import rebut
from rebut.artifacts.envelope_file import read_envelopes
from rebut.config import VARIABLES, load_settings

DOCS = Path(__file__).parent.parent / "docs"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_settings_page_loads_and_names_every_variable(folder):
    write(folder, {"rebut.toml": examples("settings.md", "toml")[0]})

    assert load_settings(folder, trust_project=True).debate.panels["privacy"] == ["security", "product", "doc"]
    assert [name for name in VARIABLES if name not in (DOCS / "settings.md").read_text("utf-8")] == []


def test_the_settings_for_checks_and_reviews_load(folder):
    write(folder, {"rebut.toml": examples("checks.md", "toml")[0] + examples("review.md", "toml")[0]})

    settings = load_settings(folder, trust_project=True, runs_commands=True)

    assert settings.checks["api"].ports == [5432] and "{file}" in settings.review.test_command


async def test_the_workflow_pages_own_agent_workflow_and_deploy_target_load(folder):
    (agent,), (workflow,), (deploy,) = (examples("workflows.md", each) for each in ("markdown", "yaml", "toml"))
    write(
        folder,
        {
            ".agents/rebut/agents/counsel.md": agent,
            ".agents/rebut/workflows/legal.yaml": workflow,
            "rebut.toml": deploy,
        },
    )

    preview = (await rebut.run("/legal:team check them", models="host", dry_run=True)).preview

    assert preview.phases[1].agents == ["tech-lead", "counsel", "reviewer"]


def test_the_library_page_runs(folder, server, capsys):
    exec("\n".join(examples("library.md", "python")).replace('"local"', repr(server.seat)), {})

    assert capsys.readouterr().out == "".join(examples("library.md", "text"))


def test_links_between_pages_lead_somewhere():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([\w./-]+)", page.read_text("utf-8"))
    ]

    assert links and [link for link in links if not link.exists()] == []


def test_the_envelope_in_the_manual_is_valid():
    (envelope,) = read_envelopes((DOCS / "envelopes.md").read_text("utf-8"), "")

    assert envelope.payload.key_decisions == ["Cap it at 5000 entries"]


def test_the_source_files_that_the_architecture_page_names_exist():
    named = set(re.findall(r"`([\w/]+\.py)`", (DOCS / "architecture.md").read_text("utf-8")))
    folders = [DOCS.parent / name for name in ("src", "tests", "scripts")]
    files = [file.as_posix() for folder in folders for file in folder.rglob("*.py")]
    missing = {name for name in named if not any(file.endswith("/" + name.replace("NAME", "team")) for file in files)}

    assert named and not missing
