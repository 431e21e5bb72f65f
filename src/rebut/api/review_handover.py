"""Turns a finished review into a team's input and settings."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from rebut.api.inputs import clean_constraints, clean_text
from rebut.api.options import ResumeOptions, RunOptions, as_list, settings_layer
from rebut.api.settings import with_project_agents
from rebut.config import checked_layer, validated
from rebut.core.errors import InputError
from rebut.core.settings import Settings, merge_layers
from rebut.journal.history import History
from rebut.protocols.review.models import Change, Finding, Review, ReviewInput
from rebut.protocols.team.corrections import only_findings_named_in
from rebut.protocols.team.fix_models import HandedReview
from rebut.protocols.team.models import TeamInput
from rebut.repo.snapshots.sources import HANDED_OVER, Sources, gather_sources
from rebut.repo.trees import Repository
from rebut.roster.specialists import project_agents
from rebut.text.strings import distinct, listed

NEEDS_A_TREE = "Fixes need a git repository that the change applies to."
# Past this, agents are left to read the files.
_MOST_DIFF_CHARS = 20_000


@dataclass(frozen=True, kw_only=True)
class FinishedReview:
    """A review's run, with what it was given and what it found."""

    run_id: str
    history: History
    run_input: ReviewInput
    outcome: Review

    @property
    def to_fix(self) -> list[Finding]:
        findings = self.outcome.findings + self.outcome.known
        standing = [finding for finding in findings if finding.is_open and not finding.is_intended]
        return sorted(standing, key=lambda finding: int(finding.id[1:]))

    @property
    def leaves_work(self) -> bool:
        return bool(self.to_fix or self.outcome.broken_checks)


async def input_for_fixes(
    root: Path, review: FinishedReview, *, task: str, checks: list[str], base: str, options: RunOptions
) -> TeamInput:
    """A `task` that only names findings chooses those, and any other is an instruction. `base` is the user's commit."""
    reviewed = review.run_input
    if not reviewed.change.after:
        raise InputError(
            f"Run {review.run_id} reviewed no git tree. {NEEDS_A_TREE}", "Apply the change, and review it."
        )
    chosen = only_findings_named_in(task)
    findings = [finding for finding in review.to_fix if not chosen or finding.id in chosen]
    if unknown := sorted(set(chosen) - {finding.id for finding in findings}):
        known = listed([finding.id for finding in review.to_fix], 30) or "none"
        raise InputError(f"Run {review.run_id} has no open {listed(unknown)}.", f"It has {known}.")

    if reviewed.pull_request and not base:
        base = Repository(root).require_commit(reviewed.pull_request.head)
    broken_checks = review.outcome.broken_checks
    if checks:
        checks = distinct(checks + [check.name for check in broken_checks])
    handed = HandedReview(
        run_id=review.run_id,
        findings=findings,
        broken_checks=broken_checks,
        before=reviewed.change.before,
        pull_request=reviewed.pull_request,
        instructions="" if chosen or not task else clean_text(task, what="task"),
    )
    return TeamInput(
        request=f"Fix what review {review.run_id} found",
        constraints=clean_constraints(distinct([*reviewed.constraints, *as_list(options.get("constraints"))])),
        sources=await asyncio.to_thread(_sources, root, reviewed, findings, options),
        review=handed,
        checks=checks,
        base=base or await asyncio.to_thread(_reviewed_commit, Repository(root), review.run_id, reviewed.change),
    )


def settings_for_fixes(root: Path, review: FinishedReview, options: ResumeOptions) -> Settings:
    """The review's own, so that a change cannot choose its checks or its seats, with those in `options` on top."""
    given = checked_layer(settings_layer(options), "the options given")
    settings = validated(merge_layers(review.history.settings, given), "the combined settings")
    if review.run_input.pull_request:
        # In CI the checkout is the pull request's, and so are any agents that it defines.
        return settings
    return with_project_agents(settings, project_agents(root, settings.paths.roster))


def _sources(root: Path, reviewed: ReviewInput, findings: list[Finding], options: RunOptions) -> Sources:
    """What the reviewers were given, what the user adds, and what the change did to the files at fault."""
    given = gather_sources(root, as_list(options.get("context")), as_list(options.get("scope")))
    context = reviewed.sources.context | given.context
    at_fault = {finding.path for finding in findings}
    changed = [
        file for file in reviewed.change.files if file.path in at_fault and file.status not in ("whole", "added")
    ]
    diff = "\n\n".join(file.shown(numbers=False) for file in changed)
    if diff and len(diff) <= _MOST_DIFF_CHARS:
        context = context | {f"{HANDED_OVER}/the reviewed change.diff": diff}
    update = {
        "context": context,
        "scope": given.scope or reviewed.sources.scope,
        "withheld": distinct([*reviewed.sources.withheld, *given.withheld]),
        "unsearched": [],
    }
    return reviewed.sources.model_copy(update=update)


def _reviewed_commit(repository: Repository, run_id: str, change: Change) -> str:
    """A commit of the tree that was reviewed: one of the user's own if there is one, so that the branch can be pushed.

    Uncommitted work, or a patch that was not applied, gets a commit of its own.
    """
    git = repository.git
    if git.try_line("cat-file", "-e", change.after) is None:
        raise InputError(f"The code that run {run_id} reviewed is no longer in this repository.", "Review it again.")
    # git may have pruned the commit that the review made of the working tree.
    last = repository.find(change.commit) or repository.find("HEAD")
    commit_tree = ("commit-tree", "-m", "The change that was reviewed")
    if last is None:
        return git.line(*commit_tree, change.after)
    for commit in (repository.find(f"{last}^"), last):
        if commit and repository.tree_of(commit) == change.after:
            return commit
    whole_tree = repository.embed_tree(last, change.after)
    return git.line(*commit_tree, "-p", last, whole_tree)
