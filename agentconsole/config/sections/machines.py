from agentconsole.config.secrets import Secrets
from agentconsole.config.section import (
    PEOPLE,
    Applying,
    NewSecret,
    Part,
    Section,
    Values,
    fields_of,
    referring,
)
from agents import machines, placement, pools
from agents.api import NewMachine
from agents.models import Machine
from orgs.grants import Holders
from orgs.models import Member


class MachineEntry(NewMachine):
    secrets: Secrets = {}  # type: ignore[assignment]


def show(member: Member, machine: Machine) -> Values:
    pool = machine.pool and machine.pool.name
    return fields_of(machine, MachineEntry, pool=pool, secrets=machine.secret_names)


def save(applying: Applying, machine: Machine | None, values: Values) -> Machine:
    if values.get("pool"):
        with referring("pool", values["pool"]):
            values["pool"] = pools.access_pool(applying.member, values["pool"])
    elif "pool" in values:
        values["pool"] = None
    if machine:
        return machines.update_machine(applying.member, machine, values)
    machine, token = machines.create_machine(applying.member, values)
    what = f"Run this on the machine {machine.name}"
    applying.secrets.append(NewSecret(what=what, value=machines.start_command(token)))
    return machine


def is_needed(entry: Values, named: set[str]) -> bool:
    """Only a server's first organisation has `local`, and has it without being told."""
    return entry != {"name": machines.LOCAL} or machines.LOCAL in named


SECTIONS = [
    Section(
        key="machines",
        noun="machine",
        order=PEOPLE + 50,
        entry=MachineEntry,
        rows=lambda member: Machine.objects.visible_to(member).filter(enrolled_with=None),
        show=show,
        save=save,
        is_needed=is_needed,
    ),
    Part(
        of="machines",
        key="access",
        order=PEOPLE + 60,
        shape=Holders,
        show=lambda member, machine: placement.allowed(machine).model_dump(),
        save=lambda applying, machine, values: placement.allow(
            applying.member, machine, placement.allowed(machine).model_copy(update=values)
        ),
    ),
]
