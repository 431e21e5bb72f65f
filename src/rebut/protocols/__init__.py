"""The kinds of run. The engine is handed this registry; it imports no protocol."""

from rebut.engine.protocol import Registry
from rebut.protocols.debate.protocol import DEBATE
from rebut.protocols.followup.protocol import FOLLOW_UP

PROTOCOLS: Registry = {DEBATE.kind: DEBATE, FOLLOW_UP.kind: FOLLOW_UP}
