from agents import machines, placement
from agents.models import Machine
from agents.upgrades import upgrades
from tests.team import Reporter


def behind(team, name, owner):
    machine = Reporter(*machines.create_machine(owner, {"name": name})).connect().machine
    status = machine.status | {"code": {"build": "0" * 64}}
    Machine.objects.filter(pk=machine.pk).update(status=status, hello={"version": "0"})
    return machine


def fill(team, private, values):
    """`old` is the organisation's machine and `old-laptop` the member's."""
    behind(team, "old-laptop", team.member)
    placement.give_to_organisation(team.owner, behind(team, "old", team.owner))
    behind(team, "upgrading", team.member)
    ended = upgrades.cancel(team.member, upgrades.start(team.member, {"machines": ["upgrading"]}))
    running = upgrades.start(team.member, {"machines": ["upgrading"]})
    return {"upgrade": running.pk, "ended_upgrade": ended.pk, "package": running.sha256}
