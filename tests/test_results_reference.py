"""docs/results.md is what the types say."""

import pytest
from results_reference import PAGE, description, reference

from rebut.core.results import Absence


class Excused(Absence):
    until: str
    note: str
    """Belongs to `note`, and not to the field above it."""


def test_the_page_is_up_to_date_and_describes_every_field():
    is_up_to_date = PAGE.read_text("utf-8") == reference()

    assert is_up_to_date, "Run `make docs`."


def test_a_field_with_no_description_is_an_error():
    assert description(Excused, "note").startswith("Belongs to `note`")
    assert description(Excused, "role") == description(Absence, "role")
    with pytest.raises(LookupError, match=r"Excused\.until has no description"):
        description(Excused, "until")
