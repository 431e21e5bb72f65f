"""Which edits `decisions check` lets pass, and what it shows of the others."""

import re
import shutil
import zipfile

import pytest
from crews import commit
from projects import git, run, write
from releases import FOLDER

import rebut
from scripts import case, debate, panel

LINE = "store = SqliteStore(settings.path, retries=3 + extra)"
APP = f"def start(settings):\n    {LINE}\n    return store\n"
TEST = f"def test_opens(settings):\n    {LINE}\n    assert store\n"
EMPTIED = "def start(settings):\n    pass\n"


async def decide(root, files, quote):
    """Accepts a decision that quotes the first of the `files`, and leaves no journal. Returns its record."""
    commit(root, files)
    evidence = [{"path": next(iter(files)), "quote": quote}]
    script = {"argue/*": lambda _: case("In memory", evidence=evidence), "advocate/1": case("Redis", 40, evidence=[])}
    result = await debate(panel(script), yes=True)
    shutil.rmtree(root / ".rebut")
    return root / result.artifacts[0]


async def after(root, files):
    write(root, files)
    checked = await rebut.check_decisions()
    [premise] = checked.decisions[0].premises
    assert checked.ok != premise.lost
    return premise


# A file, the quote, the file in another layout, and edits that change what the quote means.
LANGUAGES = {
    "a.py": (
        "from os import path, sep\n\ndef wait(n):\n    pause = backoff(n, f\"{n['id']}\") * 30\n    sleep(pause)\n",
        "pause = backoff(n, f\"{n['id']}\") * 30",
        "def wait(n):\n  pause = (\n    backoff(  # Why.\n      n,\n      f'{n[\"id\"]}',\n    ) * 30\n  )\n",
        [("30", "300"), ("*", "/"), ("backoff", "jitter"), ("30", "30 * 60"), ("    pause =", "    # pause =")],
    ),
    "imports.py": (
        "from store import connect, Pool\n",
        "from store import connect, Pool",
        "from store import (\n    connect,\n    Pool,\n)\n",
        [("Pool", "Queue")],
    ),
    "nested.py": (
        "def save(rows):\n    for row in rows:\n        insert(row)\n    database.commit(rows)\n",
        "database.commit(rows)",
        "def save(rows):\n\tfor row in rows:\n\t\tinsert(row)\n\n\tdatabase.commit( rows )\n",
        [("    database", "        database")],
    ),
    "a.ts": (
        "watch(file, () => {\n  if (size > 4096) { flush('all', `${names.join(',')}`); }\n});\n",
        "if (size > 4096) { flush('all', `${names.join(',')}`); }\n});",
        'watch(file, () => {\n  if (size > 4096) {\n    /* Why. */\n    flush("all", `${names.join(",")}`)\n  }\n})\n',
        [("4096", "1024"), ("> 4", ">= 4"), ("flush", "drop"), ("'all'", "'a ll'")],
    ),
    "a.go": (
        "package a\n\nfunc Open() {\n\tpool := NewPool(limit+8, name)\n\tuse(pool)\n}\n",
        "pool := NewPool(limit+8, name)",
        "package a\n\nfunc Open() {\n\tpool := NewPool(\n\t\tlimit + 8, // Why.\n\t\tname,\n\t)\n\tuse(pool)\n}\n",
        [("8", "9"), ("+", "-"), ("NewPool", "NewQueue")],
    ),
    "a.rs": (
        "fn f(k: K) {\n    match k {\n        Some(v) => retry(|e| wait(e + 5)),\n        None => stop(),\n    }\n}\n",
        "Some(v) => retry(|e| wait(e + 5)),",
        "fn f(k: K) {\n match k {\n  Some(v) => {\n   retry(|e| {\n wait(e + 5)\n })\n  }\n  None => stop(),\n }\n}\n",
        [("5", "6"), ("+", "*"), ("wait", "spin"), ("wait(e + 5)", "{ wait(e + 5); }")],
    ),
    "A.java": (
        "class A {\n  void f() {\n    cache.expire(keys, ttl * 60);\n  }\n}\n",
        "cache.expire(keys, ttl * 60);",
        "class A\n{\n    void f()\n    {\n        cache\n          .expire(keys, /* Why. */ ttl*60);\n    }\n}\n",
        [("60", "6"), ("*", "+"), ("expire", "keep")],
    ),
    "a.sql": (
        "SELECT id\nFROM orders\nWHERE round(total) > 100;\n",
        "WHERE round(total) > 100;",
        "SELECT id\n  FROM orders\n  WHERE round( total )>100; -- Why.\n",
        [("100", "10"), (">", "<"), ("round", "floor")],
    ),
    "a.yaml": (
        "web:\n  replicas: 3\n  image: shop\nworker:\n  image: shop\n",
        "replicas: 3",
        "web:\n    image: shop\n    replicas:   3  # Why.\nworker:\n    image: shop\n",
        [("3", "30"), ("web", "jobs")],
    ),
    "a.md": (
        "The shop runs as one process, with 4 threads.\n",
        "runs as one process, with 4 threads",
        "# Shop\n\nThe shop runs as\none process, with 4\nthreads.\n",
        [("4", "4.5"), ("one", "no")],
    ),
}


@pytest.mark.parametrize("path", LANGUAGES)
async def test_layout_and_comments_pass_and_other_edits_fail_with_a_diff(project, path):
    text, quote, laid_out, edits = LANGUAGES[path]
    await decide(project, {path: text}, quote)

    assert (await after(project, {})).status == "intact"
    assert not (await after(project, {path: laid_out})).lost
    for old, new in edits:
        premise = await after(project, {path: text.replace(old, new)})
        assert premise.lost, new
        # Code that was commented out has turned into nothing, and a new key is outside the quoted lines.
        if "#" not in new and new != "jobs":
            assert any(line[0] == "+" and new.strip() in line for line in premise.diff.split("\n")), new


@pytest.mark.parametrize(
    ("files", "status", "path"),
    [
        ({"app.py": EMPTIED}, "gone", "app.py"),
        ({"app.py": EMPTIED, "tests/test_new.py": TEST}, "gone", "app.py"),
        ({"app.py": EMPTIED, "other.py": "import os\n\n\n" + APP.replace("start", "spare")}, "gone", "app.py"),
        ({"app.py": EMPTIED, "other.py": "", "renamed.py": APP.replace("start", "spare")}, "gone", "app.py"),
        ({"app.py": APP.replace("Sqlite", "Redis"), "copy.py": APP}, "gone", "app.py"),
        ({"app.py": EMPTIED, "stores.py": APP}, "moved", "stores.py"),
        ({"app.py": EMPTIED + APP.replace("start", "open_store")}, "moved", "app.py"),
    ],
)
async def test_a_premise_moves_only_to_a_place_that_is_new(project, files, status, path):
    await decide(project, {"app.py": APP, "tests/test_store.py": TEST, "other.py": APP.replace("start", "spare")}, LINE)
    shutil.rmtree(project / ".git")

    premise = await after(project, files)

    assert (premise.status, premise.path) == (status, path)


async def test_a_copy_in_the_same_file_does_not_stand_in_for_it(project):
    spare = APP.replace("start", "spare")
    await decide(project, {"app.py": APP + spare}, LINE)

    premise = await after(project, {"app.py": EMPTIED + spare})

    assert premise.lost and premise.note == "The same code is at app.py:4, but it did not move there."


async def test_a_line_that_stood_twice_in_its_function_must_still_do_so(project):
    await decide(project, {"app.py": APP.replace(LINE, f"{LINE}\n    {LINE}")}, LINE)

    assert not (await after(project, {})).lost
    premise = await after(project, {"app.py": APP})
    assert premise.lost and premise.note.startswith("It stood here 2 times.")


async def test_a_common_line_is_held_to_its_place_and_its_copies_are_not_listed(project):
    text = "".join(f"job{number}:\n  retries: 30\n" for number in range(50))
    record = await decide(project, {"jobs.yaml": text}, "retries: 30")

    assert "job49" not in record.read_text("utf-8") and not (await after(project, {})).lost
    assert (await after(project, {"jobs.yaml": text.replace("retries: 30", "{}", 1)})).lost


async def test_a_setting_under_another_section_has_changed(project):
    await decide(project, {"a.toml": "[web]\nthreads = 4\n[jobs]\n"}, "threads = 4")

    premise = await after(project, {"a.toml": "[web]\n[jobs]\nthreads = 4\n"})

    assert premise.lost and premise.note == "It was under web, and is now under jobs."


@pytest.mark.parametrize("within", ["cache", "web"], ids=["as recorded now", "as earlier releases recorded it"])
async def test_a_quote_that_begins_with_a_heading_does_not_depend_on_the_section_above(project, within):
    cache = "[cache]\nsize = 100\n"
    record = await decide(project, {"a.toml": f"[web]\nthreads = 4\n{cache}"}, cache.strip())
    assert "within: cache" in record.read_text("utf-8")
    record.write_text(record.read_text("utf-8").replace("within: cache", f"within: {within}"), "utf-8")

    assert (await after(project, {})).status == "intact"
    assert (await after(project, {"a.toml": f"[jobs]\n{cache}"})).status == "moved"
    assert "+size = 200" in (await after(project, {"a.toml": cache.replace("100", "200")})).diff


BRACED = "class A {\n  void flush(int x)\n  {\n    go(1);\n  }\n}\n"
EMBED = "//go:embed v1.sql\nvar schema string"
HOST = '#define HOST "db://one"'


@pytest.mark.parametrize(
    ("path", "text", "quote", "harmless", "harmful"),
    [
        ("A.java", BRACED, "void flush(int x)", (")\n  {", ") {"), ("x)", "x) throws E")),
        ("A.cs", BRACED, "void flush(int x)", (")\n  {", ") {"), ("x)", "x, int y)")),
        ("a.py", "LIMIT = 30  # never above that\n", "never above that", ("30", "20"), ("never", "do")),
        ("a.py", "# one two three\n# four five\nx = 1\n", "three # four five", ("x = 1", ""), ("four", "six")),
        ("a.go", f"package a\n\n// Why.\n{EMBED}\n", EMBED, ("Why", "How"), ("v1", "v2")),
        ("a.c", f"{HOST} // Why.\nint a;\n", HOST, ("Why", "How"), ("one", "two")),
        ("a.js", "q = `${name.replace(/'/g, '')}`;\n", "name.replace(/'/g, '')", ("''", '""'), ("/'/", '/"/')),
        ("a.rb", "puts \"#{names.join('-')}\"\n", "names.join('-')", ("'-'", '"-"'), ("-", "+")),
    ],
)
async def test_an_edit_counts_only_if_it_changes_what_was_quoted(project, path, text, quote, harmless, harmful):
    await decide(project, {path: text}, quote)

    assert not (await after(project, {path: text.replace(*harmless)})).lost
    assert (await after(project, {path: text.replace(*harmful)})).lost


async def test_a_constant_that_moved_is_not_taken_for_a_new_one_like_it(project):
    await decide(project, {"app.py": "CACHE_SECONDS = 300\n"}, "CACHE_SECONDS = 300")
    write(project, {"conf.py": "CACHE_SECONDS = 300\n"})

    moved = await after(project, {"app.py": "from conf import CACHE_SECONDS\nMAX_ROWS = 300\n"})

    assert (moved.status, moved.path) == ("moved", "conf.py")
    assert (await after(project, {"app.py": "import conf\nCACHE_SECONDS = 600\n"})).lost


async def test_reaffirming_an_edit_makes_the_new_code_the_premise(project):
    await decide(project, {"app.py": APP}, "SqliteStore(settings.path")
    write(project, {"app.py": APP.replace("=3", "=5")})

    failed = run("decisions", "check")
    reaffirmed = run("decisions", "reaffirm", "1")

    diff = f"changed app.py:2\n          - {LINE}\n          + {LINE.replace('=3', '=5')}\n"
    assert failed.returncode == 1 and diff in failed.out and diff in reaffirmed.out
    assert (await after(project, {})).status == "intact"
    assert "-" + LINE.replace("=3", "=5") in (await after(project, {"app.py": APP.replace("=3", "=7")})).diff


async def test_an_edit_that_new_layout_would_hide_is_named(project):
    await decide(project, {"app.py": APP}, LINE)
    wrapped = "store = SqliteStore(\n        settings.path,\n        retries=3 - extra,\n    )"

    premise = await after(project, {"app.py": APP.replace(LINE, wrapped)})

    assert premise.note == "Apart from layout, `+` became `-`."


async def test_a_quote_that_was_retyped_in_the_record_is_what_is_checked(project):
    record = await decide(project, {"app.py": APP}, LINE)
    record.write_text(record.read_text("utf-8").replace(f"quote: {LINE}", "quote: def start(settings)"), "utf-8")

    assert not (await after(project, {"app.py": EMPTIED})).lost


async def test_a_record_with_no_baseline_is_checked_against_its_git_history(project):
    record = await decide(project, {"app.py": APP, "other.py": APP.replace("start", "spare")}, LINE)
    record.write_text(re.sub(r"  baseline:\n(    .*\n)+", "", record.read_text("utf-8")), "utf-8")
    commit(project, {})
    commit(project, {"app.py": EMPTIED})

    assert "baseline" not in record.read_text("utf-8") and (await after(project, {})).lost
    assert (await after(project, {"stores.py": APP})).path == "stores.py"
    shutil.rmtree(project / ".git")
    assert "nothing shows that it was not always here" in (await after(project, {})).note


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("release", sorted(FOLDER.glob("*.zip")), ids=lambda file: file.stem)
async def test_a_released_record_is_checked_and_reaffirmed(tmp_path, monkeypatch, release, has_history):
    with zipfile.ZipFile(release) as kept:
        kept.extractall(tmp_path)
    monkeypatch.chdir(root := tmp_path / "shop")
    cache = (root / "shop/cache.py").read_text("utf-8")
    assert "CACHE_SECONDS = 300" in git(root, "show", "HEAD:shop/cache.py")
    if not has_history:
        shutil.rmtree(root / ".git")

    assert (await after(root, {})).status == "intact" and (await rebut.check_decisions(rerun=True)).ok
    assert not (await after(root, {"shop/cache.py": cache.replace(" = 300", "=300  # Five minutes.")})).lost
    assert "+CACHE_SECONDS = 300 * 2" in (await after(root, {"shop/cache.py": cache.replace("300", "300 * 2")})).diff
    decision = await rebut.reaffirm("1")
    assert (await after(root, {})).status == "intact" and (await rebut.verify(decision.run)).ok
