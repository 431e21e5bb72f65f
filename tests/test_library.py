"""The library's own surface, and the scripted seat that it ships."""

import pytest

import rebut
from rebut.testing import ScriptedSeat, ScriptError
from scripts import debate, panel

pytestmark = pytest.mark.usefixtures("folder")


def test_the_blocking_wrapper():
    assert isinstance(rebut.blocking(debate(panel())).outcome, rebut.Decision)


async def test_the_blocking_wrapper_inside_a_running_loop():
    assert rebut.blocking(debate(panel())).status == "completed"


async def test_a_misspelt_keyword_is_not_ignored():
    with pytest.raises(TypeError, match="Did you mean 'max_cost'"):
        await debate(panel(), max_costs=1)


async def test_progress_is_reported():
    seen = []

    await debate(panel(), on_progress=seen.append)

    assert [each.what for each in seen].count("spoke") == seen[-1].usage.calls == 7


async def test_the_scripted_seat_fails_on_a_surplus_call():
    with pytest.raises(ScriptError, match="no reply left for the step 'argue/"):
        await debate(ScriptedSeat({}))


async def test_the_scripted_seat_fails_on_an_unused_reply():
    vague = {"clarity": "too_vague", "question": "Which?", "topic": "feature"}
    with pytest.raises(ScriptError, match="unused replies for frame"), ScriptedSeat({"frame": [vague] * 2}) as seat:
        await debate(seat, topic=None)
