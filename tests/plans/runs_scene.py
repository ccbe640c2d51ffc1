from daemon import wire
from plans import plans
from plans.runs import runs
from plans.runs.models import PlanRun
from tests.plans.runs import Feature, plan_of


def fill(team, private, values):
    """Everyone sees the plans `parts` and `spare`. Their runs are by `helper`."""
    team.machine.refresh_from_db()
    team.machine.hello["abilities"].append(wire.PLANS)
    team.machine.save(update_fields=["hello"])

    def start(name):
        given = {"name": name, "see": {"groups": ["everyone"]}}
        plan = plans.add(team.editor, given, plans.Texts(*plan_of(Feature())))
        return runs.start(team.editor, plan, {"agent": "helper"})

    paused, stopped = start("parts"), runs.stop(team.editor, start("spare"))
    failed = runs.stop(team.editor, runs.start(team.editor, stopped.plan, {"agent": "helper"}))
    PlanRun.objects.filter(pk=failed.pk).update(state=PlanRun.State.FAILED, cause="gate")
    return {"paused_run": paused.pk, "stopped_run": stopped.pk, "failed_run": failed.pk}
