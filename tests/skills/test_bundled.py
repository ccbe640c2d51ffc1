"""The skills that come with agentconsole."""

import json
import sys
from pathlib import Path

import pytest

from agents.skills import bundled, enabling, kits, libraries, tasks, versions, writing
from agents.skills.engine import tree
from core.errors import Conflict, Forbidden
from tests.plans import tally
from tests.programs import sandbox
from tests.skills.shelf import add_library

SKILL = "agentconsole-plan"


def test_they_pass_the_audit_and_their_evals(shared_server):
    done = shared_server.run("skills", "check", bundled.FOLDER, "--json")
    report = json.loads(done.stdout)
    assert ([skill["name"] for skill in report["skills"]], report["problems"]) == ([SKILL], [])


def test_the_library_is_added_once_and_belongs_to_the_admins(team):
    add_library(team, "agentconsole")
    library = libraries.access_or_add_bundled(team.editor)
    assert library.name == "agentconsole-bundled"
    assert libraries.access_or_add_bundled(team.member) == library
    with pytest.raises(Forbidden):
        libraries.remove_library(team.editor, library)
    with pytest.raises(Conflict, match="upgrading"):
        writing.write_file(team.admin, library, "notes.md", "Mine")


def test_an_upgrade_reaches_agents_and_can_be_rolled_back(team, monkeypatch):
    def version_given():
        tasks.audit_due()
        team.agent.refresh_from_db()
        return kits.load(team.agent.skill_kit).part_of(SKILL).number

    library = libraries.access_or_add_bundled(team.editor)
    enabling.enable(team.editor, team.agent, library, [], every_skill=True)
    assert version_given() == 1
    newer = bundled.files() | {f"{SKILL}/more.md": tree.File(b"More\n")}
    monkeypatch.setattr(bundled, "files", lambda: newer)
    assert version_given() == 2
    versions.use(team.admin, library, 1)
    assert version_given() == 1


def test_an_export_names_the_library_without_its_files(owner_api):
    agent = owner_api.agent()
    owner_api.call("PUT", f"agents/{agent}/skills/agentconsole", skills=[SKILL])
    text = owner_api.get("configuration")["text"]
    assert "kind: bundled" in text and "Working through a plan" not in text


def test_an_agent_with_the_skill_runs_a_plan_in_its_sandbox(owner_api, tmp_path):
    sandbox()
    project = tally.repository(tmp_path / "tally")
    tally.implement(done := tmp_path / "done", "F01")
    agent = owner_api.agent(repository=str(project))
    assert "not found" in owner_api.start(agent, "!sh agentconsole --version 2>&1").answer()

    owner_api.call("PUT", f"agents/{agent}/skills/agentconsole", every_skill=True)
    session = owner_api.start(agent, f"!skill {SKILL}")
    assert "# Working through a plan" in session.answer()
    assert session.send(f"!sh cat {tally.EXAMPLE}/README.md 2>&1").answer().startswith("cat:")
    graph = json.loads(session.send("!sh agentconsole plan dag plan --format json").answer())
    assert graph["topologicalOrder"][0] == "F01.S01"
    assert "fit-matrix.md" in session.send("!sh agentconsole plan analyze plan").answer()
    work = "".join(f"cat {file} > tally/{file.name}; " for file in done.glob("tally/*.py"))
    run = f"PATH=$PATH:{Path(sys.executable).parent} agentconsole plan run plan --yes"
    handoff = session.send(f"!sh {work}{run}; echo exit $?").answer()
    assert "tally/entries.py" in handoff and "Acceptance: PASS" in handoff and "exit 7" in handoff
