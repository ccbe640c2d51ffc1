"""What a template would make, and with which permissions. It needs no complete answers."""

from collections import defaultdict
from typing import Any

from pydantic import BaseModel, Field

from agentconsole.jobs.filling import Answers, fill
from agentconsole.jobs.inputs import Asking
from core.errors import Invalid
from triggers.schedules import times

UNANSWERED = "…"
NOUNS = {"skill_libraries": "skill library", "responsibilities": "responsibility"}


class Thing(BaseModel):
    kind: str
    name: str
    note: str


class Permissions(BaseModel):
    agent: str
    effect: str
    subject: str = Field(description="That of a rule, a repository, or an MCP server's tools.")
    patterns: list[str]


class Plan(BaseModel):
    makes: list[Thing]
    may: list[str]
    may_not: list[str]
    permissions: list[Permissions]


def plan(asking: Asking) -> Plan:
    template, answers = asking.template, answers_so_far(asking)
    document = fill(template.document, answers)
    sections = sorted(document.items(), key=lambda section: section[0] != "agents")
    return Plan(
        makes=[thing(key, entry) for key, entries in sections for entry in entries],
        may=fill(template.may, answers),
        may_not=fill(template.may_not, answers),
        permissions=[part for agent in document["agents"] for part in permissions(agent)],
    )


def answers_so_far(asking: Asking) -> Answers:
    answers: Answers = defaultdict(str)
    for name, wanted in asking.inputs.items():
        try:
            answers |= asking.answer(name)
        except Invalid:
            answers[name] = "" if wanted.optional else UNANSWERED
    return answers


def thing(section: str, entry: dict[str, Any]) -> Thing:
    notes = [path.partition("/")[0] for path in entry.get("files", ()) if path.endswith("SKILL.md")]
    notes += [entry[key] for key in ("use", "event", "mapping", "preset") if key in entry]
    notes += [times.reading(entry["cron"])] if "cron" in entry else []
    places = [seat.get("place", UNANSWERED) for seat in (entry, *entry.get("seats", ()))]
    notes += [f"in #{place}" for place in places if place != UNANSWERED]
    notes += ["paused"] if entry.get("paused") else []
    kind = NOUNS.get(section, section.removesuffix("s").replace("_", " "))
    return Thing(kind=kind, name=entry.get("name", ""), note=", ".join(notes))


def permissions(agent: dict[str, Any]) -> list[Permissions]:
    grouped = defaultdict(list)
    if "repository" in agent:
        grouped["allow", "repository"].append(f"{agent['repository']} (write)")
    for name, right in agent.get("access", {}).get("repositories", {}).items():
        grouped["allow", "repository"].append(f"{name} ({right})")
    for enabled in agent.get("mcp_servers", ()):
        for tool, effect in enabled.get("tools", {}).items():
            grouped[effect, f"tools of {enabled['server']}"].append(tool)
    for rule in agent.get("rules", ()):
        if "pattern" in rule:  # Not while it lacks an answer.
            grouped[rule["effect"], rule["subject"]].append(rule["pattern"])
    return [
        Permissions(agent=agent["name"], effect=effect, subject=subject, patterns=patterns)
        for (effect, subject), patterns in sorted(grouped.items())
    ]
