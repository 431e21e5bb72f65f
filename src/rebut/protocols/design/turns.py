"""The turns of a design debate: what each agent is shown, and the shape of its reply."""

from dataclasses import dataclass

from rebut.core.records import fingerprint
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.protocols.design.outcome import Contribution, DesignBrief, View
from rebut.protocols.design.replies import Stance, Synthesis
from rebut.protocols.messages import messaging
from rebut.protocols.shared import remembering
from rebut.roster.personas import persona
from rebut.workspace.material import Material

TEAM = ("architect", "critic", "pragmatist")

_PROMPTS = "protocols/design/prompts"
# Here the architect shapes a design; in a scored debate it chooses between options.
_PERSONAS = {"architect": "designer"}
_POSITIONS = dict(zip(TEAM, ("propose", "critique", "evaluate"), strict=True))


@dataclass(frozen=True)
class Turns:
    run: Run
    briefing: Briefing

    @classmethod
    def about(cls, run: Run, brief: DesignBrief, material: Material) -> "Turns":
        problem = Prompt(
            f"{_PROMPTS}/problem.md",
            problem=brief.request,
            options=brief.options,
            constraints=brief.all_constraints(run.amendments),
            inherited=brief.inherited,
        )
        return cls(run, Briefing(problem, material))

    def speak(self, number: int, role: str, heard: list[Contribution], exchanges: list[str]) -> Turn[Stance]:
        shape = messaging(Shape.of(Stance), self.run, TEAM).or_labelled_lines()
        small = shape.without("messages", "evidence", "objection").where("position", enum=[_POSITIONS[role]]).brief()
        task = Prompt(
            f"{_PROMPTS}/speak.md",
            role=role,
            number=number,
            own=next((each.unsigned for each in heard if each.role == role), None),
            others=_unsigned([each for each in heard if each.role != role]),
            exchanges=exchanges,
        )
        who = persona(_PERSONAS.get(role, role), self.run.settings)
        shape = shape.without("objection") if number == 1 else shape
        return Turn(
            f"round/{number}/{role}", role, self.briefing, task, shape, TEAM.index(role), who, small, explores=True
        )

    def synthesise(
        self,
        step: str,
        rounds: list[list[Contribution]],
        objections: dict[str, str],
        capabilities: list[str] | None,
        decision: str,
        exchanges: list[str],
    ) -> Turn[Synthesis]:
        """`capabilities` is None unless the output is spec-driven. `decision` is the user's own, if they made one."""
        shape = messaging(remembering(Shape.of(Synthesis), self.briefing.material.memory), self.run, [])
        if capabilities is None:
            shape = shape.without("requirement", "tasks", "main_noun")
        small = shape.without("messages", "contradicts", "rejected", "files").brief()
        # A small model repeats an objection and calls it adopted.
        small = small.where("objections.outcome", enum=["stands"])
        shape, small = (
            each.keyed("objections", list(objections)) if objections else each.without("objections")
            for each in (shape, small)
        )
        task = Prompt(
            f"{_PROMPTS}/synthesise.md",
            rounds=[_unsigned(said) for said in rounds],
            objections=objections,
            capabilities=capabilities,
            decision=decision,
            exchanges=exchanges,
        )
        return Turn(step, "lead", self.briefing, task, shape, small_shape=small)


def _unsigned(contributions: list[Contribution]) -> list[View]:
    return sorted((each.unsigned for each in contributions), key=fingerprint)
