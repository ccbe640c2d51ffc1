"""One of everything, as the head of access_table.txt describes."""

import json

from django.contrib.auth.hashers import make_password
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from agents import agents, machines, repositories
from agents.mcp import catalogue, enabling, servers
from approvals import rules
from computers import computers
from daemon import wire
from orgs import accounts, groups, invitations
from orgs.models import AuditEntry, User
from orgs.settings_views import SettingsForm
from platforms.accounts import meet, offer_url
from platforms.contract import Person
from platforms.holds import settings as holds
from platforms.models import HeldReply
from platforms.rooms import guests, rooms, talk
from sessions import files
from sessions.models import Call
from tests.agentconsole import config_scene, jobs_scene, pools_scene
from tests.agents import upgrades_scene
from tests.computers.conftest import Kiosk
from tests.knowledge.library_scene import fill_library
from tests.knowledge.memory_scene import fill_memory
from tests.plans import plans_scene, runs_scene
from tests.platforms import repository_triggers_scene
from tests.skills.scene import shelve_skills
from tests.team import Reporter, last_turn, woken
from tests.triggers import (
    actions_scene,
    checks_scene,
    gates_scene,
    judgements_scene,
    meetings_scene,
    responsibilities_scene,
    results_scene,
    schedules_scene,
    usage_scene,
    webhooks_scene,
)

# In what was said in `ops`, in `war-room` and in the member's direct session, and nowhere else.
PRIVATE = "secret plan"
SCENES = (
    schedules_scene,
    webhooks_scene,
    judgements_scene,
    gates_scene,
    usage_scene,
    checks_scene,
    results_scene,
    actions_scene,
    responsibilities_scene,
    meetings_scene,
    config_scene,
    jobs_scene,
    pools_scene,
    plans_scene,
    runs_scene,
    upgrades_scene,
)


def set_scene(team, connect):
    """Returns the values that the table's rows name."""
    machines.update_machine(team.owner, team.machine, {"max_turns": 99})
    laptop = Reporter(*machines.create_machine(team.member, {"name": "laptop"})).machine
    known = {
        name: repositories.create_repository(team.owner, {"url": f"https://example.com/{name}"})
        for name in ("api", "docs", "vault")
    }
    agents.update_agent(team.owner, team.agent, {"repository": known["api"], "max_turns": 99})
    team.grant(team.agent, repositories={"docs": "read"})
    team.grant(team.add_agent("hidden"), see={}, use={})
    team.let_call(team.agent, team.add_agent("other"))
    rule = rules.set_rule(team.editor, team.agent, "ask", "tool", "x")
    values = {"repository": known["api"].pk, "rule": rule.pk, "laptop": laptop.pk}
    values |= held_reply(team)
    values |= talk_in_chats(team, connect("telegram"))
    values |= talk_in_rooms(team)
    values |= fill_memory(team, PRIVATE, values["direct"])
    for scene in SCENES:
        values |= scene.fill(team, PRIVATE, values)
    return (
        values
        | {"build": team.machine.pk}
        | repository_triggers_scene.fill(team)
        | people(team)
        | ask_a_person(team)
        | use_a_computer(team)
        | shelve_skills(team, PRIVATE)
        | fill_library(team, PRIVATE)
        | register_mcp_servers(team, laptop)
    )


def register_mcp_servers(team, laptop):
    """All are commands on machines with no daemon, so that a test of one reaches nothing."""
    found = {}
    for name in ("wiki", "notes", "unseen"):
        values = {"name": name, "command": "a", "machine": team.machine, "secrets": {"TOKEN": "a"}}
        found[name] = server = servers.create_server(team.admin, values)
        server.listed_at = timezone.now()
        server.save()
        catalogue.store_tools(server, [{"name": "look"}])
    servers.create_server(team.member, {"name": "own", "command": "a", "machine": laptop})
    enabling.enable(team.admin, team.agent, found["wiki"], {})
    editor = {"people": [team.editor.user.email]}
    servers.change_access(team.admin, found["notes"], servers.Access(enable=editor))
    servers.change_access(team.admin, found["unseen"], servers.Access(see={}))
    return {"helper": team.agent.pk}


def use_a_computer(team):
    """`kiosk` is idle and has never been used. On `busy`, a direct session has control."""
    kiosk = Kiosk(team, programs={"terminal": "xterm"})
    values = {"name": "busy", "agents": ["helper"], "watch": {"groups": ["everyone"]}}
    computers.create_computer(team.admin, team.machine, values | {"take_over": values["watch"]})
    computers.create_computer(team.admin, team.machine, {"name": "unshared"})
    session = team.start(f"A {PRIVATE} on a screen")
    call = kiosk.do(session, "screenshot", computer="busy")
    team.gateway(session).ok("computer_ask_takeover", reason="Sign in.")
    seq = session.events.get(kind="screen").seq
    return {"screening": session.pk, "screen": seq, "shot": call.image_id, "step": call.step.pk}


def ask_a_person(team):
    """The editor is asked, from a direct session of the member's."""
    session = team.start(f"Another {PRIVATE}")
    team.gateway(session).ok("ask_person", question="Which region?")
    return {"question": session.questions.get().pk}


def talk_in_rooms(team):
    room = team.add_room("ops", "private", team.member, team.viewer)
    [file] = files.upload(team.member, [SimpleUploadedFile("notes.txt", PRIVATE.encode())])
    session = woken(talk.say(team.member, "ops", None, f"@helper the {PRIVATE}", [file.pk]))
    team.daemon.report(last_turn(session), wire.Tool(id="t", title=PRIVATE))
    team.answer(session, PRIVATE, "failed")
    busy = woken(team.say(team.member, room, f"@helper another {PRIVATE}"))
    whole = wire.FilePart(file="f", name="f", purpose="content", data="", last=True)
    team.daemon.report(last_turn(busy), whole)
    team.add_room("lobby", "public", team.member, agents=[])
    support = team.add_room("support", "external", team.member, team.editor, agents=[])
    rooms.add_agents(team.editor, support, ["helper"])
    rooms.remove_person(team.editor, support, team.editor.user.email)
    guest, link = guests.invite(team.member, support, "A customer")
    direct = team.start(f"My own {PRIVATE}")
    team.gateway(direct).ok("ask_approval", operation="deploy")
    return {
        "session": session.pk,
        "thread": session.conversation_id,
        "tool": session.events.get(kind="tool").seq,
        "file": file.pk,
        "busy": busy.pk,
        "approval": team.daemon.ask(last_turn(busy), file="f").pk,
        "direct": direct.pk,
        "call": Call.objects.get().pk,
        "guest": guest.pk,
        "guest_token": link.rpartition("/")[2],
    }


def held_reply(team):
    room = team.add_room("desk", "public", team.member, agents=["helper", "other"])
    holds.change(team.member, room, {"hold": "all", "confirmers": [team.admin.user.email]})
    session = woken(team.say(team.member, room, "@helper hello"))
    made = wire.FilePart(file="f", name="f.txt", purpose="output", data="", last=True)
    team.daemon.report(last_turn(session), made)
    team.answer(session)
    reply = HeldReply.objects.get()
    values = {"desk": room.key, "closed": session.pk, "desk_seat": room.seats.first().pk}
    return values | {"held": reply.pk, "held_file": reply.files[0]["id"]}


def talk_in_chats(team, chats):
    viewer = chats.link(team.viewer)
    group = chats.add_chat("war-room", "private", chats.member, viewer, chats.stranger)
    _, session = chats.ask(group, chats.member, f"@app helper the {PRIVATE}")
    chats.fake.fail_post("refuse")
    chats.answer(session, PRIVATE)
    shop = chats.add_chat("shop", "external", chats.stranger)
    offer = offer_url(meet(chats.connection, Person(chats.stranger, "stranger")))
    values = {"platform": "telegram", "name": "a", "base_url": chats.fake.url}
    return {
        "place": chats.chat(group).place_id,
        "shop": chats.chat(shop).place_id,
        "dm": chats.chat(chats.fake.dm(chats.member)).place_id,
        "talk": session.conversation_id,
        "account": team.member.accounts.get().pk,
        "offer": offer.rpartition("/")[2],
        "same_bot": json.dumps(values | {"credentials": chats.fake.credentials}),
    }


def people(team):
    spare = team.enrol("spare", "member")
    User.objects.update(password=make_password("a long enough one"))
    User.objects.exclude(pk=spare.user_id).update(email_verified=True)
    groups.create_group(team.owner, "sre")
    invitation, link = invitations.create(team.owner, "invited@example.com")
    team.org.domains.create(name="example.org", allowed_by=team.owner.user.email)
    return {
        "spare": spare.pk,
        "link": accounts.new_link(team.org, spare).rpartition("/")[2],
        "invitation": invitation.pk,
        "invitation_token": link.rpartition("/")[2],
        "token": accounts.create_token(team.member, "script")[0].pk,
        "identity": team.member.user.identities.create(provider="oidc", issuer="a", subject="a").pk,
        "entry": AuditEntry.objects.filter(org=team.org).latest("pk").pk,
        "settings": json.dumps(dict.fromkeys(SettingsForm.base_fields, "20")),
        "upload": "{}",
    }
