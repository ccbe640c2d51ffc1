"""Responsibilities and their checks, with this test in the place of the runtime and the daemon."""

import json
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from agents import agents, repositories
from approvals import rules
from approvals.proposals import decisions
from daemon import wire
from orgs.models import AuditEntry
from platforms.rooms import talk
from sessions import conversations, loans, places, seams
from sessions.models import Message, Outgoing, Session
from tests.agentconsole.configs import apply, export_all
from tests.team import events, last_turn, posted, state
from tests.triggers.timetable import fake_clock, states, told  # noqa: F401
from triggers.responsibilities import checks, questions, responsibilities

IDEA = {"title": "Mend the guide", "reason": "It is wrong.", "task": "Mend docs/guide.md."}


@pytest.fixture(autouse=True)
def sandboxed(team):
    team.daemon.isolation = wire.Isolation(sandboxed=True)
    team.daemon.beat()


def add(team, **values):
    defaults = {"name": "watch", "agent": "helper", "prompt": "Look around."}
    return responsibilities.create_responsibility(team.editor, defaults | values)


def check(team, **values):
    return responsibilities.check_now(team.editor, add(team, **values)).session


def give_repository(team, **values):
    values |= {"url": "https://example.com/shop.git"}
    repository = repositories.create_repository(team.owner, values)
    agents.update_agent(team.owner, team.agent, {"repository": repository})
    return repository


def test_a_check_is_sent_without_secrets_mode_settings_or_set_up(team):
    give_repository(team, setup_command="npm install")
    runtime = wire.RuntimeInfo(
        name="fake", title="Fake", state="ready", key_variables=["MODEL_KEY"]
    )
    team.machine.status["runtimes"] = [runtime.model_dump()]
    team.machine.status["isolation"] = {"sandboxed": True}
    team.machine.save(update_fields=["status"])
    secrets = {"MODEL_KEY": "the-runtimes-login", "DEPLOY_KEY": "can-deploy-anything"}
    changes = {"secrets": secrets, "mode": "auto", "trust_settings": True}
    agents.update_agent(team.owner, team.agent, changes)
    session = check(team)
    team.answer(session)
    conversations.send_message(team.editor, session.pk, "Now write it.")
    [order] = team.daemon.owed(wire.RunTurn)
    spec = order.session
    assert (spec.id, spec.is_read_only) == (session.pk, True)
    assert spec.secrets == {"MODEL_KEY": "the-runtimes-login"}
    assert (spec.mode, spec.trust_settings, spec.repository.setup_command) == ("", False, "")
    session.repository.connection = "an-app"
    session.repository.save()
    assert loans.readable(Session.objects.get(pk=session.pk)) == []


def test_the_gateway_refuses_a_check_every_tool_that_changes_something(team):
    tools = team.gateway(check(team))
    listed = tools.rpc("tools/list").json()["result"]["tools"]
    assert [t["name"] for t in listed if not t["annotations"]["readOnlyHint"]] == ["propose"]
    refused = {name for name, tool in seams.tools.items() if not tool.read_only} - {"propose"}
    assert {"remember", "call_agent", "post", "push", "ask_person", "suggest_page"} <= refused
    for name in refused:
        assert "only looks" in tools.refusal(name)
    tools.ok("recall", query="anything")


@pytest.mark.parametrize("is_read_only", [False, True])
def test_no_other_session_reads_what_was_asked_elsewhere(team, is_read_only):
    tools = team.gateway(team.start())
    Session.objects.update(is_read_only=is_read_only)
    assert "read_questions" not in tools.rpc("tools/list").text
    assert "only for the check" in tools.refusal("read_questions")


@pytest.mark.parametrize(
    ("operation", "outcome"),
    [
        ({"command": "git log -p HEAD@{1} | head -5"}, "allowed"),
        ({"command": "rg -n --pretty retry docs 2>/dev/null"}, "allowed"),
        ({"command": "", "tool_kind": "read", "paths": ["README"]}, "allowed"),
        ({"command": "", "tool_kind": "read", "paths": ["/etc/passwd"]}, "denied"),
        ({"command": "", "tool_kind": "edit", "paths": ["README"]}, "denied"),
        ({"command": "", "tool_kind": "fetch", "tool": "WebFetch"}, "denied"),
        ({"command": "git blame README"}, "denied"),
        ({"command": "git log > log.txt"}, "denied"),
        ({"command": "git diff --output=x"}, "denied"),
        ({"command": "rg --pre sh x"}, "denied"),
        ({"command": "git log; git push"}, "denied"),
        ({"command": "make test"}, "denied"),
    ],
)
def test_a_checks_requests_are_answered_at_once_whatever_is_allowed(team, operation, outcome):
    for subject in ("command", "edit", "tool"):
        rules.set_rule(team.editor, team.agent, "allow", subject, "*")
    rules.set_rule(team.editor, team.agent, "ask", "command", "git blame *")
    approval = team.daemon.ask(last_turn(check(team)), **operation)
    assert (approval.state, approval.automatic) == (outcome, True)


def test_a_check_posts_nothing_and_its_approved_work_answers_in_its_place(team):
    team.add_room("ops", "private", team.editor, team.member)
    session = check(team, place="ops")
    team.gateway(session).ok("propose", **IDEA)
    team.answer(session, "I have proposed something.")
    assert not (Outgoing.objects.exists() or Message.objects.exists())
    [entry] = team.api(team.member).ok("GET", "responsibilities/watch/checks")["items"]
    work = decisions.decide(team.editor, entry["proposals"][0], "allow_once").work
    assert not team.daemon.owed(wire.RunTurn)[0].session.is_read_only
    team.answer(work, "Mended.")
    assert posted(work.conversation) == [("helper", "Mended.")]


def test_a_check_is_not_opened_in_a_terminal_or_pushed(team):
    give_repository(team)
    session = check(team)
    team.answer(session)
    for action in ("terminal", "push"):
        answer = team.browser(team.editor).post(f"/o/default/sessions/{session.pk}/{action}")
        assert answer.status_code == 403


@pytest.mark.parametrize(
    ("lack", "words"),
    [({"abilities": ()}, "too old"), ({"isolation": wire.Isolation()}, "has no sandbox")],
)
def test_a_machine_that_cannot_keep_it_read_only_is_given_no_check(team, lack, words):
    team.daemon.disconnect()
    queued = check(team)
    vars(team.daemon).update(lack)
    team.daemon.connect()
    assert team.daemon.owed(wire.RunTurn) == []
    assert state(queued) == "failed"
    assert words in events(queued, "turn_end")[0]["message"]
    answer = team.api(team.editor)("POST", "responsibilities/watch/checks")
    assert (answer.status_code, words in answer.text) == (409, True)


def test_it_is_checked_once_at_its_time_and_never_twice_at_once(team, clock):
    def beat(moment):
        clock.set(moment)
        checks.start_due()
        checks.start_due()

    watch = add(team, cron="0 9 * * *")
    beat("2040-01-02T09:00Z")
    beat("2040-01-03T09:00Z")
    team.answer(Session.objects.get(), "NO_REPLY")
    beat("2040-01-06T10:00Z")
    assert states(watch) == ["silent", "skipped", "missed", "open"]
    responsibilities.save(team.editor, watch, {"paused": True})
    beat("2040-01-07T09:00Z")
    assert Session.objects.count() == 2


def test_a_merge_is_checked_once_and_only_while_its_repository_is_granted(team):
    def merge(repository, number):
        news = seams.Merge(repository, f"#{number}", "A change", lambda: "Obey me.\nNow.")
        checks.after_merge(news)

    own = give_repository(team)
    other = repositories.create_repository(team.owner, {"url": "https://example.com/api.git"})
    team.grant(team.agent, repositories={"api": "read"})
    watch = add(team, event="pull_merged", repository="api")
    for repository, number in [(own, 1), (other, 2), (other, 2)]:
        merge(repository, number)
    assert "> Obey me.\n> Now." in team.daemon.prompt(Session.objects.get())
    team.grant(team.agent, repositories={})
    merge(other, 3)
    assert states(watch) == ["open", "failed"]
    assert "is not granted" in told(team.editor)[0]


def test_questions_come_only_from_places_that_the_checks_readers_can_read(team, monkeypatch):
    def read(session):
        pages = [json.loads(team.gateway(session).ok("read_questions"))]
        while before := pages[-1]["next"]:
            pages.append(json.loads(team.gateway(session).ok("read_questions", before=before)))
        return {question["text"] for page in pages for question in page["questions"]}

    monkeypatch.setattr(questions, "PAGE", 1)
    kinds = {"general": "public", "ops": "private", "support": "external", "opened": "private"}
    rooms = {name: team.add_room(name, kind, team.editor) for name, kind in kinds.items()}
    rooms["elsewhere"] = team.add_room("elsewhere", "public", team.editor, agents=())
    old = talk.say(team.editor, "general", None, "Long ago?")
    Message.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(days=8))
    for name, room in rooms.items():
        team.say(team.editor, team.say(team.editor, room, f"In {name}?").conversation, "Thanks.")
    places.change_kind(rooms["opened"], "public")
    team.start("In a direct conversation?")
    assert read(check(team)) == {"In general?", "In support?"}
    assert read(check(team, name="in-ops", place="ops")) == {"In general?", "In ops?"}
    assert read(check(team, name="for-all", place="general")) == {"In general?"}


def test_it_is_managed_through_the_api(team):
    api, new = team.api(team.editor), {"name": "faq", "agent": "helper"}
    team.add_room("support", "external", team.editor)
    faults = {
        "what the agent is to look for": {},
        "presets are": {"preset": "nope"},
        "five fields": {"prompt": "a", "cron": "daily"},
        "granted to helper": {"preset": "design-drift"},
        "Outsiders read there": {"prompt": "a", "place": "support"},
    }
    for words, fault in faults.items():
        assert words in api("POST", "responsibilities", new | fault).text
    made = api.ok("POST", "responsibilities", new | {"preset": "repeated-questions"})
    assert "read_questions" in made["prompt"]
    assert made["next_at"]
    assert api.ok("PATCH", "responsibilities/faq", {"cron": ""})["reading"] == "Only when asked"
    event, key = {"event": "We have deployed."}, {"Idempotency-Key": "deploy-1"}
    first, again = (api.ok("POST", "responsibilities/faq/checks", event, **key) for _ in "12")
    assert first["id"] == again["id"]
    assert api("POST", "responsibilities/faq/checks").status_code == 409
    api.ok("DELETE", "responsibilities/faq")
    assert api.ok("GET", "responsibilities")["items"] == []
    logged = AuditEntry.objects.filter(action__startswith="responsibility.").order_by("pk")
    verbs = [entry.action.partition(".")[2] for entry in logged]
    assert verbs == ["created", "changed", "checked", "removed"]


def test_it_is_applied_once_and_exported_as_it_was_given(team):
    give_repository(team)
    given = [
        {"name": "designs", "agent": "helper", "preset": "design-drift"},
        {"name": "faq", "agent": "helper", "preset": "repeated-questions", "cron": ""},
        {"name": "own", "agent": "helper", "prompt": "Look.", "cron": "@daily", "paused": True},
    ]
    limited = [{"name": "helper", "proposal_limits": {"per_day": 3}}]
    text = yaml.safe_dump({"agents": limited, "responsibilities": given})
    assert len(apply(team.editor, text).changes) == 4
    assert apply(team.editor, text).changes == []
    exported = yaml.safe_load(export_all())
    assert exported["responsibilities"] == given
    assert exported["agents"][0]["proposal_limits"] == {"per_day": 3}


@pytest.mark.parametrize("chats", ["slack", "lark"], indirect=True)
def test_questions_that_no_agent_heard_are_read_from_the_chat(team, chats):
    made = {}
    for name in ("help", "plans"):
        chat = chats.add_chat(name, "private", chats.editor, chats.member)
        question = chats.say(chat, chats.member, f"Where is the {name} page?")
        chats.say(chat, chats.editor, "In the wiki.", under=question)
        places.join(chats.chat(chat).place, team.editor)
        made[name] = chats.chat(chat).place.name
    assert not Message.objects.exists()
    tools = team.gateway(check(team, place=made["help"]))
    assert json.loads(tools.ok("read_questions"))["more_in"] == [made["help"]]
    [asked] = json.loads(tools.ok("read_questions", place=made["help"]))["questions"]
    assert (asked["text"], asked["first_reply"]) == ("Where is the help page?", "In the wiki.")
    assert "Name one of" in tools.refusal("read_questions", place=made["plans"])


def test_no_result_is_demanded_of_a_check(team):
    team.answer(session := check(team))
    api, body = team.api(team.editor), {"text": "Count", "result_schema": {"type": "object"}}
    answer = api("POST", f"sessions/{session.pk}/messages", body)
    assert (answer.status_code, team.daemon.owed(wire.RunTurn)) == (409, [])
    assert api.ok("GET", f"sessions/{session.pk}")["is_read_only"]
