from pathlib import Path

from projects import write

from manual.jotter import enter_jotter


def set_up(reader):
    enter_jotter(reader)
    write(Path.cwd(), {".env": "SYNC_KEY=swordfish\n", "private/diary.txt": "Dear diary\n"})
