"""What a review's agents are shown of the change: a part of it that fits their seat, and the code around that."""

from dataclasses import dataclass, field
from functools import partial

from rebut.checks.weakening import is_about_tests
from rebut.context.around import around
from rebut.context.named import passages_named_in
from rebut.context.retrieval import RetrievedContext
from rebut.engine.run import Run
from rebut.engine.turns.turn import SharedPrompt
from rebut.protocols.review import turns
from rebut.protocols.review.guidance import Guidance, find_guidance
from rebut.protocols.review.models import Finding, ReviewCheck, ReviewInput
from rebut.repo.diffs import FileChange, room_for_change
from rebut.repo.snapshots.snapshot import Passage
from rebut.text.strings import listed

_MOST_TOKENS_AT_ONCE = 60_000
_TOKENS_AROUND_A_FINDING = 1200
_TOKENS_NAMED_BY_A_FINDING = 700
_NO_TESTS = "reviewers were not asked for tests. Set test_command under [review]."

Part = list[FileChange]


@dataclass
class ChangeParts:
    """Divides the change once for each size of seat, and finds each part's context once.

    It remembers what it has done, so call it from one branch at a time.
    """

    run: Run
    run_input: ReviewInput
    checks: list[ReviewCheck] = field(default_factory=list)
    _parts_by_room: dict[int, list[Part]] = field(default_factory=dict)
    _contexts: list[tuple[Part, RetrievedContext]] = field(default_factory=list)

    async def for_seat(self, name: str, role: str, place: int = 0) -> list[Part]:
        """The change in parts that fit the seat of this role."""
        room = await self.run.step(f"{name}/room", None, int, lambda: room_for_change(self.run.traits(role, place)))
        if room not in self._parts_by_room:
            files = self.run_input.change.files
            self._parts_by_room[room] = await self.run.project.divide_change(f"parts/{room}", files, room)
        return self._parts_by_room[room]

    async def whole_for_seat(self, name: str, role: str, place: int) -> list[Part]:
        """The change less its tests, in one part if this role's seat has room for it."""

        def find_room() -> int:
            return min(self.run.traits(role, place).window // 3, _MOST_TOKENS_AT_ONCE)

        room = await self.run.step(f"{name}/room", None, int, find_room)
        files = [file for file in self.run_input.change.files if not is_about_tests(file.path)]
        return await self.run.project.divide_change(f"{name}/parts", files, room)

    async def prompt_for(self, part: Part) -> SharedPrompt:
        """A part, with the code that bears on it and the results of the project's checks."""
        retrieved = await self._context_of(part)
        return turns.change_prompt(self.run_input, part, retrieved, self.run.user.amendments, checks=self.checks)

    async def guidance_for(self, paths: list[str]) -> Guidance:
        """How a part's files can be tested."""
        guidance = await self.run.project.read("guidance", paths, Guidance, partial(find_guidance, paths=paths))
        if guidance.no_runner and not guidance.guides and not self.run.settings.review.test_command:
            await self.run.warn(f"No test runner was found for {listed(guidance.no_runner)}, so {_NO_TESTS}")
        return guidance

    async def prompt_for_refuter(self, step: str, finding: Finding) -> SharedPrompt:
        """Only the function that a finding is in, and the code that it names. The refuter can fetch the rest."""
        part, file = _place_of(await self.for_seat(step, "refuter"), finding)
        piece = around([file], finding.path, finding.line, _TOKENS_AROUND_A_FINDING)
        text = " ".join([finding.problem, *finding.also])
        find_named = partial(passages_named_in, text=text, tokens=_TOKENS_NAMED_BY_A_FINDING)
        named = await self.run.project.read(f"{step}/named", text, list[Passage], find_named)
        named = [passage for passage in named if not _overlaps(piece, passage)]

        of_the_part = await self._context_of(part)
        rest = [passage for passage in of_the_part.found + of_the_part.extra if passage not in named]
        retrieved = RetrievedContext(
            given=of_the_part.given, found=named, extra=rest, file_count=of_the_part.file_count
        )
        return turns.change_prompt(self.run_input, piece, retrieved, self.run.user.amendments)

    async def _context_of(self, part: Part) -> RetrievedContext:
        for known_part, retrieved in self._contexts:
            if known_part == part:
                return retrieved
        retrieved = await self.run.project.retrieve_for_change("context", part)
        self._contexts.append((part, retrieved))
        return retrieved


def _place_of(parts: list[Part], finding: Finding) -> tuple[Part, FileChange]:
    """The part and the diff that have the finding's line. A long file, or one in a series of patches, has several."""
    places = [(part, file) for part in parts for file in part if file.path == finding.path]
    first_line = (finding.line, finding.quote.partition("\n")[0])
    for part, file in reversed(places):
        if any((line.number, line.text) == first_line for line in file.lines):
            return part, file
    for part, file in places:
        if any(line.number >= finding.line for line in file.lines):
            return part, file
    return places[-1]


def _overlaps(piece: Part, passage: Passage) -> bool:
    numbers = {line.number for file in piece if file.path == passage.path for line in file.lines}
    return not passage.outlined and not numbers.isdisjoint(range(passage.start_line, passage.end_line + 1))
