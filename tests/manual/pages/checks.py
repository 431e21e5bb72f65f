from pathlib import Path

from projects import write

from manual.jotter import enter_jotter

TEST = 'def test_sample_notes():\n    assert open("data/notes.json").read()\n'


def set_up(reader):
    enter_jotter(reader)
    write(Path.cwd(), {".gitignore": "data/\n", "data/notes.json": '["Buy milk"]', "tests/test_store.py": TEST})
