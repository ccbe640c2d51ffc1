from agentconsole.config.section import TRIGGERS, Applying, NewSecret, Section, Values, fields_of
from agentconsole.config.sections.schedules import check_agent, whereabouts
from orgs.models import Member
from triggers.webhooks import webhooks
from triggers.webhooks.api import NewWebhook
from triggers.webhooks.mappings import MAPPINGS, PLAIN
from triggers.webhooks.models import Webhook


def show(member: Member, webhook: Webhook) -> Values:
    return whereabouts(member, webhook, fields_of(webhook, NewWebhook))


def save(applying: Applying, webhook: Webhook | None, values: Values) -> Webhook:
    check_agent(applying.member, values)
    if webhook:
        # Another mapping would replace the templates that the file has kept as they were.
        return webhooks.change(
            applying.member, webhook, applying.given if "mapping" in values else values
        )
    webhook = webhooks.create(applying.member, values)
    what = f"The secret of the webhook {webhook.name}"
    applying.secrets.append(NewSecret(what=what, value=webhook.secret, url=webhook.url))
    return webhook


SECTIONS = [
    Section(
        key="webhooks",
        noun="webhook",
        order=TRIGGERS + 10,
        entry=NewWebhook,
        rows=webhooks.listed,
        show=show,
        save=save,
        defaults=lambda values: MAPPINGS[values.get("mapping", PLAIN)].settings,
    )
]
