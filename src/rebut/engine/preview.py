"""A dry run: who sits where, what they would be sent, and what it might cost."""

from contextlib import closing
from pathlib import Path
from typing import Any

from rebut.core.errors import InputError
from rebut.core.results import Preview, Result
from rebut.core.text import estimate_tokens
from rebut.engine.bench import Bench
from rebut.engine.protocol import Brief, Protocol
from rebut.engine.turn import material_for, reply_room
from rebut.workspace.material import Material, gather_material
from rebut.workspace.snapshot import Snapshots

_INSTRUCTION_TOKENS = 1000
_EARLIER_REPLY_TOKENS = 4000
_SHORT_REPLY_TOKENS = 400


def _material(root: Path, brief: Brief, bench: Bench) -> tuple[Material, list[str]]:
    with closing(Snapshots(root)) as snapshots:
        pinned = snapshots.pin(brief.sources)
        material = gather_material(snapshots.open(pinned), brief.query, brief.sources, bench.settings.paths)
    return material, [f"Not read: {'; '.join(pinned.skipped)}."] if pinned.skipped else []


def preview(root: Path, protocol: Protocol[Any, Any], brief: Brief, bench: Bench) -> Result[Any]:
    forecast = protocol.forecast(bench.settings, brief)
    seats = [bench[name] for name in forecast.seats.values()]
    material, warnings = (
        _material(root, brief, bench) if brief.reads_project else (Material().giving(brief.sources.context), [])
    )
    try:
        bench.check(forecast.seats.values())
    except InputError as error:
        warnings.append(str(error))
    files = dict.fromkeys(brief.sources.unsearched)
    cheapest, dearest = [], []
    for seat in seats:
        room = seat.traits.window - reply_room(seat.traits)
        fitted = material_for(material, seat.traits, room, bench.settings.limits.passage_tokens)
        files |= dict.fromkeys(passage.path for passage in fitted.passages)
        tokens = estimate_tokens(fitted.text + brief.query) + _INSTRUCTION_TOKENS
        cheapest.append(seat.price(tokens // 2, _SHORT_REPLY_TOKENS))
        dearest.append(seat.price(tokens + _EARLIER_REPLY_TOKENS, reply_room(seat.traits)))
    if material.file_count > len(files) and any(seat.traits.tools for seat in seats):
        warnings.append(
            f"Seats with tools may read any of the project's {material.file_count:,} files, in extra calls."
        )
    low, high = ([price for price in prices if price is not None] for prices in (cheapest, dearest))
    parts = [brief.parts(seat.traits) for seat in seats] or [1]
    calls = (forecast.fewest_calls * min(parts), forecast.most_calls * max(parts))
    cost = None
    if len(low) == len(seats):
        cost = (
            round(min(low, default=0) * calls[0], 4),
            round(max(high, default=0) * calls[1], 4),
        )
    return Result(
        run_id="",
        kind=protocol.kind,
        status="completed",
        headline="Dry run: no model was called.",
        warnings=warnings,
        preview=Preview(seats=forecast.seats, files=list(files), calls=calls, cost_usd=cost),
    )
