"""The journal keeps what it was given, and says so when it cannot."""

import os
import sqlite3
from contextlib import closing

import psycopg
import pytest
from projects import run

import rebut
from rebut.core.events import Warned
from rebut.core.sqlite import connect
from rebut.journal import store
from rebut.journal.opening import open_journal
from rebut.journal.postgres import migrate
from rebut.journal.store import AlreadyOwned
from scripts import DEBATE, debate, events, panel, steps

pytestmark = pytest.mark.usefixtures("backend")


def execute(root, *statements):
    url = os.environ.get("REBUT_JOURNAL_URL")
    with closing(
        psycopg.connect(url, autocommit=True)
        if url
        else sqlite3.connect(root / ".rebut/journal.db", isolation_level=None)
    ) as db:
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize("statement", ["UPDATE events SET at = ''", "DELETE FROM events"])
async def test_it_is_append_only(folder, statement):
    await debate(panel())

    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError), match="append-only"):
        execute(folder, statement)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = replace(body, 'Redis', 'Rodis') WHERE run = '{}' AND seq > 3",
        "DELETE FROM events WHERE run = '{}' AND seq = 4",
        "DELETE FROM events WHERE run = '{}' AND seq > 9",
    ],
)
async def test_a_damaged_run_is_refused_and_the_others_still_open(folder, damage, backend):
    sound, damaged = await debate(panel()), await debate(panel())
    execute(
        folder,
        *(
            f"DROP TRIGGER events_are_not_{name}" + " ON events" * (backend == "postgres")
            for name in ("edited", "deleted")
        ),
        damage.format(damaged.run_id),
    )

    with pytest.raises(rebut.StorageError, match="is damaged"):
        await rebut.show(damaged.run_id)
    assert (await rebut.show(sound.run_id)).outcome == sound.outcome


@pytest.mark.parametrize("command", [["runs"], [*DEBATE, "--model", "host"]])
def test_what_is_no_journal_is_named_and_left_alone(folder, command, backend):
    if backend == "postgres":
        execute(folder, "CREATE TABLE events (theirs int)")
        done = run(*command)
        assert done.returncode == 5 and '"events" already exists' in done.err and "Traceback" not in done.err
        return execute(folder, "SELECT theirs FROM events", "CREATE TABLE runs ()")
    (folder / ".rebut").mkdir()
    (journal := folder / ".rebut/journal.db").write_bytes(rubbish := b"rubbish " * 999)

    done = run(*command)

    assert (done.returncode, journal.read_bytes()) == (5, rubbish)
    assert "journal.db is damaged" in done.err and "Traceback" not in done.err


async def test_a_full_disk_fails_clearly_and_the_run_resumes(folder, monkeypatch, backend):
    def nearly_full(path, migrations):
        db = connect(path, migrations)
        db.execute("PRAGMA max_page_count = 30")
        return db

    if backend == "postgres":
        await rebut.runs()
        execute(
            folder,
            "CREATE FUNCTION full_up() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
            "CREATE TRIGGER full_up BEFORE INSERT ON events FOR ROW WHEN (NEW.seq > 12) EXECUTE FUNCTION full_up()",
        )
    with monkeypatch.context() as patch:
        patch.setattr(store, "connect", nearly_full)
        failed = await debate(panel())
    execute(folder, *["DROP TRIGGER full_up ON events"] * (backend == "postgres"))
    replied = [event.step for event in await events(folder, failed.run_id) if event.type == "call_replied"]

    assert (failed.status, failed.exit_code) == ("failed", 5)
    assert "the disk is full" in failed.headline and replied
    assert (await rebut.resume("last", models=(seat := panel()))).status == "completed"
    assert len(replied + steps(seat)) == len({*replied, *steps(seat)}) == 7


async def test_a_newer_journal_is_not_touched(folder, backend):
    await debate(panel())
    execute(folder, "PRAGMA user_version = 99" if backend == "sqlite" else "UPDATE rebut_version SET number = 99")

    with pytest.raises(rebut.StorageError, match="newer Rebut"):
        await rebut.runs()


def test_migrations_apply_in_order_and_all_or_nothing(tmp_path, backend):
    def migrated(migrations):
        if backend == "sqlite":
            return connect(tmp_path / "db", migrations)
        db = psycopg.connect(os.environ["REBUT_JOURNAL_URL"], autocommit=True)
        migrate(db, migrations)
        return db

    first, second = ["CREATE TABLE t (a int)", "INSERT INTO t VALUES (1)"], ["ALTER TABLE t ADD b int DEFAULT 2"]
    migrated([first]).close()

    with pytest.raises((rebut.StorageError, psycopg.Error)):
        migrated([first, [*second, "NONSENSE"]])
    with closing(migrated([first, second])) as db:
        assert db.execute("SELECT * FROM t").fetchall() == [(1, 2)]


async def test_a_run_has_one_owner_and_a_former_one_cannot_append(folder):
    run_id = (await debate(panel())).run_id
    async with open_journal(folder) as journal:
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
