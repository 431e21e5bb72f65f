"""The debate that every framework holds: three argue at once, three judge at once, and one writes it up."""

import sys

URL, COUNT = sys.argv[1], int(sys.argv[2])
QUESTION = "Where should Jotter store its notes: SQLite or PostgreSQL?"
PANEL = ["dev", "architect", "devops"]
JUDGES = ["judge1", "judge2", "judge3"]


def argue(role: str) -> str:
    return f"You are the {role}. Choose one option and argue for it. {QUESTION}"


def score(arguments: list[str]) -> str:
    return "\n\n".join([QUESTION, *arguments, "Score each argument out of 100."])


def write_up(scores: list[str]) -> str:
    return "\n\n".join([QUESTION, *scores, "Write up the decision."])
