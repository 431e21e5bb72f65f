from projects import write
from test_docs import examples


def set_up(reader):
    write(reader.fixture("project"), {"note.yaml": examples("envelopes.md", "yaml")[0]})
