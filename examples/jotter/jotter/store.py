"""Keeps all notes in one JSON file."""

import json
from pathlib import Path

NOTES = Path.home() / "jotter.json"


def load() -> list[str]:
    return json.loads(NOTES.read_text()) if NOTES.exists() else []


def add(note: str) -> None:
    # Rewrites every note on each save; a crash here loses them all.
    NOTES.write_text(json.dumps([*load(), note]))


def search(word: str) -> list[str]:
    return [note for note in load() if word.lower() in note.lower()]
