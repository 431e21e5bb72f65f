"""The floor: seven requests and nothing else."""

import asyncio

import httpx2
from script import COUNT, JUDGES, PANEL, URL, argue, score, write_up


async def main() -> None:
    async with httpx2.AsyncClient() as client:

        async def ask(prompt: str) -> str:
            body = {"model": "mock", "messages": [{"role": "user", "content": prompt}]}
            return (await client.post(f"{URL}/chat/completions", json=body)).json()["choices"][0]["message"]["content"]

        for _ in range(COUNT):
            arguments = await asyncio.gather(*(ask(argue(role)) for role in PANEL))
            await ask(write_up(await asyncio.gather(*(ask(score(arguments)) for _ in JUDGES))))


asyncio.run(main())
