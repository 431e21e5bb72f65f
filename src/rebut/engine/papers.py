"""The documents of a run. Each is written once, and its text is kept in the journal."""

import asyncio
from collections.abc import Callable
from typing import Any

from rebut.core.events import Wrote
from rebut.core.records import fingerprint
from rebut.core.settings import Paths
from rebut.core.text import read_text
from rebut.core.yaml import without_front_matter
from rebut.engine.log import Log
from rebut.workspace import documents
from rebut.workspace.edits import with_edits


class Papers:
    def __init__(self, log: Log, paths: Paths, scope: str) -> None:
        self._log, self._paths, self._scope = log, paths, scope
        self._root = log.journal.root

    async def draft(self, document: str, inputs: Any, text: str) -> str:
        """Saves a document where git does not see it, and returns its path."""
        name = f"{self._log.run_id}-{self._scope}{document}.md".replace("/", "-")
        return await self.write("draft", document, inputs, lambda: (documents.save_draft(self._root, name, text), text))

    async def publish_decision(self, name: str, inputs: Any, render: Callable[[str], str]) -> str:
        """Writes the project's next decision record, given its number."""

        def write() -> tuple[str, str]:
            folder = documents.decisions_folders(self._root, self._paths.decisions)[0]
            return documents.publish_numbered(
                self._root, folder, name, lambda number: self.with_users_edits("decision", render(number))
            )

        return await self.write("publish", "decision", inputs, write)

    async def publish(self, document: str, path: str, inputs: Any, text: str) -> str:
        """Writes to `path`, or beside it if that is taken."""
        return await self.write(
            "publish",
            document,
            inputs,
            lambda: documents.publish(self._root, path, self.with_users_edits(document, text)),
        )

    async def write(self, stage: str, document: str, inputs: Any, write: Callable[[], tuple[str, str]]) -> str:
        """`write` returns the path and the text, and must be safe to repeat after a crash."""
        key = (f"{self._scope}{stage}/{document}", fingerprint(inputs))
        if key not in self._log.history.wrote:
            self._log.expect_new(key[0])
            edited = stage != "draft" and self._users_version(document) is not None
            path, text = await asyncio.to_thread(write)
            name = self._scope + document
            await self._log.record(
                Wrote(step=key[0], inputs=key[1], document=name, path=path, text=text, edited=edited)
            )
        return self._log.history.wrote[key].path

    def _users_version(self, document: str) -> tuple[str, str] | None:
        """The draft's body as Rebut wrote it and as the user left it, if those differ."""
        draft = self._log.history.documents.get(self._scope + document)
        if draft is None or not (self._root / draft.path).is_file():
            return None
        ours, theirs = without_front_matter(draft.text), without_front_matter(read_text(self._root / draft.path))
        return (ours, theirs) if ours.split() != theirs.split() else None

    def with_users_edits(self, document: str, final: str) -> str:
        versions, body = self._users_version(document), without_front_matter(final)
        return final.replace(body, with_edits(*versions, body)) if versions else final
