"""What a decision rests on, as its record's front matter has it: quotes under `evidence`, and `experiments`."""

import re
from typing import Any

from pydantic import Field
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from rebut.artifacts.baselines import Baseline, quote_fingerprint
from rebut.core.experiments import Experiment, ProposedExperiment
from rebut.core.records import Record
from rebut.core.results import Quote
from rebut.text.masks import mask
from rebut.text.strings import printable
from rebut.text.yaml import dump, validate_yaml

# The rest of the front matter must fit too, in the 200,000 characters of YAML that can be read.
MAX_EXPERIMENT_CHARS = 120_000
_CHARS_OF_A_STUB = 300
# In a block, an editor would strip such white space, or YAML would not give it back.
_UNSAFE_IN_A_BLOCK = re.compile(r"[^\S\n]$|\A\s|\n\n\Z|[^\S\n ]", re.MULTILINE)


class Citation(Quote):
    """An item under `evidence`."""

    may_go: str | None = None
    baseline: Baseline | None = None

    @property
    def has_baseline(self) -> bool:
        """Earlier releases wrote none, and one is out of date if someone has since typed another quote."""
        return self.baseline is not None and self.baseline.of == quote_fingerprint(self.quote)


class MeasuredPremise(ProposedExperiment):
    """A confirmed experiment that a decision rests on, and what came of running it again."""

    output: str = ""
    """What it printed then."""
    may_go: str = ""
    """`reaffirmed` once the user has said that the decision holds without it."""
    too_large: bool = False
    """The record had no room for it, so it cannot be run again."""
    rerun: Experiment | None = None
    """None if it was not asked for."""

    @property
    def fails(self) -> bool:
        """Whether it was run again, and did not always come out as expected."""
        return self.rerun is not None and self.rerun.status in ("contradicted", "not_repeatable")

    @property
    def lost(self) -> bool:
        """Whether it fails with nothing to excuse that."""
        return self.fails and not self.may_go

    @property
    def unchecked(self) -> bool:
        """Whether it should still hold, but could not be run."""
        return self.rerun is not None and self.rerun.status == "not_run" and not self.may_go

    @property
    def is_excusable(self) -> bool:
        """Whether reaffirming excuses it. Not if it never started, as with no sandbox: it may well hold elsewhere."""
        has_started = self.rerun is not None and bool(self.rerun.runs)
        return self.lost or (self.unchecked and (self.too_large or has_started))


class Grounds(Record):
    """The quotes and experiments in a record."""

    evidence: list[Citation] = Field(default=[])
    experiments: list[MeasuredPremise] = Field(default=[])


def read_grounds(fields: dict[str, Any], path: str) -> Grounds:
    """`fields` are unmasked, since masking YAML could change a text in it. Each text is masked here instead."""
    given = {str(key).lower(): value for key, value in fields.items()}
    grounds = validate_yaml(Grounds, _masked(given), path, within=(fields, []))
    # A record does not get to say how its own experiments come out today.
    experiments = [experiment.model_copy(update={"rerun": None}) for experiment in grounds.experiments]
    return Grounds(evidence=grounds.evidence, experiments=experiments)


def _masked(value: Any) -> Any:
    """`value` with each text masked, and without the keys that were left empty."""
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    if isinstance(value, LiteralScalarString):
        # No block is written with white space at the end of a line, so an editor put it there.
        value = re.sub(r"(?m)(?<![ \t])[ \t]+$", "", value)
    return mask(printable(value)) if isinstance(value, str) else value


def as_written(value: Any) -> Any:
    """`value` with each text of several lines in a form that is read back exactly, and is readable if it can be."""
    if isinstance(value, dict):
        return {key: as_written(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_written(item) for item in value]
    if isinstance(value, str) and ("\n" in value or not value.isprintable()):
        is_safe = value.replace("\n", "").isprintable() and not _UNSAFE_IN_A_BLOCK.search(value)
        return LiteralScalarString(value) if is_safe else DoubleQuotedScalarString(value)
    return value


def experiment_fields(experiments: list[Experiment]) -> list[dict[str, Any]]:
    """The items under `experiments`: all that it takes to run each again, and what it printed."""
    items = []
    room = MAX_EXPERIMENT_CHARS
    for experiment in experiments:
        item = experiment.proposal.model_dump(exclude_defaults=True)
        item["output"] = experiment.runs[0].output.rstrip()
        # This comes last, since a block at the very end of the front matter loses its last line end.
        item["expected_exit"] = item.pop("expected_exit", 0)
        size = len(dump([as_written(item)]))
        if size <= room:
            room -= size
        else:
            stub = {"claim": experiment.claim[:_CHARS_OF_A_STUB], "command": experiment.command[:_CHARS_OF_A_STUB]}
            item = stub | {"too_large": True}
        items.append(as_written(item))
    return items
