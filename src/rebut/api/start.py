"""Starting runs."""

import asyncio
from collections.abc import Sequence
from typing import Any, Unpack

from rebut.api.options import ResumeOptions, RunOptions, as_settings, check_keywords, several
from rebut.api.project import find_run, opened
from rebut.core.config import load_settings
from rebut.core.envelope import Envelope
from rebut.core.errors import InputError, suggest
from rebut.core.results import Result
from rebut.core.secrets import mask
from rebut.core.settings import Settings, merged
from rebut.core.text import folded, one_line, typed
from rebut.engine.bench import Bench
from rebut.engine.driver import Driver
from rebut.engine.preview import preview
from rebut.engine.protocol import Brief
from rebut.protocols.debate.outcome import MAX_OPTIONS, DebateBrief, Decision
from rebut.protocols.followup.protocol import Answer, FollowUpBrief
from rebut.render.markdown import without_front_matter
from rebut.workspace.sources import gather_sources

MAX_OPTION_CHARS = 500
MAX_CONSTRAINTS = 50
MAX_CONSTRAINT_CHARS = 2000


async def debate(
    question: str,
    *,
    options: Sequence[str] = (),
    topic: str | None = None,
    rounds: int | None = None,
    **shared: Unpack[RunOptions],
) -> Result[Decision]:
    """Has a panel argue over `options`, and judges score the arguments. The record is a draft until accepted."""
    check_keywords(shared, RunOptions)
    choices = [one_line(said(option, "option", MAX_OPTION_CHARS)) for option in several(options)]
    if len(choices) > MAX_OPTIONS:
        raise InputError(f"There are {len(choices)} options; the limit is {MAX_OPTIONS}.")
    if len(set(map(folded, choices))) < len(choices):
        raise InputError("The same option is given twice.")
    async with opened(shared) as driver:
        common = await common_brief(driver, said(question, "question"), shared)
        settings = settings_for(driver, shared, **{"debate.rounds": rounds})
        if (topic := folded(topic or "")) and topic not in settings.debate.panels:
            raise InputError(f"There is no topic {topic!r}.", suggest(topic, settings.debate.panels))
        return await launch(driver, "debate", DebateBrief(**common, options=choices, topic=topic), settings, shared)


async def ask(run: str, question: str, **options: Unpack[ResumeOptions]) -> Result[Answer]:
    """Answers a question about a finished run in one call, on that run's first seat unless another is named."""
    check_keywords(options, ResumeOptions)
    question = said(question, "question")
    async with opened(options) as driver:
        about = await find_run(driver.journal, run)
        history = await driver.history(about.run_id)
        if not history.documents:
            raise InputError(f"Run {about.run_id} ({about.status}) has no record to ask about.")
        document = "\n".join(without_front_matter(wrote.text) for wrote in history.documents.values())
        flags = {"models": history.settings["models"][:1], "judges": [], "seats": history.settings["seats"]}
        settings = load_settings(driver.journal.root, merged(flags, as_settings(options)))
        settings = settings.model_copy(update={"roles": {}})
        return await driver.start(
            "ask", FollowUpBrief(request=question, about=about.run_id, document=document), settings
        )


def said(text: str, what: str, *limit: int) -> str:
    return mask(typed(text, what, *limit))


def settings_for(driver: Driver, options: RunOptions, **more: Any) -> Settings:
    flags = as_settings(options, **more)
    settings = load_settings(driver.journal.root, flags, trust_project=options.get("trust_project", False))
    # The embedded model is the one seat that costs nothing and sends nothing anywhere.
    return settings if settings.models else settings.model_copy(update={"models": ["local"]})


async def common_brief(driver: Driver, request: str, options: RunOptions) -> dict[str, Any]:
    constraints = [said(each, "constraint", MAX_CONSTRAINT_CHARS) for each in several(options.get("constraints"))]
    if len(constraints) > MAX_CONSTRAINTS:
        raise InputError(f"There are {len(constraints)} constraints; the limit is {MAX_CONSTRAINTS}.")
    context, scope = several(options.get("context")), several(options.get("scope"))
    return {
        "request": request,
        "constraints": constraints,
        "sources": await asyncio.to_thread(gather_sources, driver.journal.root, context, scope),
        "inherited": await _handed_over(driver, str(source)) if (source := options.get("from_")) else None,
    }


async def _handed_over(driver: Driver, source: str) -> Envelope:
    run = await find_run(driver.journal, source)
    outcome = driver.result(run.run_id, await driver.history(run.run_id)).outcome
    if not (envelope := outcome and outcome._handoff()):
        raise InputError(f"Run {run.run_id} ({run.status}) has nothing to hand over.")
    return Envelope.model_validate(envelope)


async def launch(driver: Driver, kind: str, brief: Brief, settings: Settings, options: RunOptions) -> Result[Any]:
    if options.get("dry_run"):
        bench = Bench(settings, driver.seats)
        return await asyncio.to_thread(preview, driver.journal.root, driver.protocols[kind], brief, bench)
    return await driver.start(kind, brief, settings, yes=options.get("yes", False))
