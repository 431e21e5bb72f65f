"""What can go wrong with a forge."""

from rebut.core.errors import RebutError


class ForgeError(RebutError):
    """The forge refused a request, or could not be reached. Nothing was changed by it, unless this is `UnknownFate`."""


class NotAllowed(ForgeError):
    """The token is missing, is not valid, or lacks a permission."""


class NotFound(ForgeError):
    """There is no such thing, or the token may not see it."""


class Refused(ForgeError):
    """The forge will not take what was sent, such as a comment that is too long or is outside the diff."""


class HeadMoved(ForgeError):
    """The pull request has been pushed to since the commit that the comments are for."""


class UnknownFate(ForgeError):
    """A write got no clear answer, and may have been carried out. Read what is on the forge before sending it again."""
