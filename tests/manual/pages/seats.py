from strict_mocks.server import StrictServer
from test_seat_trial import obliging

from manual.jotter import enter_jotter


def set_up(reader):
    enter_jotter(reader)
    reader.monkeypatch.delenv("REBUT_MODELS")
    provider = StrictServer().__enter__()
    reader.fixture("request").addfinalizer(provider.__exit__)
    provider.answer = obliging

    def set_keys():
        for name, value in provider.environment.items():
            reader.monkeypatch.setenv(name, value)

    reader.before["rebut doctor"] = set_keys
