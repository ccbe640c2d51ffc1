"""What holds for all pages: their links work, and a list's cost does not grow with its rows."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents import repositories
from knowledge.memory import curating
from orgs import groups
from platforms.rooms import guests, rooms
from tests.agentconsole.scene import set_scene
from tests.team import last_turn, woken

PAGES = """
    agents agents/helper agents/helper/access agents/helper/access/edit sessions sessions?q=hello
    new-session approvals machines machines/build machines/build/access repositories members groups
    rooms rooms/ops rooms/ops?q=hello rooms/ops/threads/THREAD rooms/ops/settings new-room audit
    search?q=hello palette?q=a agents/helper/contacts memory memory/about-me overview agent-calls
"""
ROUTES = """
    agents agents/helper/access sessions sessions?q=hello approvals machines repositories members
    groups rooms rooms/ops/threads rooms/ops/threads/THREAD/messages rooms/ops/guests audit
    memories memory-layers
"""


@pytest.mark.parametrize("who", ["owner", "editor", "member", "viewer"])
@pytest.mark.timeout(600)  # It opens every page there is.
def test_every_link_that_a_person_is_shown_works_for_them(team, connect, who):
    set_scene(team, connect)
    member = getattr(team, who)
    member.user.refresh_from_db()
    browser, seen, waiting = team.browser(member), set(), {"/o/default/"}
    waiting |= {"/o/default/palette", "/o/default/palette?q=e"}
    while waiting:
        seen.add(path := waiting.pop())
        response = browser.get(path, follow=True)
        assert response.status_code == 200, path
        if response["Content-Type"].startswith("text/html"):
            waiting |= set(re.findall(r'href="(/o/(?![^"]*audit/\d)[^"?]*)', response.text)) - seen
    assert len(seen) > 20


def add_one_of_everything(team, thread, number):
    name, room = f"a{number}", thread.place
    person = team.enrol(name, "member")
    daemon = team.add_machine(name)
    agent = team.add_agent(name, machine=daemon.machine)
    team.add_agent(f"b{number}")
    groups.create_group(team.owner, name, [person.user.email])
    team.grant(agent, edit={"groups": [name], "people": ["owner@example.com"]})
    team.grant(agent, callers={"agents": ["helper"]})
    repositories.create_repository(team.owner, {"url": f"/srv/{name}"})
    team.add_room(name, "private", team.owner, person, agents=[name, "helper"])
    rooms.add_people(team.owner, room, [person.user.email])
    rooms.add_agents(team.owner, room, [name])
    guests.invite(team.owner, room, name)
    for layer in ("personal", f"#{name}"):
        curating.teach(team.owner, agent, layer, "A fact.", "fact")
    team.answer(woken(team.say(person, room, "@helper hello")))
    session = woken(team.say(person, thread, f"@{name} hello"))
    daemon.ask(last_turn(session))


def test_a_list_makes_as_many_queries_for_many_rows_as_for_few(team):
    thread = team.say(team.owner, team.add_room("ops", "external", team.owner), "Hi").conversation
    browser, api = team.browser(team.owner), team.api(team.owner).client
    lists = [(browser, f"/o/default/{path}") for path in PAGES.split()]
    lists += [(api, f"/api/v1/orgs/default/{route}") for route in ROUTES.split()]

    def count(client, path):
        path = path.replace("THREAD", str(thread.pk))
        assert client.get(path).status_code == 200  # The first search also indexes what is new.
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        return len(queries)

    add_one_of_everything(team, thread, 0)
    few = {path: count(client, path) for client, path in lists}
    for number in range(1, 4):
        add_one_of_everything(team, thread, number)
    assert {path: count(client, path) for client, path in lists} == few
