from projects import write
from test_docs import DOCS

from manual.samples import steps_in
from manual.shop import enter_shop
from rebut.checks import proofs


def set_up(reader):
    root = enter_shop(reader, replies="fixing")
    change = steps_in((DOCS / "review.md").read_text("utf-8"))[0]
    write(root, {change.path: change.text})
    # The sample leaves out the proof's counts, so one run a side will do.
    reader.monkeypatch.setattr(proofs, "RUNS", 1)
