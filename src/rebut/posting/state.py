"""What Rebut hides in its comments, so that the next review knows the findings of the last."""

import base64
import re
import zlib
from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.forges.records import Comment
from rebut.protocols.review.models import Finding

CommentKind = Literal["summary", "finding"]
FINGERPRINT = r"[0-9a-f]{12}(?:-\d{1,4})?"
_FIRST_LINE = "<!-- rebut -->"
_LAST_LINE = re.compile(r"<!-- rebut:1 ([A-Za-z0-9+/=]+) -->")
_MAX_STATE_BYTES = 1_000_000


class Tracked(Record):
    """A finding that has been posted, and what has become of it."""

    finding: Finding
    standing: Literal["open", "fixed", "gone", "withdrawn", "dismissed"] = "open"
    """`gone`: its lines have left the change, but no test showed it to be fixed."""
    why_closed: str = ""
    came_back: bool = False
    comment_lines: int = 0
    """How many lines its comment was posted on, which a suggestion there would replace."""

    @property
    def is_gone(self) -> bool:
        return self.standing in ("fixed", "gone", "withdrawn")

    @property
    def label(self) -> str:
        return "Gone but not tested" if self.standing == "gone" else self.standing.capitalize()


class State(Record):
    """What one comment hides."""

    kind: CommentKind
    folder: str = ""
    """The project's folder. One pull request may be reviewed as several projects."""
    tracked: list[Tracked] = Field(default=[], max_length=1000)


def with_state(text: str, state: State) -> str:
    """A comment's body."""
    packed = base64.b64encode(zlib.compress(state.model_dump_json(exclude_defaults=True).encode())).decode()
    return f"{_FIRST_LINE}\n{text}\n\n<!-- rebut:1 {packed} -->"


def state_of(comment: Comment) -> State | None:
    """None unless Rebut wrote the comment, and its state is whole.

    Other jobs may post under the same account, and quote anyone. So both the first line and the last must be Rebut's.
    """
    lines = comment.body.strip().splitlines()
    if not comment.is_mine or not lines or lines[0] != _FIRST_LINE:
        return None
    if not (packed := _LAST_LINE.fullmatch(lines[-1])):
        return None
    unpacker = zlib.decompressobj()
    try:
        state = State.model_validate_json(unpacker.decompress(base64.b64decode(packed[1]), _MAX_STATE_BYTES))
    except (ValueError, zlib.error):
        return None
    if not unpacker.eof or (state.kind == "finding" and len(state.tracked) != 1):
        return None
    if not all(re.fullmatch(FINGERPRINT, tracked.finding.fingerprint) for tracked in state.tracked):
        return None
    return state


def visible_text(body: str) -> str:
    """One of Rebut's comments, without its first and last lines."""
    return "\n".join(body.strip().splitlines()[1:-1]).strip()


def says_the_same(comment: Comment, body: str) -> bool:
    """Whether an edit would change nothing. The state is compared unpacked, since zlib's builds pack differently."""
    has_same_text = visible_text(comment.body) == visible_text(body)
    return has_same_text and state_of(comment) == state_of(comment.model_copy(update={"body": body}))


def cut_to_size(tracked: Tracked, *, chars: int, keep_test: bool) -> Tracked:
    """Only what the next review needs, and no text longer than `chars`."""
    finding = tracked.finding
    test = None
    if finding.test and keep_test:
        cut = {"output": "", "patch": None, "failure": finding.test.failure[:chars]}
        test = finding.test.model_copy(update=cut)
    texts = {name: getattr(finding, name)[:chars] for name in ("quote", "problem", "remedy", "why_lowered")}
    left_out: dict[str, object] = {"id": "", "also": [], "challenge": "", "counter_evidence": [], "test": test}
    if finding.announcement:
        left_out["announcement"] = finding.announcement.model_copy(update={"quote": finding.announcement.quote[:chars]})
    return tracked.model_copy(update={"finding": finding.model_copy(update=texts | left_out)})
