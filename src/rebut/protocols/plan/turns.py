"""The turns of planning: what each agent is shown, and the shape of its reply."""

from dataclasses import dataclass
from typing import Any

from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.protocols.messages import messaging
from rebut.protocols.plan.outcome import Disposition, Finding, PlanBrief
from rebut.protocols.plan.replies import Confirmation, Critique, Draft, Refinement
from rebut.protocols.plan.rules import dimensions_at
from rebut.protocols.plan.sections import Section
from rebut.protocols.shared import remembering
from rebut.roster.personas import persona
from rebut.workspace.material import Material

_PROMPTS = "protocols/plan/prompts"
PLACES = {"planner": 0, "reviewer": 1, "validator": 2}


@dataclass(frozen=True)
class Part:
    """What one call is shown of a plan."""

    sections: list[Section]
    others: list[str]
    """The titles of the sections in other parts."""
    findings: list[Finding]
    dispositions: dict[str, Disposition]

    @property
    def inputs(self) -> dict[str, Any]:
        ids = [finding.id for finding in self.findings]
        answers = {key: answer for key, answer in self.dispositions.items() if key in ids}
        return {"sections": self.sections, "others": self.others, "earlier": self.findings, "answers": answers}


@dataclass(frozen=True)
class Turns:
    run: Run
    briefing: Briefing

    @classmethod
    def about(cls, run: Run, brief: PlanBrief, material: Material) -> "Turns":
        request = Prompt(
            f"{_PROMPTS}/request.md",
            request=brief.request,
            constraints=brief.all_constraints(run.amendments),
            inherited=brief.inherited,
        )
        return cls(run, Briefing(request, material))

    def _turn(self, step: str, role: str, task: Prompt, shape: Shape[Any], small: Shape[Any]) -> Turn[Any]:
        who = persona(role, self.run.settings)
        return Turn(step, role, self.briefing, task, shape, PLACES[role], who, small, explores=True)

    def draft(self, step: str, exchanges: list[str], earlier: str = "", faults: list[str] | None = None) -> Turn[Draft]:
        material = self.briefing.material
        shape = messaging(remembering(Shape.of(Draft), material.memory), self.run, ["reviewer"])
        extras = ("changes.component", "changes.new_dependencies", "changes.breaking", "tasks.after")
        small = shape.without("messages", "contradicts", "evidence", "open_questions", *extras).brief()
        small = small.where("changes", maxItems=2).where("tasks", minItems=2, maxItems=3)
        # A small model invents paths, so it chooses among those it was shown.
        if paths := [each.path for each in material.found if not each.path.lower().startswith("readme")]:
            small = small.where("changes.path", enum=list(dict.fromkeys(paths))).where(
                "changes.action", enum=["modify"]
            )
        task = Prompt(f"{_PROMPTS}/draft.md", exchanges=exchanges, earlier=earlier, faults=faults or [])
        return self._turn(step, "planner", task, shape, small)

    def critique(self, step: str, role: str, part: Part, facts: dict[str, list[str]]) -> Turn[Critique]:
        """The validator is asked for findings only: it gives no score and rules on nothing."""
        dimensions = dimensions_at(self.run.settings.plan.depth if role == "reviewer" else "standard")
        shape = messaging(remembering(Shape.of(Critique), self.briefing.material.memory), self.run, ["planner"])
        shape = shape.where("findings.section", enum=[section.id for section in part.sections])
        shape = shape.where("findings.dimension", enum=dimensions)
        small = shape.without("messages", "contradicts", "findings.evidence", "findings.blocks", "dimensions.reason")

        def keyed(shape: Shape[Critique]) -> Shape[Critique]:
            shape = shape.keyed("dimensions", dimensions).keyed("rulings", [finding.id for finding in part.findings])
            if role == "validator":
                return shape.without("dimensions", "rulings")
            return shape if part.findings else shape.without("rulings")

        task = Prompt(f"{_PROMPTS}/critique.md", role=role, dimensions=dimensions, facts=facts, **part.inputs)
        return self._turn(step, role, task, keyed(shape), keyed(small).brief())

    def refine(self, step: str, part: Part, exchanges: list[str]) -> Turn[Refinement]:
        shape = messaging(Shape.of(Refinement), self.run, ["reviewer"])
        shape = shape.where("edits.section", enum=[section.id for section in part.sections])
        ids = [finding.id for finding in part.findings]
        full = shape.without("dispositions.addition").keyed("dispositions", ids)
        small = shape.without("messages", "edits").keyed("dispositions", ids)
        return self._turn(
            step, "planner", Prompt(f"{_PROMPTS}/refine.md", exchanges=exchanges, **part.inputs), full, small
        )

    def confirm(self, step: str, part: Part) -> Turn[Confirmation]:
        shape = Shape.of(Confirmation).keyed("rulings", [finding.id for finding in part.findings])
        return self._turn(step, "reviewer", Prompt(f"{_PROMPTS}/confirm.md", **part.inputs), shape, shape)
