from sessions.models import Session


def fill(team, private, values):
    busy = Session.objects.get(pk=values["busy"])
    team.gateway(busy).ok("propose", title="Tidy up", reason="Dust", task="Sweep the floor")
    return {"work_proposal": busy.proposed_work.get().pk}
