"""Experiments: what an agent asks the engine to run, and what came of it."""

from collections.abc import Iterable
from statistics import median
from typing import Literal

from pydantic import Field

from rebut.core.records import Record, fingerprint

MAX_EXPERIMENTS = 3
"""In one reply."""

ExperimentStatus = Literal["confirmed", "contradicted", "not_repeatable", "not_run"]


class ExperimentFile(Record):
    """A file that is written into the copy of the project before the command runs."""

    path: str
    """Where it goes, relative to the project."""
    content: str
    """Its text."""


class ProposedExperiment(Record):
    """A command that an agent cites, with what it says will come out."""

    claim: str = Field(min_length=1)
    """What the author says that it shows. Whether it does is for the judge."""
    files: list[ExperimentFile] = Field(default=[], max_length=10)
    """The files to write before the command runs."""
    command: str = Field(min_length=1)
    """The shell command."""
    expected_exit: int = 0
    """The exit status that its author expects."""
    expected_output: str = ""
    """Text that the output must have. Runs of white space count as one space, and part of a word is no match."""
    is_timing: bool = False
    """It measures speed, so every run's output and time are shown."""

    @property
    def checks_output(self) -> bool:
        return bool(self.expected_output.strip())


class ExperimentRun(Record):
    """One run of an experiment's command, in a clean copy of the project."""

    exit_status: int | None
    """The command's exit status. None if it was stopped at a limit."""
    output: str
    """What it printed: masked, and cut in the middle if it is long."""
    seconds: float
    """How long it took, with the sandbox's start."""
    as_expected: bool
    """It had the expected exit status and output."""

    @property
    def ending(self) -> str:
        return "stopped at a limit" if self.exit_status is None else f"exit status {self.exit_status}"


class Experiment(ProposedExperiment):
    """An experiment after the engine has run it. That shows what happened, not that the claim follows."""

    status: ExperimentStatus
    """`confirmed` if every run was as expected, `contradicted` if none was, and `not_repeatable` if some were.

    `not_run` if it could not start, or its first run was stopped at a limit.
    """
    runs: list[ExperimentRun] = Field(default=[])
    """Rebut's own runs of the command."""
    why_not_run: str = ""
    """The reason, if `status` is `not_run`."""
    replaced: list[str] = Field(default=[])
    """Those of its files that took the place of the project's own."""
    author: str = ""
    """The role that cited it. Judges are never shown this."""

    @property
    def is_confirmed(self) -> bool:
        return self.status == "confirmed"

    @property
    def proposal(self) -> ProposedExperiment:
        """What it takes to run it again."""
        return ProposedExperiment(**{name: getattr(self, name) for name in ProposedExperiment.model_fields})

    @property
    def expectation(self) -> str:
        """What the author expected, as a phrase."""
        exit_status = f"exit status {self.expected_exit}"
        return f'{exit_status} and "{self.expected_output}" in the output' if self.checks_output else exit_status

    @property
    def verdict(self) -> str:
        """What the runs showed of the expectation, in the engine's words alone."""
        as_expected = sum(run.as_expected for run in self.runs)
        count = f"{as_expected} of {len(self.runs)} runs came out as its author said"
        match self.status:
            case "confirmed":
                return " ".join([f"Confirmed: {count}.", *self._caveats])
            case "contradicted":
                return f"Contradicted: {count}. It does not support the claim."
            case "not_repeatable":
                return f"Not repeatable: {count}. It supports nothing."
            case "not_run":
                label = "Not finished" if self.runs else "Not run"
                return f"{label}: {self.why_not_run} It supports nothing."

    @property
    def _caveats(self) -> list[str]:
        """Why a confirmed experiment may show less than it seems to."""
        caveats = []
        if not self.checks_output and self.expected_exit:
            caveats.append("Only the exit status was checked, and an unrelated error could give the same.")
        elif not self.checks_output:
            caveats.append("Only the exit status was checked, not what it printed.")
        if self.replaced:
            caveats.append("It replaced files of the project, so it did not run the project as it is.")
        return caveats

    @property
    def report(self) -> str:
        """The verdict, the expectation and any timing, for a reader."""
        return f"{self.verdict} Expected: {self.expectation}. {self.timing}".strip()

    @property
    def timing(self) -> str:
        """For a timing: how long the whole command took, with the spread."""
        if not self.is_timing or self.status == "not_run" or not self.runs:
            return ""
        seconds = [run.seconds for run in self.runs]
        return f"The command took {median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}."

    @property
    def shown_runs(self) -> list[ExperimentRun]:
        """The runs that a reader needs: a timing's, since each has its own figures, or else one of each outcome."""
        shown: dict[object, ExperimentRun] = {}
        for run in self.runs:
            shown.setdefault((run.as_expected, run.output if self.is_timing else ""), run)
        return list(shown.values())


def distinct_experiments(experiments: Iterable[Experiment]) -> list[Experiment]:
    """Without those that repeat an earlier one and came out the same."""
    first: dict[tuple[str, str], Experiment] = {}
    for experiment in experiments:
        first.setdefault((fingerprint(experiment.proposal), experiment.status), experiment)
    return list(first.values())
