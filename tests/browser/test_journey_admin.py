"""From an empty data folder and its printed link to a team at work, by clicks alone."""

import shlex
import subprocess
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press
from tests.browser.journeys import enter, follow, go_to, without_errors, without_reloading
from tests.fakes.git_host import GitHost
from tests.fakes.mcp_server import McpServer
from tests.product import Server, declare_fake_runtime, environment
from tests.skills.samples import SAMPLES

PROMPT = """!skill failover
!tool wiki_look {"page": "Outages"}
!tool call_agent {"agent": "shouter", "text": "all is well"}"""


@pytest.fixture
def server(tmp_path):
    with closing(Server(tmp_path, AGENTCONSOLE_ALLOWED_NETWORKS="127.0.0.1")) as made:
        yield made.start()
    assert "Traceback" not in made.log.read_text()


@pytest.fixture
def wiki():
    with closing(McpServer()) as made:
        yield made


def test_an_admin_sets_up_a_team_whose_schedule_uses_all_of_it(server, wiki, new_browser, tmp_path):
    skills = GitHost(tmp_path)
    skills.commit(SAMPLES)
    with without_errors(new_browser()) as page:
        page.goto(server.owner_link)
        enter(page, "owner@example.com")
        press(page, "Create account")
        with without_reloading(page):
            get_a_first_result_with_no_model(page)
            with second_machine(page, server, tmp_path / "build-01"):
                create_agents(page)
                let_call(page, "reporter", "shouter")
                add_mcp_server(page, wiki.url)
                add_library(page, skills.path)
                run_schedule(page)

                transcript = page.locator("#transcript")
                expect(transcript).to_contain_text("Opened the skill failover")
                expect(transcript).to_contain_text("Measure the lag.")
                expect(transcript).to_contain_text("wiki_look: Did look.")
                expect(transcript).to_contain_text("call_agent: ALL IS WELL")
                expect(page.locator("#inspector")).to_contain_text("build-01")
                expect(page.locator("#session-list")).to_contain_text("reporter for editors")
                go_to(page, "Agents")
                expect(page.locator("#agents [data-row] strong")).to_have_text(
                    ["builder", "inspector", "reporter", "shouter"]
                )


def get_a_first_result_with_no_model(page):
    expect(page.locator("#status")).to_contain_text("Links work on this computer only")
    press(page, "Run inspector")
    expect(page.locator("#approval-count")).to_have_text("1")
    expect(page.locator("#transcript .text")).to_have_count(0)
    press(page, "Allow once")
    expect(page.locator("#transcript .text").last).to_contain_text("git version")
    expect(page.locator("#approval-count")).to_have_text("")
    expect(page.locator("#session-bar")).to_contain_text("Idle")


@contextmanager
def second_machine(page, server, folder):
    go_to(page, "Machines")
    follow(page, "Add machine")
    page.get_by_role("dialog").get_by_label("Name").fill("build-01")
    press(page, "Get the command")
    expect(page.locator("#enrolment")).to_have_text("Waiting for the machine")
    program, *arguments = shlex.split(page.inner_text(".card .copy code"))
    assert program == "agentconsole"
    env = environment(folder)
    declare_fake_runtime(folder / "data")
    command = [*server.command, *arguments, "--data", folder / "data"]
    with subprocess.Popen(command, env=env, cwd=folder) as daemon:
        try:
            expect(page.locator("#enrolment")).to_have_text("Connected")
            expect(page.locator(".runtimes li", has_text="fake")).to_contain_text("Ready")
            yield
        finally:
            daemon.terminate()


def create_agents(page):
    follow(page, "New agent on build-01")
    page.get_by_role("link", name="Generalist").click()
    expect(page.locator("#runs-on").get_by_label("Machine")).to_have_value("build-01")
    page.go_back()
    expect(page.get_by_role("heading", name="Or start from a blank agent")).to_be_visible()
    expect(page.get_by_label("Runtime", exact=True)).to_have_value("fake")
    create_agent(page, "reporter", "build-01")

    go_to(page, "Agents")
    follow(page, "New agent")
    page.get_by_label("Instructions").fill("Keep the build green.")
    create_agent(page, "builder", "local")

    go_to(page, "Agents")
    follow(page, "New agent")
    page.get_by_label("Runtime", exact=True).select_option("script")
    page.get_by_label("Command", exact=True).fill("tr a-z A-Z")
    page.get_by_label("Ask for approval before each run").uncheck()
    create_agent(page, "shouter", "local")


def create_agent(page, name, machine):
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Create agent")
    expect(page.locator("#agent-bar h1")).to_have_text(name)
    expect(page.locator("#agent-facts dt:text-is('Runs on') + dd")).to_have_text(machine)


def let_call(page, caller, callee):
    """Both must allow it. It begins on the callee's page, and ends on the caller's."""

    def allow(side, other):
        follow(page, "Change access")
        page.get_by_role("group", name=side).get_by_label(other).check()
        press(page, "Save")

    follow(page, "Access", "#main .tabs")
    allow("It takes calls from", caller)
    expect(page.locator("#access")).to_contain_text(f"{caller} may not call {callee}")
    follow(page, caller, "#access")
    expect(page.locator("#agent-bar h1")).to_have_text(caller)
    allow("It may call", callee)
    expect(page.locator("#access").get_by_role("row", name=callee)).to_contain_text("Both allow it")


def add_mcp_server(page, url):
    go_to(page, "MCP servers")
    follow(page, "Add by hand")
    page.get_by_label("Name", exact=True).fill("wiki")
    page.get_by_label("Address", exact=True).fill(url)
    press(page, "Add server")
    expect(page.locator(".mcp-tools li")).to_have_count(2)
    expect(page.locator("#mcp-bar")).to_contain_text("Ready")
    enable_for(page, "reporter", "#mcp-server")


def add_library(page, repository):
    go_to(page, "Skills")
    follow(page, "Add the first library")
    page.get_by_label("Name", exact=True).fill("runbooks")
    page.get_by_label("Repository", exact=True).fill(str(repository))
    press(page, "Add library")
    expect(page.locator("#library-skills .item")).to_have_count(3)
    enable_for(page, "reporter", "#library-facts")


def enable_for(page, agent, listed_in):
    press(page, "Choose agents")
    press(page, f"Enable for {agent}")
    expect(page.locator(listed_in)).to_contain_text(agent)
    page.keyboard.press("Escape")


def run_schedule(page):
    follow(page, "reporter", "#library-facts")
    expect(page.locator("#agent-facts")).to_contain_text("1 MCP server and 1 skill library")
    follow(page, "schedule", "#agent-facts")
    expect(page.locator("#outlook")).to_contain_text("At 09:00 on Monday through Friday")
    page.get_by_label("Name", exact=True).fill("morning-report")
    page.get_by_label("Prompt").fill(PROMPT)
    press(page, "Add schedule")
    press(page, "Run now")
    expect(page.locator(".schedule-history")).to_contain_text("Done")
    follow(page, "Session", ".schedule-history")
