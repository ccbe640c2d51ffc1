"""Making what a template describes, all or nothing."""

from typing import Any

from pydantic import BaseModel, Field

from agentconsole.config import applying, writing
from agentconsole.config.section import NewSecret
from agentconsole.jobs.filling import fill
from agentconsole.jobs.inputs import Asking, hosts
from agents.models import Machine, Pool
from core.errors import Conflict, Forbidden
from orgs import audit
from orgs.access import check_may_act
from orgs.models import Member


class Step(BaseModel):
    text: str
    link: str = Field("", description="The path of the console's page for it.")


class Made(BaseModel):
    agents: list[str]
    secrets: list[NewSecret] = Field(description="Shown only this once.")
    left_to_do: list[Step]


def check_may_begin(member: Member) -> None:
    check_may_act(member, "create an agent")
    if not hosts(member):
        raise Forbidden("An agent needs a machine. Add one, or ask a machine's owner to allow you.")


def filled_in(asking: Asking) -> dict[str, Any]:
    check_may_begin(asking.member)
    document: dict[str, Any] = fill(asking.template.document, asking.answers())
    host = asking.machine
    for agent in document["agents"]:
        if isinstance(host, Pool):
            del agent["machine"]
            agent["pool"] = host.name
        # The team's checks may be a command that the template allows anyway.
        agent["rules"] = list({tuple(rule.values()): rule for rule in agent["rules"]}.values())
    return document


def as_yaml(asking: Asking) -> str:
    return writing.dump(filled_in(asking))


def use(asking: Asking, *, dry_run: bool = False) -> Made:
    member, template, document = asking.member, asking.template, filled_in(asking)
    # With no name, a refusal names no line of a file that nobody has seen.
    text = writing.dump(document)
    try:
        outcome = applying.apply(member, text, name="", dry_run=dry_run, only_new=True)
    except Conflict as refusal:
        advice = "Nothing was made. Remove what is in the way, or choose another name or place."
        raise Conflict(f"{refusal} {advice}") from None
    if not dry_run:
        audit.record(
            member, "agent.made_from_template", asking.values["name"], template=template.key
        )
    steps = [*machine_steps(asking.machine, asking.values["runtime"])]
    steps += [Step(text=note) for note in outcome.notes]
    for step in fill(template.afterwards, asking.answers()):
        steps.append(Step(text=step) if isinstance(step, str) else Step(**step))
    for step in steps:
        step.link = step.link and member.org.url("home") + step.link
    agents = [agent["name"] for agent in document["agents"]]
    return Made(agents=agents, secrets=outcome.secrets, left_to_do=steps)


def machine_steps(machine: Machine | Pool | None, runtime: str) -> list[Step]:
    if machine is None:
        return []
    info, link = machine.runtime(runtime), f"{machine.kind}s/{machine.name}"
    if isinstance(machine, Pool) and not machine.online:
        return [Step(text=f"Start a machine of {machine.name}. Work waits until then.", link=link)]
    if not machine.online:
        return [Step(text=f"Start the daemon on {machine.name}. Work waits until then.", link=link)]
    if info and info.state != "ready":
        return [Step(text=f"Install {info.title} on {machine.name}.", link=link)]
    if info and info.login == "signed_out":
        return [Step(text=f"Sign {info.title} in on {machine.name}, or store a key.", link=link)]
    return []
