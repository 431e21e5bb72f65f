"""Snapshots, search, tools and quotes, against real git."""

import json
from contextlib import closing, contextmanager

import pytest
from projects import git, write
from tooling import as_panelist

import rebut
from rebut.core.results import Quote
from rebut.core.seat import RAN_NOTHING
from rebut.repo.quotes import check_quote
from rebut.repo.snapshots.snapshot import SnapshotStore
from rebut.repo.snapshots.sources import Sources, gather_sources
from scripts import case, debate, panel

USUAL = {"README.md", "shop/cache.py", "shop/mail.py"}
TOKEN = "ghp_" + "a1B2" * 9


@contextmanager
def snapshot_of(root, scope=()):
    with closing(SnapshotStore(root)) as snapshots:
        snapshot = snapshots.open(pinned := snapshots.pin(gather_sources(root, [], scope), "refs/rebut/test"))
        snapshot.pinned = pinned
        yield snapshot


def test_uncommitted_work_is_pinned_without_touching_the_users_index_or_branch(project):
    write(project, {"shop/cache.py": "staged = 1\n"})
    git(project, "add", "-A")
    write(
        project, {"shop/cache.py": "edited = 2\n", "new file é.py": "new = 3\n", ".gitignore": "*.log\n", "a.log": "x"}
    )
    (project / "shop/mail.py").unlink()
    before = git(project, "status", "--porcelain", "--branch"), (project / ".git/index").read_bytes()

    with snapshot_of(project) as snapshot:
        write(project, {"shop/cache.py": "later = 4\n"})
        assert set(snapshot.files) == {"README.md", "shop/cache.py", "new file é.py", ".gitignore"}
        assert snapshot.lines("shop/cache.py") == ["edited = 2"]

    index = (project / ".git/index").read_bytes()
    assert (git(project, "status", "--porcelain", "--branch"), index) == before
    assert git(project, "show", "refs/rebut/test:shop/cache.py") == "edited = 2"


def test_a_repository_with_no_commit(folder):
    git(folder, "init", "-q")

    with snapshot_of(folder) as snapshot:
        assert set(snapshot.files) == USUAL and snapshot.pinned.commit


def test_a_plain_folder_obeys_nested_ignore_files(folder):
    rules = {".gitignore": "*.log\nbuild/\n".encode("utf-16"), "shop/.gitignore": "!kept.log\r\nmail.py\r\n"}
    write(
        folder,
        rules | dict.fromkeys(["a.log", "shop/kept.log", "build/x.py", "env/pyvenv.cfg", "node_modules/x.js"], "x"),
    )

    with snapshot_of(folder) as snapshot:
        assert set(snapshot.files) == {*rules, "README.md", "shop/cache.py", "shop/kept.log"}


def test_a_project_inside_a_larger_repository_sees_only_itself(project):
    write(project, {"shop/new.py": "new = 1\n", "shop/mail.py": "edited = 1\n"})

    with snapshot_of(project / "shop") as snapshot:
        assert set(snapshot.files) == {"cache.py", "mail.py", "new.py"}
        assert snapshot.lines("mail.py") == ["edited = 1"]


def test_a_merge_in_conflict(project):
    for branch in ("other", "main"):
        git(project, "checkout", "-q", "-B", branch, "main")
        write(project, {"README.md": f"{branch}\n"})
        git(project, "commit", "-qam", branch)
    with pytest.raises(AssertionError):
        git(project, "merge", "other")

    with snapshot_of(project) as snapshot:
        assert snapshot.lines("README.md")[0].startswith("<<<<<<<")


def test_submodules_are_read_or_named(project, tmp_path):
    git(tmp_path, "clone", "-q", project, "library")
    git(project, "submodule", "add", "-q", tmp_path / "library", "lib")
    git(project, "commit", "-qm", "Add")
    git(tmp_path, "clone", "-q", project, "bare-bones")
    write(project, {"lib/README.md": "Edited inside.\n"})

    with snapshot_of(project) as snapshot:
        assert snapshot.lines("lib/README.md") == ["Edited inside."]
    with snapshot_of(tmp_path / "bare-bones") as snapshot:
        assert snapshot.pinned.skipped == ["a submodule that is not checked out: lib"]


@pytest.mark.parametrize("sparse_index", ["--sparse-index", "--no-sparse-index"])
def test_a_shallow_sparse_partial_clone_fetches_nothing(project, tmp_path, sparse_index):
    git(project, "config", "uploadpack.allowFilter", "true")
    git(project, "commit", "-q", "--allow-empty", "-m", "Second")
    git(tmp_path, "clone", "-q", "--depth=1", "--filter=blob:none", "--sparse", project.as_uri(), "thin")
    git(thin := tmp_path / "thin", "sparse-checkout", "set", sparse_index, "docs")
    git(thin, "remote", "set-url", "origin", tmp_path / "gone")

    with snapshot_of(thin) as snapshot:
        assert set(snapshot.files) == {"README.md"}
        assert snapshot.pinned.skipped == ["outside the sparse checkout: shop/cache.py, shop/mail.py"]


@pytest.mark.parametrize("kind", ["project", "folder"])
def test_whatever_is_skipped_is_named(request, tmp_path, kind):
    root = request.getfixturevalue(kind)
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"
    write(root, {"model.bin": pointer, "logo.png": b"\x89PNG\0\0\0\r\x01", "dump.sql": "x" * 1_100_000})
    write(tmp_path, {"outside.txt": "Private."})
    (root / "link.txt").symlink_to(tmp_path / "outside.txt")

    with snapshot_of(root) as snapshot:
        assert set(snapshot.files) == USUAL
        assert snapshot.pinned.skipped == [
            "Git LFS: model.bin",
            "a symbolic link: link.txt",
            "binary: logo.png",
            "over 1 MB: dump.sql",
        ]


def not_read(result):
    return [warning for warning in result.warnings if warning.startswith("Not read")]


async def test_only_unread_files_that_someone_needed_are_reported(project):
    picture = b"\x89PNG\0\0\0\r\x01"
    names = ["logo.png", "art/named.png", "given/icon.png", "art/opened.png", "art/searched.png", "art/README.md"]
    write(project, dict.fromkeys(names, picture) | {"given/notes.txt": "One process.", ".env": "A=b\n"})
    calls = [
        rebut.ToolCall(id="1", name="read_file", arguments={"path": "./art/opened.png"}),
        rebut.ToolCall(id="2", name="grep", arguments={"pattern": "price", "path": "art/searched.png"}),
        rebut.ToolCall(id="3", name="grep", arguments={"pattern": "price"}),
    ]
    seat = panel({"argue/dev": rebut.Reply(tool_calls=calls)}, traits=rebut.Traits(tools=True))

    unneeded = await debate(panel(), yes=True)
    needed = await debate(seat, question="Should we cache named.png, as README.md says?", context=["given"])
    preview = await debate(panel(), dry_run=True)

    assert not_read(unneeded) == [] and "logo.png" not in (project / unneeded.artifacts[0]).read_text()
    assert not_read(needed) == [
        "Not read: in --context: given/icon.png (binary).",
        "Not read: art/named.png (binary).",
        "Not read: art/opened.png (binary).",
        "Not read: art/searched.png (binary).",
    ]
    assert "art/named.png (binary)" in (project / needed.artifacts[0]).read_text()
    assert "credentials: .env" in not_read(preview)[0]


async def test_a_remark_about_billing_is_in_the_result_and_not_in_the_record(project):
    billed = rebut.Reply(text=json.dumps(case("Redis")), notices=["is billed to ACME_KEY.", RAN_NOTHING])

    result = await debate(panel({"argue/dev": billed}), yes=True)

    record = (project / result.artifacts[0]).read_text()
    assert any("is billed to ACME_KEY" in warning for warning in result.warnings)
    assert "billed" not in record and "could run nothing" in record


async def test_secrets_reach_no_model_and_nothing_that_is_stored(project):
    write(project, {".env": "CACHE=tracked-secret\n", "deploy/cache.pem": "cache key-file-secret"})
    write(
        project,
        {
            "shop/cache.py": f'cache_price_token = "{TOKEN}"\n',
            ".rebutignore": "hr/\n",
            "hr/pay.md": "price cache hidden-secret",
        },
    )
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Oops")
    write(project, {".env.local": "CACHE=untracked-secret\n", ".env": "CACHE=edited-secret\n"})
    prying = [
        rebut.ToolCall(id=path, name="read_file", arguments={"path": path})
        for path in (".env", "hr/pay.md", "shop/cache.py")
    ]
    seat = panel({"argue/dev": rebut.Reply(tool_calls=prying)}, traits=rebut.Traits(tools=True))

    result = await debate(seat, question=f"Should the price cache use {TOKEN}?")

    stored = b"".join(path.read_bytes() for path in (project / ".rebut").rglob("*") if path.is_file())
    everything = "".join(request.prompt for request in seat.requests) + stored.decode("latin-1")
    assert 'cache_price_token = "[masked]"' in seat.requests[0].prompt
    assert TOKEN.lower()[4:] not in everything.lower() and "-secret" not in everything
    assert not_read(result) == ["Not read: .env (credentials).", "Not read: a file that .rebutignore hides."]
    assert ".env.local" not in git(project, "ls-tree", "-r", f"refs/rebut/{result.run_id}")
    assert git(project, "show", f"refs/rebut/{result.run_id}:.env") == "CACHE=tracked-secret"


def test_search_ranks_by_the_question_and_respects_scope(project):
    noise = {f"other/n{n}.py": f"def unrelated_{n}(): return item\n" for n in range(30)}
    write(project, noise | {"web/ui.js": "function renderPriceBadge() {}\n", "docs/zh.md": "价格缓存保存在内存中\n"})

    with snapshot_of(project) as snapshot:
        best = {
            query: snapshot.search(query, 5)[0].path
            for query in ("caching items", "badge", "缓存放哪里", "Is mail.py fine?")
        }
        assert list(best.values()) == ["shop/cache.py", "web/ui.js", "docs/zh.md", "shop/mail.py"]
        assert [snapshot.search(odd, 5) for odd in ('"', "C++ AND NEAR(", "", "*")] == [[]] * 4
    with snapshot_of(project, ["web"]) as snapshot:
        assert [passage.path for passage in snapshot.search("price cache", 5)] == ["web/ui.js"]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("list_files", {"path": "./shop/"}, "shop/cache.py, shop/mail.py"),
        ("search", {"query": "receipt"}, "1|def send_receipt"),
        ("read_file", {"path": "shop\\cache.py", "start_line": "6"}, "lines 6-7 of 7\n6|def cached_price"),
        ("read_file", {"path": "shop/cache.py", "start_line": 99}, "only 7 lines"),
        ("read_file", {"path": "../shop/.git/config"}, "not among"),
        ("read_file", {"path": None, "start_line": []}, "give start_line, as a whole number"),
        ("write_file", {}, "no tool 'write_file'"),
    ],
)
async def test_tools(project, name, arguments, expected):
    assert expected in (await as_panelist((name, arguments)))[0]


@pytest.mark.parametrize(
    ("path", "lines", "quote", "expected"),
    [
        ("shop/cache.py", (3, 3), "CACHE_SECONDS = 300", ("verified", 3, 3)),
        ("./shop/cache.py:3", (1, 7), "`CACHE_SECONDS  =  300`", ("verified", 3, 3)),
        ("cache.py", (6, 7), "6|def cached_price(item):\n7|  return PRICES", ("verified", 6, 7)),
        ("shop/cache.py", (1, 2), "def cached_price(item): return PRICES", ("moved", 6, 7)),
        ("shop/cache.py", (1, 9999), "CACHE_SECONDS = 300", ("moved", 3, 3)),
        ("shop/cache.py", (3, 3), "CACHE_SECONDS = 30", ("not found", 3, 3)),
        ("shop/mail.py", (3, 3), "CACHE_SECONDS = 300", ("found in another file", 3, 3)),
        ("nowhere.py", (3, 3), "6|def cached_price(item): return PRICES", ("found in another file", 3, 3)),
        *(("shop/cache.py", (7, 7), empty, ("not found", 7, 7)) for empty in ("", " \n")),
        *(("shop/cache.py", (7, 7), trivial, ("too short to count", 7, 7)) for trivial in ("return", "(item))")),
        ("shop/cache.py", (7, 7), '"""', ("too short to count", 1, 1)),
    ],
)
def test_quotes(folder, path, lines, quote, expected):
    write(folder, {"shop/cache.py": (folder / "shop/cache.py").read_text().replace("\n", "\r\n").encode("utf-16")})

    with snapshot_of(folder) as snapshot:
        checked = check_quote(snapshot, Quote(path=path, start_line=lines[0], end_line=lines[1], quote=quote))

    assert (checked.label, checked.start_line, checked.end_line) == expected
    assert (checked.status == "not_found") == (checked.label not in ("verified", "moved"))


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_was_told_not_to_look_at_is_read_as_it_is(project, mark):
    git(project, "update-index", mark, "README.md")
    write(project, {"README.md": "Edited.\n"})

    with snapshot_of(project) as snapshot:
        assert snapshot.lines("README.md") == ["Edited."]


def test_a_repository_that_wants_git_lfs_works_without_it(project):
    git(project, "config", "filter.lfs.clean", "git-lfs clean -- %f")
    git(project, "config", "filter.lfs.required", "true")
    write(project, {".gitattributes": "*.bin filter=lfs\n", "a.bin": b"\0\0\0\1\2"})

    with snapshot_of(project) as snapshot:
        assert snapshot.pinned.skipped == ["binary: a.bin"]


def test_the_enclosing_repositorys_rebutignore_holds(project):
    write(project, {".rebutignore": "broken\\\nshop/mail.py\n"})

    with snapshot_of(project / "shop") as snapshot:
        assert set(snapshot.files) == {"cache.py"}


def test_a_snapshot_is_shared_only_with_runs_that_were_waiting_when_it_began(project):
    with closing(SnapshotStore(project)) as snapshots:
        first, second = (snapshots.prepare_pin(Sources(), f"refs/rebut/{name}") for name in "ab")
        taken = first()
        write(project, {"new.py": "LATER = 1\n"})
        later = snapshots.prepare_pin(Sources(), "refs/rebut/c")

        assert second() is taken and git(project, "rev-parse", "refs/rebut/b").strip() == taken.commit
        assert "new.py" in snapshots.open(later()).files
