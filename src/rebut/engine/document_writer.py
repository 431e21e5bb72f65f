"""The documents of a run. Each is written once, and its text is kept in the journal."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rebut.artifacts import publishing
from rebut.artifacts.current_text import CurrentDocument, read_current
from rebut.artifacts.draft_edits import document_with_edits, is_edited
from rebut.artifacts.reports import MAILBOX_GATE, append_once, mailbox_fault
from rebut.core.errors import StorageError
from rebut.core.events import Appended, Wrote
from rebut.core.records import fingerprint
from rebut.core.settings import Paths
from rebut.engine.recorder import StepRecorder
from rebut.text.encoding import read_text
from rebut.text.masks import mask
from rebut.text.strings import printable


class DocumentWriter:
    """`run.documents`: drafts, published documents and mailbox messages. `inputs` is what the text is made from."""

    def __init__(self, recorder: StepRecorder, paths: Paths, scope: str) -> None:
        self._recorder, self._paths, self._scope = recorder, paths, scope
        self._root = recorder.journal.root

    async def draft(self, document: str, inputs: Any, text: str) -> str:
        """Saves a document where git does not see it, and returns its path."""
        name = f"{self._recorder.run_id}-{self._scope}{document}".replace("/", "-")

        def write() -> tuple[str, str]:
            history = self._recorder.history
            earlier = history.documents.get(self._scope + document)
            if earlier is None:
                file = f"{name}.md"
            elif self.was_edited(document):
                # A draft that the user edited is left where it is, and the new one goes beside it.
                file = f"{name}-{len(history.wrote) + 1}.md"
            else:
                file = Path(earlier.path).name
            return publishing.save_draft(self._root, file, text), text

        return await self._record("draft", document, inputs, write)

    async def publish_decision(self, name: str, inputs: Any, render: Callable[[str], str]) -> str:
        """Writes the project's next decision record, given its id."""

        def write() -> tuple[str, str]:
            folder = publishing.decisions_folders(self._root, self._paths.decisions)[0]
            return publishing.publish_decision(
                self._root, folder, name, lambda number: self.with_users_edits("decision", render(number))
            )

        return await self._record("publish", "decision", inputs, write)

    async def publish(self, document: str, path: str, inputs: Any, text: str) -> str:
        """Writes to `path`, or beside it if that is taken."""
        if self._recorder.history.submitted and document in ("plan", "design"):
            # A worker cannot see which names other runs take meanwhile.
            path = path.replace(f"-{document}.md", f"-{self._recorder.run_id}-{document}.md")
        return await self._record(
            "publish",
            document,
            inputs,
            lambda: publishing.publish(self._root, path, self.with_users_edits(document, text)),
        )

    async def write(self, document: str, inputs: Any, work: Callable[[Path], tuple[str, str]]) -> str:
        """Writes wherever `work` chooses. That is given the project's folder, and returns the path and the text."""
        return await self._record("write", document, inputs, lambda: work(self._root))

    async def _record(self, stage: str, document: str, inputs: Any, write: Callable[[], tuple[str, str]]) -> str:
        """`write` returns the path and the text, and must be safe to repeat after a crash."""
        key = (f"{self._scope}{stage}/{document}", fingerprint(inputs))
        if key not in self._recorder.history.wrote:
            self._recorder.expect_new(key[0])
            edited = stage != "draft" and self.was_edited(document)
            path, text = await asyncio.to_thread(write)
            name, text = self._scope + document, mask(printable(text))
            await self._recorder.record(
                Wrote(step=key[0], inputs=key[1], document=name, path=path, text=text, edited=edited)
            )
        return self._recorder.history.wrote[key].path

    async def append(self, name: str, path: str, inputs: Any, render: Callable[[], str]) -> None:
        """Adds a message to a mailbox, once."""
        key = (f"{self._scope}{name}", fingerprint(inputs))
        if key not in self._recorder.history.appended:
            self._recorder.expect_new(key[0])
            text = mask(printable(render()))
            await asyncio.to_thread(self._restore, path)
            await asyncio.to_thread(append_once, self._root, path, text)
            await self._recorder.record(Appended(step=key[0], inputs=key[1], path=path, text=text))

    def _restore(self, path: str) -> None:
        """A mailbox that has gone, as after `git clean`, is written again from the journal."""
        if not (self._root / path).exists() and (messages := self._recorder.history.mailboxes.get(path)):
            append_once(self._root, path, "".join(messages))

    def check_mailbox(self, path: str) -> bool:
        """Raises unless the file holds each of the run's messages once, unchanged and in order."""
        messages = self._recorder.history.mailboxes.get(path, [])
        self._restore(path)
        if fault := mailbox_fault(self._root, path, messages):
            raise StorageError(f"{MAILBOX_GATE}: {fault}.", "Restore the file, or move it aside, and resume the run.")
        return True

    def _versions(self, document: str) -> tuple[str, str]:
        """The draft as Rebut wrote it, and as the user left it."""
        draft = self._recorder.history.documents.get(self._scope + document)
        if draft is None or not (self._root / draft.path).is_file():
            return "", ""
        return draft.text, read_text(self._root / draft.path)

    def was_edited(self, document: str) -> bool:
        return is_edited(*self._versions(document))

    def with_users_edits(self, document: str, final: str) -> str:
        """`final`, with what the user changed in the draft's text and added to its front matter."""
        if not self.was_edited(document):
            return final
        return document_with_edits(*self._versions(document), final)

    def path_of(self, document: str) -> str:
        """Where the document was last written."""
        return self._recorder.history.documents[self._scope + document].path

    async def read_back(self, step: str, documents: Iterable[str]) -> dict[str, CurrentDocument]:
        """A step that reads these documents as the user has left them. One that was never written is left out."""

        def read() -> dict[str, CurrentDocument]:
            written = self._recorder.history.documents
            scoped = {name: self._scope + name for name in documents}
            return {name: read_current(self._root, written[key]) for name, key in scoped.items() if key in written}

        returns = dict[str, CurrentDocument]
        return await self._recorder.step(self._scope + step, None, returns, lambda: asyncio.to_thread(read))
