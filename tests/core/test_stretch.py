import pytest
from django.test import RequestFactory

from core.pages import Stretch


@pytest.mark.parametrize(
    ("asked", "rows", "limit", "next_limit"),
    [
        ("", 50, 50, None),
        ("", 51, 50, 100),
        ("many", 51, 50, 100),
        ("950", 5000, 950, 1000),
        ("99999", 5000, 1000, None),
    ],
)
def test_a_list_offers_more_only_while_there_is_more_and_room_for_it(
    asked, rows, limit, next_limit
):
    stretch = Stretch(RequestFactory().get("/", {"limit": asked}), step=50)
    found = range(rows)[: stretch.limit + 1]
    assert (stretch.limit, stretch.next_limit(found)) == (limit, next_limit)
