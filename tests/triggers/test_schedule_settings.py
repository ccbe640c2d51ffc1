from orgs.models import AuditEntry
from sessions import places
from tests.triggers.timetable import add_schedule
from triggers.schedules.models import Schedule

NEW = {"name": "report", "agent": "helper", "cron": "0 9 * * *", "prompt": "Report."}
FORM = {"name": "report", "agent": "helper", "prompt": "Report.", "timezone": "Europe/Berlin"}
FORM |= {"grace_minutes": 60, "precheck_seconds": 60, "time": "07:30"}


def test_a_schedule_is_made_listed_run_paused_and_removed_through_the_api(team):
    api = team.api(team.editor)
    made = api.ok("POST", "schedules", NEW | {"precheck": "check --key hunter2"})
    add_schedule(team, name="other", agent=team.add_agent("other").name)
    assert (made["reading"], made["place"], made["last_run"]) == ("At 09:00 every day", None, None)
    assert api.ok("GET", "schedules?agent=helper")["items"] == [made]
    listed = team.browser(team.editor).get(f"{team.org.url('schedules')}?agent=other")
    assert [row["schedule"].name for row in listed.context["rows"]] == ["other"]
    assert api.ok("PATCH", "schedules/report", {"paused": True})["next_at"] is None
    started = api.ok("POST", "schedules/report/runs")
    team.answer(team.agent.sessions.get(pk=started["session"]))
    [run] = api.ok("GET", "schedules/report/runs")["items"]
    assert (run["state"], run["started_by"], run["due_at"]) == ("done", "editor@example.com", None)
    assert run["seconds"] is not None
    api.ok("DELETE", "schedules/report")
    assert api("GET", "schedules/report").status_code == 404
    log = AuditEntry.objects.filter(action__startswith="schedule.", target="report").order_by("pk")
    verbs = [entry.action.removeprefix("schedule.") for entry in log]
    assert verbs == ["created", "changed", "run", "removed"]
    assert "hunter2" not in str(list(log.values()))


def test_wrong_settings_are_refused_with_their_field(team):
    api = team.api(team.editor)
    team.add_room("ops", "private", team.member)
    for field, value in [
        ("name", "preview"),
        ("name", "a/b"),
        ("cron", "0 0 31 4 *"),
        ("timezone", "Berlin"),
        ("prompt", " "),
        ("prompt", "a" * 100_001),
        ("precheck", "a\0"),
        ("place", "ops"),
        ("grace_minutes", 0),
        ("precheck_seconds", 10**30),
    ]:
        response = api("POST", "schedules", NEW | {field: value})
        assert (response.status_code, response.json()["detail"].split(":")[0]) == (422, field)
    api.ok("POST", "schedules", NEW)
    assert api("POST", "schedules", NEW | {"name": "REPORT"}).status_code == 409


def test_a_manager_outside_its_place_keeps_that_place_without_learning_its_name(team):
    room = team.add_room("war-room", "private", team.editor, team.member)
    schedule = add_schedule(team, place="war-room")
    places.leave(room, team.editor)
    api, browser = team.api(team.editor), team.browser(team.editor)
    shown = api.ok("GET", "schedules/report")["place"]
    saved = browser.post(f"{schedule.path}/settings", FORM | {"repeat": "daily", "place": shown})
    moved = api("PATCH", "schedules/report", {"agent": team.add_agent("other").name})
    assert (saved.status_code, moved.status_code, Schedule.objects.get().place) == (302, 422, room)
    pages = [schedule.path, f"{schedule.path}/settings", team.org.url("schedules")]
    assert "war-room" not in shown + moved.text + "".join(browser.get(p).text for p in pages)


def test_the_form_asks_only_for_the_controls_of_the_chosen_timing(team):
    browser, url = team.browser(team.editor), team.org.url("new-schedule")
    for wrong, field in [
        ({"repeat": "weekly"}, "days"),
        ({"repeat": "hourly", "minute": 60}, "minute"),
        ({"repeat": "daily", "time": ""}, "time"),
        ({"repeat": "cron", "cron": "soon"}, "cron"),
    ]:
        assert list(browser.post(url, FORM | wrong).context["form"].errors) == [field]
    browser.post(url, FORM | {"repeat": "weekly", "days": ["1", "4"], "cron": "soon", "minute": 60})
    assert Schedule.objects.values_list("cron", "timezone").get() == (
        "30 7 * * 1,4",
        "Europe/Berlin",
    )


def test_the_list_is_filtered_by_name(team):
    for name in ("report", "sweep"):
        add_schedule(team, name=name)
    listed = team.browser(team.editor).get("/o/default/schedules?q=SWE")
    assert [row["schedule"].name for row in listed.context["rows"]] == ["sweep"]
