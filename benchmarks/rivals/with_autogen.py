"""An assistant for each call, with no team around them: AutoGen at its lightest."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from script import COUNT, JUDGES, PANEL, URL, argue, score, write_up

ABLE = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), False)
client = OpenAIChatCompletionClient(model="mock", base_url=URL, api_key="none", model_info=ABLE | {"family": "unknown"})


async def ask(name: str, prompt: str) -> str:
    return (await AssistantAgent(name, client).run(task=prompt)).messages[-1].content


async def main() -> None:
    for _ in range(COUNT):
        arguments = await asyncio.gather(*(ask(role, argue(role)) for role in PANEL))
        await ask("lead", write_up(await asyncio.gather(*(ask(judge, score(arguments)) for judge in JUDGES))))
    await client.close()


asyncio.run(main())
