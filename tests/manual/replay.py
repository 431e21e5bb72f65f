"""Replays a real model's replies. Tools, tests and experiments are run afresh."""

import json
import os
from collections import Counter
from pathlib import Path

from rebut import Reply
from rebut.seats.compat import CompatSeat

REPLIES = Path(__file__).parent / "replies"
# A chat-completions endpoint on loopback. If it is set, a call with no stored reply goes there and is stored.
RECORD_FROM = os.environ.get("RECORD_FROM")


class Replay:
    """Replies are kept by command and by step, so they outlast a prompt's rewording."""

    def __init__(self, page, reader):
        self.file = REPLIES / f"{page}.json"
        self.reader = reader
        self.stored = json.loads(self.file.read_text("utf-8")) if self.file.exists() else {}
        self.used = Counter()
        self.ask = CompatSeat.reply
        reader.monkeypatch.setattr(CompatSeat, "reply", lambda seat, request: self.reply(seat, request))

    async def reply(self, seat, request):
        command = self.reader.command
        replies = self.stored.setdefault(command, {}).setdefault(request.step, [])
        number = self.used[command, request.step]
        self.used[command, request.step] += 1
        if number == len(replies):
            assert RECORD_FROM, f"{self.file.name} has no reply left for {request.step} in: {command}"
            seat.address = RECORD_FROM
            reply = await self.ask(seat, request)
            replies.append(reply.model_dump(mode="json", exclude_defaults=True))
            self.file.write_text(json.dumps(self.stored, indent=1, ensure_ascii=False) + "\n", "utf-8")
        return Reply.model_validate(replies[number])
