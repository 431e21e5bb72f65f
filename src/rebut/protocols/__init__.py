"""The kinds of run. The engine is handed this registry; it imports no protocol."""

from typing import Any

from rebut.engine.protocol import Protocol, Registry
from rebut.protocols.conformance.protocol import ARCHIVE, CONFORMANCE
from rebut.protocols.debate.protocol import DEBATE
from rebut.protocols.delivery.protocol import SEND
from rebut.protocols.design.protocol import DESIGN
from rebut.protocols.followup.protocol import FOLLOW_UP
from rebut.protocols.plan.protocol import PLAN
from rebut.protocols.review.protocol import REVIEW
from rebut.protocols.team.protocol import TEAM

_ALL: list[Protocol[Any, Any]] = [DEBATE, DESIGN, PLAN, REVIEW, TEAM, FOLLOW_UP, SEND, ARCHIVE, CONFORMANCE]
PROTOCOLS: Registry = {each.kind: each for each in _ALL}
