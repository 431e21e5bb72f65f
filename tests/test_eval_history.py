"""`rebut eval --history`. The manual's sample covers what it prints, and a regression that blame finds."""

import asyncio

import pytest
from projects import git, run, write
from shop_history import CHANGE, LABEL, Shop

import rebut
from rebut.checks import single_test
from rebut.evals.history import running
from rebut.evals.history.pruning import keep_only
from rebut.evals.loading import read_cases

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path / "shop")
    monkeypatch.chdir(shop.root)
    return shop


def saved(shop, found):
    return read_cases((shop.root / found.path).read_text(), "cases")


async def test_a_search_that_was_stopped_goes_on_and_traces_both_kinds_of_bug(shop):
    label = shop.edit("Label things", new=LABEL)
    feature = shop.edit("Give change", new=CHANGE)
    # The fix is elsewhere than this commit's line, so blame cannot find it.
    regression = shop.edit("Keep the rate as a fraction", "RATE = 20", "RATE = 0.2")
    shop.edit("Write the tax the other way round", "price * RATE", "RATE * price")
    first_fix = shop.fix_change()
    second_fix = shop.edit("Mend the tax", "price // 100", "price", test="till.tax(100) == 20")
    write(shop.root, {"till.py": "raise SystemExit('work in progress')\n"})
    before = [git(shop.root, *command.split()) for command in ("status --porcelain", "for-each-ref", "diff")]

    def stop_at_the_second(progress):
        if progress.text.startswith("2/2"):
            searching.get_loop().call_soon_threadsafe(searching.cancel)

    searching = asyncio.create_task(rebut.search_history(on_progress=stop_at_the_second))
    with pytest.raises(asyncio.CancelledError):
        await searching
    progress = []
    found = await rebut.search_history(on_progress=progress.append)

    assert not any(second_fix[:10] in line.text for line in progress)
    assert [(case.commit, case.bug and (case.bug.fix, case.bug.confirmed)) for case in saved(shop, found)] == [
        (regression, (second_fix, "regression")),
        (label, None),
        (feature, (first_fix, "new_code")),
    ]
    assert saved(shop, found)[2].bug.tests == ["test_till.py::test_1"]
    assert before == [git(shop.root, *command.split()) for command in ("status --porcelain", "for-each-ref", "diff")]


async def test_features_and_renames_make_no_case(shop):
    shop.edit("Give change", new=CHANGE + LABEL)
    shop.edit("Name it plainly", CHANGE, CHANGE.replace("change", "owed").replace("paid", "pay"))
    # Blame gives the commit that renamed it, and the test cannot run before that. But the bug is older.
    shop.edit("Pay the right way round", "price - pay", "pay - price", test="till.owed(5, 3) == 2")
    shop.edit("Word the label", "* {name}", "one pack of {name}", test=r'till.label("\n") == "one pack of \n"')
    shop.edit("Halve", new="\n\ndef half(price):\n    return price // 2\n", test="till.half(4) == 2")
    shop.edit("feat: round up", "price // 2", "-(-price // 2)", test="till.half(3) == 2")
    shop.edit("chore(till): round down", "-(-price // 2)", "price >> 1", test="till.half(5) == 2")

    found = await rebut.search_history()

    assert found.dropped == {
        "adds a feature": 3,
        "says that it is a chore, a refactoring or the like": 1,
        "no commit was shown to bring the bug in": 1,
    }
    assert (found.cases, found.path) == ([], "")


async def test_a_test_that_needs_later_work_as_well_makes_no_case(shop):
    shop.edit("Give change", new=CHANGE)
    shop.edit("Raise the tax", "RATE = 20", "RATE = 25")
    shop.edit("Pay the right way round", "price - paid", "paid - price", test="till.change(30, till.tax(100)) == 5")

    assert (await rebut.search_history()).dropped == {"no commit was shown to bring the bug in": 1}


async def test_a_flaky_test_makes_no_case(shop, monkeypatch):
    shop.edit("Give change", new=CHANGE)
    shop.fix_change()
    runs = []

    async def pass_at_the_third_run(*arguments, **keywords):
        runs.append(runs[1] if len(runs) == 2 else await single_test.run_single_test(*arguments, **keywords))
        return runs[-1]

    monkeypatch.setattr(running, "run_single_test", pass_at_the_third_run)

    assert (await rebut.search_history()).dropped == {"its test is flaky": 1}


async def test_tests_that_cannot_run_are_an_error_and_are_tried_again(shop):
    shop.edit("Give change", new=CHANGE)
    shop.fix_change()
    write(shop.root, {"rebut.toml": '[review]\ntest_command = "no-such-runner {file}"\n'})

    with pytest.raises(rebut.InputError, match=r"No commit's tests have passed.*no-such-runner"):
        await rebut.search_history(trust_project=True)

    (shop.root / "rebut.toml").unlink()
    assert len((await rebut.search_history()).cases) == 1


def test_a_history_that_is_not_there_is_refused(shop, tmp_path):
    shop.edit("Give change", new=CHANGE)
    git(tmp_path, "clone", "-q", "--depth=1", shop.root.as_uri(), "shallow")
    (tmp_path / "plain").mkdir()

    for folder, cause in {"shallow": "git fetch --unshallow", "plain": "not in a git repository"}.items():
        done = run("eval", "--history", cwd=tmp_path / folder)
        assert done.returncode == 2 and cause in done.err


def test_a_file_of_tests_is_cut_down_to_what_the_chosen_ones_need():
    kept = "import os\nimport for_effect\nfrom shop import old\n\ndef basket():\n    return os.sep\n\n"
    kept += "def test_kept(basket):\n    old()\n"
    others = "from shop import new\nTABLE = [new]\ndef helper():\n    return TABLE\ndef test_other():\n    helper()\n"

    assert keep_only(kept + others, {"test_kept"}) == kept
