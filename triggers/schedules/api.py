from datetime import datetime

from django.utils import timezone
from ninja import Query, Router
from pydantic import BaseModel, Field

from core.api import Body, Page, Paging, paged
from orgs.access import ApiRequest
from orgs.models import Member
from triggers import runs, triggers
from triggers.models import Run
from triggers.schedules import schedules, times
from triggers.schedules.models import Schedule
from triggers.schedules.schedules import access_schedule

router = Router(tags=["Schedules"])


class ScheduleChange(Body):
    name: str = ""
    agent: str = ""
    cron: str = Field("", description="Five fields, or a nickname such as `@daily`.")
    timezone: str = "UTC"
    prompt: str = ""
    place: str | None = Field(None, description="With none, only the agent's editors read it.")
    check: str | None = Field(None, description="One of the agent's, which each result must pass.")
    paused: bool = False
    grace_minutes: int = Field(60, description="After downtime, how late a run may still start.")
    precheck: str = Field("", description="A shell command. Exit 1 means nothing to do.")
    precheck_seconds: int = 60


class NewSchedule(ScheduleChange):
    name: str
    agent: str
    cron: str
    prompt: str


class ScheduleRun(BaseModel):
    id: str
    state: Run.State
    reason: str
    waiting_because: str | None = Field(description="While it is queued.")
    due_at: datetime | None = Field(description="Null if a person started it.")
    started_by: str | None
    created_at: datetime
    ended_at: datetime | None
    seconds: float | None
    times: int = Field(description="How many alike, in a row, this entry stands for.")
    session: str | None = Field(description="Null unless the caller may read it.")


class ScheduleOut(ScheduleChange):
    id: str
    reading: str
    next_at: datetime | None
    problem: str = Field(description="Why it cannot run until someone changes something.")
    failures: int = Field(description="In a row.")
    last_run: ScheduleRun | None = Field(description="The open one, or else the newest.")


class TimesWanted(Body):
    cron: str
    timezone: str = "UTC"
    after: datetime | None = Field(
        None, description="Now, by default. With no offset, it is read in `timezone`."
    )
    count: int = Field(5, ge=1, le=times.MAX_COUNT)


class ComingTimes(BaseModel):
    items: list[str] = Field(description="ISO 8601, with the zone's offset at each.")


def show_run(member: Member, run: Run) -> ScheduleRun:
    is_readable = run.session_id and triggers.readable_sessions(member, [run])
    plain = ScheduleRun.model_fields.keys() - {"session", "started_by", "waiting_because"}
    return ScheduleRun(
        session=run.session_id if is_readable else None,
        waiting_because=runs.why_waiting(run),
        started_by=run.started_by.email if run.started_by else None,
        **{name: getattr(run, name) for name in plain},
    )


def show(member: Member, schedule: Schedule) -> ScheduleOut:
    last = schedules.last_run(schedule)
    values = {
        "agent": schedule.agent.name,
        "place": triggers.place_name(member, schedule),
        "check": schedule.check_name,
        "problem": runs.obstacle(schedule),
        "last_run": last and show_run(member, last),
    }
    plain = ScheduleOut.model_fields.keys() - values.keys()
    return ScheduleOut.model_validate(values | {name: getattr(schedule, name) for name in plain})


@router.get("schedules", response=Page[ScheduleOut])
def list_schedules(
    request: ApiRequest, paging: Query[Paging], agent: str = ""
) -> Page[ScheduleOut]:
    rows = schedules.listed(request.auth, agent)
    return paged(rows, paging, lambda schedule: show(request.auth, schedule))


@router.post("schedules", response={201: ScheduleOut})
def create_schedule(request: ApiRequest, body: NewSchedule) -> ScheduleOut:
    return show(request.auth, schedules.create_schedule(request.auth, body.given()))


@router.post("schedules/preview", response=ComingTimes)
def preview_schedule(request: ApiRequest, body: TimesWanted) -> ComingTimes:
    """The times that are strictly later than `after`."""
    coming = times.preview(body.cron, body.timezone, body.after or timezone.now(), body.count)
    return ComingTimes(items=[moment.isoformat() for moment in coming])


@router.get("schedules/{name}", response=ScheduleOut)
def get_schedule(request: ApiRequest, name: str) -> ScheduleOut:
    return show(request.auth, access_schedule(request.auth, name))


@router.patch("schedules/{name}", response=ScheduleOut)
def change_schedule(request: ApiRequest, name: str, body: ScheduleChange) -> ScheduleOut:
    schedule = access_schedule(request.auth, name)
    return show(request.auth, schedules.save(request.auth, schedule, body.given()))


@router.delete("schedules/{name}", response={204: None})
def remove_schedule(request: ApiRequest, name: str) -> None:
    triggers.remove(request.auth, access_schedule(request.auth, name))


@router.get("schedules/{name}/runs", response=Page[ScheduleRun])
def list_schedule_runs(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[ScheduleRun]:
    rows = schedules.history(access_schedule(request.auth, name))
    return paged(rows, paging, lambda run: show_run(request.auth, run))


@router.post("schedules/{name}/runs", response={201: ScheduleRun})
def run_schedule_now(request: ApiRequest, name: str) -> ScheduleRun:
    run = schedules.run_now(request.auth, access_schedule(request.auth, name))
    return show_run(request.auth, run)
