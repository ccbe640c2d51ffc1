"""A repository's triggers for the access table, whose rows never need GitHub to answer."""

from dataclasses import asdict

from platforms import chats, contract
from platforms.github.happenings import Issue
from platforms.github.triggers import subjects, triggers
from platforms.github.triggers.models import RepositoryTrigger, Subject
from platforms.models import Connection
from sessions import places


def fill(team):
    connection = Connection.objects.create(
        org=team.org,
        platform="github",
        name="forge",
        base_url="http://127.0.0.1",
        paused=True,
        bot=asdict(contract.Bot("1", "forge", more={"url": "https://github.example/apps/forge"})),
    )
    chat = chats.record(connection, contract.Chat("1", "acme/engine", "private"))
    for member in (team.member, team.editor):
        places.join(chat.place, member)
    wanted = {"agent": "helper", "event": "issue"}
    trigger = triggers.save(team.editor, RepositoryTrigger(chat=chat), wanted)
    issue = Issue(1, "Broken", "", contract.Person("9", "visitor"), "", ())
    Subject.objects.create(
        chat=chat, number=1, standing="outsider", stored=subjects.snapshot(issue)
    )
    chat.place.conversations.create(thread_key="1", title="#1 Broken")
    entry = chat.entries.create(
        key="1", trigger=trigger, number=1, what="Pull request 1", outcome="waiting"
    )
    path = f"places/{chat.place_id}"
    return {"engine": path, "engine_trigger": trigger.pk, "engine_event": entry.pk}
