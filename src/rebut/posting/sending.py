"""Carries a plan out. Each plan starts from what is on the forge, so a post that failed half-way can be repeated."""

from dataclasses import dataclass, field

from rebut.core.posting import PostAction, Posting
from rebut.forges.errors import ForgeError, HeadMoved, NotAllowed, Refused
from rebut.forges.forge import Forge
from rebut.forges.records import LineComment
from rebut.posting.comments import MAX_BODY_CHARS, CommentWriter
from rebut.posting.conversation import Conversation, read_conversation
from rebut.posting.plan import Planner, Write
from rebut.posting.state import says_the_same, visible_text
from rebut.posting.tracking import as_it_stands
from rebut.protocols.review.models import Change, Review
from rebut.text.masks import mask
from rebut.text.strings import counted


def post_review(
    forge: Forge, review: Review, *, run_id: str, change: Change, caveats: list[str], dry_run: bool, has_token: bool
) -> Posting:
    """Whatever goes wrong with the forge is in the result's `error`, beside what was done before it."""
    sender = _Sender(forge=forge, dry_run=dry_run, has_token=has_token)
    error = ""
    try:
        sender.send(review, change, caveats)
    except HeadMoved as moved:
        error = f"{moved.without_remedy} Review the new head: rebut review --pr {forge.address.url} --post"
    except ForgeError as failure:
        error = str(failure)
        if not dry_run:
            error += f" The review is kept. To post what is missing: rebut post {run_id}"
    return Posting(
        run_id=run_id,
        url=forge.address.url,
        dry_run=dry_run,
        actions=sender.actions,
        warnings=list(dict.fromkeys(map(mask, sender.warnings))),
        error=mask(error),
    )


@dataclass(kw_only=True)
class _Sender:
    """In a dry run it lists the same actions, and sends none."""

    forge: Forge
    dry_run: bool
    has_token: bool
    """Only a dry run goes without."""
    actions: list[PostAction] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def send(self, review: Review, change: Change, caveats: list[str]) -> None:
        pull_request = review.pull_request
        assert pull_request is not None
        forge = self.forge
        diffs = forge.diff()
        if self.has_token:
            conversation = read_conversation(forge, pull_request.folder)
        else:
            conversation = Conversation()
            self.warnings.append("With no token, Rebut cannot tell what it has posted already, so all is shown as new.")
        # After the diff and the threads have been read, so that their lines are known to be the reviewed ones.
        self._require_head(pull_request.head)
        writer = CommentWriter(
            review=as_it_stands(review, conversation),
            change=change,
            pull_request=pull_request,
            address=forge.address,
            max_body=min(forge.max_body, MAX_BODY_CHARS),
        )
        planner = Planner(writer=writer, diffs=diffs, suggestion_tag=forge.suggestion_tag, notes=caveats)
        plan = planner.plan(conversation)
        if plan.on_lines:
            were_taken = self._comment_on_lines(plan.on_lines, head=pull_request.head)
            if not self.dry_run:
                # The summary links to the new comments, and takes in any that were refused.
                conversation = read_conversation(forge, pull_request.folder)
                self._require_head(pull_request.head)
                plan = planner.plan(conversation, may_use_lines=were_taken)
        for write in plan.writes:
            self._write(write)
        if any(write.comment is None for write in plan.writes) and not self.dry_run:
            plan = planner.plan(read_conversation(forge, pull_request.folder), may_use_lines=False)
        if plan.summary:
            self._write(plan.summary)

    def _require_head(self, reviewed: str) -> None:
        head = self.forge.pull_request().head_sha
        if head != reviewed:
            raise HeadMoved(f"The review is of {reviewed[:10]}, and the pull request has moved on to {head[:10]}.")

    def _comment_on_lines(self, comments: list[LineComment], *, head: str) -> bool:
        """False if the forge refuses them."""
        if not self.dry_run:
            heading = f"Rebut has {counted(len(comments), 'new finding')} on these lines. Its summary lists them all."
            try:
                self.forge.post_review(head, comments, heading)
            except Refused as refusal:
                self.warnings.append(f"Findings that could not go on their lines are in the summary. {refusal}")
                # GitLab takes them one by one, so some may be there.
                there = [thread.comments[0] for thread in self.forge.threads()]
                self._list_as_added([new for new in comments if any(says_the_same(old, new.body) for old in there)])
                return False
        self._list_as_added(comments)
        return True

    def _list_as_added(self, comments: list[LineComment]) -> None:
        for comment in comments:
            about = f"{comment.path}:{comment.line}"
            self.actions.append(PostAction(action="add", about=about, text=visible_text(comment.body)))

    def _write(self, write: Write) -> None:
        # The edit comes last: it records the new standing, after which the thread is left as it is.
        self._resolve_or_reopen(write)
        if not self.dry_run and write.comment:
            self.forge.edit_comment(write.comment, write.body)
        elif not self.dry_run:
            self.forge.add_comment(write.body)
        text = visible_text(write.body)
        self.actions.append(PostAction(action="edit" if write.comment else "add", about=write.about, text=text))

    def _resolve_or_reopen(self, write: Write) -> None:
        thread = write.resolve or write.reopen
        if thread is None:
            return
        try:
            if not self.dry_run:
                self.forge.resolve(thread, resolved=write.resolve is not None)
        except NotAllowed as refusal:
            self.warnings.append(f"No thread was resolved or reopened. {refusal}")
        else:
            self.actions.append(PostAction(action="resolve" if write.resolve else "reopen", about=write.about))
