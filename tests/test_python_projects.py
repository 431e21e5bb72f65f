"""Finding a Python project's folder, runner, checks and environment from its files."""

import base64
import hashlib
import os
import sysconfig
import venv
from pathlib import Path

import pytest
from crews import commit
from projects import write
from running import Files, checked

from rebut.checks.detection import detect_checks
from rebut.checks.single_test import guide_for

FUNCTION = "def test_it(): pass\n"
CASE = "class T(TestCase):\n    def test_it(self): pass\n"
SITE = {"web/manage.py": "import django", "web/shop/tests.py": CASE}
PYTEST = "python3 -m pytest -q"


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"tests/test_a.py": FUNCTION}, {"pytest": PYTEST}),
        ({"tests/test_a.py": CASE, "requirements-dev.txt": "pytest"}, {"pytest": PYTEST}),
        ({"tests/test_a.py": CASE}, {"unittest": "python3 -m unittest discover -s tests"}),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, {"unittest": "python3 -m unittest discover"}),
        # Discovery would miss one of these.
        ({"a/test_a.py": CASE, "b/test_b.py": CASE}, {"pytest": PYTEST}),
        (SITE, {"django in web": "python3 manage.py test --noinput"}),
        (SITE | {"setup.cfg": "[tool:pytest]"}, {"django in web": "python3 manage.py test --noinput"}),
        (SITE | {"requirements.txt": "pytest-django"}, {"pytest": PYTEST}),
        (SITE | {"web/shop/tests.py": "# Create your tests here."}, {}),
        ({"api/setup.py": "", "api/test_a.py": FUNCTION, "tool/setup.py": ""}, {"pytest in api": PYTEST}),
        (
            {"test_b.py": FUNCTION, "api/setup.py": "", "api/test_a.py": FUNCTION},
            {"pytest": f"{PYTEST} --ignore=api", "pytest in api": PYTEST},
        ),
        ({"a/__init__.py": "", "a/pyproject.toml": "[tool.black]", "a/test_a.py": FUNCTION}, {"pytest": PYTEST}),
        ({"test_b.py": FUNCTION, "tests/data/setup.py": "", "tests/data/test_a.py": FUNCTION}, {"pytest": PYTEST}),
    ],
)
def test_the_checks_of_a_project(files, checks):
    detected = detect_checks(Files(files))

    assert {name: check.command for name, check in detected.items()} == checks
    assert all((check.folder or "") == name.partition(" in ")[2] for name, check in detected.items())


def test_a_reviewer_is_told_the_nearest_projects_runner_and_shown_its_own_test():
    api = {"api/pyproject.toml": "", "api/tests/test_a.py": FUNCTION, "api/tests/test_price.py": FUNCTION * 99}
    project = Files(SITE | api | {"api/plugin/setup.py": "", "api/plugin/test_price.py": FUNCTION})

    guide = guide_for(project, "api/src/price.py")
    site = guide_for(project, "web/shop/models.py")

    assert (guide.runner, guide.folder, guide.example_path) == ("pytest", "api", "api/tests/test_price.py")
    assert guide.example == FUNCTION.rstrip()
    assert (site.runner, site.folder, site.example_path) == ("django", "web", "web/shop/tests.py")
    assert guide_for(project, "README.md") is None


def test_a_source_file_that_is_named_like_a_test_is_not_the_example():
    project = Files({"src/load_test.py": "def ramp_up(): pass\n", "tests/test_a.py": FUNCTION})

    assert guide_for(project, "src/price.py").example_path == "tests/test_a.py"


def make_environment(folder):
    """It has a module that names it."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_paths("venv", vars={"base": str(folder)})["purelib"])
    (packages / "which_one.py").write_text(f"print({folder.name!r})\n")
    return folder


async def environment_in(project, folder):
    return (await checked(project, "python3 -m which_one", folder=folder)).output


async def test_the_nearest_projects_own_environment_comes_before_an_activated_one(sandbox, project, monkeypatch):
    commit(project, {".gitignore": "*venv\n", "api/pyproject.toml": "", "api/uv.lock": "", "web/pyproject.toml": ""})
    monkeypatch.setenv("VIRTUAL_ENV", str(make_environment(Path.home() / "activated")))
    found = [await environment_in(project, "api")]

    make_environment(project / "venv")
    found.append(await environment_in(project, "api"))

    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(make_environment(Path.home() / "named")))
    found += [await environment_in(project, "api"), await environment_in(project, "web")]

    assert found == ["activated", "venv", "named", "venv"]


async def test_poetrys_environment_is_found_and_its_logins_are_not(sandbox, project, monkeypatch):
    commit(project, {"api/pyproject.toml": ""})
    config = Path.home() / "poetry"
    config.mkdir()
    (config / "config.toml").write_text('cache-dir = "~/cache"\n')
    (config / "auth.toml").write_text("")
    monkeypatch.setenv("POETRY_CONFIG_DIR", str(config))
    path_hash = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project.resolve() / "api")).digest()).decode()[:8]
    environments = Path.home() / "cache" / "virtualenvs"
    for name in (f"api-{path_hash}-py3.11", f"api-{path_hash}-py3.12", "api-elsewher-py3.11"):
        make_environment(environments / name)
    (environments / "envs.toml").write_text(f'[api-{path_hash}]\nminor = "3.11"\n')

    ran = await checked(project, f"python3 -m which_one; test -e {config}/auth.toml", folder="api")

    assert (ran.output, ran.code) == (f"api-{path_hash}-py3.11", 1)


async def test_an_activated_conda_environment_is_used_with_its_shared_files(sandbox, project, monkeypatch):
    prefix = make_environment(Path.home() / "science")
    write(prefix, {"share/data.txt": "", "etc/conda/token.sh": ""})
    monkeypatch.setenv("CONDA_PREFIX", str(prefix))

    ran = await checked(project, f"python3 -m which_one && test -e {prefix}/share/data.txt && ! test -e {prefix}/etc")

    assert (ran.output, ran.code) == ("science", 0)


def test_the_example_has_a_test_however_long_the_imports_are():
    imports = "".join(f"import module_{n}\n" for n in range(50)) + "from price import total\n"
    tests = (
        "\n\ndef helper():\n    pass\n\n\nclass TestPrice:\n    def test_total(self):\n        assert total([]) == 0\n"
    )

    example = guide_for(Files({"pyproject.toml": "", "test_price.py": imports + tests}), "price.py").example

    assert example.endswith("import total\nclass TestPrice:\n    def test_total(self):\n        assert total([]) == 0")
    assert len(example) < 450
