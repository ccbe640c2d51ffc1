"""Who sees a screen, which agent may use it, and whose machine runs it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents import machines, placement
from computers import state
from computers.models import Computer
from daemon import wire
from orgs import members
from orgs.grants import Holders
from orgs.models import AuditEntry
from platforms.rooms import rooms
from sessions import conversations, link, prompts
from sessions.models import Session
from tests.computers.conftest import Kiosk
from tests.team import Reporter, woken


def configured(machine):
    return wire.Configure.model_validate_json(link.configured(machine.pk)[1]).desktops


def in_room(team, name, kind, agent="helper"):
    room = team.add_room(name, kind, team.member, team.editor, agents=[])
    rooms.add_agents(team.editor, room, [agent])
    return woken(team.say(team.member, room, f"@{agent} go"))


def test_the_tools_come_and_go_with_the_grant(team, kiosk):
    session = team.start()

    def offered():
        listed = team.gateway(session).rpc("tools/list").json()["result"]["tools"]
        spec = prompts.session_spec(Session.objects.get(pk=session.pk), team.machine)
        return sum(tool["name"].startswith("computer_") for tool in listed), spec.tools_revision

    assert offered() == (12, 1)
    kiosk.trust().do(session, "click", x=1, y=1)
    assert kiosk.change(agents=[], look_only_agents=["helper"])["control"] is None
    assert '"you_may": "look"' in team.gateway(session).ok("computer_list")
    assert "may only look" in kiosk.refusal(session, "click", x=1, y=1)
    assert "may only look" in kiosk.refusal(session, "ask_takeover", reason="a")
    looking = kiosk.call(session, "screenshot")
    kiosk.change(look_only_agents=[])
    assert (offered(), kiosk.finish(looking).image) == ((0, 4), None)
    assert "You may use no computer" in kiosk.refusal(session, "screenshot")
    changes = AuditEntry.objects.filter(action="computer.access_changed").latest("pk").changes
    assert changes == {"look_only_agents": {"from": ["helper"], "to": []}}


def test_a_private_sessions_screen_is_for_its_readers_and_the_owner(team, kiosk):
    cast = (team.admin, team.member, team.editor, team.viewer, team.owner)
    session, other = in_room(team, "ops", "private"), in_room(team, "lobby", "public")
    onlooking = kiosk.call(other, "wait")
    team.answer(other)
    other = woken(team.say(team.member, other.conversation, "@helper again"))
    kiosk.do(session, "screenshot")
    assert kiosk.finish(onlooking).image is None
    assert list(map(kiosk.may_watch, cast)) == [True, True, True, False, False]
    assert "A private session is using kiosk" in kiosk.refusal(other, "screenshot")
    hidden = team.api(team.viewer)
    assert hidden("GET", "computers/kiosk/thumbnail").status_code == 403
    team.api(team.editor).ok("POST", "computers/kiosk/control")
    shown = hidden.ok("GET", "computers/kiosk")["control"]
    assert shown == {"by": "person", "person": None, "session": None}

    rooms.remove_person(team.member, session.conversation.place, "editor@example.com")
    kiosk.sweep()
    assert (kiosk.row.person, kiosk.may_watch(team.editor)) == (None, False)
    assert team.api(team.editor)("POST", "computers/kiosk/control").status_code == 403


def test_what_a_private_session_leaves_stays_hidden_until_the_desktop_is_reset(team, kiosk):
    session = team.start()
    kiosk.do(session, "screenshot")
    team.answer(session)
    conversations.delete_session(team.member, session.pk)
    kiosk.sweep()
    assert (kiosk.may_watch(team.editor), kiosk.row.generation) == (False, 0)
    team.api(team.editor).ok("POST", "computers/kiosk/control")
    assert (kiosk.may_watch(team.viewer), configured(team.machine)[0].generation) == (True, 1)


@pytest.mark.parametrize("shared", [False, True])
def test_a_desktop_is_reset_when_its_audience_changes_unless_it_is_shared(team, shared):
    kiosk, generations = Kiosk(team, shared=shared), []
    for start in (
        lambda: in_room(team, "shop", "external"),
        lambda: in_room(team, "one", "public"),
        lambda: in_room(team, "two", "public"),
        team.start,
        team.start,
        lambda: team.start(member=team.editor),
    ):
        kiosk.do(session := start(), "screenshot")
        team.answer(session)
        generations.append(kiosk.row.generation)
    assert generations == ([0] * 6 if shared else [1, 2, 2, 3, 3, 4])
    assert kiosk.may_watch(team.viewer) == shared


def test_what_a_person_prepares_is_for_any_first_session_but_an_outsiders(team, kiosk):
    outside = in_room(team, "shop", "external")
    for session, resets in ((outside, 1), (outside, 1), (team.start(), 0)):
        kiosk.owner.ok("POST", "computers/kiosk/reset")
        before = kiosk.row.generation
        kiosk.do(session, "screenshot")
        assert kiosk.row.generation == before + resets
        state.release(kiosk.row)


def test_neither_stopping_nor_unsharing_opens_a_private_screen(team):
    kiosk, session = Kiosk(team, shared=True), team.start()
    kiosk.do(session, "screenshot")
    team.api(team.editor).ok("POST", "computers/kiosk/stop")
    Computer.objects.update(used_at=timezone.now() - timedelta(hours=1))
    kiosk.sweep()
    team.api(team.editor).ok("DELETE", "computers/kiosk/stop")
    assert not kiosk.may_watch(team.editor)
    assert kiosk.owner("PATCH", "computers/kiosk", {"name": "other"}).status_code == 409
    team.answer(session)
    kiosk.change(shared=False)
    assert not kiosk.may_watch(team.editor)
    kiosk.do(in_room(team, "lobby", "public"), "screenshot")
    assert kiosk.row.generation == 1


def test_an_onlooker_sees_only_what_its_readers_may(team, kiosk):
    team.add_agent("spy")
    kiosk.change(look_only_agents=["spy"])
    inside, outside = in_room(team, "a", "private", "spy"), in_room(team, "b", "external", "spy")
    kiosk.do(public := in_room(team, "lobby", "public"), "screenshot")
    kiosk.do(inside, "screenshot")
    assert "not for the readers" in kiosk.refusal(outside, "screenshot")
    team.answer(public)
    kiosk.do(private := team.start(), "screenshot")
    team.answer(private)
    assert "not for the readers" in kiosk.refusal(inside, "screenshot")


def test_a_machine_runs_only_what_its_owner_allows(team):
    laptop = Reporter(*machines.create_machine(team.member, {"name": "laptop"})).connect().machine
    editor, body = team.api(team.editor), {"name": "desk", "machine": "laptop"}
    assert editor("POST", "computers", body).status_code == 403
    placement.allow(team.member, laptop, Holders(people=["editor@example.com"]))
    assert editor("POST", "computers", body | {"kind": "existing"}).status_code == 403
    assert editor.ok("POST", "computers", body)["state"] == "starting"
    assert len(configured(laptop)) == 1
    placement.allow(team.member, laptop, Holders())
    assert (configured(laptop), editor.ok("GET", "computers/desk")["state"]) == ([], "offline")
    team.api(team.member).ok("DELETE", "computers/desk")


def test_a_password_is_write_only_and_commands_are_for_the_owner(team):
    kiosk = Kiosk(team, kind="existing", password="a VNC password")
    assert configured(team.machine)[0].password == "a VNC password"
    page = team.browser(team.admin).get("/o/default/computers/kiosk/settings").text
    stored = [list(model.objects.values()) for model in (Computer, AuditEntry)]
    assert "a VNC password" not in str([page, stored, kiosk.change(port=5901)])
    assert (kiosk.change()["has_password"], kiosk.change(password="")["has_password"]) == (1, 0)
    body = {"name": "b", "machine": "build", "programs": {"vault": "vault --key=k"}}
    kiosk.owner.ok("POST", "computers", body)
    assert team.api(team.owner).ok("GET", "computers/b")["programs"] == {"vault": ""}
    assert "--key" not in str(team.api(team.owner).ok("GET", "audit"))


def test_those_who_leave_lose_control_and_their_computers_go_to_the_admins(team, kiosk):
    team.api(team.member).ok("POST", "computers/kiosk/control")
    for leaver in (team.member, team.admin):
        members.remove_member(team.owner, leaver)
    shown = team.api(team.owner).ok("PATCH", "computers/kiosk", {"description": "Ours"})
    assert (shown["owner"], shown["control"]) == (None, None)
    assert (shown["take_over"]["people"], len(configured(team.machine))) == (
        ["editor@example.com"],
        1,
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"name": "Kiosk"}, "name: The name Kiosk is taken"),
        ({"agents": ["nobody"]}, "agents: There is no agent nobody"),
        ({"take_over": {"people": ["viewer@example.com"]}}, "only a viewer"),
        ({"width": 1}, "width: Ensure this value is greater than or equal to 640"),
        ({"start_page": "--gpu-launcher=sh"}, "start_page: Give an http or https address"),
        ({"programs": {"browser": "a"}}, "programs: A name is"),
        ({"programs": {"a=b": "a"}}, "programs: A name is"),
        ({"description": "a\0"}, "description: Null characters"),
        ({"programs": {"a": " "}}, "programs: a needs a command"),
        ({"port": 5901}, "port: This is only for the kind “existing”"),
    ],
)
def test_a_bad_computer_is_refused_whole(kiosk, body, cause):
    response = kiosk.owner("POST", "computers", {"name": "new", "machine": "build"} | body)
    assert (cause in response.json()["detail"], Computer.objects.count()) == (True, 1), (
        response.text
    )


def test_without_novnc_the_page_says_what_to_install(team, kiosk, settings):
    settings.STATICFILES_DIRS = []
    page = team.browser(team.member).get("/o/default/computers/kiosk").text
    assert ("Install Node.js with npm" in page, "<live-screen" in page) == (True, False)


def test_a_read_only_session_looks_on_and_neither_takes_nor_resets_a_desktop(team, kiosk):
    kiosk.do(in_room(team, "lobby", "public"), "screenshot")
    state.release(kiosk.row)
    looker, before = team.start(), kiosk.row.generation
    Session.objects.filter(pk=looker.pk).update(is_read_only=True)
    kiosk.do(looker, "screenshot")
    assert (kiosk.row.generation, kiosk.row.holder_id) == (before, None)
    kiosk.do(team.start(member=team.editor), "screenshot")
    state.release(kiosk.row)
    assert "not for the readers" in kiosk.refusal(looker, "screenshot")
