"""A review as SARIF 2.1.0, in the part of that format which GitHub's code scanning reads."""

import json
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from rebut.core.results import Severity
from rebut.protocols.review.models import SEVERITIES, Finding, Review

_LEVELS: dict[Severity, str] = {"critical": "error", "moderate": "warning", "low": "note"}
# GitHub shows these scores as critical, medium and low.
_SECURITY_SCORES: dict[Severity, str] = {"critical": "9.5", "moderate": "5.5", "low": "2.0"}
_LENS_RULES = {
    "general": "The change has a defect",
    "correctness": "The change gives a wrong result, or fails",
    "performance": "The change makes work or memory grow with load",
    "scenarios": "The change does not do what its design says",
}
_SECURITY_RULE = "The change may let someone do or see what they should not"
_HELP = (
    "A model raised this finding. If its message says that it was reproduced, Rebut ran a test that fails on the "
    "change, and the review's report has that test. Otherwise it is the model's opinion. "
    "To dismiss it for good, add its fingerprint and your reason to .rebutdismiss on the base branch."
)
# GitHub keeps no more of one run.
_MAX_RESULTS = 5000


def as_sarif(review: Review, prefix: str, *, compared: bool) -> str:
    """The file's text.

    `prefix` is the project's folder in its repository. `compared` says whether there was an earlier review.
    """
    # GitHub ignores `suppressions` and opens an alert for every result, so what was set aside must be left out.
    alerts = [finding for finding in review.findings + review.known if finding.is_open and not finding.is_intended]
    alerts.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    results = []
    for finding in alerts[:_MAX_RESULTS]:
        result = _result(finding, prefix)
        if compared:
            result["baselineState"] = "unchanged" if finding in review.known else "new"
        results.append(result)
    driver = {"name": "Rebut", "version": version("rebut"), "rules": _rules()}
    # `invocations` is how GitHub tells a review that was cut short, whose missing results must close no alert.
    run = {"tool": {"driver": driver}, "invocations": [_invocation(review)], "results": results}
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(document, indent=2) + "\n"


def _rules() -> list[dict[str, Any]]:
    """GitHub takes a security alert's severity from its rule, so there is a security rule for each severity."""
    rules = [_rule(lens, title, properties={"tags": ["reliability"]}) for lens, title in _LENS_RULES.items()]
    for severity, score in _SECURITY_SCORES.items():
        properties = {"tags": ["security"], "security-severity": score}
        rules.append(_rule(f"security/{severity}", _SECURITY_RULE, properties=properties))
    return rules


def _rule(rule_id: str, title: str, *, properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": rule_id,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}, according to a review by Rebut."},
        "help": {"text": _HELP},
        "properties": properties,
    }


def _rule_id(finding: Finding) -> str:
    if finding.security or "security" in finding.raised_by:
        return f"security/{finding.severity}"
    return finding.raised_by[0]


def _invocation(review: Review) -> dict[str, Any]:
    notices = [f"Absent: {absence.role}. {absence.reason}" for absence in review.absent]
    if review.why_unseen:
        notices.append(review.why_unseen)
    if review.stopped_by:
        notices.append(f"The review stopped at its {review.stopped_by}.")
    notices += [f"The check {check.name} {check.summary}." for check in review.broken_checks]
    notices += [
        f"The test of {finding.id} could not be run. {review.why_untested(finding)}" for finding in review.untested
    ]
    return {
        "executionSuccessful": review._status() != "inconclusive" and not review.stopped_by,
        "toolExecutionNotifications": [{"level": "error", "message": _message(notice)} for notice in notices],
    }


def _message(text: str) -> dict[str, str]:
    """A SARIF message. Square brackets would make a link, and a backslash before one would undo its escape."""
    return {"text": re.sub(r"[][\\]", r"\\\g<0>", text)}


def _result(finding: Finding, prefix: str) -> dict[str, Any]:
    """A finding as a SARIF result."""
    start_line = max(1, finding.line)
    end_line = start_line if finding.removed else max(start_line, finding.end_line)
    location = {
        "artifactLocation": {"uri": quote(prefix + finding.path), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": start_line, "endLine": end_line},
    }
    properties: dict[str, str] = {"status": finding.status}
    if finding.status == "reproduced" and finding.test:
        properties |= {"test": finding.test.code, "testResult": finding.test.result}
    if finding.raised_as:
        properties["raisedAs"] = finding.raised_as
    return {
        "ruleId": _rule_id(finding),
        "level": _LEVELS[finding.severity],
        "message": _message(_describe(finding)),
        "locations": [{"physicalLocation": location}],
        # GitHub follows an alert from one commit to the next by the first of these alone.
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint, "rebut/v1": finding.fingerprint},
        "properties": properties,
    }


def _describe(finding: Finding) -> str:
    """The problem comes first, since GitHub shows only the first sentence where there is little room."""
    sentences = [finding.problem]
    if finding.removed:
        sentences.append("It is about lines that the change removes here.")
    sentences.append("Reproduced by a test." if finding.status == "reproduced" else "No test proves it.")
    sentences.append(f"Remedy: {finding.remedy}")
    if finding.lowering:
        sentences.append(finding.lowering)
    sentences.append(f"Fingerprint: {finding.fingerprint}")
    return " ".join(sentences)
