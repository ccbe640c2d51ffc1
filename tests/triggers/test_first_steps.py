"""No list of triggers, and no command of the palette, is a dead end."""

from agentconsole import palette
from agents import agents, repositories

LISTS = {
    "schedules": "new-schedule",
    "webhooks": "new-webhook",
    "gates": "new-gate",
    "projects": "new-project",
    "meetings": "new-project",
}


def test_an_empty_list_offers_the_step_that_its_reader_can_take(team):
    for member, steps in (
        (team.editor, (True, False)),
        (team.outsider, (False, True)),
        (team.viewer, (False, False)),
    ):
        browser, url = team.browser(member), member.org.url
        for listing, form in LISTS.items():
            shown = browser.get(url(listing), headers={"HX-Request": "true"}).text
            assert (url(form) in shown, url("new-agent") in shown) == steps, (member, listing)


def test_every_command_of_the_palette_opens_for_whom_it_is_offered(team):
    def commands(member):
        return {one.label: one.url for one in palette.fixed(member) if one.icon == "plus"}

    repository = repositories.create_repository(team.owner, {"url": "https://a.example/docs"})
    agents.update_agent(team.owner, team.agent, {"repository": repository})
    team.api(team.editor).ok("POST", "meeting-projects", {"name": "atlas", "agent": "helper"})
    people = (team.editor, team.admin, team.outsider)
    assert ["Start a live meeting" in commands(one) for one in people] == [True, False, False]
    for member in (team.editor, team.outsider):
        browser = team.browser(member)
        answers = {label: browser.get(url).status_code for label, url in commands(member).items()}
        assert {label for label, status in answers.items() if status >= 400} == set()
