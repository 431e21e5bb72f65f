"""The seats that this machine could fill, and who makes them. Looking runs nothing and spends nothing."""

import re

from rebut.core.settings import Settings
from rebut.seats.agents.programs import PROGRAMS
from rebut.seats.providers import keys_found

_VENDORS = {
    "Anthropic": r"anthropic|claude|sonnet|opus|haiku",
    "OpenAI": r"openai|codex|gpt",
    "Google": r"google|gemini|antigravity",
}


def seats_found() -> dict[str, str]:
    """Each with the reason that it is offered."""
    agents = {f"cli:{name}": f"{program.title} is installed" for name, program in PROGRAMS.items() if program.path}
    return agents | {seat: f"{variable} is set" for variable, seat in keys_found().items()}


def vendor_of(seat: str) -> str:
    """Empty for a seat, such as plain `cli:copilot`, that may run anyone's model."""
    return next((vendor for vendor, names in _VENDORS.items() if re.search(names, seat, re.IGNORECASE)), "")


def second_opinion(author: str) -> str | None:
    """A seat that is likely to have other blind spots: one known to be another vendor's if there is one."""
    vendor, kind = vendor_of(author), author.split(":")[:2]
    others = [
        seat for seat in seats_found() if seat.split(":")[:2] != kind and (not vendor or vendor_of(seat) != vendor)
    ]
    return next(iter(sorted(others, key=lambda seat: not vendor_of(seat))), None)


def proposed_roles(settings: Settings) -> dict[str, str]:
    """For planning's roles that the user has not filled. Someone who chose a private model is not led away from it."""
    if not settings.models or (planner := settings.seat_for("planner")).startswith(("local", "ollama:", "compat:")):
        return {}
    reviewer = settings.seat_for("reviewer", 1)
    alike = reviewer == planner or vendor_of(reviewer) == vendor_of(planner) != ""
    proposals = {
        "reviewer": alike and second_opinion(planner),
        "validator": PROGRAMS["copilot"].path and "cli:copilot",
    }
    return {role: seat for role, seat in proposals.items() if seat and role not in settings.roles}
