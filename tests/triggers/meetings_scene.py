from daemon import wire
from sessions import places
from triggers.meetings import live, meetings, projects
from triggers.models import Run


def fill(team, private, values):
    """`atlas` posts in `ops`, and `plans` has no place."""
    team.daemon.isolation = wire.Isolation(sandboxed=True)
    team.daemon.beat()
    plans = projects.create(team.editor, {"name": "plans", "agent": "helper"})
    atlas = projects.create(team.editor, {"name": "atlas", "agent": "helper"})
    atlas.place = places.access_room(team.member, "ops")
    atlas.place_era = atlas.place.era
    atlas.save()
    failed, _ = meetings.add(atlas, team.member, f"Ana: the {private}", private, None)
    Run.objects.filter(pk=failed.run_id).update(state=Run.State.FAILED)
    # Else its queued turn would wait for the commit, and the agent's later ones behind it.
    failed.session.turns.update(state="ended")
    failed.session.calls.update(state="told", errand_key="")
    going_on = live.begin(team.member, atlas, private)
    live.add_captions(team.member, going_on.pk, [live.Said(private)])
    return {"project": plans.pk, "meeting": failed.pk, "live": going_on.pk}
