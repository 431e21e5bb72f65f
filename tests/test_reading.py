"""Replies as real servers and reasoning models send them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from rebut.core.records import Record
from rebut.core.schema import ReplySchema, Text
from rebut.engine.turns.parsing import InvalidReply, read_reply


class Review(Record):
    reason: Text
    blockers: list[Text]
    best_option: str
    points: int = Field(ge=0, le=10)
    note: str = ""


SCHEMA = ReplySchema.of(Review).where("best_option", enum=["In memory", "C", "C++"]).lenient
MEANT = {"reason": "It {works}.", "blockers": ["One"], "best_option": "In memory", "points": 8, "note": ""}
CLEAN = json.dumps(MEANT)


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{CLEAN}\n```",
        f"Sure! Using {{braces}} and a stray {{ here:\n{CLEAN}\nHope that helps.",
        f"<think>Maybe {json.dumps(MEANT | {'points': 1})}</think>{CLEAN}",
        f"I wonder.</think>\n{CLEAN}",
        f"\ufeff{CLEAN}\r\n",
        f"[{CLEAN}]",
        f"{CLEAN}\n{CLEAN}",
        json.dumps(CLEAN),
        json.dumps({"reply": MEANT}),
        json.dumps({"name": "reply", "arguments": CLEAN}),
        CLEAN[:-1] + ",}",
        repr(MEANT),
        json.dumps({"Reason": "It {works}.", "BLOCKERS": "One", "bestOption": "in-memory", "points": "8/10", "x": 1}),
        json.dumps(MEANT | {"points": 8.0, "note": None, "blockers": '["One"]', "best_option": "**In Memory**"}),
    ],
)
def test_what_was_plainly_meant_is_read(text):
    assert read_reply(text, SCHEMA) == MEANT


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (" \n", "empty"),
        (f"<think>{CLEAN}", "only reasoning"),
        (f"A draft: {CLEAN} No, that is wrong.</think>", "only reasoning"),
        ("I cannot help with that.", "no complete JSON"),
        ('{"reason": "x", "best_option": "C", "points": 1, "blockers": [', "no complete JSON"),
        ('{"wrapped": ' + CLEAN, "no complete JSON"),
        (json.dumps(MEANT | {"blockers": None}), "lacks blockers"),
        (json.dumps(MEANT | {"points": 11}), "points is 11, but must be at most 10"),
        (json.dumps(MEANT | {"points": "4/5"}), "not of type integer"),
        (json.dumps(MEANT | {"points": True}), "not of type integer"),
        (json.dumps(MEANT | {"points": float("nan")}), "not of type integer"),
        (json.dumps(MEANT | {"best_option": "C#"}), "not one of"),
        (json.dumps(MEANT | {"best_option": "Not In memory"}), "not one of"),
        (json.dumps(MEANT | {"reason": "  "}), "reason is empty"),
        (CLEAN + json.dumps(MEANT | {"points": 2}), "more than one answer"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested"),
        ("x" * 500_000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_else_is_refused_with_its_fault(text, fault):
    with pytest.raises(InvalidReply, match=fault):
        read_reply(text, SCHEMA)


def test_no_beginning_of_a_reply_passes_for_a_whole_one():
    for length in range(len(CLEAN)):
        with pytest.raises(InvalidReply):
            read_reply(CLEAN[:length], SCHEMA)


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(st.sampled_from(list(MEANT)), values, st.text("{}[]\":,\\' ab1", max_size=20))
def test_whatever_is_accepted_is_valid(key, value, noise):
    with suppress(InvalidReply):
        assert Review.model_validate(read_reply(noise + json.dumps(MEANT | {key: value}), SCHEMA), strict=True)
