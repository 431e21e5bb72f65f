from manual.jotter import enter_jotter


def set_up(reader):
    enter_jotter(reader)
    reader.monkeypatch.delenv("REBUT_MODELS")
