"""A crew of one for each call, so that each wave runs in parallel."""

import asyncio

from crewai import LLM, Agent, Crew, Task
from script import COUNT, JUDGES, PANEL, URL, argue, score, write_up

model = LLM(model="mock", provider="openai", base_url=URL, api_key="none")


async def ask(role: str, prompt: str) -> str:
    agent = Agent(role=role, goal="Decide well.", backstory="An engineer.", llm=model)
    task = Task(description=prompt, expected_output="A paragraph.", agent=agent)
    return (await Crew(agents=[agent], tasks=[task], tracing=False).kickoff_async()).raw


async def main() -> None:
    for _ in range(COUNT):
        arguments = await asyncio.gather(*(ask(role, argue(role)) for role in PANEL))
        await ask("lead", write_up(await asyncio.gather(*(ask(judge, score(arguments)) for judge in JUDGES))))


asyncio.run(main())
