"""Every name that `rebut` exports. Each is a promise to later releases."""

from rebut.api.apply import Application, apply
from rebut.api.blocking import blocking
from rebut.api.check_doctor import CheckDiagnosis, Diagnosis, diagnose_checks
from rebut.api.cleanup import gc
from rebut.api.control import accept, answer, cancel, resume
from rebut.api.debates import debate
from rebut.api.decisions import DecisionsCheck, PastDecision, check_decisions, decisions, reaffirm, record_outcome
from rebut.api.designs import archive, design
from rebut.api.envelopes import send
from rebut.api.evals import evaluate
from rebut.api.followups import ask
from rebut.api.history_cases import search_history
from rebut.api.memory import note, search, state
from rebut.api.options import ResumeOptions, RunOptions
from rebut.api.plans import plan
from rebut.api.posting import post
from rebut.api.reading import documents, runs, show, verify
from rebut.api.reviews import review
from rebut.api.revisions import revise
from rebut.api.teams import team
from rebut.api.workflows import run
from rebut.artifacts.decision_fields import MeasuredPremise
from rebut.artifacts.premises import Premise
from rebut.checks.diagnosis.models import Obstacle
from rebut.checks.results import CheckResult
from rebut.cleanup.models import Cleanup
from rebut.core.envelope import Envelope, EnvelopeOrigin, EnvelopePayload, MemoryUpdate
from rebut.core.errors import InputError, RebutError, SeatError, StorageError
from rebut.core.experiments import Experiment, ExperimentFile, ExperimentRun, ProposedExperiment
from rebut.core.memory import Entry, Scenario
from rebut.core.posting import PostAction, Posting
from rebut.core.results import (
    Absence,
    Evidence,
    Outcome,
    Pending,
    PhasePreview,
    Preview,
    Progress,
    Result,
    RunSummary,
    Usage,
)
from rebut.core.seat import Message, Reply, Request, Seat, Tool, ToolCall, Traits
from rebut.core.settings import SeatOptions, Weights
from rebut.delivery.models import Deliveries
from rebut.engine.verify.models import Verification, VerificationCheck
from rebut.evals.commits.models import CommitAttempt, CommitCase, CommitComparison, CommitRow, MarkedFinding
from rebut.evals.history.models import HistoryCase, HistorySearch
from rebut.evals.methods import Spent
from rebut.evals.models import EvalAttempt, EvalCase, EvalComparison, EvalRow, Evaluation
from rebut.evals.statistics import Estimate, PairedTest, Rate
from rebut.protocols.conformance.models import ClaimComparison, Conformance
from rebut.protocols.debate.models import (
    Argument,
    Decision,
    Position,
    Question,
    Reconsidered,
    Rerun,
    Score,
    Sensitivity,
    Settlement,
)
from rebut.protocols.debate.replies import Alternative
from rebut.protocols.design.models import Contribution, Design, Dissent, Viewpoint
from rebut.protocols.design.replies import RejectedAlternative
from rebut.protocols.followup.models import Answer
from rebut.protocols.plan.models import AnsweredQuestion, Assumption, Disposition, Plan, PlanFinding, PlanReview
from rebut.protocols.review.models import Finding, Proof, Review, ReviewCheck, ReviewerWork
from rebut.protocols.review.patches import Patch, Replacement
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.protocols.shared.contradictions import Contradiction
from rebut.protocols.shared.envelopes import Delivery
from rebut.protocols.team.change_evidence import ChangeEvidence, OldCodeResults, UndoneHunks
from rebut.protocols.team.fix_models import FindingFix
from rebut.protocols.team.models import FindingResponse, Team, TeamFinding, TeamMessage, TeamTask
from rebut.repo.edits import Edit
from rebut.workflows.models import Incident, PhaseResult, Reproduction, Requirement, WorkflowResult

__all__ = [
    "Absence",
    "Alternative",
    "Answer",
    "AnsweredQuestion",
    "Application",
    "Argument",
    "Assumption",
    "ChangeEvidence",
    "CheckDiagnosis",
    "CheckResult",
    "ClaimComparison",
    "Cleanup",
    "CommitAttempt",
    "CommitCase",
    "CommitComparison",
    "CommitRow",
    "Conformance",
    "Contradiction",
    "Contribution",
    "Decision",
    "DecisionsCheck",
    "Deliveries",
    "Delivery",
    "Design",
    "Diagnosis",
    "Disposition",
    "Dissent",
    "Edit",
    "Entry",
    "Envelope",
    "EnvelopeOrigin",
    "EnvelopePayload",
    "Estimate",
    "EvalAttempt",
    "EvalCase",
    "EvalComparison",
    "EvalRow",
    "Evaluation",
    "Evidence",
    "Experiment",
    "ExperimentFile",
    "ExperimentRun",
    "Finding",
    "FindingFix",
    "FindingResponse",
    "HistoryCase",
    "HistorySearch",
    "Incident",
    "InputError",
    "MarkedFinding",
    "MeasuredPremise",
    "MemoryUpdate",
    "Message",
    "Obstacle",
    "OldCodeResults",
    "Outcome",
    "PairedTest",
    "PastDecision",
    "Patch",
    "Pending",
    "PhasePreview",
    "PhaseResult",
    "Plan",
    "PlanFinding",
    "PlanReview",
    "Position",
    "PostAction",
    "Posting",
    "Premise",
    "Preview",
    "Progress",
    "Proof",
    "ProposedExperiment",
    "Question",
    "Rate",
    "RebutError",
    "Reconsidered",
    "RejectedAlternative",
    "Replacement",
    "Reply",
    "Reproduction",
    "Request",
    "Requirement",
    "Rerun",
    "Result",
    "ResumeOptions",
    "Review",
    "ReviewCheck",
    "ReviewedPullRequest",
    "ReviewerWork",
    "RunOptions",
    "RunSummary",
    "Scenario",
    "Score",
    "Seat",
    "SeatError",
    "SeatOptions",
    "Sensitivity",
    "Settlement",
    "Spent",
    "StorageError",
    "Team",
    "TeamFinding",
    "TeamMessage",
    "TeamTask",
    "Tool",
    "ToolCall",
    "Traits",
    "UndoneHunks",
    "Usage",
    "Verification",
    "VerificationCheck",
    "Viewpoint",
    "Weights",
    "WorkflowResult",
    "accept",
    "answer",
    "apply",
    "archive",
    "ask",
    "blocking",
    "cancel",
    "check_decisions",
    "debate",
    "decisions",
    "design",
    "diagnose_checks",
    "documents",
    "evaluate",
    "gc",
    "note",
    "plan",
    "post",
    "reaffirm",
    "record_outcome",
    "resume",
    "review",
    "revise",
    "run",
    "runs",
    "search",
    "search_history",
    "send",
    "show",
    "state",
    "team",
    "verify",
]
