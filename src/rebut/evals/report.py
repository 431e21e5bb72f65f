"""An evaluation as a table and a chart, for the terminal, the viewer and Markdown."""

from rebut.evals.models import EvalComparison, EvalRow
from rebut.evals.statistics import Rate

_BAR_WIDTH = 30


def cost_table(comparison: EvalComparison) -> list[list[str]]:
    """A table of what each method changed and spent, with its headings as the first row."""
    headings = ["Method", "Right to wrong", "Wrong to right", "No answer", "Calls", "Tokens", "Cost", "Model time"]
    return [headings, *(_cells(row, has_one_call="one" in comparison.methods) for row in comparison.rows)]


def _cells(row: EvalRow, *, has_one_call: bool) -> list[str]:
    # Flips are counted against the one call, so it has none.
    flips = [str(row.right_to_wrong), str(row.wrong_to_right)] if has_one_call and row.method != "one" else ["-", "-"]
    return [
        row.title,
        *flips,
        f"{row.unanswered:,}",
        f"{row.spent.calls:,}",
        f"{row.spent.tokens:,}",
        _price(row.spent.cost_usd),
        f"{row.spent.seconds:,.0f} s",
    ]


def _price(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:.4f}" if dollars else "free"


def chart(comparison: EvalComparison) -> str:
    """Each method's rates with their intervals, drawn in text."""
    lines = []
    width = max(len(row.title) for row in comparison.rows) + 1
    for name in comparison.rows[0].rates:
        lines.append(f"{name.capitalize()}, with its 95% interval")
        lines += [f"  {row.title:<{width}}|{_bar(row.rates[name])}| {row.rates[name]}" for row in comparison.rows]
    return "\n".join(lines)


def _bar(rate: Rate) -> str:
    """Such as `   ---o--  `: the share, and the interval on each side of it."""
    low = round(rate.low * _BAR_WIDTH)
    share = round(rate.share * _BAR_WIDTH)
    high = round(rate.high * _BAR_WIDTH)
    interval = "-" * (share - low) + "o" + "-" * (high - share)
    return interval.rjust(low + len(interval)).ljust(_BAR_WIDTH + 1)
