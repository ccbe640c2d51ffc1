from django import template

from agentconsole.config.models import AwaitedSecrets
from agents.models import Agent, Machine

register = template.Library()


@register.simple_tag
def awaited_secrets(section: str, row: Agent | Machine) -> list[str]:
    found = AwaitedSecrets.objects.filter(section=section, holder=row.pk).first()
    return sorted(set(found.names) - set(row.secret_names)) if found else []
