from agentconsole.config.section import TRIGGERS, Applying, Section, Values, fields_of, referring
from agents import agents
from orgs.models import Member
from triggers import triggers
from triggers.models import Trigger
from triggers.schedules import schedules
from triggers.schedules.api import NewSchedule
from triggers.schedules.models import Schedule


def whereabouts(member: Member, trigger: Trigger, values: Values) -> Values:
    """With its agent, place and check by name. A place that the member is not in is left out."""
    values = values | {"agent": trigger.agent.name, "place": triggers.place_name(member, trigger)}
    if "check" in values:
        values["check"] = trigger.check_name
    if values["place"] == triggers.HIDDEN_PLACE:
        del values["place"]
    return values


def check_agent(member: Member, values: Values) -> None:
    if values.get("agent"):
        with referring("agent", values["agent"]):
            agents.access_agent(member, values["agent"])


def show(member: Member, schedule: Schedule) -> Values:
    return whereabouts(member, schedule, fields_of(schedule, NewSchedule))


def save(applying: Applying, schedule: Schedule | None, values: Values) -> Schedule:
    check_agent(applying.member, values)
    if schedule is None:
        return schedules.create_schedule(applying.member, values)
    return schedules.save(applying.member, schedule, values)


SECTIONS = [
    Section(
        key="schedules",
        noun="schedule",
        order=TRIGGERS,
        entry=NewSchedule,
        rows=schedules.listed,
        show=show,
        save=save,
    )
]
