"""The kinds of run. The engine is handed this registry; it imports no protocol."""

from rebut.engine.protocol import Registry
from rebut.protocols.conformance.protocol import ARCHIVE, CONFORMANCE
from rebut.protocols.debate.protocol import DEBATE
from rebut.protocols.delivery.protocol import SEND
from rebut.protocols.design.protocol import DESIGN
from rebut.protocols.followup.protocol import FOLLOW_UP
from rebut.protocols.plan.protocol import PLAN

PROTOCOLS: Registry = {each.kind: each for each in (DEBATE, DESIGN, PLAN, FOLLOW_UP, SEND, ARCHIVE, CONFORMANCE)}
