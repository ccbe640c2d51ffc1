import csv
import html
import io
import re
from datetime import datetime

import pytest

from orgs import audit, audit_export, audit_views
from orgs.models import AuditEntry
from tests.orgs.visits import logged


@pytest.fixture
def log(team):
    """The admin's API and browser, on a log with four entries."""
    api, browser = team.api(team.admin), team.browser(team.admin)
    AuditEntry.objects.all().delete()
    for org, actor, action, target, changes, when in [
        (team.org, "a@example.com", "agent.changed", "one", {"note": "Größe 日本語"}, "01T23:30"),
        (team.org, "b@example.com", "agent.removed", "two", {}, "02T00:00"),
        (team.org, "a@example.com", "agents.other", "three", {"share": "100%"}, "02T23:59"),
        (team.org, "system", "approval.expired", "four", {}, "03T00:00"),
        (team.outsider.org, "a@example.com", "agent.changed", "theirs", {}, "02T12:00"),
    ]:
        at = datetime.fromisoformat(f"2020-03-{when}Z")
        org.auditentry_set.create(
            actor=actor, action=action, target=target, changes=changes, created_at=at
        )
    return api, browser


def rows_of(response):
    assert response.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    ("query", "targets"),
    [
        ("", "four three two one"),
        ("actor=A@example.com", "three one"),
        ("action=agent", "two one"),
        ("action=agent.removed", "two"),
        ("q=日本 größe", "one"),
        ("q=%25", "three"),
        ("q=TWO", "two"),
        ("q=Agent: two", "two"),
        ("since=2020-03-02&until=2020-03-02", "three two"),
        ("since=2020-03-02&until=2020-03-02&zone=Europe/Paris", "two one"),
        ("since=2020-03-02T12:00:00Z&actor=system", "four"),
    ],
)
def test_the_page_the_api_and_the_export_filter_alike(log, query, targets):
    api, browser = log
    on_page = [
        entry.target for entry in browser.get(f"/o/default/audit?{query}").context["entries"]
    ]
    listed = [item["target"] for item in api.ok("GET", f"audit?{query}")["items"]]
    exported = [row["target"] for row in rows_of(api("GET", f"audit/export?{query}"))]
    assert on_page == listed == exported == targets.split()


@pytest.mark.parametrize(
    "query", ["since=soon", "until=9999-12-31&zone=America/Lima", "since=2020-01-01&zone=../a"]
)
def test_a_bad_filter_is_explained(log, query):
    api, browser = log
    assert api("GET", f"audit?{query}").status_code == 422
    assert browser.get(f"/o/default/audit?{query}").context["problem"]


def test_paging_keeps_the_filters(log, monkeypatch):
    monkeypatch.setattr(audit_views, "PAGE_SIZE", 1)
    api, browser = log
    older = re.search(r'href="([^"]+)">Older', browser.get("/o/default/audit?action=agent").text)[1]
    assert [entry.target for entry in browser.get(html.unescape(older)).context["entries"]] == [
        "one"
    ]
    cursor = api.ok("GET", "audit?action=agent&limit=1")["next"]
    assert api.ok("GET", f"audit?action=agent&cursor={cursor}")["items"][0]["target"] == "one"


def test_an_entry_opens_in_full_for_its_own_admins(team):
    long = "word " * 500 + "<end>"
    audit.record(team.owner, "agent.changed", "helper", instructions={"from": "old", "to": long})
    route = f"audit/{AuditEntry.objects.latest('pk').pk}"
    assert html.escape(long) in team.browser(team.admin).get(f"/o/default/{route}").text
    assert team.browser(team.outsider).get(f"/o/other/{route}").status_code == 404
    for path in (route, "audit/export"):
        assert team.browser(team.member).get(f"/o/default/{path}").status_code == 403


def test_text_stays_text_in_an_export(team):
    risky = ["=1+1", "+1", "-1", "@a", "\t1", "\r1", "\n1", " =1", "\uff1d1", "\uff20a", "'a"]
    risky += ["007", "12345678901234", "1234567e123456", "3-4", "1/2", "12:30", "50%", "(5)", "$5"]
    risky += ["TRUE", "MARCH1", "sep-2", "#N/A", "\uff11\uff12"]
    plain = ["helper", "build-02", "marketing", "a@example.com", "日本語", 'a "b", c\nd']
    for target in [*risky, *plain, "a;=1\r@a"]:
        audit.record(team.owner, "test.made", target, note="é")
    rows = rows_of(team.browser(team.admin).get("/o/default/audit/export?action=test"))[::-1]
    assert [row["target"] for row in rows] == [
        *(f"'{text}" for text in risky),
        *plain,
        "a;'=1\r'@a",
    ]
    assert rows[0]["changes"] == '{"note": "é"}'
    assert logged("audit.exported")[0][2] == {"rows": len(rows), "action": "test"}


def test_an_export_is_refused_rather_than_cut_short(log, monkeypatch):
    monkeypatch.setattr(audit_export, "MAX_ROWS", 2)
    assert log[0]("GET", "audit/export").status_code == 413
    assert len(rows_of(log[0]("GET", "audit/export?action=agent"))) == 2
