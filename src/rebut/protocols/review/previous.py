"""What becomes of the findings of an earlier review, which --previous names."""

from functools import partial
from itertools import count

from rebut.checks.commands import ExecutionPolicy
from rebut.engine.run import Run
from rebut.protocols.review.candidates import Candidate, MissingFindings
from rebut.protocols.review.locating import locate_citations
from rebut.protocols.review.locations import Location
from rebut.protocols.review.models import SEVERITIES, Change, Finding, ReviewInput
from rebut.protocols.review.repeats import join_repeats
from rebut.protocols.review.replies import Citation
from rebut.protocols.review.reproduction import may_still_fail
from rebut.protocols.review.rules import as_raised, is_reproduced, proofs_to_run_again
from rebut.protocols.review.tracing import Trace, trace_findings
from rebut.repo.project import is_under


async def carry_over(
    run: Run, run_input: ReviewInput, policy: ExecutionPolicy | None, new_candidates: list[Candidate]
) -> tuple[list[Candidate], MissingFindings]:
    """Looks for each earlier finding in this change. Returns all the candidates, and the findings that are missing.

    One whose lines are still there is a candidate, whether or not a reviewer has raised it again.
    """
    previous = run_input.previous or []
    citations = [Citation(path=finding.path, line=finding.line, quote=finding.quote) for finding in previous]
    locations = await locate_citations(run, "previous", run_input.change, citations)

    # Lines that were in the code and are now among the removed ones have gone, and so the other way round.
    in_place = {
        index: location
        for index, location in enumerate(locations)
        if location and location.removed == previous[index].removed
    }
    lost = [earlier for index, earlier in enumerate(previous) if index not in in_place]
    traces = iter(await _trace(run, run_input.change, lost, taken=list(in_place.values())))

    candidates = list(new_candidates)
    missing = MissingFindings()
    for index, earlier in enumerate(previous):
        trace = Trace() if index in in_place else next(traces)
        if location := in_place.get(index) or trace.moved_to:
            _add_earlier_finding(candidates, _with_fix_in(location.path, as_raised(earlier)), location)
        elif await _is_still_open(run, run_input, policy, earlier, trace):
            missing.still_open.append(earlier)
        else:
            missing.fixed.append(earlier)
            was_tested = policy and is_reproduced(earlier) and earlier.fingerprint not in run_input.dismissed
            missing.why_fixed[earlier.fingerprint] = "test_passes" if was_tested else "lines_gone"
    if run_input.pull_request:
        await join_repeats(run, candidates, missing, run_input.dismissed)
    return candidates, missing


async def _trace(run: Run, change: Change, lost: list[Finding], *, taken: list[Location]) -> list[Trace]:
    if not lost:
        return []
    find = partial(trace_findings, change=change, findings=lost, taken=taken)
    return await run.project.read("previous/traces", lost, list[Trace], find)


def _with_fix_in(path: str, earlier: Finding) -> Finding:
    """A fix follows its finding to another file. Left behind, it would not apply, and the proof would be lost."""
    if earlier.test is None:
        return earlier
    fix = [edit.model_copy(update={"path": path}) if edit.path == earlier.path else edit for edit in earlier.test.fix]
    return earlier.model_copy(update={"test": earlier.test.model_copy(update={"fix": fix})})


def _add_earlier_finding(candidates: list[Candidate], earlier: Finding, location: Location) -> None:
    """Links it to the candidate that raises it again. If none does, adds it as a candidate, to be judged afresh."""
    for candidate in candidates:
        if candidate.earlier is None and _raises_again(candidate, earlier, location):
            inherited = {"fingerprint": earlier.fingerprint, "security": earlier.security or candidate.finding.security}
            candidate.finding = candidate.finding.model_copy(update=inherited)
            candidate.proofs = proofs_to_run_again(earlier) + candidate.proofs
            candidate.earlier = earlier
            return
    _free_fingerprint(candidates, earlier.fingerprint)
    moved = earlier.model_copy(update=location.model_dump(exclude={"prints"}))
    unjudged = moved.model_copy(
        update={"status": "unchallenged", "challenge": "", "counter_evidence": [], "test": None}
    )
    candidates.append(
        Candidate(finding=unjudged, location=location, proofs=proofs_to_run_again(earlier), earlier=earlier)
    )


def _raises_again(candidate: Candidate, earlier: Finding, location: Location) -> bool:
    finding = candidate.finding
    # A finding that its reviewer withdrew says nothing about the earlier one.
    if not finding.is_open or not candidate.location.is_same_as(location):
        return False
    # A line can have two faults, and a lesser one must not take the place of one that blocks.
    is_lesser = SEVERITIES.index(finding.severity) > SEVERITIES.index(earlier.severity)
    return finding.problem == earlier.problem or not is_lesser


def _free_fingerprint(candidates: list[Candidate], fingerprint: str) -> None:
    """An earlier finding keeps its fingerprint, so a new one at its lines takes the next that is free."""
    taken = {candidate.finding.fingerprint for candidate in candidates}
    for candidate in candidates:
        if candidate.finding.fingerprint == fingerprint:
            numbered = (f"{candidate.location.fingerprint}-{number}" for number in count(2))
            free = next(name for name in numbered if name not in taken)
            candidate.finding = candidate.finding.model_copy(update={"fingerprint": free})


async def _is_still_open(
    run: Run, run_input: ReviewInput, policy: ExecutionPolicy | None, earlier: Finding, trace: Trace
) -> bool:
    """Whether a finding whose lines are not in the change is open all the same."""
    if earlier.fingerprint in run_input.dismissed:
        return False
    if trace.may_be_hidden:
        # Its test is run without the hidden files, so that would show nothing.
        return True
    if policy and earlier.test and is_reproduced(earlier):
        run_test = partial(may_still_fail, policy, run_input.change.after, earlier.test, run.settings.review)
        return await run.project.with_commands(
            f"retest/{earlier.fingerprint}", earlier.test, bool, run_test, doing=f"Running a test of {earlier.path}"
        )
    # Outside the paths that the user named, its lines are missing only because nobody looked.
    return trace.is_outside_change or not is_under(earlier.path, run_input.change.only)
