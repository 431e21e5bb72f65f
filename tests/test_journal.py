"""The journal keeps what it was given, and says so when it cannot."""

import sqlite3
from contextlib import closing

import pytest
from projects import run

import rebut
from rebut.core.events import Warned
from rebut.core.sqlite import connect
from rebut.journal import store
from rebut.journal.store import AlreadyOwned, Journal
from scripts import DEBATE, debate, events, panel, steps


def execute(root, *statements):
    with closing(sqlite3.connect(root / ".rebut/journal.db", isolation_level=None)) as db:
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize("statement", ["UPDATE events SET at = ''", "DELETE FROM events"])
async def test_it_is_append_only(folder, statement):
    await debate(panel())

    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        execute(folder, statement)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = replace(body, 'Redis', 'Rodis') WHERE run = '{}' AND seq > 3",
        "DELETE FROM events WHERE run = '{}' AND seq = 4",
        "DELETE FROM events WHERE run = '{}' AND seq > 9",
    ],
)
async def test_a_damaged_run_is_refused_and_the_others_still_open(folder, damage):
    sound, damaged = await debate(panel()), await debate(panel())
    execute(
        folder,
        "DROP TRIGGER events_are_not_edited",
        "DROP TRIGGER events_are_not_deleted",
        damage.format(damaged.run_id),
    )

    with pytest.raises(rebut.StorageError, match="is damaged"):
        await rebut.show(damaged.run_id)
    assert (await rebut.show(sound.run_id)).outcome == sound.outcome


@pytest.mark.parametrize("command", [["runs"], [*DEBATE, "--model", "host"]])
def test_a_file_that_is_no_journal_is_named_and_left_alone(folder, command):
    (folder / ".rebut").mkdir()
    (journal := folder / ".rebut/journal.db").write_bytes(rubbish := b"rubbish " * 999)

    done = run(*command)

    assert (done.returncode, journal.read_bytes()) == (5, rubbish)
    assert "journal.db is damaged" in done.err and "Traceback" not in done.err


async def test_a_full_disk_fails_clearly_and_the_run_resumes(folder, monkeypatch):
    def nearly_full(path, migrations):
        db = connect(path, migrations)
        db.execute("PRAGMA max_page_count = 30")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(store, "connect", nearly_full)
        failed = await debate(panel())
    replied = [event.step for event in await events(folder, failed.run_id) if event.type == "call_replied"]

    assert (failed.status, failed.exit_code) == ("failed", 5)
    assert "the disk is full" in failed.headline and replied
    assert (await rebut.resume("last", models=(seat := panel()))).status == "completed"
    assert len(replied + steps(seat)) == len({*replied, *steps(seat)}) == 7


async def test_a_newer_journal_is_not_touched(folder):
    await debate(panel())
    execute(folder, "PRAGMA user_version = 99")

    with pytest.raises(rebut.StorageError, match="newer Rebut"):
        await rebut.runs()


def test_migrations_apply_in_order_and_all_or_nothing(tmp_path):
    first, second = ["CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"], ["ALTER TABLE t ADD b DEFAULT 2"]
    connect(tmp_path / "db", [first]).close()

    with pytest.raises(rebut.StorageError):
        connect(tmp_path / "db", [first, [*second, "NONSENSE"]])
    with closing(connect(tmp_path / "db", [first, second])) as db:
        assert db.execute("SELECT * FROM t").fetchall() == [(1, 2)]


async def test_a_run_has_one_owner_and_a_former_one_cannot_append(folder):
    run_id = (await debate(panel())).run_id
    async with Journal(folder) as journal:
        async with journal.own(run_id) as former:
            with pytest.raises(AlreadyOwned):
                await journal.own(run_id, patience=0).__aenter__()
        async with journal.own(run_id):
            with pytest.raises(rebut.StorageError, match="taken over"):
                await journal.append(former, Warned(text="Late."))


async def test_a_run_is_found_by_a_unique_prefix(folder, monkeypatch):
    ids = iter(["abc00001", "abd00002"])
    monkeypatch.setattr("rebut.engine.driver.new_run_id", lambda: next(ids))
    await debate(panel())
    await debate(panel())

    assert (await rebut.show("ABC")).run_id == "abc00001"
    with pytest.raises(rebut.InputError, match="could be abd00002, abc00001"):
        await rebut.show("ab")
    with pytest.raises(rebut.InputError, match="no run '%'"):
        await rebut.show("%")
