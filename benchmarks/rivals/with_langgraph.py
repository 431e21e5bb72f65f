"""A graph with a node for each call, checkpointed to SQLite."""

import asyncio
import operator
import uuid
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from script import COUNT, JUDGES, PANEL, URL, argue, score, write_up

model = ChatOpenAI(model="mock", base_url=URL, api_key="none")


class State(TypedDict):
    arguments: Annotated[list[str], operator.add]
    scores: Annotated[list[str], operator.add]
    decision: Annotated[list[str], operator.add]


def node(key, prompt):
    async def speak(state: State):
        return {key: [(await model.ainvoke(prompt(state))).content]}

    return speak


async def main() -> None:
    graph = StateGraph(State)
    for role in PANEL:
        graph.add_node(role, node("arguments", lambda _, role=role: argue(role))).add_edge(START, role)
    for judge in JUDGES:
        graph.add_node(judge, node("scores", lambda state: score(state["arguments"]))).add_edge(PANEL, judge)
    graph.add_node("lead", node("decision", lambda state: write_up(state["scores"]))).add_edge(JUDGES, "lead")
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        debate = graph.compile(checkpointer=saver)
        for _ in range(COUNT):
            await debate.ainvoke({"arguments": []}, {"configurable": {"thread_id": uuid.uuid4().hex}})


asyncio.run(main())
