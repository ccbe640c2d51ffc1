from hypothesis import given, strategies

from core import words


@given(strategies.text(strategies.characters(codec="ascii")))
def test_plain_text_is_cut_as_any_other_is(text):
    assert [*words.tokens(text), "e"] == words.tokens(f"{text} é")
