from manual.jotter import enter_jotter


def set_up(reader):
    enter_jotter(reader)
    reader.monkeypatch.delenv("REBUT_MODELS")
    # The page's commands only look for these.
    for name in ("claude", "codex", "copilot"):
        (reader.fixture("tools") / name).touch(0o755)
