from agentconsole.config import secrets
from agentconsole.config.secrets import Secrets
from agentconsole.config.section import (
    TRIGGERS,
    Applying,
    Section,
    Values,
    fields_of,
    referring,
    without,
)
from agents import machines
from computers import computers
from computers.api import NewComputer
from computers.models import PASSWORD, Computer
from core.errors import Invalid
from orgs.models import Member

ComputerEntry = without(NewComputer, PASSWORD, secrets=(Secrets, {}))


def show(member: Member, computer: Computer) -> Values:
    access = computers.access_of(member, computer)
    known = {"machine": computer.machine.name, "secrets": computer.secret_names}
    values = fields_of(computer, ComputerEntry, **access, **known)
    values["programs"] = dict(sorted(computer.programs.items()))
    hidden = () if computer.is_owned_by(member) else ("programs", "start_page")
    return {key: value for key, value in values.items() if key not in hidden}


def save(applying: Applying, computer: Computer | None, values: Values) -> Computer:
    member, values = applying.member, secrets.only(PASSWORD, applying, values)
    if computer is None:
        with referring("machine", values["machine"]):
            machine = machines.access_machine(member, values.pop("machine"))
        return computers.create_computer(member, machine, values)
    if fixed := sorted(values.keys() & {"machine", "kind"}):
        raise Invalid("This cannot change. Add another computer.", fixed[0])
    return computers.update_computer(member, computer, values)


SECTIONS = [
    Section(
        key="computers",
        noun="computer",
        order=TRIGGERS - 10,
        entry=ComputerEntry,
        rows=Computer.objects.visible_to,
        show=show,
        save=save,
    )
]
