from projects import FILES, write
from servers import by_schema

from scripts import QUOTE

LONGER = {"shop/cache.py": FILES["shop/cache.py"].replace("= 300", "= 300 * 60")}


def quoting(call):
    reply = by_schema(call)
    return reply | {"evidence": [QUOTE]} if "evidence" in reply else reply


def set_up(reader):
    root = reader.fixture("project")
    reader.server.answer = quoting
    reader.type('rebut debate "Where should the price cache live?" --option "In memory" --option Redis')
    reader.type("rebut accept last")
    reader.before["rebut decisions check"] = lambda: write(root, LONGER)
