from sessions.models import Session
from triggers.checks import checks


def fill(team, private, values):
    """`sums` is a check of `helper` and has a script; `hidden-sums` is one of `hidden`."""
    given = {"schema": {"type": "object"}, "keeps_script": True}
    check = checks.create(team.editor, given | {"name": "sums", "agent": "helper"})
    checks.create(team.editor, given | {"name": "hidden-sums", "agent": "hidden"})
    place = Session.objects.get(pk=values["direct"]).conversation.place
    script = check.scripts.create(text="#!/bin/sh", asker="member@example.com", place=place, era=0)
    return {"kept_script": script.pk}
