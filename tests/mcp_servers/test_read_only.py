"""What a read-only session gets of a registered server's tools."""

from sessions.models import Session


def test_it_has_only_the_read_only_ones_and_nobody_is_asked(wiki):
    wiki.choose(look="allow", change="allow")
    Session.objects.update(is_read_only=True)
    assert "wiki_change" not in wiki.listed()
    assert "only looks" in wiki.gateway.refusal("wiki_change", page="Home")
    assert wiki.gateway.ok("wiki_look", page="Home") == "Did look."
    wiki.choose(look="ask")
    assert "Denied" in wiki.gateway.refusal("wiki_look", page="Home")
    assert len(wiki.fake.calls) == 1
