"""Who reads what, as rooms and their members change."""

import re

import pytest
from django.test import Client

from core.errors import Conflict, Forbidden
from daemon import wire
from orgs import members
from orgs.models import AuditEntry
from platforms.rooms import guests, rooms
from sessions import conversations, outbox, search
from sessions.models import Conversation, Message, Passage, Session
from tests.team import last_turn, posted, woken

CAST = ("owner", "admin", "editor", "member", "viewer")


def readers(team, session):
    """By every way there is to read one, which must all agree."""
    found = set()
    for name in CAST:
        member = getattr(team, name)
        api, browser = team.api(member), team.browser(member)
        ways = {
            api("GET", f"sessions/{session.pk}/events").status_code == 200,
            api("GET", f"sessions/{session.pk}/export").status_code == 200,
            session.pk in api("GET", "sessions?q=helper").text,
            browser.get(f"/o/default/sessions/{session.pk}").status_code == 200,
            session.pk in browser.get("/o/default/search?q=helper").text,
        }
        assert len(ways) == 1, name
        found |= {name} if ways.pop() else set()
    return found


def ask(team, room, member=None):
    return woken(team.say(member or team.member, room, "@helper hello"))


def change(team, room, **values):
    return rooms.update_room(team.member, room, values)


def test_a_private_rooms_sessions_follow_its_current_members(team):
    room = team.add_room("ops", "private", team.member)
    session = ask(team, room)
    assert readers(team, session) == {"member"}
    rooms.add_people(team.member, room, ["viewer@example.com", "admin@example.com"])
    assert readers(team, session) == {"member", "viewer", "admin"}
    rooms.remove_person(team.admin, room, "member@example.com")
    assert readers(team, session) == {"viewer", "admin"}


def test_someone_who_is_removed_and_added_to_the_organisation_again_is_in_no_room(team):
    session = ask(team, team.add_room("ops", "private", team.member, team.editor))
    members.remove_member(team.owner, team.member)
    team.member = team.enrol("member", "member")
    assert readers(team, session) == {"editor"}


def test_narrowing_a_room_narrows_its_past_sessions(team):
    room = team.add_room("ops", "public", team.member)
    session = ask(team, room, team.admin)
    assert readers(team, session) == set(CAST)
    change(team, room, kind="private")
    assert readers(team, session) == {"member", "admin"}


@pytest.mark.parametrize("kind", ["public", "external"])
def test_opening_a_room_widens_no_past_session_and_the_next_turn_starts_a_fresh_one(team, kind):
    room = team.add_room("ops", "private", team.member)
    old = woken(team.say(team.member, room, "@helper the merger"))
    team.answer(old)
    team.grant(team.agent, places=[kind])
    change(team, room, kind=kind)
    rooms.add_people(team.member, room, ["admin@example.com"])
    assert readers(team, old) == {"member"}
    fresh = Session.objects.get(pk=conversations.send_message(team.member, old.pk, "Hi helper"))
    assert readers(team, fresh) == (
        set(CAST) if kind == "public" else {"member", "admin", "editor"}
    )
    assert "merger" not in team.daemon.prompt(fresh) + team.gateway(fresh).ok("read_history")
    assert search.find(team.admin, "merger") == ([], [])
    assert "merger" not in team.browser(team.admin).get("/o/default/rooms/ops").text
    change(team, room, kind="private")
    assert readers(team, old) == {"member"}


def test_an_answer_to_a_private_question_stays_private_if_the_room_opens_meanwhile(team):
    room = team.add_room("ops", "private", team.member)
    session = ask(team, room)
    change(team, room, kind="public")
    team.answer(session, "The merger is on.")
    assert posted(session.conversation)[-1] == ("helper", "The merger is on.")
    assert search.find(team.admin, "merger") == ([], [])


@pytest.fixture
def external(team):
    room = team.add_room("support", "external", team.member, team.editor, agents=[])
    rooms.add_agents(team.editor, room, ["helper"])
    rooms.remove_person(team.editor, room, "editor@example.com")
    return room


def test_staff_read_an_external_rooms_sessions_without_joining_it(team, external):
    session = ask(team, external)
    assert readers(team, session) == {"member", "editor"}
    with pytest.raises(Forbidden):
        rooms.add_people(team.editor, external, ["editor@example.com"])
    change(team, external, staff=["viewer@example.com"], editors_are_staff=False)
    assert readers(team, session) == {"member", "viewer"}


def test_only_its_editors_bring_an_agent_before_outsiders(team):
    with pytest.raises(Forbidden, match="not allowed it in external places"):
        team.add_room("support", "external", team.member)
    room = team.add_room("ops", "private", team.member, team.editor)
    change(team, room, kind="external")
    assert (
        "not allowed it in external" in team.say(team.member, room, "@helper hi").routing[0]["why"]
    )
    team.api(team.editor).ok("PATCH", "agents/helper/access", {"rooms": ["ops"]})
    assert team.say(team.member, room, "@helper hi").woke == ["helper"]


def visit(team, room):
    link = guests.invite(team.member, room, "A customer")[1]
    return Client(headers={"Host": "localhost"}), link[link.index("/guest/") :]


def test_a_guest_gets_final_answers_only(team, external):
    guest, path = visit(team, external)
    thread_path = guest.post(path, {"text": "Where is my <b>order</b>?", "to": "helper"}).url
    session = Session.objects.get()
    assert team.daemon.prompt(session).startswith("From the guest A customer:")
    working = [wire.Thought(text="private"), wire.Text(text="private"), wire.Usage(cost=12.34)]
    team.daemon.report(last_turn(session), *working, wire.Tool(id="t", title="private"))
    team.answer(session, "It ships today.")
    guest.post(thread_path, {"text": "When?"})
    failure = wire.Failure(layer="model", message="private", advice="private")
    team.daemon.report(last_turn(session), wire.TurnEnded(outcome="failed", failure=failure))
    outbox.deliver_due()
    page = guest.get(thread_path).text
    assert all(said in page for said in ("&lt;b&gt;order", "It ships today.", "could not finish"))
    assert not re.search(rf"private|12\.34|{session.pk}|/o/default|Woke", page)


def test_outsiders_and_their_agent_never_get_the_address_of_a_member_with_no_name(team, external):
    guest, path = visit(team, external)
    thread = team.say(team.member, external, "@helper hello").conversation
    session = thread.sessions.get()
    assert team.daemon.prompt(session).startswith("From a member of the team:")
    team.say(team.member, thread, "@helper stop")
    listed, page = (guest.get(each).text for each in (path, f"{path}/threads/{thread.pk}"))
    assert all(said in page for said in ("A member of the team", "Someone stopped helper."))
    assert "member@" not in listed + page


def test_a_guest_sees_nothing_from_before_or_elsewhere_and_their_link_can_end(team):
    room = team.add_room("support", "private", team.member)
    before = team.say(team.member, room, "They never pay").conversation
    elsewhere = team.say(
        team.member, team.add_room("all", "public", team.member), "Hi"
    ).conversation
    guest, path = visit(team, change(team, room, kind="external"))
    assert "never pay" not in guest.get(path).text
    for thread in (before, elsewhere):
        assert guest.get(f"{path}/threads/{thread.pk}").status_code == 404
    change(team, room, kind="private")
    change(team, room, kind="external")
    assert guest.get(path).status_code == 404


def test_a_guest_who_writes_too_fast_keeps_what_they_typed(team, external):
    guest, path = visit(team, external)
    for _ in range(guests.MESSAGES_A_MINUTE):
        guest.post(path, {"text": "Hello"})
    refused = guest.post(path, {"text": "One more"})
    assert "messages a minute" in refused.text and "One more</textarea>" in refused.text
    assert Message.objects.count() == guests.MESSAGES_A_MINUTE


def test_the_api_makes_a_room_and_starts_a_session_in_it(team):
    api = team.api(team.member)
    new = {
        "name": "ops",
        "kind": "private",
        "members": ["Editor@example.com"],
        "agents": ["helper"],
    }
    assert api.ok("POST", "rooms", new)["members"] == ["editor@example.com", "member@example.com"]
    session = api.ok("POST", "sessions", {"agent": "helper", "text": "Hi", "room": "ops"})["id"]
    seen = team.api(team.editor).ok("GET", f"sessions/{session}")
    reply = api.ok("POST", f"rooms/ops/threads/{seen['thread']}/messages", {"text": "And?"})
    assert reply["routing"] == [
        {"agent": "helper", "woken": True, "why": "a follow-up in its thread", "session": session}
    ]
    api.ok("DELETE", "rooms/ops/members/editor@example.com")
    assert team.api(team.editor)("GET", f"sessions/{session}").status_code == 404
    assert list(AuditEntry.objects.filter(target="#ops").values_list("action", flat=True)) == [
        *("room.created", "room.member_added", "room.agent_added", "room.member_removed")
    ]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"name": "OPS"}, 409, "name: The name OPS is taken"),
        ({"name": "a b"}, 422, "name: Use letters"),
        ({"name": " "}, 422, "name: A room needs a name"),
        ({"kind": "direct"}, 422, "kind:"),
        ({"members": ["outsider@example.com"]}, 422, "members: outsider@example.com is not"),
        ({"agents": ["nobody"]}, 422, "agents: There is no agent nobody"),
    ],
)
def test_a_bad_room_is_refused_and_nothing_is_kept(team, fields, status, cause):
    team.add_room("ops", "public", team.member)
    api = team.api(team.member)
    response = api("POST", "rooms", {"name": "new", "kind": "public"} | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert len(api.ok("GET", "rooms")["items"]) == 1


def test_a_room_is_not_left_empty_and_someone_always_manages_it(team):
    room = team.add_room("ops", "private", team.member, team.editor)
    assert not rooms.manages(team.editor, room)
    rooms.remove_person(team.member, room, "member@example.com")
    assert rooms.manages(team.editor, room)
    with pytest.raises(Conflict, match="Nobody would be left"):
        rooms.remove_person(team.editor, room, "editor@example.com")


def test_removing_an_agent_stops_it_and_deleting_the_room_leaves_nothing(team):
    room = team.add_room("ops", "private", team.member)
    session = ask(team, room)
    with pytest.raises(Conflict, match="at work"):
        rooms.remove_room(team.member, room)
    rooms.remove_agent(team.member, room, "helper")
    assert len(team.daemon.owed(wire.CancelTurn)) == 1
    team.answer(session, "", "cancelled")
    assert search.find(team.member, "hello")[0]
    rooms.remove_room(team.member, room)
    assert not any(model.objects.exists() for model in (Conversation, Session, Passage))
    assert len(team.daemon.owed(wire.ForgetSession)) == 1


def test_rooms_whose_members_have_all_left_the_organisation(team):
    team.say(team.member, team.add_room("ops", "private", team.member), "The merger")
    team.add_room("support", "external", team.member, agents=[])
    members.remove_member(team.owner, team.member)
    api = team.api(team.admin)
    api.ok("DELETE", "rooms/support")
    assert api.ok("GET", "rooms")["items"] == []
    api.ok("POST", "rooms", {"name": "ops"})
    assert search.find(team.admin, "merger") == ([], [])
