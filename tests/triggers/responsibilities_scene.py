from daemon import wire
from sessions import places
from sessions.models import Session
from triggers.responsibilities import responsibilities


def fill(team, private, values):
    team.daemon.isolation = wire.Isolation(sandboxed=True)
    team.daemon.beat()
    watch = {"name": "watch", "agent": "helper", "prompt": "Look around."}
    responsibilities.create_responsibility(team.editor, watch)
    ops = places.access_room(team.member, "ops")
    places.join(ops, team.editor)
    in_ops = watch | {"name": "watch-ops", "place": "ops"}
    responsibilities.create_responsibility(team.editor, in_ops)
    places.leave(ops, team.editor)
    busy = Session.objects.get(pk=values["busy"])
    team.gateway(busy).ok("propose", title="Tidy up", reason="Dust", task="Sweep the floor")
    return {"work_proposal": busy.proposed_work.get().pk}
