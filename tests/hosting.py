"""A host that drives Rebut's MCP server."""

import json
import os
import sys
from contextlib import asynccontextmanager

import psutil
from mcp import Client, StdioServerParameters

from scripts import OPTIONS, QUESTION, fill

SERVER = [sys.executable, "-m", "rebut", "mcp"]
DEBATE = {"kind": "debate", "request": QUESTION, "options": {"options": OPTIONS, "topic": "performance"}}
PLAN = {"kind": "plan", "request": "Expire the price cache"}


class Refused(Exception):
    pass


def calling(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        if result.is_error:
            raise Refused(result.content[0].text)
        return result.content[0].text

    return call


@asynccontextmanager
async def over_stdio(**more):
    server = StdioServerParameters(command=SERVER[0], args=SERVER[1:], env=dict(os.environ))
    async with Client(server, **more) as client:
        yield calling(client)


def server_process():
    (server,) = [child for child in psutil.Process().children() if child.cmdline()[-1:] == ["mcp"]]
    return server


async def status_of(call, tool, **arguments):
    return json.loads(await call(tool, **arguments))


async def reply_to(call, run, step):
    prompt = await call("read", run=run, step=step)
    reply = fill(json.loads(prompt.rpartition("\n")[2]))
    # A blocker would need a ruling of its own.
    return reply | ({"findings": [reply["findings"][0] | {"severity": "low"}]} if "findings" in reply else {})


async def drive(call, status, *, turns=100):
    """Plays turns, and says yes as the user, until the run ends or `turns` have been played."""
    while turns and status["status"] in ("running", "waiting"):
        run = status["run"]
        if status.get("turns"):
            step, turns = status["turns"][0], turns - 1
            answer = json.dumps(await reply_to(call, run, step))
            status = await status_of(call, "answer", run=run, step=step, answer=answer)
        elif status.get("for_user"):
            status = await status_of(call, "answer", run=run, step=status["for_user"][0]["step"], answer="approve")
        else:
            status = await status_of(call, "poll", run=run)
    return status
