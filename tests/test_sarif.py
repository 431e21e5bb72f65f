"""SARIF as GitHub's code scanning reads it. test_review.py checks the command's file against the schema."""

import json

import pytest

from rebut.core.results import Evidence
from rebut.protocols.review.models import Finding, Review
from rebut.protocols.review.sarif import as_sarif


def finding(fingerprint, **more):
    place = {"path": "till.py", "line": 5, "end_line": 7, "quote": "x"}
    words = {"problem": "It drops a price.", "remedy": "Keep it.", "raised_by": ["general"]}
    return Finding(**{"fingerprint": fingerprint, "severity": "moderate"} | place | words | more)


def run_of(**fields):
    (run,) = json.loads(as_sarif(Review(files=["till.py"], **fields), "shop/", compared=True))["runs"]
    return run


def test_only_what_stands_becomes_an_alert_with_all_that_github_requires():
    announcement = Evidence(path="CHANGELOG.md", start_line=1, end_line=1, quote="On purpose.", status="verified")
    set_aside = [{"status": "dismissed"}, {"status": "refuted"}, {"announcement": announcement}]
    new = [finding("removed", removed=True, problem=r"See \[this\](1)."), *(finding("x", **one) for one in set_aside)]
    known = [finding("attack", severity="critical", security=True), finding("x", announcement=announcement)]

    run = run_of(findings=new, known=known)

    attack, removed = run["results"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert all(rule[key]["text"] for rule in rules.values() for key in ("shortDescription", "fullDescription", "help"))
    assert (attack["level"], attack["baselineState"], removed["baselineState"]) == ("error", "unchanged", "new")
    assert attack["partialFingerprints"]["primaryLocationLineHash"] == "attack"
    assert rules[attack["ruleId"]]["properties"] == {"tags": ["security"], "security-severity": "9.5"}
    assert "security-severity" not in rules[removed["ruleId"]]["properties"]
    place = removed["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]) == ("shop/till.py", {"startLine": 5, "endLine": 5})
    assert removed["message"]["text"].startswith(r"See \\\[this\\\](1). It is about lines that the change removes")


@pytest.mark.parametrize("cut_short", [{}, {"stopped_by": "deadline"}, {"why_unseen": "It is all hidden."}])
def test_a_review_that_was_cut_short_closes_no_alert_even_if_it_has_a_blocker(cut_short):
    run = run_of(findings=[finding("a", severity="critical")], **cut_short)

    assert run["invocations"][0]["executionSuccessful"] == (not cut_short)
