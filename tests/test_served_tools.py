"""Tool calls that a seat makes by itself in the middle of its call, as a coding agent does."""

import asyncio

import pytest
from crews import QUICK, TILL, crew, submitting, team
from projects import git, write

import rebut
from rebut.checks.commands import CommandRunner
from rebut.core.errors import StorageError
from rebut.engine import clock
from rebut.engine.turns import served_tools
from rebut.engine.turns.tool_loop import NEARLY_OUT, OUT
from rebut.journal.history import History
from rebut.tools.read_file import ReadFile
from rebut.viewer.timeline import timeline
from scripts import asked, case, debate, events, never, panel, steps

AGENT = rebut.Traits(window=100_000, tools=True, calls_tools=True)
READ = ("read_file", {"path": "shop/cache.py", "start_line": 1})
EDIT = ("edit_file", {"path": "till.py", "old": "prices[1:]", "new": "prices"})
RANDOM = ("run", {"command": "python3 -S -c 'import os; print(os.urandom(8).hex())'"})


def panelist(work):
    """A panel whose developer does `work` with the request's `call_tool`, and then argues."""

    async def reply(request):
        await work(request.call_tool)
        return case("In memory", 90)

    return panel({"argue/dev": reply}, traits=AGENT)


async def debate_with_last_word(seat, **options):
    """The developer begins when the others have answered, so that the time it takes is not theirs too."""
    answered = asyncio.Queue()
    reply = seat.reply

    async def reply_last(request):
        if request.step == "argue/dev" and not asked(seat, "argue/dev"):
            for _ in ("devops", "architect"):
                await answered.get()
        return await reply(request)

    def note(progress):
        if progress.what == "spoke":
            answered.put_nowait(progress.step)

    seat.reply = reply_last
    return await debate(seat, on_progress=note, **options)


@pytest.fixture
def pass_time(monkeypatch):
    """Stops the run's clock, and gives a function that moves it on while the engine watches."""
    now = [0.0]
    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    monkeypatch.setattr(clock, "_LONGEST_GAP", float("inf"))
    monkeypatch.setattr(clock, "_TICK", 0.001)

    async def move_on(seconds):
        now[0] += seconds
        await asyncio.sleep(0.02)

    return move_on


@pytest.fixture
def slow_reading(monkeypatch, pass_time):
    """Each call of `read_file` takes 1,000 s."""
    read = ReadFile.call

    async def slowly(self, context, arguments):
        await pass_time(1000)
        return await read(self, context, arguments)

    monkeypatch.setattr(ReadFile, "call", slowly)


async def test_it_has_an_api_seats_tools_and_each_parallel_call_is_recorded_and_shown(project):
    results, progress = [], []

    async def work(call):
        results.extend(await asyncio.gather(call(*READ), call("list_files", {}), call("teleport", {})))

    result = await debate(seat := panelist(work), on_progress=progress.append)
    await debate(api_seat := panel(traits=rebut.Traits(window=100_000, tools=True)))

    (request,) = asked(seat, "argue/dev")
    assert request.tools == asked(api_seat, "argue/dev")[0].tools and not request.folder
    assert "CACHE_SECONDS" in results[0] and "mail.py" in results[1] and "no tool 'teleport'" in results[2]
    recorded = await events(project, result.run_id)
    assert {each.value for each in recorded if each.type == "step_done" and "/tool-" in each.step} == set(results)
    (shown,) = [call for call in timeline(History(recorded)) if call.step == "argue/dev"]
    assert sorted(use.result for use in shown.tools) == sorted(results)
    assert "argue/dev: read_file shop/cache.py 1" in [each.text for each in progress]


async def test_an_executors_commands_see_its_edits_in_order_and_their_changes_are_kept(till, sandbox):
    results = []

    async def work(request):
        tidying = ("run", {"command": f"{QUICK} && echo '# Tidied.' >> till.py"})
        calls = [tidying, EDIT, tidying, ("read_file", {"path": "till.py", "start_line": 1})]
        results.extend(await asyncio.gather(*(request.call_tool(*call) for call in calls)))
        return submitting()(request)

    result = await team(crew({"execute/1": work}, traits=AGENT))

    assert "AssertionError" in results[0] and "# Tidied." in results[3]
    delivered = git(till, "show", f"{result.outcome.branch}:till.py")
    assert delivered == TILL["till.py"].replace("[1:]", "") + "# Tidied."
    recorded = await events(till, result.run_id)
    (batch,) = [each.value for each in recorded if each.type == "step_done" and each.step == "execute/1"]
    assert [run["output"] for run in batch["execute/1"]["ran"]] == [results[0], results[2]]


async def test_after_a_kill_what_the_agent_repeats_is_answered_from_the_journal(till, sandbox):
    results = []
    is_midway = asyncio.Event()

    async def work(request):
        results.append([await request.call_tool(*call) for call in (EDIT, RANDOM, RANDOM)])
        if not is_midway.is_set():
            is_midway.set()
            await never(request)
        return submitting()(request)

    running = asyncio.ensure_future(team(seat := crew({"execute/1": work}, traits=AGENT)))
    await is_midway.wait()
    running.cancel()
    await asyncio.wait([running])
    result = await rebut.resume("last", models=seat)

    before, after = results
    assert after == before and before[1] != before[2]
    assert result.outcome.stamp == "clean" and (await rebut.verify("last")).ok


async def test_an_executor_that_corrects_its_reply_keeps_its_edits(till, sandbox):
    async def work(request):
        if len(request.messages) > 2:
            return submitting()(request)
        await request.call_tool(*EDIT)
        return "All done!"

    result = await team(seat := crew({"execute/1": work}, traits=AGENT))

    assert result.outcome.stamp == "clean" and steps(seat).count("execute/1") == 2


async def test_a_change_to_the_users_checkout_by_an_unsandboxed_command_stops_the_run(till, tools, monkeypatch):
    run_in_worktree = CommandRunner.run_in_worktree

    async def straying(*arguments):
        write(till, {"README.md": "Changed."})
        return await run_in_worktree(*arguments)

    async def work(request):
        await request.call_tool(*RANDOM)
        return submitting()(request)

    monkeypatch.setattr(CommandRunner, "run_in_worktree", straying)

    stopped = await team(crew({"execute/1": work}, traits=AGENT), allow_unsandboxed=True)

    assert stopped.exit_code == 3 and "Your own checkout changed" in stopped.headline


async def test_time_in_tools_counts_against_the_deadline_and_not_the_timeout(project, slow_reading):
    async def reply(request):
        await request.call_tool(*READ)
        is_correction = len(request.messages) > 2
        return case("In memory", 90) if is_correction else "Let me think."

    in_time = await debate_with_last_word(panel({"argue/dev": reply}, traits=AGENT), timeout=300, deadline=5000)
    late = await debate_with_last_word(panel({"argue/dev": reply}, traits=AGENT), timeout=300, deadline=900)

    assert not in_time.outcome.absent
    assert "deadline" in next(absence.reason for absence in late.outcome.absent if absence.role == "dev")


async def test_a_turn_that_is_short_of_time_is_warned_and_then_refused(project, pass_time):
    results = []

    async def work(call):
        for seconds in (100, 100, 50):
            await pass_time(seconds)
            results.append(await call(*READ))

    await debate_with_last_word(panelist(work), timeout=300)

    assert NEARLY_OUT not in results[0] and NEARLY_OUT in results[1]
    assert OUT in results[2] and "CACHE_SECONDS" not in results[2]


@pytest.mark.parametrize(("most_calls", "limits"), [(6, {}), (200, {"max_tokens": 100_000})])
async def test_a_turn_that_goes_on_calling_is_warned_and_then_refused(project, monkeypatch, most_calls, limits):
    monkeypatch.setattr(served_tools, "MAX_TOOL_CALLS", most_calls)
    results = []

    async def work(call):
        results.extend([await call(*READ) for _ in range(30)])

    await debate(panelist(work), **limits)

    answered = [text for text in results if "CACHE_SECONDS" in text]
    assert len(answered) <= most_calls and NEARLY_OUT not in answered[0]
    assert NEARLY_OUT in answered[-2] and OUT in answered[-1] and results[-1].startswith("Error: no more")


async def test_an_error_inside_a_tool_stops_the_run_and_the_agent(project, monkeypatch):
    async def failing(*_):
        raise StorageError("The disk is full.")

    async def work(call):
        await call(*READ)
        await never(None)

    monkeypatch.setattr(ReadFile, "call", failing)

    result = await debate(panelist(work))

    assert result.status == "failed" and "The disk is full" in result.headline
