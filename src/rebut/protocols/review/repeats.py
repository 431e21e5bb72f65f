"""A reviewer who finds a fault again seldom quotes the same lines. On a pull request it must not get a new comment."""

from collections.abc import Collection

from rebut.engine.run import Run
from rebut.protocols.review import turns
from rebut.protocols.review.candidates import Candidate, MissingFindings
from rebut.protocols.review.models import SEVERITIES, Finding
from rebut.protocols.review.rules import as_raised, proofs_to_run_again

Repeat = tuple[Candidate, Finding]
"""A candidate that looks new, and the earlier finding that it repeats."""


async def join_repeats(
    run: Run, candidates: list[Candidate], missing: MissingFindings, dismissed: Collection[str]
) -> None:
    """Makes one of each such pair, under the earlier fingerprint. Changes `candidates` and `missing`."""
    for repeat in _repeats_by_place(candidates, missing, dismissed):
        _join(repeat, candidates, missing, dismissed)
    for repeat in await _repeats_by_cause(run, candidates, missing):
        _join(repeat, candidates, missing, dismissed)


def _fresh(candidates: list[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if candidate.earlier is None and candidate.finding.is_open]


def _repeats_by_place(
    candidates: list[Candidate], missing: MissingFindings, dismissed: Collection[str]
) -> list[Repeat]:
    repeats = []
    for fresh in _fresh(candidates):
        for earlier in missing.still_open + missing.fixed:
            if earlier.fingerprint == fresh.finding.fingerprint:
                repeats.append((fresh, earlier))
        for other in candidates:
            if other.earlier and other.earlier.fingerprint in dismissed and other.location.is_same_as(fresh.location):
                repeats.append((fresh, other.finding))
    return repeats


async def _repeats_by_cause(run: Run, candidates: list[Candidate], missing: MissingFindings) -> list[Repeat]:
    """A separate call is asked. Without its answer a fault may be reported twice, but none is lost."""
    fresh = _fresh(candidates)
    earlier = [candidate.finding for candidate in candidates if candidate.earlier] + missing.still_open + missing.fixed
    if not fresh or not earlier:
        return []
    if not await run.step("merge/able", None, bool, lambda: not run.traits("reviewer").small):
        return []
    turn = turns.merge_with_earlier(earlier + [candidate.finding for candidate in fresh])
    batch = await run.ask(turn.step, [turn])
    for absence in batch.absent:
        await run.warn(f"A new finding may repeat an earlier one: they could not be compared. {absence.reason}")
    repeats = []
    for cause in batch.reply.causes if batch.reply else []:
        indexes = sorted(number - 1 for number in cause.findings)
        if indexes and indexes[0] < len(earlier):
            later = [fresh[index - len(earlier)] for index in indexes if index >= len(earlier)]
            repeats += [(candidate, earlier[indexes[0]]) for candidate in later]
    return repeats


def _join(repeat: Repeat, candidates: list[Candidate], missing: MissingFindings, dismissed: Collection[str]) -> None:
    fresh, earlier = repeat
    if not any(candidate is fresh for candidate in _fresh(candidates)):
        return
    is_worse = SEVERITIES.index(fresh.finding.severity) < SEVERITIES.index(as_raised(earlier).severity)
    # Whoever dismissed it did not weigh anything worse.
    if is_worse and earlier.fingerprint in dismissed:
        return
    for carried in candidates:
        if carried.earlier and carried.earlier.fingerprint == earlier.fingerprint:
            carried.finding = _as_grave_as(carried.finding, fresh.finding)
            carried.proofs += proofs_to_run_again(fresh.finding) + fresh.proofs
            candidates[:] = [candidate for candidate in candidates if candidate is not fresh]
            return
    # Its lines were rewritten, and the fault is in the new ones.
    fresh.finding = _as_grave_as(fresh.finding, earlier).model_copy(update={"fingerprint": earlier.fingerprint})
    fresh.proofs = proofs_to_run_again(earlier) + fresh.proofs
    fresh.earlier = earlier
    missing.still_open = [finding for finding in missing.still_open if finding is not earlier]
    missing.fixed = [finding for finding in missing.fixed if finding is not earlier]


def _as_grave_as(finding: Finding, other: Finding) -> Finding:
    severity = min(finding.severity, as_raised(other).severity, key=SEVERITIES.index)
    return finding.model_copy(update={"severity": severity, "security": finding.security or other.security})
