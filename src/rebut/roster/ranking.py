"""Ranks skills for a task, by what the journal says of them."""

import asyncio
from datetime import UTC, datetime

from rebut.core.memory import Entry
from rebut.journal.entries import Query
from rebut.journal.store import Journal
from rebut.roster.fitness import LEAST_MATCH, Fit, Use, fit, is_for, matches
from rebut.roster.skills import Skill, all_skills
from rebut.roster.specialists import Agent

_USE = "skill_use"
_CONSIDERED = 12


def use_entry(name: str, digest: str, phase: str, *, succeeded: bool) -> Entry:
    """Tagged with the content, so a skill that changes starts again."""
    text = f"{phase} {'met' if succeeded else 'missed'} its exit criteria with the skill {name}."
    return Entry(type=_USE, title=text, text=text, tags=[f"{name}@{digest}", "success" if succeeded else "failure"])


async def uses_of(journal: Journal, skill: Skill) -> list[Use]:
    entries = await journal.search(Query(types=[_USE], tags=[f"{skill.name}@{skill.digest}"], limit=1000))
    return [Use(succeeded="success" in each.tags, when=datetime.fromisoformat(each.created)) for each in entries]


async def rank(journal: Journal, roster: str, task: str, agent: Agent | None) -> list[tuple[Skill, Fit]]:
    """Best first, with those that match too little to be used last."""
    skills = await asyncio.to_thread(all_skills, journal.root, roster)
    matched = matches((each for each in skills if agent is None or is_for(each, agent)), task)
    nearest, now = sorted(matched, key=lambda each: -each[1])[:_CONSIDERED], datetime.now(UTC)
    fits = [(skill, fit(skill, match, words, await uses_of(journal, skill), now)) for skill, match, words in nearest]
    return sorted(fits, key=lambda each: (each[1].match < LEAST_MATCH, -each[1].fitness, each[1].name))
