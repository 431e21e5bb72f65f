"""A dry run: who sits where, what they would be sent, and what it might cost."""

from contextlib import closing
from pathlib import Path
from typing import Any

from rebut.context.retrieval import RetrievedContext
from rebut.core.errors import InputError
from rebut.core.results import Preview, Result
from rebut.core.seat import Seat
from rebut.core.settings import Paths
from rebut.engine.protocol import Protocol, RunInput
from rebut.engine.seat_pool import SeatPool
from rebut.engine.turns.turn import fit_context, reply_room
from rebut.repo.snapshots.snapshot import SnapshotStore
from rebut.small_models.limits import is_shown_outline
from rebut.text.strings import estimate_tokens

_INSTRUCTION_TOKENS = 1000
_EARLIER_REPLY_TOKENS = 4000
_SHORT_REPLY_TOKENS = 400


def preview(root: Path, protocol: Protocol[Any, Any], run_input: RunInput, seat_pool: SeatPool) -> Result[Any]:
    forecast = protocol.forecast_for(seat_pool.settings, run_input)
    seats = [seat_pool[name] for name in forecast.seats.values()]
    retrieved, warnings = _retrieve(root, run_input, seat_pool.settings.paths)
    try:
        seat_pool.check(forecast.seats.values())
    except InputError as error:
        warnings.append(str(error))

    files = dict.fromkeys(run_input.files_sent)
    prices = []
    for seat in seats:
        room = seat.traits.window - reply_room(seat.traits)
        fitted = fit_context(retrieved, seat.traits, room, seat_pool.settings.limits.passage_tokens)
        files |= dict.fromkeys(passage.path for passage in fitted.passages)
        prices.append(_price_of_a_call(seat, retrieved.outline + fitted.text + run_input.query))
    if any(is_shown_outline(seat.traits) for seat in seats):
        files |= dict.fromkeys(retrieved.outlined_files)
    if retrieved.file_count > len(files) and any(seat.traits.tools for seat in seats):
        warnings.append(
            f"Seats with tools may read any of the project's {retrieved.file_count:,} files, in extra calls."
        )
    for name in dict.fromkeys(seat.name for seat in seats if seat._window_is_assumed):
        warnings.append(
            f"The window of {name} is assumed, since a dry run does not ask its server. `rebut doctor` does."
        )

    parts = [run_input.parts(seat.traits) for seat in seats] or [1]
    calls = (forecast.fewest_calls * min(parts), forecast.most_calls * max(parts))
    return Result(
        run_id="",
        kind=protocol.kind,
        status="completed",
        headline="Dry run: no model was called.",
        warnings=warnings,
        preview=Preview(
            seats=forecast.seats,
            files=list(files),
            calls=calls,
            cost_usd=_cost_range(prices, calls),
            windows={name: seat_pool[name].traits.window for name in forecast.seats.values()},
        ),
    )


def _retrieve(root: Path, run_input: RunInput, paths: Paths) -> tuple[RetrievedContext, list[str]]:
    """What the run would be shown, and a warning about any files that it could not read."""
    if not run_input.reads_project:
        return RetrievedContext().with_given(run_input.sources.context), []
    with closing(SnapshotStore(root)) as snapshots:
        pinned = snapshots.pin(run_input.sources)
        retrieved = run_input.first_context(snapshots, pinned, paths)
    return retrieved, [f"Not read: {'; '.join(pinned.skipped)}."] if pinned.skipped else []


def _price_of_a_call(seat: Seat, shown: str) -> tuple[float, float] | None:
    """At its cheapest and at its dearest. None if the seat has no known price."""
    tokens = estimate_tokens(shown) + _INSTRUCTION_TOKENS
    cheapest = seat.price(tokens // 2, _SHORT_REPLY_TOKENS)
    dearest = seat.price(tokens + _EARLIER_REPLY_TOKENS, reply_room(seat.traits))
    return None if cheapest is None or dearest is None else (cheapest, dearest)


def _cost_range(prices: list[tuple[float, float] | None], calls: tuple[int, int]) -> tuple[float, float] | None:
    known = [price for price in prices if price]
    if len(known) < len(prices):
        return None
    cheapest = min((low for low, _ in known), default=0)
    dearest = max((high for _, high in known), default=0)
    return round(cheapest * calls[0], 4), round(dearest * calls[1], 4)
