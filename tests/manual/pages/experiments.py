from pathlib import Path

from projects import write
from test_docs import DOCS

from manual.jotter import enter_jotter
from manual.samples import steps_in


def set_up(reader):
    enter_jotter(reader, replies="plan")
    plan = steps_in((DOCS / "plan.md").read_text("utf-8"))[0]
    write(Path.cwd(), {plan.path: plan.text})
