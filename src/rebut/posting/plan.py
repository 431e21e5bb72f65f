"""What to send, given a review and what is on the forge. Nothing here does I/O, so a dry run shows the same plan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rebut.forges.records import Comment, FileDiff, LineComment, Thread
from rebut.posting.comments import CommentWriter
from rebut.posting.conversation import Conversation
from rebut.posting.placing import place, suggestion_for
from rebut.posting.state import says_the_same
from rebut.posting.tracking import Update, track
from rebut.text.strings import listed


@dataclass(frozen=True, kw_only=True)
class Write:
    """A change to a comment that exists, or a new comment that is on no line."""

    about: str
    """For the user, such as `till.py:5`."""
    body: str
    comment: Comment | None = None
    """The one to edit."""
    resolve: Thread | None = None
    reopen: Thread | None = None


@dataclass(kw_only=True)
class Plan:
    """To be sent in this order. The summary drops a finding only once that has a comment of its own."""

    on_lines: list[LineComment] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    summary: Write | None = None
    """None if it is up to date."""


@dataclass(frozen=True, kw_only=True)
class Planner:
    """Plans the posting of one review."""

    writer: CommentWriter
    diffs: list[FileDiff]
    suggestion_tag: Callable[[LineComment], str]
    notes: list[str]

    def plan(self, conversation: Conversation, *, may_use_lines: bool = True) -> Plan:
        plan = Plan()
        updates = track(self.writer.review, conversation, head=self.writer.pull_request.head)
        held: list[Update] = []
        for update in updates:
            if update.posted and update.posted.comment:
                if edit := self._edit(update):
                    plan.writes.append(edit)
            elif not update.posted and update.tracked.standing != "open":
                # `.rebutdismiss` lists it. The summary's list is enough.
                continue
            elif not update.posted and may_use_lines and (lines := self._place(update)):
                plan.on_lines.append(self._line_comment(update, lines))
            elif self.writer.fits_in_summary([*held, update]):
                held.append(update)
            else:
                body = self.writer.finding(update, shows_place=True, on_line=False)
                plan.writes.append(Write(about=self._about(update), body=body))

        notes = list(self.notes)
        if users := sorted(set(conversation.not_allowed)):
            notes.append(f"Dismissing a finding takes write access. Requests from {listed(users)} were ignored.")
        body = self.writer.summary(updates, held=held, notes=notes)
        if conversation.summary is None or not says_the_same(conversation.summary, body):
            plan.summary = Write(about="the summary", body=body, comment=conversation.summary)
        return plan

    def _place(self, update: Update) -> LineComment | None:
        finding = update.tracked.finding
        for diff in self.diffs:
            if update.is_located and diff.path == self.writer.pull_request.folder + finding.path:
                return place(finding, self.writer.change, diff)
        return None

    def _line_comment(self, update: Update, lines: LineComment) -> LineComment:
        tracked = update.tracked.model_copy(update={"comment_lines": lines.line - lines.first_line + 1})
        update = replace(update, tracked=tracked)
        body = self.writer.finding(update, shows_place=False, suggestion=self._suggestion(update, lines))
        return lines.model_copy(update={"body": body})

    def _suggestion(self, update: Update, lines: LineComment) -> str:
        """The fence for a comment on `lines`. Empty unless the fix replaces just those."""
        fix = suggestion_for(update.tracked.finding, self.writer.change)
        if fix is None or (fix.line, fix.end_line) != (lines.first_line, lines.line):
            return ""
        return "\n".join([f"```{self.suggestion_tag(lines)}", *fix.lines, "```"])

    def _edit(self, update: Update) -> Write | None:
        assert update.posted and update.posted.comment
        posted, thread = update.posted, update.posted.thread
        if not update.is_rechecked:
            return None
        lines = self._lines_of_thread(update, thread) if thread else None
        suggestion = self._suggestion(update, lines) if lines else ""
        body = self.writer.finding(update, shows_place=not lines, suggestion=suggestion, on_line=thread is not None)
        if says_the_same(update.posted.comment, body):
            return None
        # Only when its standing changes, so that people are free to resolve a thread, or to open it again.
        was_open, is_open = posted.tracked.standing == "open", update.tracked.standing == "open"
        is_resolved = thread is not None and thread.is_resolved
        return Write(
            about=self._about(update),
            body=body,
            comment=posted.comment,
            resolve=thread if was_open and not is_open and not is_resolved else None,
            reopen=thread if is_open and not was_open and is_resolved else None,
        )

    def _lines_of_thread(self, update: Update, thread: Thread) -> LineComment | None:
        """The lines on which the forge now shows the thread. None if the finding is no longer there."""
        wanted = self._place(update)
        if wanted is None or thread.line is None or (thread.path, thread.side) != (wanted.path, wanted.side):
            return None
        finding = update.tracked.finding
        first = thread.line - max(update.tracked.comment_lines - 1, 0)
        if thread.line != wanted.line and (first > finding.end_line or thread.line < finding.line):
            return None
        return wanted.model_copy(update={"line": thread.line, "start_line": first if first < thread.line else None})

    def _about(self, update: Update) -> str:
        finding = update.tracked.finding
        return f"{self.writer.pull_request.folder}{finding.path}:{finding.line}"
