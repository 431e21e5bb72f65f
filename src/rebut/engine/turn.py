"""One agent's turn, and the prompt that it becomes for a given seat."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, TypeVarTuple, cast

from rebut.core.records import fingerprint
from rebut.core.seat import Traits
from rebut.core.text import estimate_tokens
from rebut.engine.desk import Desk
from rebut.engine.shape import ReplyT, Shape
from rebut.render.templates import render
from rebut.workspace.material import Fitted, Material, fit

T = TypeVar("T")
Keys = TypeVarTuple("Keys")

SMALL_MATERIAL_TOKENS = 700
# Held back for the turn's own task, so that every turn of a run is shown the same material and can share a cache.
_TASK_TOKENS = 3000


class Prompt:
    """A template with its typed inputs. Only the inputs decide whether a recorded reply still stands."""

    def __init__(self, template: str, /, **inputs: Any) -> None:
        self.template, self.inputs = template, inputs
        self._wording: dict[str, Any] = {}

    def showing(self, **wording: Any) -> "Prompt":
        """Adds variables that are only wording, which a later release may change."""
        self._wording |= wording
        return self

    def render(self, **extra: Any) -> str:
        return render(self.template, **self.inputs, **self._wording, **extra)


@dataclass(frozen=True)
class Persona:
    title: str
    text: str
    focus: str
    """One sentence, which a small model gets instead of the text."""


@dataclass(frozen=True)
class Briefing:
    """What every turn of a stage is shown first."""

    prompt: Prompt
    material: Material = field(default_factory=Material)
    _texts: dict[tuple[object, ...], Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def inputs(self) -> str:
        return fingerprint([self.prompt.inputs, self.material])

    def once(self, make: Callable[["Briefing", *Keys], T], *keys: *Keys) -> T:
        """Every turn of the stage would otherwise fit and render the same text."""
        if (make, *keys) not in self._texts:
            self._texts[make, *keys] = make(self, *keys)
        return cast(T, self._texts[make, *keys])


@dataclass(frozen=True)
class Turn(Generic[ReplyT]):
    step: str
    role: str
    briefing: Briefing
    task: Prompt
    shape: Shape[ReplyT]
    place: int = 0
    """Where the role stands in the order in which seats are dealt."""
    persona: Persona | None = None
    small_shape: Shape[ReplyT] | None = None
    explores: bool = False
    """May list, search and read the project."""
    desk: Desk | None = None
    """Where it may change the project."""
    may_be_long: bool = False
    """A reply that is cut off ends the turn, since the protocol can ask for it in parts."""
    sample: int = 0

    @cached_property
    def inputs(self) -> str:
        return fingerprint([self.briefing.inputs, self.task.inputs, *([self.desk.tree] if self.desk else [])])

    def shape_for(self, traits: Traits) -> Shape[ReplyT]:
        return (self.small_shape or self.shape.brief()) if traits.small else self.shape

    def final(self, step: str) -> "Turn[ReplyT]":
        """As another step, in which the agent can send no more messages."""
        return replace(self, step=step, shape=self.shape.without("messages"))

    def shown(self, material: Material) -> "Turn[ReplyT]":
        """With other search results."""
        changed = self.briefing.material.model_copy(update={"found": material.found})
        return replace(self, briefing=Briefing(self.briefing.prompt, changed))


@dataclass(frozen=True)
class Composed:
    system: str
    shared: str
    task: str
    fitted: Fitted
    tools: bool

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.system + self.shared + self.task)


def material_for(material: Material, traits: Traits, room: int, passage_tokens: int) -> Fitted:
    if traits.small:
        return fit(material, min(room, SMALL_MATERIAL_TOKENS), passage_tokens, numbers=False)
    return fit(material, room, passage_tokens)


def reply_room(traits: Traits) -> int:
    return min(traits.max_output, traits.window // 3)


def compose(
    turn: Turn[Any], traits: Traits, *, language: str, passage_tokens: int, note: str = "", shrunk: int = 0
) -> Composed:
    """`shrunk` counts the times that the seat has found the prompt too long."""
    material = turn.briefing.material
    system, briefing = turn.briefing.once(_opening, traits.small, language)
    tools = traits.tools and (bool(turn.desk) or (turn.explores and material.file_count > 0 and not shrunk))
    schema = turn.shape_for(traits).schema
    edits = tools and (traits.edits or not traits.files)
    task = turn.task.render(
        small=traits.small, persona=turn.persona, tools=tools, edits=edits, shape=schema["properties"]
    )
    if note:
        task += "\n\n" + render("engine/prompts/supplied.md", note=note)
    own = estimate_tokens(task + json.dumps(schema))
    fixed = estimate_tokens(system + briefing + material.outline * (not traits.small)) + reply_room(traits) + 300
    room = max(0, traits.window - fixed - max(own, min(_TASK_TOKENS, traits.window // 4)))
    fitted, project = turn.briefing.once(_project, traits, room, passage_tokens, shrunk)
    return Composed(system, f"{project}\n\n{briefing}".strip(), task, fitted, tools)


def _opening(briefing: Briefing, small: bool, language: str) -> tuple[str, str]:
    system = render("engine/prompts/system.md", small=small, language=language)
    remembered = render("engine/prompts/memory.md", memory=briefing.material.memory, small=small)
    return system, f"{remembered}\n\n{briefing.prompt.render(small=small)}".strip()


def _project(briefing: Briefing, traits: Traits, room: int, passage_tokens: int, shrunk: int) -> tuple[Fitted, str]:
    material = briefing.material
    fitted = material_for(material, traits, room, passage_tokens)
    if shrunk:
        fitted = material_for(material, traits, estimate_tokens(fitted.text) // 3**shrunk, passage_tokens)
    return fitted, render("engine/prompts/project.md", material=material, fitted=fitted, small=traits.small)
