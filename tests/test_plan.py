"""Adversarial planning: draft, review, refine, validate, approve."""

import re

import pytest
from planners import drafting, headings, plan, planners, refining, reviewing
from projects import git, write
from servers import LoopbackServer, QuietHandler

import rebut
from scripts import asked, saying, steps, text_of

pytestmark = pytest.mark.usefixtures("folder")


async def test_a_blocker_is_found_mended_and_ruled_on(folder):
    result = await plan(seat := planners())

    outcome, document = result.outcome, text_of(folder, result, "docs/plans")
    assert steps(seat) == ["draft", "review/1", "refine/1", "review/2"]
    assert [review.score for review in outcome.reviews] == [3.27, 5]
    assert [(each.id, each.blocking, each.closed_by) for each in outcome.findings] == [("F1", True, "reviewer")]
    assert [(each.finding, each.disposition) for each in outcome.dispositions] == [("F1", "accept")]
    assert re.fullmatch(r"docs/plans/\d{4}-\d\d-\d\d-expire-prices-plan.md", result.artifacts[0])
    assert headings(document) == [
        *("Scope", "Context", "Proposed Changes", "Task Ordering", "Security & Performance Scan"),
        *("Risk Assessment", "Open Questions", "Review"),
    ]
    for said in ("Take a lock first.", "T1 + T2 → T3", "revision was reviewed", "nobody was asked", "--validator"):
        assert said in document
    for said in ("3.27 / 5", "| security | 2 |", "| F1 | accept | Because. |", "+Take a lock first."):
        assert said in text_of(folder, result, "review.md")


async def test_a_clean_review_ends_it():
    result = await plan(seat := planners({"review/1": reviewing()}), passes=5)

    assert (steps(seat), result.status) == (["draft", "review/1"], "completed")


@pytest.mark.parametrize(("depth", "count", "score"), [("LIGHT", 2, 3), ("standard", 5, 3.27), ("deep", 8, 3.27)])
async def test_depths(depth, count, score):
    review = (await plan(planners(), depth=depth)).outcome.reviews[0]

    assert (len(review.dimensions), review.score) == (count, score)


async def test_the_variables_of_the_prompt_kit_work(monkeypatch):
    for name, value in {"MAX_PLAN_PASSES": "1", "PLAN_REVIEW_DEPTH": "Light", "COPILOT_VALIDATION": "false"}.items():
        monkeypatch.setenv(name, value)

    result = await plan(seat := planners(), roles={"validator": seat})

    assert steps(seat) == ["draft", "review/1", "refine/1", "confirm"]
    assert list(result.outcome.reviews[0].dimensions) == ["correctness", "security"]
    assert (result.status, result.outcome.last_revision_reviewed) == ("completed", False)


async def test_code_sends_a_missing_file_and_a_cycle_back_and_reports_what_remains():
    broken = drafting("shop/ghost.py", tasks=[[2], [1]])

    result = await plan(seat := planners({"draft": broken, "draft/mend": drafting("shop/ghost.py")}))

    assert "in a cycle" in asked(seat, "draft/mend")[0].prompt
    assert result.outcome.faults == ["shop/ghost.py is to be changed, but does not exist."]
    assert result.outcome.faults[0] in asked(seat, "review/1")[0].prompt and result.outcome.faults[0] in result.warnings


def stubborn():
    return planners({"refine/*": refining("reject"), "review/2": reviewing(ruling="stands")})


async def test_yes_never_concedes_a_blocker(folder):
    result = await plan(stubborn())

    assert (result.exit_code, result.outcome.status) == (1, "draft")
    assert "1 blocker open (F1)" in result.headline and not (folder / "docs").exists()


async def test_the_reviewer_may_concede_a_blocker():
    result = await plan(planners({"refine/*": refining("reject"), "review/2": reviewing(ruling="conceded")}))

    assert (result.status, result.outcome.findings[0].ruling) == ("completed", "conceded")


async def test_the_user_may_concede_a_blocker_but_only_in_so_many_words(folder):
    (pending,) = (await plan(seat := stubborn(), yes=False)).pending
    with pytest.raises(rebut.InputError, match="while a blocker is open"):
        await rebut.accept("last")

    result = await rebut.answer("last", pending.step, "Concede: f1", models=seat)

    assert result.status == "completed" and "F1 (conceded by the user)" in text_of(folder, result, "docs/plans")
    assert (await rebut.verify("last")).ok


async def test_a_concession_in_doubtful_words_concedes_nothing():
    (pending,) = (await plan(stubborn(), yes=False)).pending

    assert (await rebut.answer("last", pending.step, "concede: not F1")).status == "waiting"


async def test_it_waits_for_approval_and_keeps_edits_to_the_draft(folder):
    waiting = await plan(planners(), yes=False)
    draft, key = folder / waiting.artifacts[0], "sk-ant-" + "A1" * 20
    assert (waiting.exit_code, len(waiting.outcome.reviews), (folder / "docs").exists()) == (3, 2, False)
    draft.write_text(
        draft.read_text("utf-8")
        .replace("Do step 2.", f"Do it my way, with {key}.")
        .replace("kind:", "owner: me\nkind:"),
        "utf-8",
    )

    result = await rebut.accept("last")

    for said in ("Do it my way", "owner: me", "was not reviewed in full"):
        assert said in text_of(folder, result, "docs/plans")
    assert key not in str(await rebut.documents("last")) and not result.outcome.unattended


async def test_a_declined_plan_is_not_published(folder):
    await plan(seat := planners(), yes=False)

    with pytest.raises(rebut.InputError, match="takes no text"):
        await rebut.answer("last", "approve", "approve: add a rollback first", models=seat)
    result = await rebut.answer("last", "approve", "decline: it has no rollback", models=seat)

    assert result.exit_code == 1 and "The user declined the plan: it has no rollback" in result.warnings
    assert not (folder / "docs").exists()


async def test_the_validators_findings_get_dispositions(folder):
    validator = planners({"validate": reviewing("moderate")}, name="other")

    result = await plan(seat := planners(), validator=validator)

    assert (steps(validator), steps(seat)[-1]) == (["validate"], "refine/validator")
    assert [each.finding for each in result.outcome.dispositions] == ["F1", "F2"]
    assert re.search(r"Checked by `other`.\s+- \*\*F2", text_of(folder, result, "docs/plans"))


async def test_an_absent_reviewer_is_no_clean_review(folder):
    waiting = await plan(seat := planners({"review/1": lambda _: ""}))

    result = await rebut.answer("last", waiting.pending[0].step, "B", models=seat)

    assert result.status == "inconclusive" and "Absent: reviewer" in result.headline
    assert not (folder / "docs").exists()


async def test_each_step_is_an_entry_linked_to_the_one_before():
    await plan(planners(), "Expire prices, see https://github.com/orgs/acme/projects/4 and #7")

    entries = (await rebut.search(tags=["adversarial-planner"], issue=7))[::-1]

    assert [(entry.type, entry.tags[1]) for entry in entries] == [
        ("plan_draft", "plan-draft"),
        ("adversarial_review", "review"),
        ("plan_refinement", "refinement"),
        ("adversarial_review", "review"),
        ("copilot_validation", "copilot"),
    ]
    assert [entry.previous for entry in entries] == ["", *(entry.id for entry in entries[:-1])]
    assert {entry.project for entry in entries} == {4}
    assert "--validator" in entries[0].text and "--validator" in entries[-1].text


async def test_a_topic_stays_in_its_folder_and_no_document_is_overwritten(folder):
    def escaping(request):
        return drafting()(request) | {"title": "../../<b>Up</b>"}

    paths = [(await plan(planners({"draft": escaping}))).artifacts[0] for _ in range(2)]

    assert [re.sub(r"[\d-]{11}", "", path) for path in paths] == [f"docs/plans/b-up-b-plan{n}.md" for n in ("", "-2")]


async def test_the_documents_follow_the_users_language(folder):
    def translating(request):
        return {"labels": {key: f"de {key}" for key in request.reply_schema["properties"]["labels"]["properties"]}}

    result = await plan(planners({"translate": translating}), "Wir wollen, dass der Preis nicht veraltet ist")

    assert headings(text_of(folder, result, "docs/plans"))[:2] == ["de scope", "de context"]


async def test_a_small_model_plans_in_single_sentences():
    small = {"traits": rebut.Traits(window=4096, max_output=700, small=True)}

    result = await plan(planners({"draft": saying(), "refine/*": saying()}, **small))

    assert result.status == "completed" and "+- Some words." in result.outcome.diffs[0]


class GitHub(QuietHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        pages = {
            "issues/7": {"title": "Stale prices", "state": "open", "body": "Seen on Monday.", "comments": 1},
            "issues/7/comments": [{"body": "And on Tuesday."}],
            "issues/8": {"title": "A first try", "state": "closed", "body": None, "pull_request": {}},
            "pulls/8/files": [{"filename": "shop/ttl.py"}],
        }
        page = pages.get(self.path.removeprefix("/repos/acme/shop/"))
        self.send(200 if page else 404, page or {})


async def test_linked_issues_are_read_and_one_that_cannot_be_is_a_warning(project, monkeypatch):
    git(project, "remote", "add", "origin", "git@github.com:acme/shop.git")
    with LoopbackServer(GitHub) as github:
        github.tokens = []
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.setenv("GITHUB_TOKEN", "a-token")
        result = await plan(seat := planners(), "Fix #7, after https://github.com/acme/shop/pull/8 and acme/shop#9")
    offline = await plan(planners(), "Fix #7")

    assert all(said in seat.requests[0].prompt for said in ("Seen on Monday.", "And on Tuesday.", "shop/ttl.py"))
    assert set(github.tokens) == {"token a-token"}
    assert "could not read acme/shop#9" in result.warnings[0] and "HTTP 404" in result.warnings[0]
    assert offline.status == "completed" and "to read acme/shop#7" in offline.warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"request": None}, "nothing to plan"),
        ({"depth": "deeep"}, "Did you mean 'deep'"),
        ({"passes": 0}, "plan.passes"),
        ({"in_place": True}, "--draft"),
        ({"draft": "gone.md"}, "does not exist"),
        ({"draft": "empty.md"}, "is empty"),
        ({"draft": "huge.md"}, "larger than the limit"),
        ({"draft": ".env"}, "never sent"),
    ],
)
async def test_bad_input_starts_no_run(folder, options, cause):
    write(folder, {"empty.md": "\n", "huge.md": "x" * 500_001, ".env": "A=1"})

    with pytest.raises(rebut.InputError, match=cause):
        await plan(planners(), **options)
    assert await rebut.runs() == []


@pytest.mark.parametrize(("word", "status"), [("Yes.", "completed"), ("no", "changes_requested")])
async def test_yes_and_no_answer_an_approval(folder, word, status):
    await plan(seat := planners(), yes=False)

    assert (await rebut.answer("last", "approve", word, models=seat)).status == status
