"""What a webhook's settings make of one payload. A test and a real delivery share this."""

from dataclasses import dataclass

from triggers.webhooks import conditions, mappings, templates
from triggers.webhooks.models import Webhook
from triggers.webhooks.payloads import Payload, as_text

DEFAULT_PROMPT = "A delivery has arrived. Deal with it as your instructions say."


@dataclass(frozen=True)
class Reading:
    unmet: str  # The line of the filter that keeps it out.
    key: str
    ends_key: bool
    headline: str
    prompt: str
    files: list[tuple[str, bytes]]


def read(webhook: Webhook, payload: Payload) -> Reading:
    template, ending = webhook.key, webhook.ends_when.strip()
    if webhook.mapping == mappings.PLAIN and not template and mappings.is_alert_group(payload):
        template, ending = mappings.ALERT_KEY, mappings.ALERT_ENDING
    key = templates.key(template, payload)
    return Reading(
        unmet=conditions.first_unmet(webhook.filter, payload),
        key=key,
        ends_key=bool(key and ending) and not conditions.first_unmet(ending, payload),
        headline=templates.headline(webhook.headline, payload),
        prompt=templates.prompt(webhook.prompt.strip() or DEFAULT_PROMPT, payload),
        files=files_of(webhook, payload),
    )


def files_of(webhook: Webhook, payload: Payload) -> list[tuple[str, bytes]]:
    """A validator or a script needs the payload whole and unmarked. But a prompt that picks
    fields may be meant to keep the rest from the agent.
    """
    check = webhook.result_check
    is_needed = check and (check.validator or check.keeps_script)
    if not is_needed or templates.parse(webhook.prompt).placeholders:
        return []
    ending = "txt" if isinstance(payload.data, str) else "json"
    return [(f"untrusted-payload.{ending}", as_text(payload.data).encode())]
