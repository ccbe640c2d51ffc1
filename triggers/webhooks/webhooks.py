"""Setting up a webhook."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from orgs.access import check_may_act
from orgs.models import Member
from triggers import triggers
from triggers.triggers import fresh_secret as fresh_secret
from triggers.triggers import renew_secret as renew_secret
from triggers.webhooks.mappings import MAPPINGS
from triggers.webhooks.models import Webhook

UNLOGGED = ("filter", "headline", "key", "ends_when")


def access(member: Member, name: str) -> Webhook:
    return triggers.access(member, Webhook, name)


def access_managed(member: Member, name: str) -> Webhook:
    return triggers.access_managed(member, Webhook, name)


def listed(member: Member, agent: str = "") -> QuerySet[Webhook]:
    rows = Webhook.objects.visible_to(member).select_related("agent__repository", "place", "org")
    return rows.filter(agent__name=agent) if agent else rows


def create(member: Member, values: dict[str, Any]) -> Webhook:
    check_may_act(member, "add a webhook")
    webhook = Webhook(org=member.org, kind=Webhook.Kind.WEBHOOK, created_by=member.user)
    webhook.sealed_secrets = fresh_secret()
    return change(member, webhook, values)


def change(member: Member, webhook: Webhook, values: dict[str, Any]) -> Webhook:
    """Another mapping brings its settings, except where they are given or were edited before."""
    old, new = MAPPINGS[webhook.mapping], MAPPINGS[values.get("mapping", webhook.mapping)]
    brought = {
        name: value
        for name, value in new.settings.items()
        if value != getattr(webhook, name) == old.settings[name]
    }
    return triggers.save(member, webhook, brought | values, UNLOGGED)


@transaction.atomic
def remove(member: Member, webhook: Webhook) -> None:
    triggers.remove(member, webhook)
    webhook.deliveries.all().delete()
    webhook.topics.all().delete()
