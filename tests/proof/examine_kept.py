"""Opens the data folder as a server would, and holds it to its facts.json.

It is a process of its own, for its own key and database. It is sealed and has no worker, since
the kept rows name repositories and hosts, and owe work to them.
"""

import json

from agentconsole import data, database
from daemon import wire
from tests.proof.seal import sealed


def check_rows(facts):
    from django.apps import apps

    from orgs import secrets

    models = {model._meta.db_table: model for model in apps.get_models(True)}
    for table, count in facts["rows"].items():
        rows = list(models[table]._base_manager.all())
        assert len(rows) >= count, f"{table} has {len(rows)} of its {count} rows"
        for row in rows:
            for name, value in vars(row).items():
                if name.startswith("sealed_"):
                    secrets.unseal(value)


def check_content(facts, api):
    from sessions.models import Event, File

    for session, kept in facts["transcripts"].items():
        events = Event.objects.filter(session=session).order_by("seq")
        for event, was in zip(events, kept, strict=True):
            now = event.data | {"seq": event.seq, "kind": event.kind, "turn": event.turn}
            assert was.items() <= (now | {"created_at": was["created_at"]}).items(), (was, now)
    session = facts["session"]
    assert api.ok("GET", f"sessions/{session}/events")["items"] == facts["transcripts"][session]
    assert found_by(api, facts["word"]) == [session]
    file = facts["file"]
    assert api("GET", f"files/{file['id']}").getvalue().decode() == file["content"]
    for file in File.objects.exclude(content=""):
        with file.content.open("rb") as content:
            assert len(content.read()) == file.size, file.name


def found_by(api, word):
    return [found["id"] for found in api.ok("GET", f"sessions?q={word}")["items"]]


def check_pages(facts):
    from django.test import Client

    from orgs.models import User

    browser = Client(headers={"Host": "localhost"})
    member = User.objects.get(email="member@example.com")
    browser.force_login(member, "django.contrib.auth.backends.ModelBackend")
    page = browser.get(f"/o/default/sessions/{facts['session']}")
    assert facts["word"] in page.text
    statuses = {path: browser.get(path).status_code for path in facts["pages"][::3]}
    # A few have lapsed with time: screenshots, and what a chat said of its members.
    lapsed = {path: status for path, status in statuses.items() if status >= 400}
    assert len(lapsed) < len(statuses) / 5 and 500 not in lapsed.values(), lapsed


def check_new_turn(facts, api):
    from sessions import tasks
    from sessions.models import Session
    from tests.team import Reporter, last_turn

    session = Session.objects.get(pk=facts["session"])
    daemon = Reporter(session.machine, "").connect()
    api.ok("POST", f"sessions/{session.pk}/messages", {"text": "And now?"})
    [order] = [run for run in daemon.owed(wire.RunTurn) if run.session.id == session.pk]
    assert facts["secrets"].items() <= order.session.secrets.items()
    daemon.finish(last_turn(session), "The airship has left.")
    tasks.index()
    assert api.ok("GET", f"sessions/{session.pk}")["answer"] == "The airship has left."
    assert found_by(api, "airship") == [session.pk]


def main():
    folder = data.default_folder()
    facts = json.loads((folder / "facts.json").read_text())
    database.open_migrated(folder)
    from tests.team import ApiClient

    api = ApiClient(facts["token"])
    with sealed():
        check_rows(facts)
        check_content(facts, api)
        check_pages(facts)
        check_new_turn(facts, api)
    print("It is whole.")


if __name__ == "__main__":
    main()
