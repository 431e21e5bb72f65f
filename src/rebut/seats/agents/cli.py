"""A seat filled by a coding agent's own command, run once for each turn."""

import json
import re
from pathlib import Path
from typing import Any

from rebut.core.errors import InputError, suggest
from rebut.core.files import storing
from rebut.core.seat import Reply, Request
from rebut.core.settings import SeatOptions
from rebut.core.text import one_line
from rebut.seats.agents.base import AgentSeat, filled, working_folder
from rebut.seats.agents.outputs import Failed
from rebut.seats.agents.process import run_to_end, scratch_folder
from rebut.seats.agents.programs import PROGRAMS

_FAILED_CALLS = 3


class CliSeat(AgentSeat):
    def __init__(self, name: str, options: SeatOptions) -> None:
        if (agent := [*name.split(":"), ""][1]) not in PROGRAMS:
            raise InputError(f"There is no coding agent {one_line(agent, 60)!r}.", suggest(agent, PROGRAMS))
        super().__init__(name, options, PROGRAMS[agent])

    async def reply(self, request: Request) -> Reply:
        program = self.program
        prompt = self.prompt_for(request, with_schema=program.schema_as == "prompt")
        with scratch_folder() as scratch:
            command = self.command(program.headless, request, scratch) + self._schema(request, scratch)
            command += filled(program.model, self.model) if self.model else []
            exited = await run_to_end(command, working_folder(request, scratch), self.variables, prompt, self._watch)
            try:
                return self.finished(program.parse(exited, scratch), prompt)
            except Failed as failed:
                raise self.failure(str(failed), logged_out=failed.logged_out) from None
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                raise self.failure(f"its output has a form that Rebut does not know: {error!r}") from error

    def _watch(self, printed: str) -> None:
        """Left to retry, the agent would seem only to have timed out."""
        failures = (
            list(re.finditer(self.program.failed_call, printed, re.MULTILINE)) if self.program.failed_call else []
        )
        if len(failures) >= _FAILED_CALLS:
            raise self.failure(" ".join(failures[-1].groups()).replace('\\"', '"'))

    def _schema(self, request: Request, scratch: Path) -> list[str]:
        if self.program.schema_as == "argument":
            return filled(self.program.schema, json.dumps(request.reply_schema))
        if self.program.schema_as == "file":
            with storing(file := scratch / "schema.json"):
                file.write_text(json.dumps(_without_lengths(request.reply_schema)), "utf-8")
            return filled(self.program.schema, str(file))
        return []


def _without_lengths(schema: Any) -> Any:
    """OpenAI's strict mode refuses them. The engine checks them afterwards."""
    if not isinstance(schema, dict):
        return schema
    lengths = ("minLength", "maxLength") if schema.get("type") == "string" else ()
    return {key: _without_lengths(value) for key, value in schema.items() if key not in lengths}
