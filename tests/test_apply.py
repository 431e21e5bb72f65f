"""Taking a team's change."""

import pytest
from crews import FIX, TILL, TOOLS, calling, create, crew, submitting, team
from projects import git, run, write

import rebut

pytestmark = pytest.mark.usefixtures("sandbox", "till")
FIXED = TILL["till.py"].replace("[1:]", "")


def files_of(root):
    return {
        path: path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not {".git", ".rebut"} & set(path.parts)
    }


async def test_only_the_teams_own_change_comes_over_and_merges_with_later_work(till):
    write(till, {"README.md": "Before the run.\n", "draft.txt": "Dropped later.\n"})
    script = "mkdir bin; echo x > 'bin/é run'; chmod +x bin/*; printf '\\0\\1' > a.bin; rm -r shop; echo x > shop"
    seat = crew(
        {"execute/1": calling(("run", {"command": f"PATH=/usr/bin:/bin; {script}"}), then=submitting(FIX))},
        traits=TOOLS,
    )
    await team(seat)
    (till / "draft.txt").unlink()
    write(till, {"README.md": "After the run.\n", "till.py": (TILL["till.py"] + "# Mine.\n").replace("\n", "\r\n")})
    before, index = files_of(till), git(till, "ls-files", "--stage")

    preview = await rebut.apply("last", dry_run=True)
    assert files_of(till) == before and preview.files["till.py"] == "merged" and not preview.applied
    assert (await rebut.apply("last")).applied

    assert (till / "till.py").read_bytes().decode() == (FIXED + "# Mine.\n").replace("\n", "\r\n")
    assert (till / "README.md").read_text() == "After the run.\n" and not (till / "draft.txt").exists()
    assert (till / "bin/é run").stat().st_mode & 0o100 and (till / "a.bin").read_bytes() == b"\0\1"
    assert (till / "shop").is_file() and git(till, "ls-files", "--stage") == index
    assert set((await rebut.apply("last")).files.values()) == {"already there"}
    assert (await rebut.verify("last")).ok


@pytest.mark.parametrize(
    "mine", [{"till.py": TILL["till.py"].replace("[1:]", "[0:]")}, {"new/a.txt": "Mine."}, {"new": "A file."}]
)
async def test_a_conflict_writes_nothing(till, mine):
    await team(crew({"execute/1": submitting(FIX, create("new/a.txt", "Theirs."), create("b.txt", "b"))}))
    write(till, mine)
    before = files_of(till)

    done = run("apply", "last")

    assert done.returncode == 1 and "Nothing was written" in done.out and files_of(till) == before


async def test_last_is_refused_while_two_changes_wait(till):
    first, second = await team(crew()), await team(crew())

    with pytest.raises(rebut.InputError, match=f"{second.run_id}.*{first.run_id}"):
        await rebut.apply("last")
    git(till, "branch", "-D", first.outcome.branch)

    assert (await rebut.apply("last")).run_id == second.run_id


@pytest.mark.parametrize(
    ("saved", "later"),
    [
        (("# 合計を計算します。最初の値段も含めてください。\n" * 3 + TILL["till.py"]).encode("shift_jis"), b""),
        (TILL["till.py"].encode(), b"# mine\rx\r\n# \x81\xe9\n"),
        (TILL["till.py"].replace("\n", "\r\n").encode(), b""),
    ],
)
async def test_bytes_and_permissions_that_the_team_did_not_change_stay(till, saved, later):
    (file := till / "till.py").write_bytes(saved)
    git(till, "commit", "-q", "--allow-empty", "-am", "Save")
    git(till, "config", "core.autocrlf", "input")
    await team(crew(), checks=["true"])
    file.write_bytes(saved + later)
    file.chmod(0o600)

    await rebut.apply("last")

    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (saved.replace(b"[1:]", b"") + later, 0o600)
