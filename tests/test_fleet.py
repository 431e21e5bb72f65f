"""A fleet: real Temporal, real PostgreSQL, and workers in folders of their own."""

import asyncio
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import fleet
import pytest
import trustme
from conftest import new_database
from crews import FIX, QUICK, TILL, proving
from playwright.async_api import expect
from projects import REBUT, eventually, git, run, run_json, write
from servers import by_schema

import rebut
from rebut.api.drafts import drafts_version
from rebut.core.events import Warned
from rebut.core.settings import FleetSettings
from rebut.fleet import temporal as client
from rebut.journal.postgres import PostgresJournal
from scripts import DEBATE, OPTIONS, debate, events, panel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fleet")]


@pytest.fixture(scope="session")
def temporal():
    if not fleet.TEMPORAL:
        pytest.skip("Temporal's command is not installed")
    with fleet.temporal() as address:
        yield address


class Fleet:
    def __init__(self, folder, origin, seat):
        self.folder, self.origin, self.seat, self.workers = folder, origin, seat, []

    def start(self, concurrency=4):
        (home := self.folder / f"worker-{len(self.workers)}").mkdir()
        own = {"HOME": str(home), "TMPDIR": str(home)}
        command = [
            *REBUT,
            "worker",
            f"--concurrency={concurrency}",
            "--allow-seat",
            self.seat,
            "--allow-repo",
            str(self.origin),
        ]
        with (home / "log").open("w") as log:
            self.workers.append(worker := subprocess.Popen(command, cwd=home, env=os.environ | own, stderr=log))
        worker.said = (home / "log").read_text
        eventually(lambda: "Ready" in worker.said() or worker.poll())
        assert worker.poll() is None, worker.said()
        return worker


@pytest.fixture
def crew(till, tmp_path, postgres, temporal, server, monkeypatch):
    new_database(postgres, monkeypatch)
    git(tmp_path, "clone", "-q", "--bare", till, "origin.git")
    git(till, "remote", "add", "origin", tmp_path / "origin.git")
    write(
        Path(os.environ["REBUT_CONFIG_DIR"]),
        {"config.toml": f'[fleet]\naddress = "{temporal}"\nqueue = "{tmp_path.name}"\npoll_seconds = 3\n'},
    )
    yield (running := Fleet(tmp_path, tmp_path / "origin.git", server.seat))
    for worker in running.workers:
        worker.kill()
        worker.wait()


def ask(server, number=0, **more):
    return rebut.debate(
        f"Question {number}?", options=OPTIONS, topic="performance", models=server.seat, remote=True, **more
    )


async def until(condition):
    while not await condition():
        await asyncio.sleep(0.3)


async def assert_no_reply_repeated(root, run_id):
    replied = set()
    for event in await events(root, run_id):
        assert not (event.type == "call_started" and event.step in replied), event.step
        replied |= {event.step} if event.type == "call_replied" else set()
    assert len(replied) == 7


async def test_fifty_runs_finish_while_a_worker_is_killed(crew, server, till):
    server.answer = lambda call: time.sleep(0.2) or by_schema(call)
    started = [await ask(server, number, detach=True) for number in range(50)]
    assert {each.status for each in await rebut.runs(limit=50)} == {"running"}
    victim, survivor = crew.start(6), crew.start(6)

    await asyncio.to_thread(
        eventually, lambda: (said := victim.said()).count("taken up") > said.count("completed") + 1 > 2
    )
    victim.kill()

    async def finished():
        return {each.status for each in await rebut.runs(limit=50)} == {"completed"}

    await until(finished)
    for each in started:
        await assert_no_reply_repeated(till, each.run_id)
    assert any(victim.said().count(each.run_id) == 1 and each.run_id in survivor.said() for each in started)


async def test_a_frozen_worker_loses_its_run_and_on_waking_adds_nothing(crew, server, till):
    frozen = crew.start()
    first_three = threading.Semaphore(3)
    # A call that was recorded but not yet sent would go out on waking, so the whole batch must have arrived.
    all_sent = threading.Barrier(3, action=lambda: frozen.send_signal(signal.SIGSTOP))
    progress = []

    def freezing(call):
        if "cards" in call.schema["properties"] and first_three.acquire(blocking=False):
            all_sent.wait(timeout=60)
        return by_schema(call)

    server.answer = freezing
    following = asyncio.create_task(ask(server, on_progress=progress.append))
    # The client hears of it even while there is no other worker.
    await asyncio.to_thread(eventually, lambda: any("has stopped answering" in each.text for each in progress))
    other = await asyncio.to_thread(crew.start)
    result = await following

    assert result.status == "completed" and any("stopped answering" in warning for warning in result.warnings)
    recorded, calls = await events(till, result.run_id), len(server.calls)
    frozen.send_signal(signal.SIGCONT)
    other.terminate()
    other.wait()
    assert (await ask(server, 1)).status == "completed"
    frozen.terminate()
    assert frozen.wait() == 0

    assert await events(till, result.run_id) == recorded and len(server.calls) == calls + 7
    assert (await rebut.verify(result.run_id)).ok
    assert "Traceback" not in frozen.said() + other.said()
    await assert_no_reply_repeated(till, result.run_id)


async def test_only_a_worker_is_disconnected_and_even_in_the_middle_of_a_transaction(project, postgres, monkeypatch):
    new_database(postgres, monkeypatch)
    run_id = (await debate(panel())).run_id
    url = os.environ["REBUT_JOURNAL_URL"]
    async with (
        PostgresJournal(project, url, "") as user,
        PostgresJournal(project, url, "", is_worker=True) as frozen,
        PostgresJournal(project, url, "", is_worker=True) as other,
    ):
        async with user.own(run_id):
            assert not await other.disconnect_worker(run_id)
        async with frozen.own(run_id) as former:
            await frozen.confirm(former)
            frozen._connection.raw.execute("BEGIN; SELECT 1 FROM runs FOR UPDATE")
            assert not await other.disconnect_worker("another")
            assert await other.disconnect_worker(run_id)
            async with other.own(run_id, patience=60):
                for refused in (frozen.confirm(former), frozen.append(former, Warned(text="Late."))):
                    with pytest.raises(rebut.StorageError, match="taken over"):
                        await refused


async def test_a_client_is_told_why_a_worker_cannot_go_on(crew, server):
    progress = []
    following = asyncio.create_task(ask(server, on_progress=progress.append))
    await asyncio.to_thread(eventually, lambda: progress)
    away = crew.origin.rename(crew.folder / "away.git")
    worker = await asyncio.to_thread(crew.start)

    await asyncio.to_thread(eventually, lambda: any("could not go on" in each.text for each in progress))
    away.rename(crew.origin)

    assert (await following).status == "completed" and any("origin.git" in each.text for each in progress)
    assert "Traceback" not in worker.said()


async def test_a_waiting_run_holds_no_worker_and_goes_on_when_answered(crew, server, till):
    crew.start(1)
    write(till, {"shop/cache.py": "UNCOMMITTED_PRICES = 1\n"})
    waiting = run_json("design", "Expire shop/cache.py", "--model", server.seat, "--remote", code=3)

    assert (await ask(server)).status == "completed" and "UNCOMMITTED_PRICES" in server.calls[0].text
    again = await rebut.answer(waiting["run_id"], waiting["pending"][0]["step"], "round")
    (draft := till / again.artifacts[0]).write_text(draft.read_text() + "\nA line of my own.\n")
    done = await rebut.accept(again.run_id)

    assert (again.outcome.rounds, done.status) == (3, "completed")
    assert "A line of my own" in (till / done.artifacts[0]).read_text()


@pytest.mark.browser
async def test_a_remote_run_is_resumed_and_answered_from_the_viewer(crew, server, till, tab, viewer):
    crew.seat = f"{server.seat}/other"
    refusing = crew.start()
    started = await rebut.design("Expire the prices", models=server.seat, remote=True, detach=True)
    await tab.goto(viewer(f"/runs/{started.run_id}"))
    await expect(tab.locator("h1")).to_contain_text("does not allow the seat")
    refusing.terminate()
    refusing.wait()

    await tab.get_by_role("button", name="Resume").click()
    await expect(tab.locator("main")).to_have_attribute("data-status", "running")
    assert not server.calls, "with no worker, the viewer itself took the run"
    crew.seat = server.seat
    worker = crew.start()
    first_draft = await asyncio.to_thread(eventually, lambda: drafts_version(till, started.run_id))
    another_round = tab.get_by_role("form", name="Another round")
    await another_round.get_by_role("textbox").fill("Think of the night.")
    await another_round.get_by_role("button").click()
    await expect(tab.locator(".kind", has_text="Round 3")).to_have_count(3)
    # The viewer fetches the worker's draft, and an approval is of the draft that the page has shown.
    await asyncio.to_thread(eventually, lambda: drafts_version(till, started.run_id) != first_draft)
    await tab.reload()
    await tab.get_by_role("button", name="Approve").click()

    await expect(tab.locator("main")).to_have_attribute("data-status", "completed")
    assert worker.said().count("taken up") >= 2 and any("Think of the night" in call.text for call in server.calls)
    assert list(till.glob("docs/plans/*-design.md")) and not (till / ".rebut/journal.db").exists()
    assert (await rebut.verify(started.run_id)).ok


async def test_an_answer_whose_signal_was_lost_is_found_and_temporal_can_cancel(crew, server, till, temporal):
    from rebut.api.questions import post_answer

    crew.start()
    first, second = [await rebut.design("Expire it", models=server.seat, remote=True) for _ in range(2)]
    await post_answer(first.run_id, first.pending[0].step, "approve", isolated=False, root=None)
    await (await client.connect(FleetSettings(address=temporal))).get_workflow_handle(f"rebut-{second.run_id}").cancel()

    async def ended():
        return [each.status for each in await rebut.runs()] == ["cancelled", "completed"]

    await until(ended)
    assert (till / (await rebut.resume(first.run_id)).artifacts[0]).is_relative_to(till / "docs/plans") and list(
        till.glob("docs/plans/*")
    )


async def test_a_remote_teams_change_survives_its_worker_and_applies_on_the_client(sandbox, crew, server, till):
    first = crew.start()

    def answering(call):
        asked = call.schema["properties"]
        if "examined" in asked and first.poll() is None:
            first.kill()
            crew.start()
        return {"summary": "Sum all.", "edits": [FIX]} if "edits" in asked else by_schema(call) | {"findings": []}

    server.answer = answering

    result = await rebut.team("Mend the total", checks=[QUICK], models=server.seat, remote=True)
    await rebut.apply("last")

    assert result.outcome.stamp == "clean" and (till / "till.py").read_text() == TILL["till.py"].replace("[1:]", "")
    assert sum("You are the executor" in call.text for call in server.calls) == 1
    assert (await rebut.verify("last")).ok and all((till / path).is_file() for path in result.artifacts)


async def test_detached_runs_of_one_title_all_come_back_and_verify(crew, server, till):
    crew.start()
    shared = {"models": server.seat, "remote": True, "detach": True, "yes": True}
    started = [await rebut.design("Expire it", **shared) for _ in range(2)]
    started.append(await rebut.run("/brainstorm:team names for the till", **shared))

    async def ended():
        return {each.status for each in await rebut.runs()} <= {"completed", "changes_requested", "waiting"}

    await until(ended)
    assert [(await rebut.verify(each.run_id)).ok for each in started] == [True] * 3
    assert len(list(till.glob("docs/plans/*-design.md"))) == 2


def test_a_remote_review_reproduces_a_finding_and_writes_its_sarif_here(sandbox, crew, server, till):
    crew.start()
    write(till, {"till.py": TILL["till.py"].replace("len(prices)", "0")})
    raised = proving("import till\nassert till.count([1])\n", quote="return 0", line=9)
    server.answer = lambda call: (
        by_schema(call) | ({"findings": [raised]} if "findings" in call.schema["properties"] else {})
    )

    result = run_json("review", "--model", server.seat, "--remote", "--sarif", "r.sarif", code=1)

    assert (
        result["outcome"]["findings"][0]["status"] == "reproduced"
        and json.loads((till / "r.sarif").read_text())["runs"]
    )


async def test_a_crash_of_the_database_loses_nothing(crew, server, till, monkeypatch):
    with fleet.postgres() as own:
        new_database(own, monkeypatch)
        crew.start()
        crashed = threading.Lock()

        def crashing(call):
            if "cards" in call.schema["properties"] and crashed.acquire(blocking=False):
                own.crash()
                threading.Timer(2, own.start).start()
            return by_schema(call)

        server.answer = crashing
        results = await asyncio.gather(*(ask(server, number) for number in range(3)))

        assert [each.status for each in results] == ["completed"] * 3 and crashed.locked() and len(server.calls) == 21
        assert [(await rebut.verify(each.run_id)).ok for each in results] == [True] * 3


async def test_a_run_chooses_no_endpoint_key_or_repository_and_sigterm_stops_a_worker(crew, server, till, monkeypatch):
    monkeypatch.setenv("WORKERS_OWN_KEY", "plum-pudding-of-the-worker")
    worker = crew.start()
    write(till, {"rebut.toml": f'[seats."{server.seat}"]\napi_key_env = "WORKERS_OWN_KEY"\n'})

    elsewhere = await rebut.debate(
        "Where?", options=OPTIONS, topic="performance", models=f"{server.seat}/other", remote=True, trust_project=True
    )
    assert elsewhere.status == "failed" and "does not allow the seat" in elsewhere.headline and not server.calls
    assert (await rebut.resume("last", models=server.seat)).status == "completed"
    assert not any("plum" in str(call.headers) for call in server.calls)

    git(till.parent, "clone", "-q", "--bare", till, "other.git")
    git(till, "remote", "set-url", "origin", till.parent / "other.git")
    assert "does not allow the repository" in (await ask(server)).headline
    worker.terminate()
    assert worker.wait() == 0


async def test_tls_and_an_api_key_reach_temporal(temporal, tmp_path, monkeypatch):
    """Through a proxy that asks for the client's certificate."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("temporal.test").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    mine = authority.issue_cert("client.test")
    write(
        tmp_path,
        {
            "ca": authority.cert_pem.bytes(),
            "cert": mine.cert_chain_pems[0].bytes(),
            "key": mine.private_key_pem.bytes(),
        },
    )

    async def pour(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far = await asyncio.open_connection(*temporal.split(":"))
        await asyncio.gather(pour(reader, far[1]), pour(far[0], writer))

    proxy = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    files = {f"tls_{name}": str(tmp_path / name) for name in ("ca", "cert", "key")}
    settings = FleetSettings(
        address=f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}", tls_server_name="temporal.test", **files
    )
    monkeypatch.setenv("TEMPORAL_API_KEY", "dummy")

    connected = await client.connect(settings)

    assert (await connected.count_workflows()).count >= 0 and connected.api_key == "dummy"
    with pytest.raises(rebut.StorageError, match="cannot be reached"):
        await client.connect(settings.model_copy(update={"tls_cert": "", "tls_key": ""}))
    proxy.close()


async def test_a_local_journal_is_copied_whole_and_only_once(project, postgres, monkeypatch):
    done, waiting = await debate(panel(), yes=True), await debate("host")
    await rebut.note("Prices are in cents.")
    new_database(postgres, monkeypatch)

    copies = [run_json("copy-journal") for _ in range(2)]

    assert [(each["runs"], each["notes"]) for each in copies] == [(2, 1), (0, 0)]
    assert await rebut.show(done.run_id) == done and (await rebut.verify(done.run_id)).ok
    assert (await rebut.resume(waiting.run_id, models=panel())).status == "completed"
    assert [each.title for each in await rebut.search("cent")] == ["Prices are in cents."]
    assert "of 100" in run("show", done.run_id, "--format", "html").out


def test_the_embedded_default_imports_none_of_it_and_a_project_cannot_choose_the_journal(project, server):
    watching = "import sys, rebut.cli\ntry: rebut.cli.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", watching, *DEBATE, "--model", server.seat], capture_output=True, text=True
    )
    assert done.returncode == 0 and not {"temporalio", "psycopg", "rebut.fleet"} & set(done.stderr.split())

    assert "needs a shared journal" in run(*DEBATE, "--model", server.seat, "--remote").err
    write(project, {"rebut.toml": '[journal]\nurl = "postgresql://127.0.0.1:1/theirs"\n'})
    assert "wherever a repository says" in run("runs").err
