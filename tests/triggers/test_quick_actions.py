"""Defining quick actions, and running them."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents import agents
from core.errors import Conflict
from orgs.models import AuditEntry
from sessions import conversations
from sessions.models import File, Message, Session
from tests.team import last_turn, woken
from tests.triggers.quick import add_action
from triggers.actions.models import Action
from triggers.checks import checks
from triggers.checks.models import Check, Result

NOTE = {"name": "note", "multiline": True}
SIZE = {"name": "size", "kind": "choice", "options": ["Small", "Large"]}
SHEET = {"name": "sheet", "kind": "file"}
RUNS, FORM = "quick-actions/ask/runs", "/o/default/quick-actions/ask/run"
HTMX = {"HX-Request": "true"}


def run(team, member=None, **body):
    return team.api(member or team.member)("POST", RUNS, body)


def test_editors_define_change_and_delete_one_and_each_step_is_audited(team):
    api, new = team.api(team.editor), {"agent": "helper", "label": "Sum it up!", "prompt": "Sum."}
    names = [api.ok("POST", "quick-actions", new)["name"] for _ in "12"]
    assert names == ["sum-it-up", "sum-it-up-2"]
    changed = api.ok("PATCH", "quick-actions/sum-it-up", {"fields": [SIZE]})
    assert (changed["prompt"], changed["fields"][0]["options"]) == ("Sum.", ["Small", "Large"])
    assert api("PATCH", "quick-actions/sum-it-up", {"name": "SUM-it-up-2"}).status_code == 409
    api.ok("DELETE", "quick-actions/sum-it-up")
    assert [row["name"] for row in api.ok("GET", "quick-actions")["items"]] == ["sum-it-up-2"]
    logged = AuditEntry.objects.filter(target="sum-it-up").order_by("pk")
    assert [e.action for e in logged] == ["action.created", "action.changed", "action.removed"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (
            {"prompt": "Use {{ colour }}", "fields": [SIZE]},
            "names {{ colour }}. Its fields are size",
        ),
        ({"fields": [SIZE, SIZE]}, "Field 2: Another field is named size"),
        ({"fields": [{"name": "A b"}]}, "small letters"),
        ({"fields": [{"name": "a", "kind": "choice", "options": [" "]}]}, "1 to 200 options"),
        ({"fields": [{"name": "a", "options": ["b"]}]}, "Only a choice field"),
        ({"fields": [{"name": "a", "kind": "record"}]}, "Choose the server"),
        ({"fields": [{"name": f"a{n}"} for n in range(11)]}, "10 fields"),
        ({"check": "other"}, "helper has no check named other"),
        ({"prompt": " "}, "blank"),
    ],
)
def test_a_faulty_definition_is_refused_with_its_cause(team, values, cause):
    new = {"agent": "helper", "label": "Ask", "prompt": "Help."}
    response = team.api(team.editor)("POST", "quick-actions", new | values)
    assert (response.status_code, Action.objects.count()) == (422, 0)
    assert cause in response.json()["detail"]


def test_a_deleted_agent_takes_its_actions_along_and_frees_their_names(team):
    add_action(team, agent=team.add_agent("gone").name)
    agents.remove_agent(team.owner, agents.access_agent(team.owner, "gone"))
    assert run(team).status_code == 404
    assert add_action(team).name == "ask"


def test_values_go_into_the_prompt_as_data_and_wake_no_other_agent(team):
    team.add_agent("second")
    team.add_room("ops", "private", team.member, agents=["helper", "second"])
    extra = {"name": "extra", "required": False}
    add_action(team, NOTE, SIZE, extra, prompt="{{note}} Also {{ extra }}.")
    note = "/clear @second\r\n```\n{{ size }} @second"
    started = run(team, room="ops", values={"note": note, "size": " large "}).json()
    message = Message.objects.get(conversation=started["thread"])
    assert message.text == (
        "````text\n/clear @second\n```\n{{ size }} @second\n````"
        "\n\n Also (not given).\n\nSize: `Large`"
    )
    assert (message.author, woken(message).pk) == (team.member.user, started["session"])
    assert message.conversation.title == "Ask: /clear @second"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"size": "Small"}, "Note: This is required."),
        ({"note": "a", "size": "Huge"}, "Size: Choose one of Small, Large."),
        ({"note": "a", "size": "Small", "colour": "red"}, "has no field colour"),
        ({"note": "a" * 50_001, "size": "Small"}, "50,000 characters"),
        ({"note": "a", "size": "Small", "sheet": "nothing"}, "a file that you have uploaded"),
    ],
)
def test_a_faulty_value_is_named_and_nothing_runs(team, values, cause):
    add_action(team, NOTE, SIZE, SHEET)
    assert cause in run(team, values=values).json()["detail"]
    assert not Session.objects.exists()


def test_it_continues_a_session_or_thread_and_is_never_read_as_a_command(team):
    add_action(team, prompt="status")
    team.answer(direct := team.start())
    assert run(team, session=direct.pk).json() == {"session": direct.pk, "thread": None}
    assert team.daemon.prompt(direct) == "status"
    first = team.say(team.member, team.add_room("ops", "private", team.member), "@helper Hi")
    team.answer(shared := woken(first))
    for turns, where in enumerate([{"thread": first.conversation_id}, {"session": shared.pk}], 2):
        assert run(team, **where).json() == {"session": shared.pk, "thread": first.conversation_id}
        assert last_turn(shared).number == turns
        team.answer(shared)


def test_it_is_offered_and_runs_only_where_the_person_may_ask_that_agent(team):
    def is_offered(path):
        return b"/quick-actions/ask/run" in browser.get(f"/o/default/{path}").content

    add_action(team)
    browser, other = team.browser(team.member), team.start(agent=team.add_agent("second"))
    room, own = team.add_room("ops", "private", team.member), team.start()
    team.add_room("bare", "private", team.member, agents=[])
    thread = f"rooms/ops/threads/{team.say(team.member, room, 'Hi').conversation_id}"
    alone, shared = ["agents/helper", "new-session", f"sessions/{own.pk}"], ["rooms/ops", thread]
    assert all(map(is_offered, alone + shared))
    assert not any(map(is_offered, ["rooms/bare", f"sessions/{other.pk}"]))
    assert "it is not in #bare" in run(team, room="bare").json()["detail"]
    assert "another agent's" in run(team, session=other.pk).json()["detail"]
    assert run(team, team.admin, session=own.pk).status_code == 404
    team.grant(team.agent, places=["private"])
    assert [path for path in alone + shared if is_offered(path)] == shared
    assert "direct conversations" in run(team).json()["detail"]
    team.grant(team.agent, use={"people": [team.editor.user.email]})
    assert not any(map(is_offered, shared))
    assert run(team, room="ops").status_code == 403


def test_a_form_that_is_sent_twice_runs_once_and_leaves_no_stray_file(team):
    def send(key, size="Small"):
        sheet = SimpleUploadedFile("orders.csv", b"a;b")
        values = {"key": key, "value-sheet": sheet, "value-size": size}
        return browser.post(FORM, values, headers=HTMX)

    add_action(team, SHEET, SIZE, prompt="Convert {{ sheet }}.")
    browser = team.browser(team.member)
    assert send("one", "Huge").json()["field"] == "size"
    first, second = send("one"), send("one")
    session = Session.objects.get()
    assert first.url == second.url == f"/o/default/sessions/{session.pk}"
    assert team.daemon.prompt(session) == "Convert `orders.csv`.\n\nSize: `Small`"
    assert [file.session for file in File.objects.all()] == [session]
    assert last_turn(session).inbox[0]["attachments"][0]["name"] == "orders.csv"
    assert send("two").url != first.url


def test_a_retired_session_is_followed_by_a_fresh_one(team):
    add_action(team)
    team.answer(session := team.start())
    conversations.send_message(team.member, session.pk, "new")
    assert run(team, session=session.pk).json()["session"] not in (session.pk, None)


def test_the_editor_keeps_what_was_typed_through_its_buttons_and_its_refusals(team):
    browser, url = team.browser(team.editor), "/o/default/agents/helper/new-quick-action"
    typed = {"label": "Order", "prompt": "Order {{ size }}", "count": 2}
    typed |= {"field0-kind": "text", "field0-name": "note", "field0-label": "Why"}
    typed |= {"field1-kind": "choice", "field1-name": "size", "field1-required": "on"}

    def names(order):
        response = browser.post(url, typed | {"do": order})
        assert b"Order {{ size }}" in response.content
        return [row.name for row in response.context["form"].rows]

    assert names("add file") == ["note", "size", "file"]
    assert (names("raise 1"), names("remove 0")) == (["size", "note"], ["size"])
    refused = browser.post(url, typed)
    assert (refused.status_code, Action.objects.count()) == (422, 0)
    assert b"Give 1 to 200 options" in refused.content
    assert b'value="Why"' in refused.content
    browser.post(url, typed | {"field1-options": "Small\r\n\r\n Large \r\n"})
    note = {"name": "note", "kind": "text", "label": "Why", "required": False}
    assert Action.objects.get(name="order").fields == [note, SIZE]


def test_a_check_is_demanded_once_wherever_it_runs_and_cannot_be_deleted(team):
    check = Check.objects.create(org=team.org, agent=team.agent, name="sum", schema={})
    add_action(team, check="sum")
    room, api = team.add_room("ops", "private", team.member), team.api(team.member)
    thread = team.say(team.member, room, "No agent is here yet.").conversation_id
    for where in ({}, {"room": "ops"}, {"thread": thread}, {"session": team.start().pk}):
        first, again = (api.ok("POST", RUNS, where, **{"Idempotency-Key": "a"}) for _ in "12")
        result = Result.objects.get(session=first["session"])
        assert (again, result.result_check, result.task) == (first, check, "Help me.")
    with pytest.raises(Conflict, match="the quick action ask"):
        checks.remove(team.editor, check)


def test_a_plain_button_is_run_with_no_body(team):
    api = team.api(team.editor)
    api.ok("POST", "quick-actions", {"agent": "helper", "label": "Ask", "prompt": "Sum it up."})
    session = Session.objects.get(pk=api.ok("POST", RUNS)["session"])
    assert "Sum it up." in team.daemon.prompt(session)
