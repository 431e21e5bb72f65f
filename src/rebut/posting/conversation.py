"""Reads what has been said on a pull request: the findings that Rebut posted, and who has dismissed which."""

import re
from dataclasses import dataclass, field

from rebut.forges.forge import Forge
from rebut.forges.records import Comment, Thread
from rebut.posting.state import FINGERPRINT, Tracked, state_of
from rebut.protocols.review.models import Finding
from rebut.text.masks import mask
from rebut.text.strings import one_line

_DISMISS = re.compile(
    rf"`?(?:/dismiss|/?rebut dismiss)(?![\w-])[\s`:,.]*(?:(?P<fingerprint>{FINGERPRINT})\b[\s`:,]*)?(?P<reason>.*)",
    re.IGNORECASE | re.DOTALL,
)
_MAX_REASON_CHARS = 300


@dataclass(frozen=True, kw_only=True)
class Posted:
    """A finding on the forge."""

    tracked: Tracked
    comment: Comment | None = None
    """None if it is in the summary."""
    thread: Thread | None = None
    """None unless it is on a line."""


@dataclass(kw_only=True)
class Conversation:
    """What is on a pull request, for one project."""

    summary: Comment | None = None
    posted: dict[str, Posted] = field(default_factory=dict)
    """By fingerprint."""
    dismissed: dict[str, str] = field(default_factory=dict)
    """Who dismissed each finding, and why, by fingerprint."""
    not_allowed: list[str] = field(default_factory=list)
    """The users who asked to dismiss a finding, and have no write access."""

    @property
    def findings_to_recheck(self) -> list[Finding]:
        """Dismissed ones too: a dismissal follows its finding through renames, and may be taken back."""
        return [posted.tracked.finding for posted in self.posted.values() if not posted.tracked.is_gone]


def read_conversation(forge: Forge, folder: str) -> Conversation:
    conversation = Conversation()
    comments = forge.comments()
    in_summary: list[Tracked] = []
    with_threads = [(thread.comments[0], thread) for thread in forge.threads()]
    for comment, thread in [*with_threads, *((comment, None) for comment in comments)]:
        state = state_of(comment)
        if state is None or state.folder != folder:
            continue
        if state.kind == "finding":
            fingerprint = state.tracked[0].finding.fingerprint
            conversation.posted.setdefault(
                fingerprint, Posted(tracked=state.tracked[0], comment=comment, thread=thread)
            )
            for reply in thread.comments[1:] if thread else []:
                _read_dismissal(forge, conversation, reply, in_thread_of=fingerprint)
        elif conversation.summary is None and thread is None:
            conversation.summary = comment
            in_summary = state.tracked
    for tracked in in_summary:
        conversation.posted.setdefault(tracked.finding.fingerprint, Posted(tracked=tracked))
    for comment in comments:
        _read_dismissal(forge, conversation, comment)
    return conversation


def _read_dismissal(forge: Forge, conversation: Conversation, comment: Comment, *, in_thread_of: str = "") -> None:
    command = _DISMISS.match(comment.body.strip())
    if command is None or not comment.author:
        return
    fingerprint = in_thread_of or (command["fingerprint"] or "").lower()
    if fingerprint not in conversation.posted:
        return
    if not forge.can_write(comment.author):
        conversation.not_allowed.append(comment.author)
        return
    reason = one_line(mask(command["reason"]), _MAX_REASON_CHARS) or "No reason was given."
    conversation.dismissed.setdefault(fingerprint, f"By {comment.author}: {reason}")
